"""Whether an order fits its market and the free funds. Nothing is ever rounded to fit."""

from collections.abc import Mapping
from decimal import Decimal

from orders.models import Order, OrderType, Side, TimeInForce
from orders.venues.base import Venue
from orders.venues.types import Market, Quote
from sibyl.core.amounts import Funds, divide_down, divide_up, exact, places_of, readable
from sibyl.core.errors import Invalid
from sibyl.core.order_types import hyphenated, misfit_price
from sibyl.core.symbols import MAX_SYMBOL_LENGTH


def check_may_order(venue: Venue) -> None:
    if not venue.supports.order_types:
        raise Invalid("read_only", f"Sibyl can only read {venue.name}: it sends no orders there.")


def check_type(order: Order, venue: Venue) -> None:
    check_may_order(venue)
    offered = venue.supports.order_types
    if order.order_type not in offered:
        *others, last = map(hyphenated, offered)
        listed = f"{', '.join(others)} and {last}" if others else last
        kind = hyphenated(order.order_type)
        detail = f"Sibyl sends no {kind} orders to {venue.name}: {listed} orders only."
        raise Invalid("unsupported_order_type", detail, field="order_type")
    if order.limit_option not in ("", *venue.supports.limit_options):
        detail = f"Sibyl sends no {hyphenated(order.limit_option)} orders to {venue.name}."
        raise Invalid("unsupported_order_type", detail, field="order_type")


def check_fields_fit_type(order: Order) -> None:
    kind, option = hyphenated(order.order_type), hyphenated(order.limit_option)
    if misfit := misfit_price(order.order_type, order.limit_price, order.trigger_price):
        field, is_missing = misfit
        name = field.replace("_", " ")
        unwanted = f"takes no {name}. Leave it out, or choose another type."
        detail = f"A {kind} order " + (f"needs a {name}." if is_missing else unwanted)
        raise Invalid("invalid_input", detail, field=field)
    if order.limit_option and order.order_type != OrderType.LIMIT:
        detail = f"Only a limit order can be {option}; this is a {kind} order."
        raise Invalid("unsupported_order_type", detail, field="order_type")
    if order.post_only and order.time_in_force != TimeInForce.GTC:
        detail = f"A post-only order must rest, so it cannot also be {order.time_in_force}."
        raise Invalid("invalid_input", detail, field="order_type")


def usual_market(venue: Venue) -> str:
    markets = venue.markets()
    usual = (symbol for symbol in ("BTC/USDT", "BTC/USD") if symbol in markets)
    return next(usual, min(markets, default="BTC/USDT"))


def market_named(venue: Venue, name: str) -> Market:
    """The market whose two assets make up a name with no separator, such as BTCUSDT."""
    markets, name = venue.markets(), name[:MAX_SYMBOL_LENGTH]
    splits = (f"{name[:at]}/{name[at:]}" for at in range(1, len(name)))
    if len(found := [symbol for symbol in splits if symbol in markets]) != 1:
        detail = f"{venue.name} has no active spot market {name}."
        if found:
            detail = f"At {venue.name}, {name} could mean {' or '.join(found)}."
        raise Invalid("unknown_market", detail, field="symbol")
    return markets[found[0]]


def active_market(venue: Venue, symbol: str) -> Market:
    market = venue.markets().get(symbol)
    if market is None:
        detail = f"{venue.name} has no active spot market {symbol}."
        raise Invalid("unknown_market", detail, field="symbol")
    return market


def check_terms(order: Order, market: Market) -> None:
    check_prices(order, market)
    check_quantity(order, market)


@exact
def check_quantity(order: Order, market: Market) -> None:
    check_step("quantity", order.quantity, market.quantity_step)
    quantity = (order.quantity, market.base)
    _check_range("quantity", "The quantity is", *quantity, market.min_quantity, market.max_quantity)
    if order.limit_price is None:
        _check_range("quantity", "The quantity is", *quantity, None, market.max_market_quantity)


@exact
def check_prices(order: Order, market: Market) -> None:
    if order.order_type not in market.order_types:
        detail = f"{market.symbol} takes no {hyphenated(order.order_type)} orders."
        raise Invalid("unsupported_order_type", detail, field="order_type")
    for field, subject in (("limit_price", "The price is"), ("trigger_price", "The trigger is")):
        if (price := getattr(order, field)) is not None:
            check_step(field, price, market.price_step)
            _check_range(field, subject, price, market.quote, market.min_price, market.max_price)


def check_trigger(order: Order, quote: Quote) -> None:
    """Refuse a stop that would fire at once. Some venues go by the book, some by the last trade."""
    if (trigger := order.trigger_price) is None:
        return
    is_buy = order.side == Side.BUY
    book = ("ask", quote.ask) if is_buy else ("bid", quote.bid)
    for name, price in (book, ("last price", quote.last)):
        if price and (trigger <= price if is_buy else trigger >= price):
            detail = (
                f"A {order.side} stop at {readable(trigger)} would fire at once: the {name} is "
                f"{readable(price)}. Put the trigger {'above' if is_buy else 'below'} that."
            )
            raise Invalid("trigger_would_fire", detail, field="trigger_price")


def check_post_only(order: Order, book: Decimal | None) -> None:
    """Refuse a post-only replacement that would take liquidity.

    The venue would reject it only after the old order was canceled.
    """
    if order.post_only and book and order.would_take(book):
        detail = (
            f"This post-only order would take liquidity at {readable(book)}, so the old one stays."
        )
        raise Invalid("would_take", detail, field="limit_price")


def check_cost(order: Order, market: Market) -> None:
    if order.notional is not None:
        cost = (order.notional, market.quote)
        _check_range("quantity", "This order is worth", *cost, market.min_cost, market.max_cost)


@exact
def check_funds(order: Order, funds: Mapping[str, Funds], buy_margin: Decimal) -> None:
    if order.side == Side.SELL:
        asset, needed, why = order.base, order.quantity, ""
    elif order.notional is None:
        return  # The gate refuses an order that has no price.
    else:
        asset, needed = order.quote, order.notional * (1 + buy_margin)
        why = f", with {readable(buy_margin * 100)}% to spare"
    free = funds.get(asset, Funds()).free
    if needed > free:
        detail = f"This order needs {readable(needed)} {asset}{why}; {readable(free)} is free."
        raise Invalid("insufficient_funds", detail, field="quantity")


@exact
def check_step(field: str, value: Decimal, step: Decimal) -> None:
    if value % step:
        nearest = (divide_down(value, Decimal(1), step), divide_up(value, Decimal(1), step))
        choices = " or ".join(readable(each, places_of(step)) for each in nearest if each)
        detail = f"The {field.replace('_', ' ')} goes in steps of {readable(step)}. Use {choices}."
        raise Invalid("invalid_step", detail, field=field)


def _check_range(
    field: str,
    subject: str,
    value: Decimal,
    unit: str,
    lowest: Decimal | None,
    highest: Decimal | None,
) -> None:
    fact = f"{subject} {readable(value)} {unit}"
    if lowest is not None and value < lowest:
        detail = f"{fact}; the market's minimum is {readable(lowest)} {unit}."
        raise Invalid("below_minimum", detail, field=field)
    if highest is not None and value > highest:
        detail = f"{fact}; the market's maximum is {readable(highest)} {unit}."
        raise Invalid("above_maximum", detail, field=field)
