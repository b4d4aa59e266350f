"""The hand-written statements give what the ORM gives."""

from decimal import Decimal

import pytest
from django.apps import apps
from django.db import DatabaseError

from orders.models import KillTarget, Order, Posting, RateLimitBucket
from riskguard.models import DayTotal
from sibyl.core import sql


def values_of(row):
    values = [getattr(row, field.attname) for field in row._meta.fields]
    return [(type(value), value) for value in values]


def test_every_stored_row_is_read_with_the_same_values_and_types(live, alice, officer, work):
    alice.place("buy", "0.01")
    alice.place("buy", "0.01", "49000.10")
    live.place("buy", "0.01", "49000.10")
    officer.freeze(reason="100% “text”", cancel_open_orders=True)
    work()

    read = set()
    for model in apps.get_models():
        for row in model._default_manager.all() if model._meta.app_label != "benchmarks" else ():
            found = sql.row_where(model, **{model._meta.pk.column: row.pk})
            assert (values_of(found), found._state.adding) == (values_of(row), False)
            read.add(model)
    assert {Order, Posting, KillTarget, RateLimitBucket} <= read


def test_none_matches_null_and_text_stays_text(alice):
    market, limit = alice.preview()["id"], alice.preview(price="49000.10")["id"]

    def ids(**columns):
        return [str(order.pk) for order in sql.rows_where(Order, **columns)]

    price = Order.objects.get(pk=limit).limit_price
    assert (ids(limit_price=None), ids(limit_price=price)) == ([market], [limit])
    assert ids(symbol="' OR ''='") == ids(symbol="%") == []


def test_only_the_named_fields_are_saved_and_a_missing_row_is_an_error(alice):
    alice.place("buy", "0.01")
    total = DayTotal.objects.get()
    total.orders, total.value, total.by_hour = 7, Decimal("1E-18"), {"3": Decimal("0.10")}

    sql.save_fields(total, "value", "by_hour")

    stored = DayTotal.objects.values_list("orders", "value", "by_hour").get()
    assert stored == (1, Decimal("1E-18"), {"3": "0.1"})
    total.pk += 1
    with pytest.raises(DatabaseError, match="no longer exists"):
        sql.save_fields(total, "value")
