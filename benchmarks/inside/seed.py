"""Many orders, quickly: one real order for each trader, multiplied in SQLite's own SQL."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db import connection, models, transaction
from django.utils import timezone

from benchmarks.inside.seed_ledger import enter_all_fills
from orders.execution.preview import Terms, preview_order
from orders.execution.submit import confirm_order
from orders.models import Fill, Order, OrderEvent, PollingState
from orders.tracking.fetch_order import refresh_order
from orders.venues import venue_class
from riskguard.models import DayTotal, Decision, TraderUsage
from sibyl.access.models import Account, User
from sibyl.access.users import add_user
from sibyl.core.amounts import plain

TRADERS, DAYS = 10, 365
DAY, HOUR = timedelta(days=1), timedelta(hours=1)
# Above the id of any real row.
FIRST_NUMBER = 10**9
# The key of each copy of an order, and of its decision.
UUID = "printf('%032x', number)"


class Copy(NamedTuple):
    original: Order
    at: datetime


def history(older: int, today: int) -> int:
    """Filled orders: a year of them among ten traders, and then this trader's of today."""
    others = [add_user(f"trader{number}", ["trader"]) for number in range(1, TRADERS)]
    Account.objects.get(pk="main").members.add(*others)
    originals = [_place(user, "50000") for user in [*others, User.objects.get(username="trader")]]
    history = _spread(
        older - len(others), _day_of(originals[0]) - DAYS * DAY, _day_of(originals[0])
    )
    copies = [Copy(originals[index % TRADERS], at) for index, at in enumerate(history)]
    _multiply(copies + _earlier_today(originals[-1], today - 1))
    return Order.objects.count()


def open_orders(count: int) -> list[tuple[str, str]]:
    """Copies of one order at the venue. Returns the venue id and client id of each copy."""
    # Copying needs the database to itself, so no other thread may connect to it.
    venue_class(Account.objects.get(pk="main").venue).reads_in_parallel = False
    original = _place(User.objects.get(username="trader"), "45000")
    _multiply(_earlier_today(original, count - 1))
    copies = Order.objects.filter(status="open").exclude(pk=original.pk).order_by("created_at")
    return list(copies.values_list("exchange_order_id", "client_order_id"))


def _place(trader: User, price: str) -> Order:
    terms = Terms("BTC/USDT", "buy", "limit", Decimal("0.001"), Decimal(price))
    order = preview_order(trader=trader, connection_id="main", terms=terms, idempotency_key="first")
    order = confirm_order(trader=trader, order=order, phrase=order.confirmation)
    if order.status == "submitted":
        order = refresh_order(order)
    assert order.status in ("open", "filled"), (order.status, order.polling.last_error, order.risk)
    return order


def _day_of(order: Order) -> datetime:
    return order.decision.charged_to.day_start


def _spread(count: int, start: datetime, end: datetime) -> Iterable[datetime]:
    return (start + (end - start) * index / count for index in range(count))


def _earlier_today(original: Order, count: int) -> list[Copy]:
    times = _spread(count, _day_of(original), timezone.now() - timedelta(minutes=2))
    return [Copy(original, at) for at in times]


def _multiply(copies: list[Copy]) -> None:
    """The copies come oldest first, and each is older than its original."""
    _execute("PRAGMA journal_mode=OFF", "PRAGMA synchronous=OFF", "PRAGMA cache_size=-500000")
    connection.connection.create_function("times", 2, _times)
    with connection.constraint_checks_disabled(), transaction.atomic():
        _list_copies(copies)
        _copy_rows()
        for original, count in Counter(copy.original for copy in copies).items():
            _put_last(original, count + 1)
        if Fill.objects.exists():
            enter_all_fills()
    _execute("PRAGMA journal_mode=WAL")
    # Otherwise the kernel would still be writing this out during the measurement.
    with open(connection.settings_dict["NAME"], "rb") as database:
        os.fsync(database.fileno())


