"""Positions, profit, and the limits on them. BTC is at 49,990 / 50,000."""

from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.management import call_command

from orders.accounts.manage import add_account
from orders.ledger import marks, posting
from orders.ledger.fills import book_fills
from orders.models import Fill
from orders.venues.types import Execution
from riskguard.models import Assignment, Rate
from riskguard.policy.limits import save_rule
from sibyl.access.credentials import Credentials
from sibyl.access.models import Account
from sibyl.core.amounts import ZERO
from sibyl.core.errors import Invalid
from sibyl.core.locks import write_lock
from tests.support.books import holdings
from tests.support.desk import verdict
from tests.support.exchange import FILLS, HANG_UP, TICKER, now_ms
from tests.support.jobs import run_job
from tests.venues.fake_binance import FakeBinanceUs

ONE = Decimal(1)

pytestmark = pytest.mark.usefixtures("cash_only")


def positions(desk, *names):
    """Without cash."""
    items = desk.get(f"/positions?connection_id={desk.account}")["items"]
    coins = [item for item in items if item["asset"] != "USDT"]
    return {item["asset"]: tuple(item[name] for name in names) for item in coins}


@pytest.fixture
def live(connect, binance):
    binance.balances = {"USDT": "1000000"}
    return connect(binance)


def check(order, name):
    return next(each for each in order["risk"]["checks"] if each["name"] == name)


def test_a_worked_example_with_partial_fills_and_fees_in_three_assets(
    live, binance, settle, clock, no_pacing
):
    binance.markets["BNB/USDT"] = ("0.01", "0.001", "599.9", "600")
    binance.book["BNB/USDT"] = ("599.9", "600")
    two_parts = [("0.04", "49000", "0.00004", "BTC"), ("0.06", "48900", "0.0075", "BNB")]
    for side, quantity, price, symbol, fills in [
        ("buy", "1", "500", "BNB/USDT", [("1", "500", "0.5", "USDT")]),
        ("buy", "0.1", "49000", "BTC/USDT", two_parts),
        ("sell", "0.05", "51000", "BTC/USDT", [("0.03", "51000", "1.53", "USDT")]),
    ]:
        live.place(side, quantity, price, symbol)
        for fill in fills:
            clock.advance(1)
            binance.add_fill(binance.orders[-1], *fill)
    settle(12)

    # BTC: 0.09996 came in for 1,960 + 2,934. The 0.03 that left for 1,530 - 1.53 had cost
    # 4,894 * 0.03 / 0.09996 = 1,468.787515006002400960. BNB: 0.0075 of what cost 500.5 left.
    assert positions(live, "quantity", "cost", "average_cost") == {
        "BTC": ("0.06996", "3425.21248499399759904", "48959.583833533413365351"),
        "BNB": ("0.9925", "496.74625", "500.5"),
    }
    assert positions(live, "realised_profit", "open_profit", "profit_today") == {
        "BTC": ("59.68248499399759904", "72.08791500600240096", "131.7704"),
        "BNB": ("-3.75375", "98.6545", "94.90075"),
    }
    assert positions(live, "trader", "fees", "provisional") == {
        "BTC": ("alice", {"BTC": "0.00004", "BNB": "0.0075", "USDT": "1.53"}, False),
        "BNB": ("alice", {"USDT": "0.5"}, False),
    }
    call_command("verify")


def test_the_gain_on_coins_without_a_cost_is_not_known_but_the_days_profit_is(live, binance):
    binance.balances["BTC"] = "0.03"
    live.place("buy", "0.01")
    positions(live)
    binance.book["BTC/USDT"] = ("51000", "51010")
    live.place("sell", "0.04")

    # 2,040 came in for what was worth 1,499.7 or had cost 500, less two fees of 0.0075.
    figures = ("quantity", "realised_profit", "sold_without_cost", "profit_today")
    assert positions(live, *figures) == {"BTC": ("0", None, "0.04", "40.285")}


def test_a_trade_between_two_assets_moves_both(alice, officer):
    officer.pin("0.04999", "0.05", "ETH/BTC")
    alice.place("buy", "0.05")
    alice.place("buy", "0.2", symbol="ETH/BTC")

    # 0.01001 BTC, worth 500.5 at the admission, had cost 501.0005.
    assert positions(alice, "quantity", "cost", "realised_profit") == {
        "BTC": ("0.03999", "2001.4995", "-0.5005"),
        "ETH": ("0.2", "500.5", "0"),
    }


def test_a_missing_price_shows_as_missing_and_stops_buys_under_a_loss_limit(
    live, binance, officer, clock
):
    live.place("buy", "10", symbol="SOL/USDT")
    assert positions(live, "price") == {"SOL": ("99.99",)}
    officer.limit("crypto", trader="alice", max_daily_loss="200")
    binance.book["SOL/USDT"] = ("0", "100")
    clock.advance(120)

    assert positions(live, "quantity", "price", "value", "open_profit", "profit_today") == {
        "SOL": ("10", None, None, None, None)
    }
    assert "not known" in live.preview()["risk"]["message"]
    binance.balances["BTC"] = "1"
    assert verdict(live.preview("sell")) == "allowed"


