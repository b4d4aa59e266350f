"""Charge admitted orders to the daily totals, and refund them."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from riskguard.engine.facts import Rules
from riskguard.engine.usage import day_start, with_order
from riskguard.models import AmendmentCharge, DayTotal, Decision, TraderUsage
from sibyl.core import sql
from sibyl.core.amounts import ZERO, divide_up, exact
from sibyl.core.audit import record
from sibyl.core.locks import needs_write_lock

TOTAL_KEY = ("profile_id", "mode", "trader_id", "day_start", "account_id", "symbol")


@needs_write_lock
def reserve(decision: Decision, trader_usage: TraderUsage, rules: Rules) -> None:
    assert decision.value is not None, "An order without a value is never admitted."
    today = day_start(decision.at, rules)
    if trader_usage.day_start != today:
        days = {"before": {"day_start": trader_usage.day_start}, "after": {"day_start": today}}
        record("new_day", actor=trader_usage.trader, subject=trader_usage, **days)  # type: ignore[arg-type]
    trader_usage.day_start = today
    trader_usage.running = decision.running = with_order(trader_usage.running, decision.value)
    sql.save_fields(trader_usage, "day_start", "running_orders", "running_total", "running_squares")

    decision.charged_to = total = _total_for(decision, decision.at, rules)
    _charge(decision, total, +1)


@needs_write_lock
@exact
def charge_amendment(decision: Decision, value: Decimal, rules: Rules) -> Decimal:
    """Charge today for an amended order's value above the most that was already charged for it."""
    assert decision.value is not None
    earlier = decision.amendment_charges.values_list("value", flat=True)
    increase: Decimal = value - decision.value - sum(earlier)
    if increase <= 0:
        return ZERO
    now = timezone.now()
    total = _total_for(decision, now, rules)
    _add_value(total, increase, now)
    AmendmentCharge.objects.create(decision=decision, charged_to=total, value=increase)
    return increase


def _total_for(decision: Decision, at: datetime, rules: Rules) -> DayTotal:
    whose = (decision.profile_id, decision.mode, decision.trader_id)
    key = (*whose, day_start(at, rules), decision.account_id, decision.symbol)
    columns = dict(zip(TOTAL_KEY, key, strict=True))
    total = sql.row_where(DayTotal, **columns) or DayTotal(**columns)
    total.charged_at = at
    return total


@needs_write_lock
def release(decision_id: Any) -> bool:
    """Refund an order that never existed at the venue, once, to the day that was charged."""
    return _set_released(decision_id, released=True)


@needs_write_lock
def charge_again(decision_id: Any) -> None:
    """Undo a release, when the order is found at the venue after all."""
    _set_released(decision_id, released=False)


@needs_write_lock
@exact
def raise_charge(decision: Decision, charge: Decimal, headroom: Decimal | int | None) -> bool:
    if headroom is not None and charge - decision.charge > headroom:
        return False
    total = DayTotal.objects.get(decisions=decision)
    _charge(decision, total, -1)
    if decision.is_token_exit:
        decision.token_exit_charge += charge - decision.charge
    decision.charge = charge
    decision.save(update_fields=["charge", "token_exit_charge"])
    _charge(decision, total, +1)
    return True


@needs_write_lock
@exact
def keep_only(decision_id: Any, quantity: Decimal) -> None:
    """Leave a plan charged for this much of its quantity, on the day that it was admitted."""
    _set_released(decision_id, released=not quantity)
    decision = Decision.objects.select_related("charged_to").get(pk=decision_id)
    assert decision.charged_to
    assert decision.value
    charge = min(divide_up(decision.value * quantity, decision.quantity), decision.value)
    if quantity and charge != decision.charge:
        _charge(decision, decision.charged_to, -1)
        decision.charge = charge
        decision.token_exit_charge = decision.token_exit_charge and charge
        decision.save(update_fields=["charge", "token_exit_charge"])
        _charge(decision, decision.charged_to, +1)


def _set_released(decision_id: Any, *, released: bool) -> bool:
    decision = Decision.objects.select_related("charged_to").get(pk=decision_id)
    if decision.charged_to is None or released == (decision.released_at is not None):
        return False
    _charge(decision, decision.charged_to, -1 if released else +1)
    decision.released_at = timezone.now() if released else None
    decision.save(update_fields=["released_at"])
    return True


@exact
def _charge(decision: Decision, total: DayTotal, sign: int) -> None:
    total.orders += sign
    total.token_exit_value += sign * decision.token_exit_charge
    _add_value(total, sign * decision.charge, decision.at)


@exact
def _add_value(total: DayTotal, value: Decimal, at: datetime) -> None:
    total.value += value
    hour = str((at - total.day_start) // timedelta(hours=1))
    total.by_hour = total.by_hour | {hour: Decimal(total.by_hour.get(hour, 0)) + value}
    sql.save_fields(total, "charged_at", "orders", "value", "token_exit_value", "by_hour")
