from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import pytest

from riskguard.engine.facts import Rules, Scope
from riskguard.engine.limit_table import Limits
from riskguard.engine.limits import Kind, Row, limits_in_force, loosens
from riskguard.engine.usage import day_start
from tests.engine.cases import NOW, ago

DEFAULTS = Limits(max_orders_per_day=20, max_open_orders=50, duplicate_window_seconds=30)


def row(kind, ends_in=None, symbol=None, **limits):
    ends = None if ends_in is None else ago(-ends_in)
    return Row(kind, "a row", Scope(frozenset(["alice"]), None, symbol), Limits(**limits), ends)


def own(*rows, symbol="BTC/USDT", trader="alice"):
    return limits_in_force(DEFAULTS, rows, trader, "main", symbol, NOW).own


def test_a_traders_row_replaces_the_defaults_field_by_field():
    mine = row(Kind.TRADER, max_orders_per_day=90)
    assert (own(mine).max_orders_per_day, own(mine).max_open_orders) == (90, 50)
    assert own(mine, trader="bob") == DEFAULTS


def test_the_traders_row_comes_first_and_among_groups_the_tightest():
    groups = [
        row(Kind.GROUP, max_orders_per_day=40, max_open_orders=70, duplicate_window_seconds=0),
        row(Kind.GROUP, max_orders_per_day=30, max_open_orders=80, duplicate_window_seconds=5),
    ]
    limits = own(*groups, row(Kind.TRADER, max_orders_per_day=60))
    assert limits == Limits(max_orders_per_day=60, max_open_orders=70, duplicate_window_seconds=5)


def test_an_exception_lies_on_top_until_it_ends_and_only_where_it_says():
    mine = row(Kind.TRADER, max_orders_per_day=5)
    on_eth = row(Kind.EXCEPTION, 1, "ETH/USDT", max_orders_per_day=99)
    assert own(mine, on_eth, symbol="ETH/USDT").max_orders_per_day == 99
    assert own(mine, on_eth).max_orders_per_day == 5
    assert own(mine, row(Kind.EXCEPTION, 0, max_orders_per_day=99)).max_orders_per_day == 5
    assert own(mine, row(Kind.EXCEPTION, 1, max_orders_per_day=0)).max_orders_per_day == 0


TIGHT_FOR_A_MINUTE = row(Kind.EXCEPTION, 60, max_orders_per_day=1)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([], [row(Kind.TRADER, max_orders_per_day=21)], True),
        ([], [row(Kind.TRADER, max_orders_per_day=19)], False),
        ([], [row(Kind.TRADER, duplicate_window_seconds=0)], True),
        ([], [row(Kind.EXCEPTION, 60, "ETH/USDT", max_open_orders=51)], True),
        ([row(Kind.TRADER, max_orders_per_day=19)], [], True),
        ([row(Kind.TRADER, max_orders_per_day=21)], [], False),
        ([row(Kind.CAP, symbol="ETH/USDT", max_open_orders=1)], [], True),
        ([], [row(Kind.CAP, symbol="ETH/USDT", max_open_orders=999)], False),
        ([TIGHT_FOR_A_MINUTE], [TIGHT_FOR_A_MINUTE, row(Kind.TRADER, max_orders_per_day=99)], True),
        ([TIGHT_FOR_A_MINUTE], [row(Kind.EXCEPTION, 30, max_orders_per_day=1)], True),
    ],
)
def test_whether_a_change_loosens(before, after, expected):
    assert loosens(DEFAULTS, before, after, "alice", NOW) is expected


def test_a_day_starts_at_the_profiles_own_time():
    rules = Rules("INR", 1, 1, day_starts_at=time(9, 15), zone=ZoneInfo("Asia/Kolkata"))

    def start(*moment):
        return day_start(datetime(*moment, tzinfo=UTC), rules)

    assert start(2026, 3, 10, 3, 44, 59) == datetime(2026, 3, 9, 3, 45, tzinfo=UTC)
    assert start(2026, 3, 10, 3, 45) == datetime(2026, 3, 10, 3, 45, tzinfo=UTC)
