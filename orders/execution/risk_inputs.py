"""Handing an order and its prices to the gate as plain data."""

from collections.abc import Set
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from orders.execution.exposure import positions_sharing_budgets
from orders.execution.funds import FreeFunds, funds_for
from orders.execution.market_rules import check_trigger
from orders.execution.own_funds import quantity_to_check
from orders.execution.sizing import quantity_of
from orders.ledger import marks
from orders.ledger.venue_prices import dollar_price
from orders.models import Order, OrderType, Side
from orders.tracking.amendments import Admitted
from orders.venues.base import Venue
from orders.venues.errors import VenueError
from orders.venues.streamed_quotes import read_band_price, stored_band_price
from orders.venues.together import Read, read_together
from orders.venues.types import Quote
from riskguard.engine import facts
from riskguard.engine.slippage import levels_taken
from riskguard.gate.admission import new_request
from riskguard.gate.inputs import RiskRequest
from riskguard.policy.snapshot import policy_of
from sibyl.core.amounts import FINEST_STEP, ZERO, Funds, divide_down, exact
from sibyl.core.symbols import DOLLARS, is_sale_for_cash


def read_venue(
    venue: Venue, order: Order, funds: FreeFunds | None = None, *, needs_funds: bool
) -> tuple[FreeFunds, facts.Prices]:
    """The funds, if they are needed, and the order's prices. Call this before the write lock.

    What is neither given nor streamed is read from the venue, all at the same time. An order
    that has no quantity yet gets it here, so that it is sized at the prices that it is checked at.
    """
    symbol, reads = order.symbol, dict[str, Read]()
    if needs_funds and not funds:
        reads["funds"] = partial(funds_for, order)
    # A stop also needs the last price, and a market order the depth of the book.
    streamed = venue.streamed_quote(symbol) if order.order_type == OrderType.LIMIT else None
    if order.order_type == OrderType.MARKET:
        reads["quote"] = lambda venue: venue.order_book(symbol)
    elif not streamed:
        reads["quote"] = lambda venue: venue.quote(symbol)
    band_price, market = None, (order.account.venue, symbol)
    if order.limit_price and venue.has_band(symbol):
        band_price = streamed.band_price if streamed else stored_band_price(*market)
        if not band_price:
            reads["band_price"] = lambda venue: read_band_price(venue, *market)
    if order.quote not in DOLLARS:
        reads["cross"] = lambda venue: _cross(venue, order.quote)
    found = read_together(venue, order.account, order.trader, reads)

    quote, funds = streamed or found["quote"], funds or found.get("funds", FreeFunds())
    quote = replace(quote, band_price=found.get("band_price", band_price))
    if band_price and _is_near_an_edge(venue, order, quote):
        quote = replace(quote, band_price=read_band_price(venue, *market))
    check_trigger(order, quote)
    order.quantity = order.quantity or quantity_of(order, quote, funds.by_asset, venue.buy_margin)
    lowest, highest = venue.price_band(quote, order.side) if order.limit_price else (None, None)
    spent = order.quote if order.side == Side.BUY else order.base
    return funds, facts.Prices(
        bid=quote.bid,
        ask=quote.ask,
        quoted_at=quote.at,
        cross=found.get("cross"),
        lower_circuit=lowest,
        upper_circuit=highest,
        free_balance=funds.by_asset.get(spent, Funds()).free if funds.are_fresh else None,
        levels=levels_taken(quote.asks if order.side == Side.BUY else quote.bids, order.quantity),
    )


@exact
def _is_near_an_edge(venue: Venue, order: Order, quote: Quote) -> bool:
    """Whether the limit or the market is over a third of the way to an edge of the stored band.

    The band may have moved since, and only a fresh one may refuse an order or reprice a child.
    """
    assert quote.band_price
    centre, (lowest, highest) = quote.band_price, venue.price_band(quote, order.side)
    prices = [price for price in (order.limit_price, quote.bid, quote.ask) if price]
    is_low = lowest is not None and 3 * (centre - min(prices)) > centre - lowest
    return is_low or (highest is not None and 3 * (max(prices) - centre) > highest - centre)


def refresh_marks_if_needed(order: Order, limits_set: Set[str]) -> None:
    """Refresh marks for the limits on loss and concentration.

    This reads venues, so call it before fetching the order's own quote, which must be fresh.
    """
    if limits_set.isdisjoint(["max_daily_loss", "max_concentration_percent"]):
        return
    if not is_sale_for_cash(order.symbol, order.side, policy_of(order.account).rules.currency):
        marks.refresh(positions_sharing_budgets(order.account), waiting_only_on=order.account.venue)


def risk_request_for(
    order: Order, prices: facts.Prices, *, confirmed: bool, by_person: bool, **more: Any
) -> RiskRequest:
    """Build the gate's request. This runs any subprocess checks, so call it before the lock.

    `more` has any other fields of `facts.Order`.
    """
    replaced = replaced_value(order)
    terms = facts.Order(
        trader=order.author.username,
        connection_id=order.account_id,
        symbol=order.symbol,
        side=order.side,
        quantity=quantity_to_check(order),
        price=order.limit_price,
        trigger_price=order.trigger_price,
        time_in_force=order.time_in_force,
        post_only=order.post_only,
        replaced_value=replaced,
        exit_credit=replaced if replaced and _keeps_its_exit_charge(order) else ZERO,
        confirmed=confirmed,
        by_person=by_person,
        reviewed_price=order.reviewed_price,
        quantity_step=order.quantity_step or FINEST_STEP,
        price_step=order.price_step or FINEST_STEP,
        **more,
    )
    return new_request(order.author, order.account, terms, prices)


@exact
def replaced_value(order: Order) -> Decimal | None:
    if (old := order.replaces) is None:
        return None
    admitted = old.decision
    # An adopted order used no budget, and one admitted under another profile used none of this one.
    profile_id = policy_of(order.account).profile_id
    if not (admitted and admitted.value and admitted.profile_id == profile_id):
        return ZERO
    price = old.limit_price or old.trigger_price
    return divide_down(*Admitted.by(admitted).value_of(old.remaining or ZERO, price))


def _keeps_its_exit_charge(order: Order) -> bool:
    """Whether the old order's value is credited to the replacement as an exit.

    A program may move any stop, but replacing a person's resting order uses the program's own exit
    allowance.
    """
    admitted = order.replaces and order.replaces.decision
    return order.trigger_price is not None or bool(admitted and admitted.is_token_exit)


def _cross(venue: Venue, asset: str) -> tuple[Decimal, str] | None:
    """The asset's dollar rate, from the side of the book that values it higher."""
    try:
        return dollar_price(venue, asset, "buy")
    except VenueError:
        return None  # The gate falls back on an officer's rate, or refuses.
