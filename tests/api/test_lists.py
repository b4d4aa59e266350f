"""The long lists are merged from one query for each account."""

import pytest
from django.db import connection

from sibyl.core import paging

LISTS = ["/exchange-orders/monitor", "/fills", "/ledger/entries"]


@pytest.fixture
def traded(live, alice, bob, no_pacing, clock):
    """Alice's orders, newest first, which take turns between her two accounts."""
    orders = []
    for desk in (live, alice, bob, live, alice, live):
        clock.advance(1)
        orders += [desk.act(desk.place(), "refresh")] * (desk is not bob)
    return orders[::-1]


@pytest.mark.parametrize("path", LISTS)
def test_pages_join_up_across_accounts(traded, alice, officer, path):
    for desk in (alice, officer):
        whole = desk.get(path)
        pages = [desk.get(f"{path}?limit=2&offset={at}") for at in range(0, whole["count"] + 2, 2)]

        assert [item for page in pages for item in page["items"]] == whole["items"]
        assert {page["count"] for page in pages} == {len(whole["items"])}
    assert alice.get(path)["count"] < officer.get(path)["count"]


@pytest.mark.parametrize("path", LISTS)
def test_far_down_a_list_the_database_skips_to_the_same_rows(
    traded, alice, officer, path, monkeypatch
):
    wholes = {desk: desk.get(path)["items"] for desk in (alice, officer)}
    monkeypatch.setattr(paging, "MOST_KEYS_TO_MERGE", 2)
    monkeypatch.delattr(paging, "_newest_ids")

    for desk, whole in wholes.items():
        assert desk.get(f"{path}?offset=2")["items"] == whole[2:]


def test_the_newest_come_first_and_an_account_narrows_them(traded, alice):
    ids = [order["id"] for order in traded]

    assert [order["id"] for order in alice.get(LISTS[0])["items"]] == ids
    assert [fill["order_id"] for fill in alice.get("/fills")["items"]] == ids
    assert [f["order_id"] for f in alice.get("/fills?connection_id=main")["items"]] == ids[::2]
    entries = alice.get("/ledger/entries?kind=fill&connection_id=main")["items"]
    assert [entry["connection_id"] for entry in entries] == ["main"] * 3
    assert entries == sorted(entries, key=lambda entry: entry["id"], reverse=True)


@pytest.mark.any_database
@pytest.mark.parametrize("path", LISTS)
def test_no_list_sorts_an_exchange_accounts_history(traded, alice, officer, path):
    queries = {}

    def note(execute, sql, values, *rest):
        if "DESC LIMIT" in sql and "demo" not in values:
            queries[sql] = values
        return execute(sql, values, *rest)

    with connection.execute_wrapper(note):
        alice.get(path), officer.get(path)

    assert len(queries) == 2
    with connection.cursor() as cursor:
        for sql, values in queries.items():
            steps = [row[-1] for row in cursor.execute(f"EXPLAIN QUERY PLAN {sql}", values)]
            assert "USE TEMP B-TREE FOR ORDER BY" not in steps, sql
