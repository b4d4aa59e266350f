"""Average-cost accounting: how one fill changes a holding. Plain arithmetic, with no I/O.

Money is in the profile's currency. Cash itself is not tracked as a holding.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal

from sibyl.core.amounts import ZERO, divide_down, exact
from sibyl.core.symbols import CASH, base_of, quote_of


@dataclass(frozen=True)
class Trade:
    symbol: str
    side: str
    quantity: Decimal
    # Before fees, in the quote asset.
    amount: Decimal
    # What one unit of the quote asset was worth, if that is known.
    rate: Decimal | None
    fee: Decimal | None = ZERO
    fee_asset: str = ""


@dataclass(frozen=True)
class Holding:
    """The amount of one asset that Sibyl has seen bought, and not yet seen sold or spent."""

    quantity: Decimal = ZERO
    # None while it includes a purchase that could not be valued.
    cost: Decimal | None = ZERO
    # Total sale proceeds less total purchase costs.
    cash: Decimal = ZERO
    # The quantity sold beyond what was held. It has no known cost, and so makes no profit.
    sold_unseen: Decimal = ZERO
    fees_unseen: Decimal = ZERO
    # Fills that had no rate into the currency, and fills whose fee the venue did not state.
    unpriced: int = 0
    fills_without_fee: int = 0
    # The fees of its fills, each in the asset that it was paid in.
    fees: Mapping[str, Decimal] = field(default_factory=dict)

    @property
    def average_cost(self) -> Decimal | None:
        if self.cost is None or not self.quantity:
            return None
        return divide_down(self.cost, self.quantity)

    @property
    @exact
    def realised(self) -> Decimal | None:
        return None if self.unpriced or self.cost is None else self.cash + self.cost


NOTHING = Holding()


@exact
def after(held: Mapping[str, Holding], trade: Trade, currency: str) -> dict[str, Holding]:
    """The holdings that the trade changes."""
    base, quote = base_of(trade.symbol), quote_of(trade.symbol)
    sign = 1 if trade.side == "buy" else -1
    fees = {trade.fee_asset: trade.fee} if trade.fee else {}
    base_change = sign * trade.quantity - fees.get(base, ZERO)
    quote_change = -sign * trade.amount - fees.get(quote, ZERO)
    worth = None if trade.rate is None else quote_change * trade.rate

    changed = {}
    if base not in (*CASH, currency):
        holding = _changed(held.get(base, NOTHING), base_change, worth)
        paid = {asset: holding.fees.get(asset, ZERO) + fee for asset, fee in fees.items()}
        unstated = holding.fills_without_fee + (trade.fee is None)
        changed[base] = replace(holding, fees={**holding.fees, **paid}, fills_without_fee=unstated)
    if quote not in (*CASH, currency):
        changed[quote] = _changed(held.get(quote, NOTHING), quote_change, worth and -worth)
    for asset in fees.keys() - {base, quote}:
        changed[asset] = _after_fee(held.get(asset, NOTHING), fees[asset])
    return changed


@exact
def profit_since(
    then: Holding, now: Holding, price_then: Decimal | None, price_now: Decimal | None
) -> Decimal | None:
    """Realised plus unrealised P&L. None if a price or a rate that it needs is missing."""
    # A fee in an asset that was never seen bought has no cost, but is a loss all the same.
    fees = now.fees_unseen - then.fees_unseen
    worth_then, worth_now = (
        worth_of(then.quantity, price_then),
        worth_of(now.quantity - fees, price_now),
    )
    if worth_then is None or worth_now is None or now.unpriced != then.unpriced:
        return None
    return worth_now - worth_then + now.cash - then.cash


@exact
def worth_of(quantity: Decimal, price: Decimal | None) -> Decimal | None:
    if not quantity:
        return ZERO
    return None if price is None else quantity * price


def _changed(holding: Holding, change: Decimal, cash: Decimal | None) -> Holding:
    """Change the holding's quantity. `cash` is the cash received, negative for a purchase."""
    if change < 0:
        seen = min(-change, holding.quantity)
        holding = replace(holding, sold_unseen=holding.sold_unseen - change - seen)
        if not seen:
            return holding
        cash = cash and _share(cash, seen, -change)
        cost = holding.cost and holding.cost - _share(holding.cost, seen, holding.quantity)
        change, cost = -seen, ZERO if seen == holding.quantity else cost
    else:
        cost = None if cash is None or holding.cost is None else holding.cost - cash
    return replace(
        holding,
        quantity=holding.quantity + change,
        cost=cost,
        cash=holding.cash + (cash or ZERO),
        unpriced=holding.unpriced + (cash is None),
    )


def _after_fee(holding: Holding, fee: Decimal) -> Holding:
    """Deduct a fee paid in a third asset, with no proceeds. A rebate is added at zero cost."""
    seen = min(fee, holding.quantity)
    return replace(_changed(holding, -seen, ZERO), fees_unseen=holding.fees_unseen + fee - seen)


def _share(amount: Decimal, part: Decimal, whole: Decimal) -> Decimal:
    """A pro-rata share, truncated to 18 places.

    The remainder stays in the holding's cost, so totals are exact.
    """
    return amount if part == whole else divide_down(amount * part, whole)
