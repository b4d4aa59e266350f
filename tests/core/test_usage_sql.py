"""Usage that is summed in SQL equals what each scope covers, row by row."""

from datetime import timedelta
from decimal import Decimal
from functools import partial
from itertools import product

from django.utils import timezone

from orders.lifecycle.selectors import working_orders
from orders.models import Order
from riskguard.engine.facts import Scope
from riskguard.engine.places import ReadByPlace
from riskguard.models import DayTotal
from sibyl.access.models import Account
from sibyl.core import usage_sql
from sibyl.core.amounts import exact

MARKETS = ["BTC/USDT", "BTCUSDT", "W/BTC", "BTC-X/USD", "M M", "M&M", "5%/A\\B", "币安/USDT", "%"]
NAMES = [None, *MARKETS, "BTC", "WBTC", "USDT", "BTC-X", "BTC_USDT", "MM", "5%", "A\\B", "币安"]
EVERYONE = {"profile_id": "crypto", "mode": "live"}
# As floats, these would not add up.
TINY, HUGE = Decimal("0.000000000000000001"), Decimal("123456789012345678.1")


def add_total(trader, symbol, day, charged_at, value=HUGE, account="main"):
    where = {"trader": trader.user, "account_id": account, "symbol": symbol, **EVERYONE}
    times = {"day_start": day, "charged_at": charged_at}
    return DayTotal.objects.create(**where, **times, orders=2, value=value, token_exit_value=TINY)


@exact
def sums_of(rows):
    return [sum(row[column] for row in rows) for column in (3, 4, 5)]


def test_a_scopes_totals_are_exact_whatever_its_markets_are_called(live, bob):
    day = timezone.now()
    places = list(product((live, bob), ("main", "demo"), MARKETS))
    values = [HUGE * number for number in range(len(places))]
    for (trader, account, symbol), value in zip(places, values, strict=True):
        add_total(trader, symbol, day, day, value, account)
    stored = ("trader__username", "account", "symbol", "orders", "value", "token_exit_value")
    rows = list(DayTotal.objects.values_list(*stored))
    read = partial(usage_sql.day_totals, EVERYONE, day)
    terms = product((None, frozenset(["bob"])), (None, "main"), NAMES, (False, True))
    scopes = [Scope(*each) for each in terms]
    together = ReadByPlace(read, scopes)

    for scope in scopes:
        expected = sums_of([row for row in rows if scope.covers(*row[:3])])
        assert sums_of(ReadByPlace(read, [scope]).covered_by(scope)) == expected, scope
        assert sums_of(together.covered_by(scope)) == expected, scope
    assert len(read(())) == 4


def test_a_total_of_a_day_that_began_earlier_counts_only_if_it_was_charged_today(live):
    day, hour = timezone.now(), timedelta(hours=1)
    add_total(live, "BTC/USDT", day - 24 * hour, day - hour, Decimal(1))
    add_total(live, "BTC/USDT", day - 25 * hour, day, Decimal(20))
    add_total(live, "BTC/USDT", day, day + hour, Decimal(300))

    assert sums_of(usage_sql.day_totals(EVERYONE, day, ()))[:2] == [4, 320]


def test_open_orders_are_counted_for_the_trader_and_markets_asked_about(live, bob, no_pacing):
    Account.objects.get(pk="main").members.add(bob.user)
    replaced = live.place(price="49000")
    live.place(price="48000")
    live.place("buy", "1", "80", "SOL/USDT")
    bob.on("main").place("buy", "1", "81", "SOL/USDT")
    live.cancel(live.place(price="47000"))
    count = working_orders(Account.objects.get(pk="main"), Order.objects.get(pk=replaced["id"]).pk)

    assert sorted(count(None, frozenset())) == [("alice", "main", "", 2), ("bob", "main", "", 1)]
    assert count(live.user.pk, frozenset(["SOL"])) == [("alice", "main", "SOL/USDT", 1)]


def test_admissions_are_counted_by_market_only_where_one_is_asked_about(live, bob, no_pacing):
    Account.objects.get(pk="main").members.add(bob.user)
    live.place(price="49000")
    live.place("buy", "1", "80", "SOL/USDT")
    bob.on("main").place("buy", "1", "81", "SOL/USDT")
    now, hour = timezone.now(), timedelta(hours=1)
    spans = ((now - hour, now + hour), (now + hour, now + hour))
    count = partial(usage_sql.count_admissions_by_place, EVERYONE, *spans)

    assert sorted(count(())) == [("alice", "main", "", 2, 0), ("bob", "main", "", 1, 0)]
    assert sorted(count(["SOL"])) == [(name, "main", "SOL/USDT", 1, 0) for name in ("alice", "bob")]
