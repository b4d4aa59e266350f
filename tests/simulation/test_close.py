from decimal import Decimal
from itertools import count

import pytest

from orders.execution.preview import Terms
from orders.execution.submit import place_order
from orders.models import Order
from orders.plans.terms import PlanTerms
from orders.tracking.fetch_order import refresh_order
from tests.simulation import actions as of_orders
from tests.simulation.plans import actions
from tests.simulation.plans.run import in_a_world, make_room
from tests.simulation.plans.truth import Intent
from tests.simulation.run import Failure
from tests.simulation.truth import Stop


def hold_under_a_stop(world):
    terms = PlanTerms("bracket", "BTC/USDT", "buy", Decimal("0.01"), stop_loss=Decimal(49_000))
    actions.start(world, Intent("the-only-plan", world.traders[0], "north", terms))
    world.advance(30)
    for worker in (of_orders.track, actions.run_plans):
        world.perform(worker)


def fill_the_stop(world):
    for resting in world.exchange.orders.values():
        if resting.is_open and resting.now.trigger_price:
            world.exchange.fill(resting)


MISHAPS = {
    "crash": None,
    "fill": fill_the_stop,
    "outage": of_orders.start_an_outage,
    "halt": lambda world: of_orders.freeze(world, Stop()),
    "worker": actions.run_plans,
    "second close": actions.close_a_position,
}


def close_with_a_mishap_at_each_boundary(blank, mishap, breakage=None):
    """Yields what is neither sold nor being sold, and each sent close's share of the holding."""
    for boundaries in count():
        with in_a_world(2, blank, breakage) as world:
            make_room(world)
            world.perform(hold_under_a_stop)
            world.fuse = boundaries
            if action := MISHAPS[mishap]:
                world.at_the_fuse = lambda: world.perform(action)
            world.perform(actions.close_a_position)
            is_spent, world.fuse = world.fuse is None, None
            world.advance(31)
            world.perform(of_orders.track)
            world.perform(actions.run_plans)
            assert not Order.objects.filter(status="awaiting_cancel").exists()
        entry, *sales = (each.now for each in world.exchange.orders.values())
        selling = sum(sale.quantity if sale.status == "open" else sale.filled for sale in sales)
        closes = Order.objects.filter(cancels_first__isnull=False, submitted_at__isnull=False)
        yield entry.filled - selling, [close.quantity / entry.filled for close in closes]
        if not is_spent:
            return


@pytest.mark.any_database
@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_close_never_sells_more_than_the_position_whatever_happens(blank, mishap):
    *cut_short, undisturbed = close_with_a_mishap_at_each_boundary(blank, mishap)

    assert undisturbed[1] == [1]
    assert [(left, sent) for left, sent in cut_short if left < 0] == []
    # A second close sells what the first one's IOC left.
    is_disturbed = any(sent != [1] for _, sent in cut_short)
    assert is_disturbed == (mishap != "worker")


@pytest.mark.parametrize(
    ("mishap", "breakage"),
    [("outage", "close_beside_a_live_stop"), ("fill", "close_the_reviewed_position")],
)
def test_a_broken_safeguard_is_caught(blank, mishap, breakage):
    with pytest.raises(Failure) as caught:
        list(close_with_a_mishap_at_each_boundary(blank, mishap, breakage))

    assert caught.value.invariant == "a_close_sells_only_what_is_left_once_nothing_else_can"


def close_while_the_position_shrinks_and_grows(blank, breakage=None):
    """Yields the quantity of each close that is sent, the position then, and its timeline's words.

    The stop sells a part after the review, and a buy fills at each boundary of the confirmation.
    """

    def rest_a_buy(world):
        terms = Terms("BTC/USDT", "buy", "limit", Decimal("0.01"), Decimal(49_500))
        whose = {"trader": world.traders[0], "connection_id": "north", "token": None}
        place_order(**whose, terms=terms, idempotency_key="the-only-buy")

    def fill_and_read(world, side, whole):
        resting = next(e for e in world.exchange.on("north") if e.is_open and e.now.side == side)
        world.exchange.fill(resting, whole)
        refresh_order(Order.objects.get(exchange_order_id=resting.now.venue_id))

    def close(world, boundaries):
        sale = actions.review_a_close(world, world.truth.plans["the-only-plan"])
        world.perform(fill_and_read, "sell", False)
        world.fuse = boundaries
        world.at_the_fuse = lambda: world.perform(fill_and_read, "buy", True)
        actions.confirm_a_close(world, sale)

    for boundaries in count():
        with in_a_world(2, blank, breakage) as world:
            make_room(world)
            world.perform(hold_under_a_stop)
            world.perform(rest_a_buy)
            world.perform(close, boundaries)
            is_spent, world.fuse = world.fuse is None, None
        sent = Order.objects.filter(cancels_first__isnull=False, submitted_at__isnull=False)
        for each in sent:
            yield each.quantity, each.total_quantity, each.events.get(status="submitting").message
        if not is_spent:
            return


def test_a_close_stays_within_its_admission_when_the_position_grows_again(blank):
    sales = set(close_while_the_position_shrinks_and_grows(blank))

    assert len({quantity for quantity, *_ in sales}) == 1
    assert any(position > Decimal("0.01") > quantity for quantity, position, _ in sales)
    assert all(f"Selling {sold} of the {held} BTC held." in said for sold, held, said in sales)


def test_a_close_beyond_its_admission_is_caught(blank):
    with pytest.raises(Failure) as caught:
        list(close_while_the_position_shrinks_and_grows(blank, "close_more_than_was_admitted"))

    assert caught.value.invariant == "a_close_sells_no_more_than_was_admitted"
