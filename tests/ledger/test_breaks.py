"""The comparison with the venue, and what explains a difference."""

from decimal import Decimal

import pytest

from orders.models import Break, Entry
from sibyl.core.models import Alert
from tests.support.books import balances, breaks, holdings, record, totals, try_explain, try_record
from tests.support.desk import at_once, refusal
from tests.support.exchange import ACCOUNT, HANG_UP, MOVEMENTS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_pacing", "the_books_verify")]


@pytest.fixture
def live(holder):
    return holder


def compare(desk):
    items = desk.post(f"/accounts/{desk.account}/reconciliation")["items"]
    return {item["asset"]: item["difference"] for item in items if item["difference"] != "0"}


def test_a_difference_is_booked_once_two_reads_ten_seconds_apart_agree(
    live, binance, clock, settle
):
    live.post("/exchange-orders/discovery", connection_id="main", enabled=False)
    binance.may_list_movements = False
    settle(1, 3600)
    binance.credit("BTC", "-0.03")
    for seconds in (1, 9):
        clock.advance(seconds)
        assert (compare(live), breaks(live)) == ({"BTC": "-0.03"}, [])

    clock.advance(1)
    compare(live)

    assert (breaks(live), compare(live)) == ([("main", "BTC", "-0.03")], {})
    assert holdings(live)["alice", "BTC"] == "0.05"
    assert Alert.objects.get().title == "The books of main differ from its venue in BTC"


def test_a_request_leaves_movements_to_the_worker_and_hurries_it(live, binance, clock, settle):
    settle(1, 60)
    binance.deposit("ETH", "2")
    asked = len(binance.calls(MOVEMENTS))
    clock.advance(1)

    assert (compare(live), len(binance.calls(MOVEMENTS))) == ({"ETH": "2"}, asked)
    settle(1, 1)
    assert totals(live) == balances(binance)


def test_a_program_that_keeps_comparing_does_not_put_a_break_off(live, binance, clock, settle):
    live.post("/exchange-orders/discovery", connection_id="main", enabled=False)
    binance.may_list_movements = False
    settle(1, 3600)
    binance.credit("BTC", "1")
    for _ in range(45):
        clock.advance(0.25)
        compare(live)
    assert breaks(live) == [("main", "BTC", "1")]


def test_a_difference_that_passes_is_not_booked(live, binance, clock):
    for change in ("1", "1", "-2"):
        binance.credit("BTC", change)
        clock.advance(20)
        compare(live)
    assert not Break.objects.exists()


def test_coins_that_come_back_get_their_owner_and_cost_back(live, binance, settle):
    before = holdings(live, "quantity", "cost", "realised_profit")
    binance.credit("BTC", "-0.08")
    settle(10)
    assert holdings(live)["alice", "BTC"] == "0"

    binance.credit("BTC", "0.1")
    settle(10)

    after = holdings(live, "quantity", "cost", "realised_profit")
    assert after == before | {(None, "BTC"): ("0.02", None, "0")}
    assert breaks(live) == [("main", "BTC", "0.02")]


def test_dust_is_booked_without_an_alert(live, binance, settle):
    binance.credit("BTC", "0.00001")
    settle(10)

    assert totals(live) == balances(binance)
    assert (live.get("/breaks")["count"], Alert.objects.count()) == (0, 0)


def test_a_busy_account_is_still_compared_and_its_fills_are_no_breaks(live, binance, settle):
    binance.credit("BTC", "0.5")
    for _ in range(12):
        live.place("buy", "0.001")
        settle(1, 7)
        live.place("sell", "0.001")
        settle(1, 7)

    assert [each.quantity for each in Break.objects.all()] == [Decimal("0.5")]


def test_a_late_fill_explains_its_break(live, binance, settle):
    order = live.place("buy", "0.02", "49000")
    live.act(order, "tracking", enabled=False)
    live.post("/exchange-orders/discovery", connection_id="main", enabled=False)
    settle(1)
    binance.fill()
    settle(24)
    assert breaks(live) == [("main", "BTC", "0.02"), ("main", "USDT", "-980.0075")]

    live.act(order, "tracking", enabled=True)
    settle()

    assert (breaks(live), totals(live)) == ([], balances(binance))
    assert holdings(live, "quantity", "cost")["alice", "BTC"] == ("0.1", "4980.015")


