"""Checks on the limits on positions, concentration and the daily loss."""

from riskguard.engine.checks.wording import money, what_would_pass
from riskguard.engine.facts import Case
from riskguard.engine.findings import (
    NO_LIMIT,
    NO_PRICE,
    NOT_TRACKED,
    Finding,
    not_applicable,
    passed,
    refused,
)
from riskguard.engine.headroom import least_headroom
from sibyl.core.amounts import ZERO, readable
from sibyl.core.symbols import acquired_by, base_of, is_cash, quote_of

FOR_CASH = not_applicable("A sell for cash adds to no position.")
AN_EXIT = not_applicable("An exit is never refused for this.")
A_SELL = not_applicable("Sells are never refused for this.")


def position(case: Case) -> Finding:
    if not case.order.is_tracked:
        return NOT_TRACKED
    if (asset := acquired_by(case.order.symbol, case.order.side, case.rules.currency)) is None:
        return FOR_CASH
    if case.is_exit:
        return AN_EXIT
    # A sell acquires the quote asset, whose price in the quote asset is 1.
    price = (case.prices.bid or case.prices.ask) if case.order.is_buy else 1
    if case.value is None or case.rate is None or price is None:
        return NO_PRICE
    unit = price * case.rate
    tightest = least_headroom(
        case.budgets, "max_position_value", lambda usage: usage.position_at(unit)
    )
    if tightest is None:
        return NO_LIMIT
    name, limit, used = tightest
    after = used + case.value
    summary = (
        f"With working buys and this order, the position in {asset} "
        f"would be worth {money(case, after)}; {name} is {money(case, limit)}."
    )
    if after <= limit:
        return passed(summary, limit, used)
    message = summary + what_would_pass(case, max(limit - used, ZERO))
    return refused("position_limit", message, limit, used)


def concentration(case: Case) -> Finding:
    if not case.order.is_tracked:
        return NOT_TRACKED
    currency, value = case.rules.currency, case.value
    if (asset := acquired_by(case.order.symbol, case.order.side, currency)) in (None, currency):
        return FOR_CASH
    if case.is_exit:
        return AN_EXIT
    if value is None:
        return NO_PRICE
    tightest = least_headroom(
        case.budgets, "max_concentration_percent", lambda usage: usage.share_with(value)
    )
    if tightest is None:
        return NO_LIMIT
    name, limit, share = tightest
    if share is None:
        message = (
            "The value of the holdings is not known, as one of them has no current price. "
            "Ask a risk officer to set a rate. You can still sell."
        )
        return refused("concentration_limit", message)
    summary = (
        f"With working buys and this order, {asset} would be {readable(share)}% of the holdings' "
        f"value; {name} is {readable(limit)}%."
    )
    if share <= limit:
        return passed(summary, limit, share)
    return refused("concentration_limit", summary, limit, share)


def daily_loss(case: Case) -> Finding:
    if not case.order.is_tracked:
        return NOT_TRACKED
    if not (case.order.is_buy or _trades_cash_for_cash(case)):
        return A_SELL
    if case.is_exit:
        return AN_EXIT
    for budget in case.budgets:
        if budget.usage.loss_today is None and budget.limits.max_daily_loss is not None:
            message = (
                "Today's loss is not known, as an order's tracking is paused or a position has "
                "no price. Resume it, or ask a risk officer to set a rate. You can still sell."
            )
            return refused("daily_loss_limit", message)
    tightest = least_headroom(case.budgets, "max_daily_loss")
    if tightest is None:
        return NO_LIMIT
    name, limit, loss = tightest
    summary = f"Today's loss is {money(case, loss)}; {name} is {money(case, limit)}."
    if limit and loss <= limit:
        return passed(summary, limit, loss)
    return refused("daily_loss_limit", f"{summary} You can still sell.", limit, loss)


def _trades_cash_for_cash(case: Case) -> bool:
    assets = (base_of(case.order.symbol), quote_of(case.order.symbol))
    return all(is_cash(asset, case.rules.currency) for asset in assets)
