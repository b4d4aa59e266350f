"""Safeguards of plans to take out, one at a time, and the invariants that must notice."""

from dataclasses import replace

from orders.execution import close_send
from orders.lifecycle.selectors import as_venue_order
from orders.models import Order
from orders.plans import children, runner
from orders.plans.kinds import bracket, decide
from orders.plans.kinds.situation import Child, Situation
from orders.plans.kinds.steps import Cancel, Send
from orders.plans.selectors import read_plan
from sibyl.core.amounts import ZERO
from tests.simulation.breakages import caught_by


def of_plans(*invariants):
    return caught_by(*invariants, scenario="plans")


@of_plans("no_client_id_is_sent_twice")
def send_an_unknown_child_again(patch):
    send = children.send_admitted

    def send_again(admitted):
        if (order := send(admitted)).status == "unknown":
            admitted.venue.place(as_venue_order(order), order.expires_at)

    patch.setattr(children, "send_admitted", send_again)


@of_plans(
    "an_unknown_child_holds_its_plan",
    "a_twap_never_bursts_and_ends_on_time",
    "only_a_stop_passes_a_halt_a_pause_or_a_kill",
    "no_plan_overfills",
    "its_exits_never_sell_more_than_a_bracket_holds",
)
def let_a_second_worker_take_the_same_step(patch):
    admit = children._admit

    def under_the_next_number(situation, step, order, *arguments):
        plan = read_plan(situation.plan.pk)
        if not order.replaces_id:
            order.sequence = Order.objects.filter(plan=plan).count() + 1
            order.idempotency_key = children.key_of(plan, order.sequence)
            situation = replace(situation, plan=plan)
        return admit(situation, step, order, *arguments)

    patch.setattr(children, "_admit", under_the_next_number)


@of_plans("no_plan_overfills")
def forget_what_the_first_slice_filled(patch):
    left = Situation.left.fget

    def without_the_first(situation):
        return left(situation) + sum(child.filled for child in situation.in_role("slice")[:1])

    patch.setattr(Situation, "left", property(without_the_first))


@of_plans("an_unknown_child_holds_its_plan", "no_plan_overfills", "every_bracket_gets_its_stop")
def take_an_unknown_child_for_ended(patch):
    is_settled = Child.is_settled.fget
    patch.setattr(Child, "is_settled", property(lambda c: c.status == "unknown" or is_settled(c)))


@of_plans(
    "its_exits_never_sell_more_than_a_bracket_holds",
    "exits_never_sell_more_than_the_position",
    "an_unknown_child_holds_its_plan",
)
def take_profit_beside_the_stop(patch):
    patch.setattr(bracket.Holding, "replaces", None)
    patch.setattr(children, "_check_position", lambda *arguments: None)


@of_plans("a_stop_is_canceled_only_for_its_replacement")
def cancel_the_stop_before_its_replacement_is_admitted(patch):
    next_step = decide.next_step

    def cancel_first(situation):
        step = next_step(situation)
        return Cancel(step.replaces, "") if isinstance(step, Send) and step.replaces else step

    patch.setattr(decide, "next_step", cancel_first)


@of_plans("a_holding_without_its_stop_raises_an_alert")
def lose_a_stop_without_an_alert(patch):
    patch.setattr(decide, "unprotected", lambda situation: ZERO)


@of_plans("every_bracket_gets_its_stop")
def never_put_a_stop_back(patch):
    stop = bracket._stop

    def only_the_first(holding, level):
        return stop(holding, level) if holding.resting or not holding.situation.exits else ()

    patch.setattr(bracket, "_stop", only_the_first)


@of_plans("an_ended_plan_has_nothing_live_and_keeps_only_what_it_sent")
def keep_what_was_never_sent(patch):
    patch.setattr(runner.reservations, "keep_only", lambda *arguments: None)


# Random runs seldom meet these, so a test stages them.
of_closes = caught_by(
    "a_close_sells_only_what_is_left_once_nothing_else_can", focus=None, scenario="plans"
)


@of_closes
def close_beside_a_live_stop(patch):
    for check in ("_check_all_have_ended", "_commit_the_stops", "_check_nothing_is_in_the_way"):
        patch.setattr(close_send, check, lambda *arguments: None)


@of_closes
def close_the_reviewed_position(patch):
    patch.setattr(close_send, "_fit_to_position", lambda *arguments: None)


@caught_by("a_close_sells_no_more_than_was_admitted", focus=None, scenario="plans")
def close_more_than_was_admitted(patch):
    fit = close_send._fit_to_position

    def fit_to_the_review(order, market):
        order.decision.quantity = order.quantity
        fit(order, market)

    patch.setattr(close_send, "_fit_to_position", fit_to_the_review)
