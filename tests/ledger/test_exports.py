"""Statements and exports, beyond the worked month."""

import csv
import io
import json

import pytest
from django.core.management import CommandError

from tests.support.books import bean_check, exported, record

pytestmark = pytest.mark.slow


def koinly(*arguments):
    return list(csv.DictReader(io.StringIO(exported("--format=koinly", *arguments))))


def test_koinly_gets_a_row_for_each_trade_movement_and_rebate(connect, binance, officer, settle):
    binance.balances = {"USDT": "5000"}
    connect(binance).place("buy", "0.02", "49000")
    settle(1)
    binance.add_fill(binance.orders[0], "0.02", fee="-0.098")
    settle()
    record(officer, "income", asset="ETH", quantity="0.1", note="=SUM(A1)")
    record(officer, "deposit", asset="BTC", quantity="1")
    slip = record(officer, "expense", asset="USDT", quantity="7")
    officer.post(f"/ledger/entries/{slip['id']}/reverse", note="A slip")

    rows = koinly()

    assert [",".join(list(row.values())[:10]) for row in rows] == [
        "2026-03-10 12:00:00 UTC,,,5000,USDT,,,5000,USD,",
        "2026-03-10 12:00:15 UTC,980,USDT,0.02,BTC,,,980,USD,",
        "2026-03-10 12:00:15 UTC,,,0.098,USDT,,,,,income",
        "2026-03-10 12:01:30 UTC,,,0.1,ETH,,,249.975,USD,income",
        "2026-03-10 12:01:30 UTC,,,1,BTC,,,,,",
    ]
    assert rows[3]["Description"].startswith("Income: =SUM(A1) (main, entry ")
    assert koinly("--to=2026-03-09") == koinly("--from=2026-03-11") == []


def test_beancount_takes_any_name_and_any_note(connect, binance, officer, alice, tmp_path):
    binance.balances = {"1INCH": "5", "T": "0.000000000000000001", "TRUE": "3", "币安人生": "7"}
    connect(binance, name="1_desk").post("/accounts/1_desk/reconciliation")
    note = 'a "quote" \\ and\n2026-01-01 open Assets:Injected'
    record(officer, "deposit", "1_desk", asset="USD.HOLD", quantity="1", note=note)
    alice.place()

    live, demo = exported("--format=beancount"), exported("--format=beancount", "--account=demo")

    assert (bean_check(live, tmp_path), bean_check(demo, tmp_path)) == ("", "")
    assert "5 ~ 0 C-1INCH" in live
    assert "Assets:Demo:Alice  0.85 ~ 0 BTC" in demo


def test_paper_is_never_exported_with_real_money(alice, live):
    alice.place()
    assert {row["Description"].split("(")[1][:4] for row in koinly()} == {"demo"}
    live.place()
    assert {row["Description"].split("(")[1][:4] for row in koinly()} == {"main"}


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--account=nope", "no account named"),
        ("--from=1/2/2026", "not a date such as"),
        ("--to=1999-01-01", "from the year 2000"),
    ],
)
def test_the_command_names_what_it_cannot_read(alice, argument, cause):
    with pytest.raises(CommandError, match=cause):
        exported("--format=koinly", argument)


def test_a_trader_gets_only_their_own_wallet_and_accounts(alice, bob, live, signed_in):
    for desk in (alice, bob, live):
        desk.place()
    browser = signed_in(bob)

    for path in ("/portfolio/", "/statement/", "/statement/statement.csv"):
        assert b"alice" not in browser.get(path).getvalue()
    for layout in ("koinly", "beancount"):
        text = browser.get(f"/statement/entries/{layout}/").getvalue().decode().lower()
        assert ("bob" in text, "alice" in text, "main" in text) == (True, False, False)
    assert browser.get("/statement/?tab=crypto:live").status_code == 404
    assert browser.get("/statement/?connection_id=main").status_code == 422
    assert {each["connection_id"] for each in bob.get("/ledger/entries")["items"]} == {"demo"}


def test_the_statement_page_says_what_is_wrong_with_its_dates(alice, signed_in):
    page = signed_in(alice).get("/statement/?first=2026-03-05&last=2026-03-01")
    assert (page.status_code, "no later than the last" in page.text) == (422, True)


def test_the_chart_has_each_days_closing_value(connect, binance, signed_in, clock, settle):
    binance.balances = {"BTC": "2", "USDT": "10"}
    live = connect(binance)
    for bid in ("50000", "51000", "49000"):
        binance.book["BTC/USDT"] = (bid, bid)
        clock.advance(days=1)
        settle()

    chart = json.loads(signed_in(live).get("/portfolio/").context["chart"])

    assert [value for _, value in chart["points"]] == ["100010", "102010", "98010"]
