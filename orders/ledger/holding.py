"""One owner's holding of one asset, at average cost. Money is in the profile's currency."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import StrEnum
from typing import Any

from sibyl.core.amounts import ZERO, divide_down, exact, plain


class Flow(StrEnum):
    """The ways in which a holding changes. They are a statement's columns."""

    OPENING = "opening"
    BOUGHT = "bought"
    SOLD = "sold"
    FEES = "fees"
    MOVED_IN = "moved_in"
    MOVED_OUT = "moved_out"
    ASSIGNED_IN = "assigned_in"
    ASSIGNED_OUT = "assigned_out"
    INCOME = "income"


@dataclass(frozen=True)
class Holding:
    quantity: Decimal = ZERO
    # None while it includes coins whose cost is not known.
    cost: Decimal | None = ZERO
    # The realised gains that are known, and how many sales and payments made one that is not.
    known_gains: Decimal = ZERO
    unknown_gains: int = 0
    # The value of all that came in less all that went out, each at the price of its moment. Income
    # and expenses do not count, so profit is the change in value less the change in this.
    invested: Decimal = ZERO
    # The net quantity that moved when it had no price. It counts at its day's opening price.
    unvalued: Decimal = ZERO
    # What left the account beyond all that the books held. The next coins to come in repay it.
    shortfall: Decimal = ZERO
    sold_without_cost: Decimal = ZERO
    # Of cash, the part that was bought with other cash. Only that counts against a position limit.
    bought_cash: Decimal = ZERO
    fills_without_fee: int = 0
    # The fees of its fills, each in the asset that it was paid in.
    fees: Mapping[str, Decimal] = field(default_factory=dict)
    # Signed quantities by `Flow`. They add up to `balance`.
    flows: Mapping[str, Decimal] = field(default_factory=dict)

    @property
    @exact
    def balance(self) -> Decimal:
        return self.quantity - self.shortfall

    @property
    def realised(self) -> Decimal | None:
        return None if self.unknown_gains else self.known_gains

    @property
    def average_cost(self) -> Decimal | None:
        if self.cost is None or not self.quantity:
            return None
        return divide_down(self.cost, self.quantity)

    @exact
    def with_flow(self, flow: Flow, change: Decimal, /, **changes: Any) -> "Holding":
        flows = {**self.flows, flow.value: self.flows.get(flow, ZERO) + change}
        return replace(self, flows=flows, **changes)

    def as_json(self) -> dict[str, Any]:
        usual = vars(NOTHING)
        return {name: _as_json(value) for name, value in vars(self).items() if value != usual[name]}

    @classmethod
    def from_json(cls, figures: Mapping[str, Any]) -> "Holding":
        return cls(**{name: _from_json(value) for name, value in figures.items()})


NOTHING = Holding()


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: plain(amount) for name, amount in value.items()}
    return plain(value) if isinstance(value, Decimal) else value


def _from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: Decimal(amount) for name, amount in value.items()}
    return Decimal(value) if isinstance(value, str) else value


def profit_basis(holding: Holding) -> Holding:
    """Only the figures that profit is worked out from."""
    return Holding(holding.quantity, invested=holding.invested, unvalued=holding.unvalued)


@exact
def with_change(basis: Holding, was: Holding, now: Holding) -> Holding:
    """The profit basis of an earlier time, had the change from `was` to `now` come before it."""
    return Holding(
        basis.quantity + now.quantity - was.quantity,
        invested=basis.invested + now.invested - was.invested,
        unvalued=basis.unvalued + now.unvalued - was.unvalued,
    )


@exact
def profit_between(
    then: Holding, now: Holding, price_then: Decimal | None, price_now: Decimal | None
) -> Decimal | None:
    """The profit within one day. None if a price that it needs is missing."""
    worth_then = worth_of(then.quantity + now.unvalued - then.unvalued, price_then)
    worth_now = worth_of(now.quantity, price_now)
    if worth_then is None or worth_now is None:
        return None
    return worth_now - worth_then - (now.invested - then.invested)


@exact
def worth_of(quantity: Decimal, price: Decimal | None) -> Decimal | None:
    if not quantity:
        return ZERO
    return None if price is None else quantity * price


@exact
def share_of(amount: Decimal, part: Decimal, whole: Decimal) -> Decimal:
    """A pro-rata share, truncated to 18 places. Leave the remainder with the rest."""
    return amount if part == whole else divide_down(amount * part, whole)
