"""An iceberg: one resting slice at a time, and the next once it has filled."""

from orders.models import TimeInForce
from orders.plans.kinds import in_flight, slices
from orders.plans.kinds.situation import Situation
from orders.plans.kinds.steps import Step
from sibyl.core.amounts import exact


@exact
def next_step(situation: Situation) -> Step:
    plan = situation.plan
    assert plan.visible_quantity
    if wait := in_flight.wait_for(situation, situation.children):
        return wait
    if resting := next((child for child in situation.children if child.is_resting), None):
        if plan.sells_a_position and resting.remaining > situation.left:
            why = "The position has shrunk below this slice."
            return situation.cancel_if_due(resting, why) or situation.wait(why, in_flight.LATER_GAP)
        return situation.wait("Waiting for its resting slice to fill.")
    if not situation.left:
        return slices.finished(situation)
    if not situation.is_working:
        return situation.wait(plan.detail)
    visible = plan.visible_quantity
    return slices.next_slice(situation, visible, 2 * visible, TimeInForce.GTC)
