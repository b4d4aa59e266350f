"""The running totals, checked against the decisions that they add up."""

from collections import defaultdict
from decimal import Decimal

from riskguard.engine.facts import Baseline
from riskguard.engine.usage import with_order
from riskguard.models import AmendmentCharge, DayTotal, Decision, TraderUsage
from sibyl.core.amounts import exact, plain


@exact
def discrepancies() -> list[str]:
    by_day: defaultdict[int, Baseline] = defaultdict(Baseline)
    token_exits: defaultdict[int, Decimal] = defaultdict(Decimal)
    amended: defaultdict[int, Decimal] = defaultdict(Decimal)
    by_trader: defaultdict[tuple[object, ...], Baseline] = defaultdict(Baseline)
    columns = ("value", "charge", "token_exit_charge", "charged_to", "released_at")
    admitted = Decision.objects.filter(allowed=True, parent=None)
    rows = admitted.values_list(*columns, "trader", "profile", "mode")
    for value, charge, token_exit_charge, day, released_at, *trader_usage in rows.iterator():
        by_trader[tuple(trader_usage)] = with_order(by_trader[tuple(trader_usage)], value)
        if released_at is None:
            by_day[day] = with_order(by_day[day], charge)
            token_exits[day] += token_exit_charge
    for day, value in AmendmentCharge.objects.values_list("charged_to", "value"):
        amended[day] += value

    faults = []
    for total in DayTotal.objects.select_related("trader").iterator():
        orders, value = by_day[total.pk].orders, by_day[total.pk].total + amended[total.pk]
        if (total.orders, total.value) != (orders, value):
            faults.append(
                f"Budget: {total} on {total.account_id} shows {total.orders} orders worth "
                f"{plain(total.value)}; its decisions give {orders} worth {plain(value)}."
            )
        if total.token_exit_value != token_exits[total.pk]:
            faults.append(
                f"Budget: {total} on {total.account_id} shows exits by token worth "
                f"{plain(total.token_exit_value)}; its decisions give "
                f"{plain(token_exits[total.pk])}."
            )
    for stored in TraderUsage.objects.select_related("trader"):
        expected = by_trader.pop((stored.trader_id, stored.profile_id, stored.mode), Baseline())
        if stored.running != expected:
            faults.append(f"Baseline: the sums of {stored} differ from its decisions.")
    for user, profile, mode in by_trader:
        faults.append(f"Baseline: user {user} has none under {profile} ({mode}).")
    return faults