def test_a_filled_quantity_counts_until_its_fills_arrive(live, binance, officer, track):
    officer.limit("crypto", trader="alice", max_position_value="1500")
    order = live.place("buy", "10", "95", "SOL/USDT")
    binance.fill("10")
    binance.answer(FILLS, HANG_UP, times=2)
    live.act(order, "refresh")
    track(2)

    assert not Fill.objects.exists()
    assert positions(live, "quantity", "cost", "provisional") == {"SOL": ("10", "950", True)}
    assert verdict(live.preview("buy", "6", "95", "SOL/USDT")) == "position_limit"
    for _ in range(4):
        track(10)
    assert positions(live, "quantity", "cost", "provisional") == {"SOL": ("10", "950.0075", False)}
    assert len(binance.calls(FILLS)) == 3


def test_fills_that_arrive_out_of_order_are_posted_in_the_order_that_they_happened(
    live, binance, clock
):
    buy = live.place("buy", "10", "95", "SOL/USDT")
    # The venue shows the coins, which the books do not have yet.
    binance.balances["SOL"] = "4"
    sell = live.place("sell", "4", "105", "SOL/USDT")
    for order in binance.orders:
        clock.advance(1)
        binance.add_fill(order, order.quantity, fee="0")
    live.act(sell, "reconcile")
    assert positions(live, "quantity", "sold_without_cost") == {"SOL": ("0", "4")}

    live.act(buy, "reconcile")
    assert positions(live, "quantity", "realised_profit", "sold_without_cost") == {
        "SOL": ("6", "40", "0")
    }


def test_imported_fills_have_no_cost_without_a_rate(live, binance, run_imports):
    for hours, symbol in enumerate(["ETH/BTC", "SOL/USDT", "SOL/USDT", "SOL/USDT"], 24):
        order = binance.add_order(symbol, "buy", "1", None, at_ms=now_ms() - hours * 3_600_000)
        order.fills[0].at_ms = order.at_ms
    live.post("/fills/import", connection_id="main", symbols=["ETH/BTC", "SOL/USDT"])
    run_imports()
    posting.repost_all()

    found = positions(live, "trader", "quantity", "cost", "realised_profit")
    assert (found["SOL"], found["ETH"]) == (
        ("alice", "3", "300.0225", "0"),
        ("alice", "1", None, "0"),
    )


def test_an_entry_far_in_the_past_counts_at_once_and_is_provisional_until_reposted(live, clock):
    def book(number, side, price, seconds_ago):
        at = clock.now - timedelta(seconds=seconds_ago)
        fill = Execution(str(number), "x", "SOL/USDT", side, ONE, Decimal(price), ZERO, "USDT", at)
        with write_lock():
            book_fills(Account.objects.get(pk="main"), [fill])

    live.preview()
    clock.advance(1000)
    for number in range(posting.BATCH * 2):
        book(number, "buy" if number % 2 == 0 else "sell", 100, 900 - number)
    book("early", "buy", 40, 950)

    figures = ("quantity", "provisional", "realised_profit")
    assert positions(live, *figures) == {"SOL": ("1", True, "0")}
    run_job(posting.JOB)
    # Each round trip halves what is left of the 60 that the first coin was cheaper by.
    assert positions(live, *figures) == {"SOL": ("1", False, "60")}
    call_command("verify")


def test_an_order_that_is_recovered_takes_its_imported_fills_along(shared, binance, run_imports):
    live = shared
    binance.act_then("create", HANG_UP)
    order = live.place("buy", "10", symbol="SOL/USDT")
    live.post("/fills/import", connection_id="main", symbols=["SOL/USDT"])
    run_imports()
    posting.repost_all()
    live.act(order, "recover")

    held = holdings(live)
    assert (held["alice", "SOL"], held.get((None, "SOL"), "0")) == ("10", "0")


def test_a_position_counts_the_holding_working_buys_and_this_buy(alice, officer, no_pacing):
    officer.limit(trader="alice", max_position_value="1489.9")
    alice.place("buy", "0.01")
    resting = alice.place("buy", "0.01", "49000")
    alice.place("buy", "1", "170", "SOL/USDT")

    assert verdict(alice.preview("buy", "0.01", "50000")) == "allowed"
    over = alice.preview("buy", "0.01", "50000.01")
    assert (verdict(over), check(over, "position")["used"]) == ("position_limit", "989.9")
    assert verdict(alice.change(resting, quantity="0.02")) == "allowed"
    assert verdict(alice.preview("sell", "0.01")) == "allowed"