def _list_copies(copies: list[Copy]) -> None:
    totals, counts = _charge_days(copies), Counter()
    today = _day_of(copies[0].original)

    def rows() -> Iterable[tuple[object, ...]]:
        for number, (original, at) in enumerate(copies, FIRST_NUMBER):
            trader, day = original.trader_id, (at - today) // DAY
            counts[trader] += 1
            stamp = str(at.replace(tzinfo=None))
            keys = (original.pk.hex, original.decision_id.hex)
            yield number, *keys, stamp, counts[trader], totals[trader, day], day == 0

    columns = "number INTEGER PRIMARY KEY, order_id, decision_id, at, nth, day_total, is_today"
    _execute(f"CREATE TEMP TABLE copy ({columns})")
    connection.connection.executemany("INSERT INTO copy VALUES (?, ?, ?, ?, ?, ?, ?)", rows())


def _charge_days(copies: list[Copy]) -> dict[tuple[int, int], int]:
    """Returns the id of each total, by trader and by days from today."""
    today, hours, ids = _day_of(copies[0].original), defaultdict(Counter), {}
    for original, at in copies:
        day, hour = divmod((at - today) // HOUR, 24)
        hours[original, day][str(hour)] += 1
    for (original, day), counts in hours.items():
        total, charge = DayTotal.objects.get(decisions=original.decision), original.decision.charge
        if day:
            total.pk, total.orders, total.value, total.by_hour = None, 0, 0, {}
            total.day_start = total.charged_at = today + day * DAY
            total._state.adding = True
        total.orders += counts.total()
        total.value += counts.total() * charge
        for hour, count in counts.items():
            total.by_hour[hour] = Decimal(total.by_hour.get(hour, 0)) + count * charge
        total.save()
        ids[original.trader_id, day] = total.pk
    return ids


def _copy_rows() -> None:
    _copy(
        Decision,
        "original.id = copy.decision_id",
        id=UUID,
        charged_to_id="day_total",
        running_orders="nth",
        running_total="times(running_total, nth)",
        running_squares="times(running_squares, nth)",
    )
    _copy(
        Order,
        "original.id = copy.order_id",
        **dict.fromkeys(["id", "decision_id", "idempotency_key", "client_order_id"], UUID),
        exchange_order_id="number",
    )
    of_order = "original.order_id = copy.order_id"
    _copy(PollingState, of_order, order_id=UUID)
    _copy(OrderEvent, of_order, id="NULL", order_id=UUID)
    numbered = dict.fromkeys(["id", "exchange_order_id", "exchange_fill_id"], "number")
    _copy(Fill, of_order, order_id=UUID, **numbered)


def _copy(model: type[models.Model], matching: str, **changed: str) -> None:
    """A column that is not named keeps its value or, if it is a time, takes the copy's."""
    table, values = model._meta.db_table, {}
    for field in model._meta.concrete_fields:
        kept = f'original."{field.column}"'
        if isinstance(field, models.DateTimeField):
            kept = f"iif({kept} IS NULL, NULL, copy.at)"
        values[f'"{field.column}"'] = changed.pop(field.column, kept)
    assert not changed, f"{table} has no column {min(changed)}."
    _execute(
        f"CREATE TEMP TABLE original_{table} AS SELECT * FROM {table}",
        f"INSERT INTO {table} ({', '.join(values)}) SELECT {', '.join(values.values())}"
        f" FROM copy CROSS JOIN original_{table} AS original ON {matching}",
    )


def _put_last(original: Order, nth: int) -> None:
    """Make the original's running sums count the copies before it."""
    decision = original.decision
    sums = {
        "running_orders": nth,
        "running_total": nth * decision.running_total,
        "running_squares": nth * decision.running_squares,
    }
    Decision.objects.filter(pk=decision.pk).update(**sums)
    TraderUsage.objects.filter(trader=original.trader).update(**sums)


def _times(amount: str, count: int) -> str:
    return amount if amount == "0" else plain(Decimal(amount) * count)


def _execute(*statements: str) -> None:
    for statement in statements:
        connection.connection.execute(statement)
