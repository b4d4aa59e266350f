"""The page for opening costs. The account opened with 2.5 BTC, 1,500 SOL and some cash."""

import re
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from orders.ledger import posting
from orders.models import Entry
from tests.support.books import holdings, record
from tests.support.exchange import now_ms

pytestmark = pytest.mark.slow

PAGE = "/accounts/main/costs/"
CLEAN = "asset,quantity,cost,trader\nBTC,1.5,45000.5,alice\nBTC,1,20000,\nSOL,1500,90000,bob\n"
ENTERED = {
    ("alice", "BTC"): ("1.5", "45000.5"),
    (None, "BTC"): ("1", "20000"),
    ("bob", "SOL"): ("1500", "90000"),
    (None, "USDT"): ("900", "900"),
}


@pytest.fixture(autouse=True)
def opened(shared, binance):
    binance.balances = {"BTC": "2.5", "SOL": "1500", "USDT": "900"}
    shared.post("/accounts/main/reconciliation")


def upload(browser, content, **more):
    file = SimpleUploadedFile(
        "costs.csv", content.encode() if isinstance(content, str) else content
    )
    return browser.post(PAGE, {"source": "file", "file": file} | more)


def save(browser, preview):
    assert preview.status_code == 200, preview.context.get("problem")
    hidden = re.findall(r'name="(rows|version)" value="([^"]*)"', preview.text)
    return browser.post(f"{PAGE}save/", {name: unescape(v) for name, v in hidden}, follow=True).text


def held(desk):
    return {key: got for key, got in holdings(desk, "quantity", "cost").items() if got[0] != "0"}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\N{BYTE ORDER MARK}" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "Costs at 1 March;;;\n\nAsset;Quantity;Cost;Trader\nbtc;1,5;45.000,50;Alice\n;;;\n"
        "BTC;1;20000,00;\n sol ;1 500;90 000;BOB\n",
        'Owner,Total cost (USD),Qty,Coin\nalice,"$45,000.50",1.5 BTC,BTC\n,2e4,1,BTC\n'
        'bob,"90,000.00","1,500.0",SOL\n',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(shared, office, content):
    before = Entry.objects.count()
    preview = upload(office, content)
    assert ("Nothing is saved yet" in preview.text, Entry.objects.count()) == (True, before)

    save(office, preview)

    assert held(shared) == ENTERED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            "asset;quantity;cost\nSOL;1,500;9",
            "Line 2: quantity is “1,500”. It could mean 1500 or 1.5",
        ),
        ("asset,quantity,cost\nSOL,1,500,9", "Line 2: it has more cells than the header"),
        ("asset,quantity,price\nSOL,1,5", "no header row with the columns: cost"),
        ("asset,quantity,cost\nSOL,1,€5", "Line 2: cost is “€5”"),
        ("asset,quantity,cost\nSOL,-1,5", "Enter a number above zero"),
        ("asset,quantity,cost\nSOL,1,5\nTotal,,5", "Line 3: quantity is empty"),
        ("asset,quantity,cost,trader\nSOL,1,5,carol", "There is no user named “carol”"),
        ("asset,quantity,cost,trader\nSOL,1,5,officer", "officer does not trade on main"),
        ("asset,quantity,cost\nBTC,2,5\nBTC,1,5", "opened with 2.5 BTC, but costs are given for 3"),
        ("asset,quantity,cost\nETH,2,5", "opened with 0 ETH"),
        ("asset,quantity,cost\n" + "SOL,1,5\n" * 501, "from 1 to 500 rows"),
        (CLEAN.encode("utf-16"), "Save it as “CSV UTF-8”"),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_a_file_that_is_unclear_or_does_not_fit_is_refused_with_the_cause(office, content, cause):
    answer = upload(office, content)
    assert answer.status_code == 422
    assert cause in answer.context["problem"]


@pytest.mark.parametrize(("mark", "quantity"), [(",", "1.5"), (".", "1500")])
def test_the_decimal_mark_can_be_chosen(shared, office, mark, quantity):
    save(office, upload(office, "asset;quantity;cost;trader\nSOL;1,500;9;bob", decimal_mark=mark))
    assert held(shared)["bob", "SOL"] == (quantity, "9")


def test_a_column_that_was_not_read_is_named(office):
    page = upload(office, "asset,quantity,cost,<b>desk</b>\nSOL,1,5,bob").text
    assert "Columns that were not read: &lt;b&gt;desk&lt;/b&gt;." in page


def test_saving_twice_has_one_effect_and_a_stale_preview_has_none(shared, office):
    first, second = upload(office, CLEAN), upload(office, "asset,quantity,cost\nBTC,2.5,1")
    save(office, first)
    entries = Entry.objects.count()

    assert "are saved" in save(office, first)
    assert "Nothing was saved" in save(office, second)
    assert (Entry.objects.count(), held(shared)) == (entries, ENTERED)


def test_the_table_shows_what_was_entered_and_can_take_a_cost_back(shared, office):
    save(office, upload(office, CLEAN))
    table = office.get(PAGE).context["table"]
    typed = {field.html_name: field.value() or "" for form in table for field in form}
    typed |= {"source": "table", "form-TOTAL_FORMS": len(table.forms), "form-INITIAL_FORMS": 4}
    assert "would change nothing" in office.post(PAGE, typed).text

    assert typed["form-2-asset"] == "SOL"
    save(office, office.post(PAGE, typed | {"form-2-cost": "", "form-2-trader": ""}))

    assert held(shared)[None, "SOL"] == ("1500", None)
    assert "could mean" in office.post(PAGE, typed | {"form-2-cost": "1,500"}).text


def test_a_cost_entered_after_a_sale_gives_that_sale_its_gain(shared, office, clock):
    clock.advance(60)
    shared.place("sell", "0.05")
    assert holdings(shared, "realised_profit")[None, "BTC"] is None

    save(office, upload(office, "asset,quantity,cost\nBTC,2.5,50000"))

    # 2,499.5 less a fee of 0.0075, for what had cost 1,000.
    assert holdings(shared, "realised_profit")[None, "BTC"] == "1499.4925"


def test_history_that_is_imported_later_leaves_an_entered_cost(shared, binance, office, settle):
    save(office, upload(office, "asset,quantity,cost\nBTC,2.5,50000"))
    kept = dict(binance.balances)
    old = binance.add_order("BTC/USDT", "buy", "1", None, at_ms=now_ms() - 10**9)
    old.fills[0].at_ms, binance.balances = old.at_ms, kept

    shared.post("/fills/import", connection_id="main", symbols=["BTC/USDT"])
    settle()

    assert (shared.get("/fills")["count"], held(shared)[None, "BTC"]) == (1, ("2.5", "50000"))


def test_entering_a_cost_takes_nobodys_coins_while_the_books_are_posted_again(
    shared, binance, officer, office, clock, no_pacing, monkeypatch
):
    clock.advance(60)
    record(officer, "withdrawal", asset="BTC", quantity="2.5")
    shared.place("buy", "0.01")
    monkeypatch.setattr(posting, "BATCH", 1)

    save(office, upload(office, "asset,quantity,cost\nBTC,2.5,50000"))

    assert holdings(shared, "quantity", "provisional")["alice", "BTC"] == ("0.01", True)