def test_past_history_changes_no_balance(live, binance, settle):
    before = totals(live)
    kept = dict(binance.balances)
    old = binance.add_order("ETH/USDT", "buy", "3", None, at_ms=binance.orders[0].at_ms - 10**8)
    old.fills[0].at_ms, binance.balances = old.at_ms, kept

    live.post("/fills/import", connection_id="main", symbols=["ETH/USDT"])
    settle(20)

    assert (live.get("/fills")["count"], totals(live)) == (2, before)
    assert (Break.objects.count(), Alert.objects.count()) == (0, 0)


def test_listed_movements_are_booked_once_and_raise_no_break(live, binance, settle):
    binance.deposit("ETH", "2")
    binance.withdraw("USDT", "1000", fee="1")
    settle(10)
    settle(3, 3600)

    kinds = Entry.objects.filter(kind__in=["deposit", "withdrawal"]).order_by("kind")
    assert [(each.quantity, each.fee) for each in kinds] == [(2, None), (-1000, 1)]
    assert (Break.objects.count(), totals(live)) == (0, balances(binance))


def test_a_movement_that_an_officer_recorded_is_not_booked_again(live, binance, officer, settle):
    binance.deposit("ETH", "2")
    record(officer, "deposit", asset="ETH", quantity="2", cost="4100", trader="bob")
    settle(3, 3600)

    assert holdings(live, "quantity", "cost")["bob", "ETH"] == ("2", "4100")
    assert (Break.objects.count(), totals(live)) == (0, balances(binance))


def test_a_key_that_may_not_list_movements_is_no_error(live, binance, officer, office, settle):
    binance.may_list_movements = False
    binance.deposit("ETH", "2")
    settle(10)
    assert "may not list deposits" in office.get("/accounts/main/").text
    assert "cannot be read" not in office.get("/desk/").text

    assert refusal(try_explain(officer, "withdrawal")) == (422, "invalid_input")
    assert (
        try_explain(officer, "deposit", cost="4100", trader="bob").json()["status"] == "explained"
    )

    assert refusal(try_explain(officer, "income")) == (409, "wrong_state")
    assert holdings(live, "quantity", "cost")["bob", "ETH"] == ("2", "4100")


def test_a_reward_is_profit_once_it_is_explained(live, binance, officer, settle):
    before = Decimal(officer.get("/portfolio")["profit_today"])
    binance.credit("ETH", "0.4")
    settle(10)
    assert Decimal(officer.get("/portfolio")["profit_today"]) == before

    try_explain(officer, "income")

    assert Decimal(officer.get("/portfolio")["profit_today"]) == before + Decimal("999.9")


def test_an_entry_is_recorded_once_for_its_key(live, officer):
    terms = {"asset": "USDT", "quantity": "100", "trader": "bob", "idempotency_key": "the-same-key"}
    entries = at_once([lambda: record(officer, "assignment", **terms)] * 4)

    assert len({entry["id"] for entry in entries}) == 1
    assert holdings(live)["bob", "USDT"] == "100"
    again = try_record(officer, "assignment", **terms | {"quantity": "200"})
    assert refusal(again) == (409, "key_reused")


@pytest.mark.parametrize(
    ("kind", "terms", "expected"),
    [
        ("fill", {}, (422, "invalid_input")),
        ("unexplained", {}, (422, "invalid_input")),
        ("withdrawal", {"quantity": "0.081"}, (422, "insufficient_funds")),
        ("assignment", {"trader": "bob"}, (422, "insufficient_funds")),
        ("assignment", {"from_trader": "alice", "trader": "officer"}, (422, "not_a_member")),
        ("transfer", {}, (422, "invalid_input")),
        ("transfer", {"to_connection_id": "demo"}, (422, "invalid_input")),
        ("deposit", {"at": "2099-01-01T00:00:00Z"}, (422, "invalid_input")),
        ("deposit", {"at": "1969-01-01T00:00:00Z"}, (422, "invalid_input")),
        ("deposit", {"note": " "}, (422, "invalid_input")),
        ("deposit", {"connection_id": "demo"}, (422, "not_supported")),
        ("withdrawal", {"cost": "5"}, (422, "invalid_input")),
        ("opening", {"cost": "5"}, (422, "over_opening_balance")),
    ],
)
def test_an_entry_that_cannot_be_right_is_refused(live, officer, kind, terms, expected):
    before = Entry.objects.count()
    answer = try_record(officer, kind, **{"asset": "BTC", "quantity": "0.01"} | terms)
    assert (refusal(answer), Entry.objects.count()) == (expected, before)