def test_a_sell_for_another_asset_counts_as_a_buy_of_it(alice, officer):
    officer.pin("0.05", "0.05001", "ETH/BTC")
    alice.place("buy", "0.5", symbol="ETH/USDT")
    officer.limit(trader="alice", max_position_value="1000")
    alice.place("sell", "0.1", symbol="ETH/BTC")
    alice.place("sell", "0.2", "0.0505", "ETH/BTC")

    assert check(alice.preview("sell", "0.1", symbol="ETH/BTC"), "position")["used"] == "754.75"
    assert verdict(alice.preview("buy", "0.01")) == "position_limit"
    assert verdict(alice.preview("sell", "0.004")) == "allowed"


def test_pausing_an_order_does_not_hide_a_loss(alice, officer):
    officer.limit(trader="alice", max_daily_loss="100")
    order = alice.place(price="49000")
    alice.act(order, "tracking", enabled=False)

    assert verdict(alice.preview("buy", "0.02")) == "daily_loss_limit"
    alice.act(order, "tracking", enabled=True)
    assert verdict(alice.preview("buy", "0.02")) == "allowed"


def test_an_officers_rate_stands_in_once_the_venues_price_is_too_old(live, binance, clock):
    live.place("buy", "10", symbol="SOL/USDT")
    Rate.objects.create(profile_id="crypto", asset="SOL", rate=Decimal(90))
    assert positions(live, "price") == {"SOL": ("99.99",)}
    binance.answer(TICKER, HANG_UP, times=2)

    for price in ("99.99", "90"):
        clock.advance(61)
        assert positions(live, "price") == {"SOL": (price,)}


def test_a_firms_cap_adds_up_every_traders_position(alice, bob, officer):
    officer.limit(max_position_value="1200")
    alice.place("buy", "0.02")

    assert "the firm's cap" in bob.preview("buy", "0.01")["risk"]["message"]
    assert positions(bob, "quantity") == {}
    assert positions(officer, "trader") == {"BTC": ("alice",)}


def test_losses_add_up_over_the_day_and_then_only_sells_pass(alice, officer, clock, no_pacing):
    officer.limit(trader="alice", max_daily_loss="200")
    alice.place("buy", "0.05")
    officer.pin("47050", "47060")
    assert check(alice.preview(), "daily_loss")["used"] == "150"

    officer.pin("46050", "46060")
    assert verdict(alice.preview()) == "allowed"
    officer.pin("45850", "45860")
    blocked = alice.place()
    assert (verdict(blocked), check(blocked, "daily_loss")["used"]) == ("daily_loss_limit", "210")
    assert (alice.status()["strikes"], alice.place("sell", "0.05")["status"]) == (0, "filled")
    assert check(alice.preview(), "daily_loss")["used"] == "212.2925"

    clock.advance(days=1)
    assert check(alice.preview(), "daily_loss")["used"] == "0"


@pytest.mark.parametrize(("before", "after", "loss"), [(30, 600, "100"), (600, 30, "0")])
def test_a_day_opens_at_the_price_that_was_read_nearest_to_its_start(
    alice, officer, clock, before, after, loss
):
    officer.limit(trader="alice", max_daily_loss="200")
    alice.place("buy", "0.05")
    officer.pin("40000", "40010")
    clock.advance(hours=12, seconds=-before)
    run_job(marks.JOB)
    clock.advance(before + after)
    officer.pin("38000", "38010")

    assert check(alice.preview(), "daily_loss")["used"] == loss


def test_the_worker_reads_each_price_once_a_minute(live, binance, clock):
    live.place("buy", "10", symbol="SOL/USDT")
    before = len(binance.calls(TICKER))
    for _ in range(14):
        run_job(marks.JOB)
        clock.advance(10)

    assert len(binance.calls(TICKER)) - before == 2


def test_an_account_that_has_books_keeps_its_currency(live, officer):
    def assign(profile):
        assignment = Assignment.objects.get(account="main")
        assignment.profile_id = profile
        save_rule(officer.user, assignment, "A move")

    for profile in ("india-equities", "crypto"):
        assign(profile)
    live.preview()
    assign("practice")
    with pytest.raises(Invalid, match="kept books in USD"):
        assign("india-equities")


def test_a_buy_leaves_another_venues_prices_to_the_worker(live, officer, settings, clock):
    with closing(FakeBinanceUs()) as other:
        other.balances = {"USDT": "5000"}
        settings.SIBYL_VENUE_URLS |= {other.venue: other.url}
        terms = {"venue": other.venue, "members": ["alice"], "profile": "crypto", "actor": "test"}
        add_account(account_id="other", credentials=Credentials(*other.keys), **terms)
        live.on("other").place("buy", "0.01")
        officer.limit("crypto", trader="alice", max_daily_loss="1000")
        run_job(marks.JOB)
        clock.advance(30)
        other.requests.clear()

        assert (verdict(live.place("buy", "0.02")), other.requests) == ("allowed", [])
        clock.advance(100)
        assert (verdict(live.place("buy", "0.03")), len(other.calls(TICKER))) == ("allowed", 1)
