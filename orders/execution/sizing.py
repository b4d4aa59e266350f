"""An order's quantity, from a size that is given as an amount of money or as a percentage."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

from orders.execution.own_funds import free_for_trader, own_position
from orders.models import Order, Side
from orders.venues.errors import VenueError
from orders.venues.types import PriceLevel, Quote
from sibyl.core.amounts import ZERO, Funds, divide_down, exact, readable
from sibyl.core.errors import Invalid

OTHER_SIZES = ("quote_amount", "percent")
SIZES = ("quantity", *OTHER_SIZES)
ONE, HUNDRED = Decimal(1), Decimal(100)


def check_one_size(order: Order) -> None:
    if len(given := [name for name in SIZES if getattr(order, name)]) != 1:
        detail = "Give the size in one way: quantity, quote_amount or percent."
        raise Invalid("invalid_input", detail, field=given[-1] if given else "quantity")
    if order.percent and order.percent > HUNDRED:
        raise Invalid("invalid_input", "A percentage is 100 at most.", field="percent")


@exact
def quantity_of(
    order: Order, quote: Quote, funds: Mapping[str, Funds], buy_margin: Decimal
) -> Decimal:
    """Rounded down to the market's step. `funds` matter only to a percentage."""
    assert order.quantity_step
    if order.percent and order.side == Side.SELL:
        position, being_sold = own_position(order)
        whole = max(min(position - being_sold, funds.get(order.base, Funds()).free), ZERO)
        size = f"{readable(order.percent)}% of the {readable(whole)} {order.base} that you can sell"
        quantity = divide_down(whole * order.percent, HUNDRED, order.quantity_step)
    else:
        amount, size = _amount_of(order, funds, buy_margin)
        bought = _bought_with(amount, _levels_for(order, quote))
        quantity = divide_down(bought, ONE, order.quantity_step)
    if not quantity:
        detail = f"{size} is less than one step of {readable(order.quantity_step)} {order.base}."
        raise Invalid("below_minimum", detail, field="percent" if order.percent else "quote_amount")
    return quantity


def _amount_of(
    order: Order, funds: Mapping[str, Funds], buy_margin: Decimal
) -> tuple[Decimal, str]:
    if order.quote_amount:
        return order.quote_amount, f"{readable(order.quote_amount)} {order.quote}"
    assert order.percent
    free = funds.get(order.quote, Funds()).free
    if (own := free_for_trader(order, order.quote)) is not None:
        free = min(free, own)
    amount = divide_down(max(free, ZERO) * order.percent, HUNDRED * (1 + buy_margin))
    return amount, f"{readable(order.percent)}% of your free {readable(free)} {order.quote}"


def _levels_for(order: Order, quote: Quote) -> list[PriceLevel]:
    """Its own price or else the book, whose last level is taken to have no end."""
    is_buy = order.side == Side.BUY
    best = order.limit_price or order.trigger_price or (quote.ask if is_buy else quote.bid)
    if best is None:
        raise VenueError("no_reference_price", f"There is no price for {order.symbol} just now.")
    has_own_price = order.limit_price or order.trigger_price
    levels = [] if has_own_price else [*(quote.asks if is_buy else quote.bids)]
    return [*levels, PriceLevel(levels[-1].price if levels else best, Decimal("Infinity"))]


def _bought_with(amount: Decimal, levels: Iterable[PriceLevel]) -> Decimal:
    quantity = ZERO
    for price, available in levels:
        if price * available >= amount:
            return quantity + divide_down(amount, price)
        quantity, amount = quantity + available, amount - price * available
    return quantity
