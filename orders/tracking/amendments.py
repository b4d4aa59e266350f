"""Orders whose quantity or prices someone has changed at the venue."""

from decimal import Decimal
from typing import NamedTuple

from orders.lifecycle.transitions import log, named
from orders.models import Order, OrderType, Origin
from orders.models.statuses import FINAL
from orders.venues.types import Report
from riskguard.models import Decision
from riskguard.policy.selectors import rules_of
from riskguard.usage import reservations
from sibyl.core.amounts import ZERO, divide_up, exact, readable
from sibyl.core.audit import SIBYL, link_to, record
from sibyl.core.locks import needs_write_lock

AMENDABLE = {"quantity": "quantity", "limit_price": "limit", "trigger_price": "trigger"}


class Admitted(NamedTuple):
    """The value that the gate gave an order, and the quantity and price that it was for."""

    value: Decimal
    quantity: Decimal
    price: Decimal | None

    @classmethod
    def by(cls, decision: Decision) -> "Admitted":
        return cls(
            decision.value or ZERO, decision.quantity, decision.price or decision.trigger_price
        )

    @exact
    def value_of(self, quantity: Decimal, price: Decimal | None) -> tuple[Decimal, Decimal]:
        """The pro-rata value of another quantity and price, as a numerator and a denominator."""
        if price and self.price:
            return self.value * quantity * price, self.quantity * self.price
        return self.value * quantity, self.quantity


@needs_write_lock
def follow_amendment(order: Order, report: Report) -> None:
    """Apply an amendment that the venue reports under the order's id."""
    if report.venue_id != order.exchange_order_id:
        return
    if order.origin == Origin.IMPORTED:
        _follow_imported(order, report)
    elif changes := _changes(order, report):
        _record(order, changes)


def is_renamed(order: Order, report: Report) -> bool:
    """Whether the report is of this imported order, but has another name for its market."""
    stored = (Origin.IMPORTED, order.exchange_order_id, order.side, order.created_at)
    is_same = (order.origin, report.venue_id, report.side, report.created_at) == stored
    return is_same and report.symbol != order.symbol


def _follow_imported(order: Order, report: Report) -> None:
    """Whoever placed an order elsewhere may change it there."""
    if report.symbol and is_renamed(order, report):
        order.symbol = report.symbol
    if report.quantity and report.quantity >= (order.filled or 0):
        order.quantity = report.quantity
    order.limit_price = report.limit_price or order.limit_price
    order.trigger_price = report.trigger_price or order.trigger_price


def _changes(order: Order, report: Report) -> dict[str, Decimal]:
    """The amended terms.

    Empty unless an amendment explains every difference, as anything else is a mismatch.
    """
    if order.order_type == OrderType.MARKET or order.status in FINAL:
        return {}
    if report.symbol not in (None, order.symbol) or report.side not in (None, order.side):
        return {}
    if report.status is None or report.filled is None:
        return {}
    if not (order.filled or 0) <= report.filled <= (report.quantity or order.quantity):
        return {}
    stated = {term: value for term in AMENDABLE if (value := getattr(report, term)) is not None}
    if any(getattr(order, term) is None for term in stated):
        return {}
    return {term: value for term, value in stated.items() if value != getattr(order, term)}


def _record(order: Order, changes: dict[str, Decimal]) -> None:
    subject, before = named(order), {term: getattr(order, term) for term in changes}
    for term, value in changes.items():
        setattr(order, term, value)
    listed = ", ".join(
        f"the {AMENDABLE[term]} from {readable(before[term])} to {readable(value)}"
        for term, value in changes.items()
    )
    message = f"Amended at the venue, outside Sibyl: {listed}.{_charge(order)}"
    log(order, message)
    record(
        "order_amended",
        actor=SIBYL,
        subject=subject,
        reason=message + link_to(order.get_absolute_url()),
        before=before,
        after=dict(changes),
        alert=f"An order on {order.account_id} was amended at the venue",
    )


def _charge(order: Order) -> str:
    """Charge any increase in value without checking limits, as the order is live regardless."""
    if (decision := order.decision) is None:
        return ""
    price, rules = order.limit_price or order.trigger_price, rules_of(decision.profile)
    value = divide_up(*Admitted.by(decision).value_of(order.quantity, price))
    increase = reservations.charge_amendment(decision, value, rules)
    return f" That adds {readable(increase)} {rules.currency} to today's value." if increase else ""
