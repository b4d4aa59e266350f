"""The running totals, checked against the decisions that they add up."""

from collections import defaultdict

from riskguard.engine.facts import Baseline
from riskguard.engine.usage import with_order
from riskguard.models import Book, DayTotal, Decision
from sibyl.core.amounts import plain


def discrepancies() -> list[str]:
    by_day: defaultdict[int, Baseline] = defaultdict(Baseline)
    by_book: defaultdict[tuple[object, ...], Baseline] = defaultdict(Baseline)
    columns = ("value", "charge", "charged_to", "released_at", "trader", "profile", "mode")
    admitted = Decision.objects.filter(allowed=True).values_list(*columns)
    for value, charge, day, released_at, *book in admitted.iterator():
        by_book[tuple(book)] = with_order(by_book[tuple(book)], value)
        if released_at is None:
            by_day[day] = with_order(by_day[day], charge)

    faults = []
    for total in DayTotal.objects.select_related("trader").iterator():
        expected = by_day[total.pk]
        if (total.orders, total.value) != (expected.orders, expected.total):
            faults.append(
                f"Budget: {total} on {total.account_id} shows {total.orders} orders worth "
                f"{plain(total.value)}; its decisions give {expected.orders} worth "
                f"{plain(expected.total)}."
            )
    for stored in Book.objects.select_related("trader"):
        expected = by_book.pop((stored.trader_id, stored.profile_id, stored.mode), Baseline())
        if stored.running != expected:
            faults.append(f"Baseline: the sums of {stored} differ from its decisions.")
    for user, profile, mode in by_book:
        faults.append(f"Baseline: user {user} has none under {profile} ({mode}).")
    return faults