def test_an_officer_changes_their_own_position_only_if_there_is_no_other(live, officer, desk_for):
    boss = desk_for("boss", "trader", "officer")
    boss.user.accounts.add("main")
    cash = {"asset": "USDT", "quantity": "100", "trader": "boss"}

    assert refusal(try_record(boss, "assignment", **cash)) == (403, "own_position")
    entry = record(officer, "assignment", **cash)
    undo = boss.request("POST", f"/ledger/entries/{entry['id']}/reverse", {"note": "No"})
    assert refusal(undo) == (403, "own_position")
    assert refusal(try_record(boss, "withdrawal", asset="USDT", quantity="45950")) == (
        403,
        "own_position",
    )

    officer.user.is_active = False
    officer.user.save()
    record(boss, "assignment", **cash)
    assert holdings(live)["boss", "USDT"] == "200"


def test_a_reversal_keeps_both_entries_and_restores_the_books(live, officer):
    before = holdings(live, "quantity", "cost")
    entry = record(officer, "assignment", asset="BTC", quantity="0.03", from_trader="alice")

    for _ in range(2):
        reversal = officer.post(f"/ledger/entries/{entry['id']}/reverse", note="A slip")

    listed = live.get("/ledger/entries?kind=assignment")["items"]
    assert [each["id"] for each in listed] == [reversal["id"], entry["id"]]
    assert holdings(live, "quantity", "cost").items() >= before.items()


def test_balances_that_cannot_be_read_are_reported_and_change_nothing(
    live, binance, office, settle
):
    before = totals(live)
    binance.answer(ACCOUNT, HANG_UP, times=50)
    settle(10)

    assert "Its balances cannot be read" in office.get("/portfolio/").text
    assert (totals(live), Break.objects.count()) == (before, 0)


@pytest.mark.parametrize("how", ["listed", "recorded", "explained"])
def test_closing_a_break_keeps_the_loss_that_was_made_since(live, binance, officer, settle, how):
    binance.may_list_movements = False
    binance.deposit("ETH", "10")
    settle(10)
    binance.book["ETH/USDT"] = ("1999.75", "2000")
    settle(4, 600)

    if how == "listed":
        binance.may_list_movements = True
    elif how == "recorded":
        record(officer, "deposit", asset="ETH", quantity="10")
    else:
        try_explain(officer, "deposit")
    settle(3, 1800)

    assert (breaks(live), holdings(live, "profit_today")[None, "ETH"]) == ([], "-5000")


def test_an_entry_dated_earlier_today_moves_at_the_price_of_its_time(
    live, binance, officer, clock, settle
):
    then = clock.after(0)
    settle(1, 1800)
    binance.book["BTC/USDT"] = ("45000", "45010")
    settle(2, 1800)

    terms = {"from_trader": "alice", "trader": "bob", "at": then}
    record(officer, "assignment", asset="BTC", quantity="0.01", **terms)

    assert holdings(live, "profit_today")["bob", "BTC"] == "-49.9"


def test_movements_that_are_listed_after_their_break_was_explained_add_nothing(
    live, binance, officer, settle
):
    binance.may_list_movements = False
    for quantity in ("0.1", "2"):
        binance.deposit("ETH", quantity)
    settle(10)
    try_explain(officer, "deposit")

    binance.may_list_movements = True
    settle(3, 1800)
    settle(10)

    assert (Break.objects.count(), holdings(live)[None, "ETH"]) == (1, "2.1")


def test_an_officer_can_give_a_listed_deposit_its_cost_and_owner(live, binance, officer, settle):
    binance.deposit("BTC", "0.01")
    settle(10)

    record(officer, "deposit", asset="BTC", quantity="0.01", cost="300", trader="alice")
    settle(10)

    assert holdings(live, "quantity", "cost")["alice", "BTC"] == ("0.09", "4300.0075")
    assert (Break.objects.count(), totals(live)) == (0, balances(binance))


def test_a_deposit_while_sibyl_is_off_leaves_the_months_profit_known(live, binance, clock, settle):
    clock.advance(days=1)
    binance.deposit("ETH", "1")
    clock.advance(days=2)
    settle(10)

    profit = live.get("/statements?from=2026-03-01&to=2026-03-31")["profit"]
    assert [each["profit"] for each in profit] == ["-0.8075", "0"]


def test_what_happens_while_the_books_open_is_counted_once(connect, kraken, clock, settle):
    def trade_then_answer(act):
        kraken.deposit("ETH", "2")
        kraken.add_order("BTC/USDT", "buy", "0.5", None)
        return act()

    desk = connect(kraken, name="busy")
    kraken.script(ACCOUNT, trade_then_answer)
    compare(desk)
    settle(20)

    assert (Break.objects.count(), totals(desk)) == (0, balances(kraken))
    assert desk.get("/fills")["count"] == 1
