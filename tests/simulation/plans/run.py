"""One run of plans: some steps under faults, and then calm until every plan has settled."""

from orders.models import Order
from orders.tracking.manual_resolution import mark_not_placed
from riskguard.models import Profile
from tests.simulation import actions as of_orders
from tests.simulation.plans import actions, breakages  # noqa: F401
from tests.simulation.plans.world import PlanWorld
from tests.simulation.run import STEPS, catch_up, settle, simulated


def in_a_world(seed, blank, breakage=None):
    return simulated(seed, blank, breakage, PlanWorld(seed, actions.next_action))


def run_of_plans(seed, blank, breakage=None):
    with in_a_world(seed, blank, breakage) as world:
        make_room(world)
        world.is_calm = False
        for world.step in range(1, STEPS + 1):
            world.advance(world.random.randrange(1_500) / 1_000)
            world.perform(actions.next_action(world))
        settle_plans(world)
    return world


def make_room(world):
    """The run of orders is the one that reaches the limits."""
    Profile.objects.update(
        max_order_value=5_000,
        max_daily_value=10**6,
        max_orders_per_day=None,
        max_orders_per_minute=None,
        max_open_orders=None,
        require_confirmation=False,
        approval_above=10_000 if world.seed % 4 else 1_500,
    )


def settle_plans(world):
    workers = (of_orders.track, of_orders.run_kills, actions.run_plans)
    settle(world, actions.run_plans)
    world.perform(_resolve_what_never_arrived)
    catch_up(world, "plans settled", *workers)
    catch_up(world, "tracked", *workers)
    world.check("end")


def _resolve_what_never_arrived(world):
    for order in Order.objects.filter(status="unknown").order_by("created_at", "pk"):
        mark_not_placed(officer=world.officer, order=order, note=of_orders.NOTE)
