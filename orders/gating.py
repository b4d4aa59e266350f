"""Handing an order and its prices to the gate as plain data."""

from collections.abc import Mapping
from decimal import Decimal

from orders.market_rules import check_trigger
from orders.models import Order, Side
from orders.venues.base import Venue, VenueError
from riskguard.engine import facts
from riskguard.gate import Question, consult
from riskguard.selectors import profile_of
from sibyl.core.amounts import FINEST_STEP, ZERO, Funds, divide_down, divide_up, exact
from sibyl.core.symbols import DOLLARS


def gather_prices(venue: Venue, order: Order, funds: Mapping[str, Funds] | None) -> facts.Prices:
    """Read the venue. This comes before the lock is taken."""
    quote = venue.quote(order.symbol)
    check_trigger(order, quote)
    lowest, highest = venue.price_band(quote, order.side) if order.limit_price else (None, None)
    spent = order.quote if order.side == Side.BUY else order.base
    return facts.Prices(
        bid=quote.bid,
        ask=quote.ask,
        quoted_at=quote.at,
        cross=_dollar_price(venue, order.quote),
        lower_circuit=lowest,
        upper_circuit=highest,
        free_balance=None if funds is None else funds.get(spent, Funds()).free,
    )


def question_about(
    order: Order, prices: facts.Prices, *, confirmed: bool, by_person: bool
) -> Question:
    """This asks any subprocess checks, so it too comes before the lock."""
    terms = facts.Order(
        trader=order.author.username,
        connection_id=order.account_id,
        symbol=order.symbol,
        side=order.side,
        quantity=order.quantity,
        price=order.limit_price,
        trigger_price=order.trigger_price,
        time_in_force=order.time_in_force,
        post_only=order.post_only,
        replaced_value=_replaced_value(order),
        confirmed=confirmed,
        by_person=by_person,
        reviewed_price=order.reviewed_price,
        quantity_step=order.quantity_step or FINEST_STEP,
        price_step=order.price_step or FINEST_STEP,
    )
    return consult(Question(order.author, order.account, terms, prices))


@exact
def funds_for(venue: Venue, order: Order) -> Mapping[str, Funds]:
    """The balances, with what the order that this one replaces holds counted as free."""
    funds = dict(venue.funds())
    if old := order.replaces:
        asset, held = old.base, _left_at_review(order, old)
        if old.side == Side.BUY:
            price = old.limit_price or old.trigger_price or ZERO
            asset, held = old.quote, held * price * (1 + venue.buy_margin)
        now = funds.get(asset, Funds())
        freed = min(held, now.used)
        funds[asset] = Funds(now.free + freed, now.used - freed, now.total)
    return funds


@exact
def _replaced_value(order: Order) -> Decimal | None:
    if (old := order.replaces) is None:
        return None
    admitted = old.decision
    # An adopted order took nothing from a budget, and one under another profile not from this.
    if not (admitted and admitted.value and admitted.profile_id == profile_of(order.account).pk):
        return ZERO
    return divide_down(admitted.value * _left_at_review(order, old), admitted.quantity)


@exact
def _left_at_review(replacement: Order, old: Order) -> Decimal:
    assert replacement.total_quantity
    left: Decimal = old.quantity - (replacement.total_quantity - replacement.quantity)
    return left


def _dollar_price(venue: Venue, asset: str) -> tuple[Decimal, str] | None:
    """What the asset costs at the venue, taking the side of the book that values it higher."""
    if asset in DOLLARS:
        return None
    markets = venue.markets()
    try:
        for dollar in DOLLARS:
            direct, inverse = f"{asset}/{dollar}", f"{dollar}/{asset}"
            if direct in markets and (ask := venue.quote(direct).ask):
                return ask, dollar
            if inverse in markets and (bid := venue.quote(inverse).bid):
                return divide_up(Decimal(1), bid), dollar
    except VenueError:
        pass  # The gate falls back on an officer's rate, or refuses.
    return None
