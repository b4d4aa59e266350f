"""Post-only, IOC, FOK and stops: what must hold at every exchange that declares them."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from orders.lifecycle.selectors import as_venue_order
from orders.models import Order
from orders.venues import EXCHANGES
from orders.venues.errors import NotSent
from tests.support.desk import refusal
from tests.support.exchange import CANCEL, CREATE, HANG_UP, READ
from tests.venues.steps import assert_sent, state, supports

OPTIONS = {
    "post_only": {"post_only": True},
    "IOC": {"time_in_force": "IOC"},
    "FOK": {"time_in_force": "FOK"},
}
STOPS = ("stop_market", "stop_limit")
# The trigger and the limit. ETH is at 2499.75 and 2500.
STOP_PRICES = {"buy": ("2550.5", "2560.25"), "sell": ("2450.5", "2440.25")}


def where_declared(kinds, is_declared=True):
    """Run a test on each exchange, with each of these types that it declares, or does not."""
    cases = [
        (name, kind)
        for name, venue in EXCHANGES.items()
        if not venue.hostname
        for kind in kinds
        if (kind in venue.supports.order_types + venue.supports.limit_options) == is_declared
    ]
    return pytest.mark.parametrize(("venue", "kind"), cases, indirect=["venue"])


def limit(kind, price="2400.25"):
    return {"quantity": "1.5", "price": price, "symbol": "ETH/USDT", **OPTIONS[kind]}


def stop(kind, side="sell"):
    trigger, price = STOP_PRICES[side]
    terms = {"side": side, "quantity": "1.5", "symbol": "ETH/USDT", "order_type": kind}
    return terms | {"trigger_price": trigger, "price": price if kind == "stop_limit" else None}


def refreshed(desk, order):
    order = desk.act(order, "refresh")
    assert order["last_error"] is None
    return order


def test_what_is_declared_is_what_the_dialect_has(venue):
    stops = [kind for kind in STOPS if kind in supports(venue).order_types]
    assert set(venue.option_requests) == set(supports(venue).limit_options)
    assert set(venue.stop_requests) == {(side, kind) for side in STOP_PRICES for kind in stops}


@where_declared([*OPTIONS, *STOPS], is_declared=False)
def test_an_undeclared_type_is_refused_at_preview(desk, venue, kind):
    response = desk.try_preview(**stop(kind) if kind in STOPS else limit(kind))

    assert refusal(response) == (422, "unsupported_order_type")
    assert venue.calls(CREATE) == []


@where_declared(OPTIONS)
def test_a_limit_option_goes_out_exactly(desk, venue, kind):
    assert_sent(venue, desk.place(**limit(kind)), venue.option_requests[kind])


@where_declared(["post_only"])
def test_a_post_only_order_rests_and_is_recovered_and_canceled(desk, venue, kind):
    venue.act_then(CREATE, HANG_UP)
    order = desk.act(desk.place(**limit(kind)), "recover")

    assert state(order) == ("open", "0")
    assert state(desk.cancel(order)) == ("canceled", "0")


@where_declared(["post_only"])
def test_a_post_only_order_that_would_take_ends_with_nothing_filled(desk, venue, kind, track):
    order = desk.preview(**limit(kind))
    venue.book["ETH/USDT"] = ("2400", "2400.25")

    desk.confirm(order)
    track(20)

    order = desk.read(order)
    assert order["status"] in ("rejected", "canceled")
    assert (Decimal(order["filled"] or 0), venue.fills, venue.open_orders()) == (0, [], [])
    if venue.would_take:
        assert "would have traded at once" in order["last_error"]


@where_declared(["IOC"])
@pytest.mark.parametrize("is_lost", [False, True])
def test_an_ioc_that_fills_in_part_ends_with_that_part(desk, venue, kind, is_lost):
    venue.depth = "0.5"
    if is_lost:
        venue.act_then(CREATE, HANG_UP)

    order = refreshed(desk, desk.place(**limit(kind, "2500.25")))

    assert (*state(order), order["cost"]) == (venue.unfilled_state, "0.5", "1250")
    assert desk.act(order, "reconcile")["quantity_difference"] == "0"


@where_declared(["FOK"])
def test_a_fok_fills_whole_or_not_at_all(desk, venue, kind, clock):
    for depth, expected in [("1.4999", (venue.unfilled_state, "0")), ("1.5", ("filled", "1.5"))]:
        venue.depth = depth
        order = desk.place(**limit(kind, "2500"))
        clock.advance(minutes=2)
        assert state(refreshed(desk, order)) == expected


def test_a_report_states_the_option_where_the_venue_does(desk, venue, reader):
    stated = []
    for option, price in [(None, "2400"), ("post_only", "2400"), ("IOC", "2500"), ("FOK", "2500")]:
        desk.place("buy", "1.5", price, "ETH/USDT", **OPTIONS.get(option, {}))

    for order in Order.objects.order_by("exchange_order_id"):
        report = reader.read(as_venue_order(order))
        assert (report.order_type in ("limit", None), report.trigger_price) == (True, None)
        stated.append((report.time_in_force, report.post_only))

    assert stated == {
        "bitstamp": [(None, None)] * 4,
        "kraken": [(None, False), ("GTC", True), (None, False), (None, False)],
    }.get(venue.venue, [("GTC", False), ("GTC", True), ("IOC", False), ("FOK", False)])


@where_declared(STOPS)
@pytest.mark.parametrize("side", STOP_PRICES)
def test_a_stop_goes_out_exactly_and_is_followed_through_its_trigger(desk, venue, kind, side):
    order = desk.place(**stop(kind, side))
    assert_sent(venue, order, venue.stop_requests[side, kind])
    assert state(refreshed(desk, order)) == ("open", "0")

    venue.fire()
    if kind == "stop_limit":
        assert state(refreshed(desk, order)) == ("open", "0")
        venue.fill()

    order = refreshed(desk, order)
    assert (*state(order), Decimal(order["cost"])) == ("filled", "1.5", venue.orders[0].cost)
    assert desk.act(order, "reconcile")["quantity_difference"] == "0"


@where_declared(STOPS)
def test_stops_are_read_in_bulk_and_one_that_has_filled_by_its_id(desk, venue, kind, track):
    orders = [refreshed(desk, desk.place(**stop(kind, side))) for side in ("buy", "sell", "sell")]
    reads = len(venue.calls(READ))
    track(20)
    assert len(venue.calls(READ)) == reads

    venue.fire()
    venue.fill()
    track(20)
    track(5)

    orders = [desk.read(order) for order in orders]
    assert [state(order) for order in orders] == [("open", "0"), ("open", "0"), ("filled", "1.5")]
    assert [order["last_error"] for order in orders] == [None] * 3


@where_declared(STOPS)
@pytest.mark.parametrize("stage", ["waiting", "fired", "filled"])
def test_a_lost_stop_is_recovered_before_and_after_it_fires(desk, venue, kind, stage):
    venue.act_then(CREATE, HANG_UP)
    order = desk.place(**stop(kind))
    assert order["status"] == "unknown"
    if stage != "waiting":
        venue.fire()
    if stage == "filled":
        venue.fill()

    order = desk.act(order, "recover")

    [booked] = venue.orders
    assert (order["status"], order["exchange_order_id"]) == (booked.state, booked.id)


@where_declared(STOPS)
@pytest.mark.parametrize("trigger", [None, Decimal("2450.25")])
def test_a_stop_is_not_recovered_as_an_order_with_another_trigger(desk, venue, kind, trigger):
    venue.act_then(CREATE, HANG_UP)
    order = desk.place(**stop(kind))
    venue.orders[0].trigger = trigger

    order = desk.act(order, "recover")

    assert (order["status"], "other terms" in order["last_error"]) == ("unknown", True)


def is_triggered(reader):
    return reader.read(as_venue_order(Order.objects.get())).is_triggered


@where_declared(STOPS)
def test_a_report_says_whether_a_stop_has_fired(desk, venue, kind, reader):
    desk.place(**stop(kind))
    assert is_triggered(reader) is False
    venue.fire()
    assert is_triggered(reader) is True


@where_declared(["stop_limit"])
def test_a_report_that_is_silent_on_the_trigger_says_nothing_of_it(desk, venue, kind, reader):
    desk.place(**stop(kind))
    shown = venue.shown
    venue.shown = lambda *a: shown(*a) | dict.fromkeys(("isWorking", "misc", "trigger_status"))
    assert is_triggered(reader) is None


def test_an_order_that_is_no_stop_is_neither_waiting_nor_fired(desk, reader):
    desk.place(price="49000")
    assert is_triggered(reader) is None


@where_declared(STOPS)
def test_a_waiting_stop_is_canceled(desk, venue, kind):
    order = desk.cancel(desk.place(**stop(kind)))

    assert (*state(order), order["cancel_state"]) == ("canceled", "0", "confirmed")
    assert (len(venue.calls(CANCEL)), venue.open_orders()) == (1, [])


@where_declared(["stop_limit"])
def test_a_fired_stop_limit_is_canceled_with_what_it_filled(desk, venue, kind):
    order = desk.place(**stop(kind))
    venue.fire()
    venue.fill("0.5")
    assert state(desk.cancel(order)) == ("canceled", "0.5")


@where_declared(STOPS)
def test_a_stop_that_the_market_passes_on_its_way_is_rejected_or_fires(desk, venue, kind):
    def passed(act):
        venue.book["ETH/USDT"] = ("2449.75", "2450")
        return act()

    venue.script(CREATE, passed)
    order = desk.place(**stop(kind))

    if venue.would_trigger:
        assert (order["status"], "fired at once" in order["last_error"]) == ("rejected", True)
    else:
        assert refreshed(desk, order)["status"] == venue.orders[0].state


@where_declared(STOPS)
def test_a_trigger_is_never_rounded(desk, venue, kind, reader):
    desk.preview(**stop(kind))
    order = replace(as_venue_order(Order.objects.get()), trigger_price=Decimal("2450.501"))

    with pytest.raises(NotSent, match="rounded"):
        reader.place(order, timezone.now() + timedelta(seconds=10))
    assert venue.calls(CREATE) == []


@where_declared(STOPS)
def test_a_stop_from_elsewhere_is_imported_as_one_before_and_after_it_fires(venue, kind, discover):
    price = Decimal("2440.25") if kind == "stop_limit" else None
    for _ in range(2):
        venue.add_order("ETH/USDT", "sell", "1.5", price, trigger="2450.5")
    venue.fire()
    venue.fill()

    discover()

    fields = ("order_type", "trigger_price", "limit_price", "status")
    found = list(Order.objects.order_by("exchange_order_id").values_list(*fields))
    assert found == [(kind, Decimal("2450.5"), price, status) for status in ("open", "filled")]
