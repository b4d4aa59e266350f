"""The hand-written statements give what the ORM gives."""

from decimal import Decimal

import pytest
from django.apps import apps
from django.db import DatabaseError, connection, transaction
from django.test.utils import CaptureQueriesContext

from orders.models import Fill, KillTarget, Order, Posting, RateLimitBucket
from riskguard.models import DayTotal, Decision
from sibyl.core import sql
from sibyl.core.paging import newest_rows
from sibyl.core.statements import fetch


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


def test_an_update_changes_only_the_rows_that_match(alice):
    market, limit = alice.preview()["id"], alice.preview(price="49000.10")["id"]

    assert sql.update_where(Order, {"limit_price": None}, reviewed_price=Decimal("1E-18")) == 1
    assert sql.update_where(Order, {"symbol": "%"}, reviewed_price=None) == 0

    assert Order.objects.get(pk=market).reviewed_price == Decimal("1E-18")
    assert Order.objects.get(pk=limit).reviewed_price > 1


def test_a_row_is_added_as_the_orm_adds_it(live, alice, officer, work):
    alice.place("buy", "0.01")
    live.place("buy", "0.01", "49000.10")
    officer.freeze(reason="100% “text”", cancel_open_orders=True)
    work()

    for model in (DayTotal, Decision, KillTarget, Order, Posting, RateLimitBucket):
        row = model.objects.first()
        with transaction.atomic(), connection.cursor() as cursor:
            where = f"{model._meta.db_table} WHERE {model._meta.pk.column} = %s"
            pk = model._meta.pk.get_db_prep_value(row.pk, connection)
            cursor.execute(f"DELETE FROM {where}", [pk])
            sql.add(row)
            assert values_of(model.objects.get(pk=row.pk)) == values_of(row)
            transaction.set_rollback(True)


def test_a_related_row_may_be_stored_after_it_is_assigned_but_not_after_this_one(alice):
    alice.place("buy", "0.01")
    decision, total = Decision.objects.get(), DayTotal.objects.get()
    total.pk, total.symbol = None, "ETH/USDT"
    decision.charged_to = total

    with pytest.raises(ValueError, match="not stored"):
        sql.save_fields(decision, "charged_to")
    sql.add(total)
    sql.save_fields(decision, "charged_to")

    assert Decision.objects.get().charged_to.symbol == "ETH/USDT"


def test_only_a_page_of_a_list_is_planned_for_its_values(alice):
    alice.place()
    with CaptureQueriesContext(connection) as queries:
        [fill] = newest_rows(Fill.objects.all(), [Fill.objects.all()], "counted_at", slice(0, 5))

    is_postgres = connection.vendor == "postgresql"
    assert (fill.side, "force_custom_plan" in str(list(queries))) == ("buy", is_postgres)
    assert not is_postgres or fetch("SHOW plan_cache_mode") == [("auto",)]


@pytest.mark.parametrize(
    ("lookup", "value", "parameters", "found"),
    [
        ("status", "open", (), 1),
        ("status__in", ["open", "filled"], (), 2),
        ("origin", "imported", (), 0),
        ("status", "' OR ''='", ("' OR ''='",), 0),
        ("status__in", ["open", "100%"], ("open", "100%"), 1),
    ],
)
def test_only_a_known_status_is_written_into_a_statement(alice, lookup, value, parameters, found):
    alice.place()
    alice.place(price="49000")
    orders = Order.objects.filter(**{lookup: value})
    assert (orders.query.sql_with_params()[1], orders.count()) == (parameters, found)
