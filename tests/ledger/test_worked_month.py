"""A month on two venues. Every expected figure is worked out here, from the story alone."""

import csv
import io
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.core.management import call_command

from orders.models import Transfer
from tests.support.books import (
    balances,
    bean_check,
    breaks,
    exported,
    record,
    set_price,
    totals,
)

pytestmark = pytest.mark.slow

APRIL = "from=2026-04-01&to=2026-04-30"
COLUMNS = ("opening", "bought", "sold", "fees", "moved_in", "moved_out", "income", "closing")


@pytest.fixture
def month(connect, binance, kraken, bob, officer, clock, settle, no_pacing):
    def on_day(day, **bids):
        clock.advance((datetime(2026, 4, day, 12, tzinfo=UTC) - clock.now).total_seconds())
        for venue in (binance, kraken):
            for asset, bid in bids.items():
                if f"{asset}/USDT" in venue.markets:
                    set_price(venue, f"{asset}/USDT", bid)
        settle()

    set_price(binance, "BNB/USDT", "600")
    set_price(binance, "USDC/USDT", "1")
    binance.balances = {"BTC": "2", "USDT": "50000", "USDC": "10000", "BNB": "10"}
    kraken.balances = {"ETH": "10", "USDT": "5000"}
    on_day(1, BTC="50000", ETH="2500")
    both = {"members": ["alice", "bob"], "discovery": True}
    alice = connect(binance, name="north", **both)
    connect(kraken, name="south", **both)
    settle()
    record(officer, "opening", "north", asset="BTC", quantity="2", cost="60000")
    record(officer, "opening", "north", asset="BNB", quantity="10", cost="3000")

    on_day(3)
    order = alice.place("buy", "0.08", "49000")
    binance.add_fill(binance.orders[-1], "0.03", "49000", "0.00003", "BTC")
    binance.add_fill(binance.orders[-1], "0.02", "48900", "0.002", "BNB")
    settle()
    alice.cancel(order)

    on_day(5)
    bob.on("north").place("buy", "1.5", "2400", "ETH/USDT")
    binance.add_fill(binance.orders[-1], "1.5", "2400", "3.6", "USDT")
    settle()

    on_day(8)
    binance.withdraw("ETH", "1.499", fee="0.001", transaction_id="0xABC123")
    settle(10)
    kraken.deposit("ETH", "1.499", transaction_id="0xabc123")
    settle(10)

    on_day(12, ETH="2590")
    bob.on("south").place("sell", "1", "2600", "ETH/USDT")
    kraken.add_fill(kraken.orders[-1], "1", "2600", "2.6", "USDT")
    settle(10)

    on_day(15, BTC="52000")
    binance.deposit("BTC", "1")
    settle(10)

    on_day(20, BTC="53000")
    binance.add_fill(binance.add_order("BTC/USDT", "sell", "0.5", "53000"), "0.5", fee="26.5")
    settle(20)

    on_day(25, USDC="0.9")
    on_day(30, BTC="54000", ETH="2700", BNB="610")
    clock.advance(days=1)
    set_price(binance, "BTC/USDT", "60000")
    settle()


def test_the_statement_and_the_exports_match_the_story(
    month, binance, kraken, officer, office, tmp_path
):
    statement = officer.get(f"/statements?{APRIL}")

    assert {line["asset"]: [line[name] for name in COLUMNS] for line in statement["items"]} == {
        "BNB": ["10", "0", "0", "0.002", "0", "0", "0", "9.998"],
        "BTC": ["2", "0.05", "0.5", "0.00003", "1", "0", "0", "2.54997"],
        "ETH": ["10", "1.5", "1", "0.001", "1.499", "1.499", "0", "10.499"],
        "USDC": ["10000", "0", "0", "0", "0", "0", "0", "10000"],
        # In: 2,600 + 26,500. Out: 1,470 + 978 + 3,600. Fees: 3.6 + 2.6 + 26.5.
        "USDT": ["55000", "29100", "6048", "32.7", "0", "0", "0", "78019.3"],
    }
    assert all((x["venue"], x["difference"]) == (x["closing"], "0") for x in statement["items"])
    assert statement["profit"] == [
        # 0.04997 BTC at 54,000, for 2,448.
        {"trader": "alice", "profit": "250.38", "realised": "0"},
        # 0.499 ETH at 2,700 and 2,597.4 from the sale, for 3,603.6. Each ETH had cost 2,402.4:
        # the sale gained 195, and the network fee lost 2.4024.
        {"trader": "bob", "profit": "341.1", "realised": "192.5976"},
        # BTC: 135,000 + 26,473.5 - 100,000 - 52,000. ETH: 2,000. BNB: 6,098.78 - 6,000.
        # USDC: -1,000. The deposit has no cost, so neither has the gain on the sale.
        {"trader": None, "profit": "10572.28", "realised": None},
    ]
    # The firm as a whole: all that it has at the end, less what it began with and was given.
    closing = {"2.54997": 54000, "10.499": 2700, "9.998": 610, "10000": "0.9", "78019.3": 1}
    worth = sum(Decimal(quantity) * Decimal(price) for quantity, price in closing.items())
    began = 2 * 50000 + 10 * 2500 + 10 * 600 + 10000 + 55000
    assert sum(Decimal(each["profit"]) for each in statement["profit"]) == worth - began - 52000

    for name, venue in (("north", binance), ("south", kraken)):
        assert totals(officer.on(name)) == balances(venue)
    assert (breaks(officer), Transfer.objects.exclude(arrival=None).count()) == ([], 1)
    call_command("verify")

    his = officer.get("/statements?from=2026-04-09&to=2026-04-30&trader=bob")
    [ether] = (line for line in his["items"] if line["asset"] == "ETH")
    assert [ether[name] for name in COLUMNS] == ["1.499", "0", "1", "0", "0", "0", "0", "0.499"]
    # 1,347.3 + 2,597.4 - 1.499 * 2,500.
    assert his["profit"] == [{"trader": "bob", "profit": "197.2", "realised": "195"}]

    download = office.get("/statement/statement.csv?first=2026-04-01&last=2026-04-30")
    rows = list(csv.reader(io.StringIO(download.getvalue().decode("utf-8-sig"))))
    assert ["BTC", "2", "0.05", "0.5", "0.00003", "1", "0", "0", "2.54997"] in [r[:9] for r in rows]
    assert ["(house)", "10572.28", "not known", "USD"] in rows

    whole = exported("--format", "beancount")
    assert "2026-05-01 balance Assets:Accounts:North  2.54997 ~ 0 BTC" in whole
    assert bean_check(whole, tmp_path) == ""
    assert bean_check(exported("--format=beancount", "--from=2026-04-09"), tmp_path) == ""
    assert "Balance failed" in bean_check(
        whole.replace(" 0.00003 ", " 0.00004 ").replace(" -0.00003 ", " -0.00004 "), tmp_path
    )

    moved = dict.fromkeys(("BNB", "BTC", "ETH", "USDC", "USDT"), 0)
    for row in csv.DictReader(io.StringIO(exported("--format", "koinly"))):
        for name, sign in (("Received", 1), ("Sent", -1), ("Fee", -1)):
            if row[f"{name} Amount"]:
                moved[row[f"{name} Currency"]] += sign * Decimal(row[f"{name} Amount"])
    assert moved == {line["asset"]: Decimal(line["closing"]) for line in statement["items"]}
