from dataclasses import replace
from decimal import Decimal

import pytest

from orders.models import Order
from tests.support.desk import refusal
from tests.support.exchange import CREATE

VENUES = ["binance"]


def test_a_market_offers_only_the_stops_that_it_lists(desk, venue):
    terms = {"order_type": "stop_market", "trigger_price": "0.00000019"}
    response = desk.try_preview("buy", "50000000", None, "PEPE/USDT", **terms)

    assert (refusal(response), venue.calls(CREATE)) == ((422, "unsupported_order_type"), [])
    types = {each["symbol"]: each["order_types"] for each in desk.get("/accounts/main/markets")}
    assert types["PEPE/USDT"] == ["limit", "stop_limit"]


def test_take_profits_trailing_stops_and_legs_of_a_list_are_no_stops(venue, discover):
    kinds = [
        {"trailingDelta": 100},
        {"orderListId": 7},
        {"orderListId": 8, "status": "PENDING_NEW"},
        {"type": "TAKE_PROFIT"},
    ]
    for extras in kinds:
        order = venue.add_order("ETH/USDT", "sell", "2", None, trigger="2400")
        venue.order_extras[order.id] = extras
    venue.fire()

    discover()

    found = Order.objects.order_by("exchange_order_id")
    assert list(found.values_list("order_type", "limit_price", "status")) == [
        ("other", None, status) for status in ("open", "open", "open", "filled")
    ]


@pytest.mark.parametrize(("reference", "highest"), [("45000", 90_000), (None, 80_000)])
def test_the_band_is_around_the_reference_price_or_else_the_average(
    venue, reader, reference, highest
):
    band = {"multiplierUp": "2", "multiplierDown": "0.5", "avgPriceMins": 5}
    venue.more_filters = [{"filterType": "PERCENT_PRICE", **band}]
    venue.reference_prices["BTC/USDT"] = reference
    quote = replace(reader.quote("BTC/USDT"), band_price=reader.band_price("BTC/USDT"))
    assert reader.price_band(quote, "buy") == (Decimal(highest) / 4, highest)
