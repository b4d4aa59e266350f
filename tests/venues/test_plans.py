"""Each kind of plan works at every venue that can be traded."""

from decimal import Decimal

import pytest

from tests.plans.steps import EXITS, ICEBERG, move_to

pytestmark = pytest.mark.slow


def net_bought(venue):
    return sum(order.filled * (1 if order.side == "buy" else -1) for order in venue.orders)


@pytest.mark.parametrize("bid", [52_000, 48_900])
def test_a_bracket_sells_what_it_bought_at_either_exit(desk, venue, run, bid):
    plan = desk.start(quantity="0.02", limit_price="49900", **EXITS)
    venue.fill()
    run(6, step=2)
    assert desk.read_plan(plan)["unprotected_since"] is None

    move_to(venue, bid)
    if bid < 49_000 and venue.open_orders():
        venue.fire()
        venue.fill()
    run(30, step=3)

    assert (desk.read_plan(plan)["status"], net_bought(venue)) == ("completed", 0)
    assert venue.open_orders() == []


def test_a_twap_takes_the_end_of_an_ioc_for_no_cancel(desk, venue, run):
    venue.depth = "0.005"
    plan = desk.start("twap", "buy", "0.03", duration_seconds=30, slices=3)
    venue.depth = "1"
    run(30, step=2)
    assert (desk.read_plan(plan)["status"], net_bought(venue)) == ("completed", Decimal("0.03"))


def test_an_iceberg_shows_its_next_slice_and_is_canceled(desk, venue, run):
    plan = desk.start("iceberg", "buy", "0.03", **ICEBERG)
    venue.fill()
    run(24, step=4)
    assert [order.quantity for order in venue.open_orders()] == [Decimal("0.01")]

    desk.cancel_plan(plan)
    run(4, step=2)
    assert (venue.open_orders(), bool(desk.read_plan(plan)["ended_at"])) == ([], True)
