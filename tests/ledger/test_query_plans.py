"""Nothing that runs often may walk a ledger's entries."""

import re

import pytest
from django.db import connection

from orders.ledger import marks
from orders.models import Entry
from tests.support.books import record

# A search by the ledger alone, or up to a time, reads its whole history.
WALK = re.compile(r"SCAN|\(ledger_id=\?( AND at<\?)?\)")


@pytest.mark.any_database
def test_pages_the_gate_and_the_worker_find_entries_by_an_index(holder, officer, office):
    if connection.vendor != "sqlite":
        pytest.skip("It reads SQLite's plans.")
    officer.limit("crypto", max_daily_loss="5000")
    queries = {}

    def note(execute, sql, values, *rest):
        if sql.startswith("SELECT") and '"orders_entry"' in sql and "LIMIT 1" not in sql:
            queries[sql] = values
        return execute(sql, values, *rest)

    with connection.execute_wrapper(note):
        holder.place()
        marks.JOB.find_work()
        record(officer, "assignment", asset="USDT", quantity="1", trader="bob")
        assert {office.get(page).status_code for page in ("/portfolio/", "/statement/")} == {200}

    assert len(queries) >= 4
    with connection.cursor() as cursor:
        for sql, values in queries.items():
            steps = [row[-1] for row in cursor.execute(f"EXPLAIN QUERY PLAN {sql}", values)]
            assert not [step for step in steps if "orders_entr" in step and WALK.search(step)], sql


def test_entries_in_effect_are_found_without_an_outer_join():
    """With one, `sibyl verify` on PostgreSQL compares every fill with every entry."""
    assert "JOIN" not in str(Entry.objects.in_effect().query)
