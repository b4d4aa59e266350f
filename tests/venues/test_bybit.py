import gc

import pytest

from orders.models import Fill, Order
from orders.venues import clients
from tests.support import exchange as x
from tests.support.desk import refusal
from tests.support.exchange import DAY_MS, HANG_UP, Answer, now_ms
from tests.venues.fake_bybit import WEEK_MS
from tests.venues.steps import try_balances

VENUES = ["bybit"]


def on_a_new_client(job):
    """A new client has yet to learn the kind of account."""
    gc.collect()
    clients._idle.clear()
    try:
        return job()
    finally:
        gc.collect()
        clients._idle.clear()


def test_a_classic_account_is_refused_at_preview_and_at_confirm(desk, venue):
    order = on_a_new_client(desk.preview)
    venue.key["uta"] = 0
    assert refusal(desk.try_preview()) == (409, "unsupported_account")
    assert refusal(desk.try_confirm(order)) == (409, "unsupported_account")
    assert (Order.objects.get().status, venue.calls(x.CREATE)) == ("preview", [])


def test_an_unanswered_account_check_stops_an_order_but_not_a_cancel(desk, venue):
    resting, previewed = desk.place(price="49000"), desk.preview()
    venue.answer(x.OTHER, Answer(500), times=9)

    on_a_new_client(lambda: desk.try_confirm(previewed))
    canceled = on_a_new_client(lambda: desk.cancel(resting))

    assert desk.read(previewed)["status"] == "withdrawn"
    assert (len(venue.calls(x.CREATE)), canceled["status"]) == (1, "canceled")


def test_the_faults_of_a_key_are_named(venue, reader):
    venue.key |= {"uta": 0, "readOnly": 1}
    venue.key["permissions"]["Wallet"] = ["Withdraw"]
    trade, withdraw, kind = reader.key_faults()
    assert ("to trade" in trade, "withdraw" in withdraw, "Unified" in kind) == (True,) * 3


def test_a_ban_on_the_address_is_a_rate_limit(desk, venue):
    venue.answer(x.ACCOUNT, Answer(403, b"403, access too frequent"))
    assert refusal(try_balances(desk)) == (502, "venue_rate_limit")


def test_only_the_bounds_that_bybit_still_checks_apply(desk, venue):
    assert desk.preview("buy", "1001", "95", "SOL/USDT")["status"] == "preview"
    assert refusal(desk.try_preview("buy", "1001", symbol="DOGE/USDT")) == (422, "above_maximum")


@pytest.mark.parametrize("days", [0, 30])
def test_a_lost_order_is_recovered_from_the_history_after_a_restart(desk, venue, clock, days):
    venue.act_then(x.CREATE, HANG_UP)
    order = desk.place()
    venue.has_restarted = True
    clock.advance(days=days)
    assert desk.act(order, "recover")["status"] == "filled"


def test_an_old_orders_fills_are_read_over_the_weeks_of_its_life(desk, venue, clock):
    order = desk.place("buy", "10", "95", "SOL/USDT")
    for filled in ("1", "4", "10"):
        venue.fill(filled)
        clock.advance(days=10)
    clock.advance(days=400)
    result = desk.act(order, "reconcile")
    assert (len(result["fills"]), result["quantity_difference"]) == (3, "0")


def test_fills_that_every_week_repeats_are_booked_once(desk, venue, clock):
    order = desk.place("buy", "10", "95", "SOL/USDT")
    clock.advance(days=20)
    venue.fill()
    # By the documentation, an order's id may make Bybit ignore the times.
    venue.week = venue.page
    assert len(desk.act(order, "reconcile")["fills"]) == 1


def test_a_long_import_stops_at_two_years_and_loses_no_weeks_edge(desk, venue, run_imports):
    order = venue.add_order("ETH/USDT", "sell", "50", "3000", at_ms=now_ms() - 720 * DAY_MS)
    for age_ms in (720 * DAY_MS, WEEK_MS + 1, WEEK_MS, WEEK_MS - 1):
        venue.add_fill(order, "1", at_ms=now_ms() - age_ms)
    desk.post("/fills/import", connection_id="main", days=3650)
    run_imports()
    [job] = desk.get("/accounts/main/imports")
    assert (job["last_error"], job["fills_added"], Fill.objects.count()) == (None, 4, 4)


def test_a_stop_is_no_limit_order_and_a_sum_to_spend_no_quantity(venue, reader):
    stop, spend = (venue.add_order("SOL/USDT", "buy", "2", "95") for _ in range(2))
    venue.fill("1")
    venue.order_extras = {
        stop.id: {"orderStatus": "Untriggered", "triggerPrice": "110"},
        spend.id: {"orderType": "Market", "marketUnit": "quoteCoin", "qty": "190"},
    }
    terms = {each.venue_id: (each.order_type, each.quantity) for each in reader.open_orders(None)}
    assert terms == {stop.id: ("triggered", 2), spend.id: ("market", None)}


def test_borrowed_coins_are_not_held(venue, reader):
    venue.borrowed = {"BTC": "7", "ETH": "60"}
    funds = reader.funds()
    assert (funds["BTC"].free, funds["BTC"].total, "ETH" in funds) == (3, 3, False)


def test_an_orders_fills_count_once_if_bybit_ignores_the_times(desk, venue, resting, clock):
    venue.ignores_times_with_an_id = True
    venue.fill("4")
    clock.advance(weeks=30)
    venue.fill()
    result = desk.act(resting, "reconcile")
    assert (len(result["fills"]), result["quantity_difference"]) == (2, "0")


def test_a_403_for_the_country_is_no_ban(desk, venue):
    venue.answer(x.ACCOUNT, Answer(403, b"Access from your country is blocked"))
    assert refusal(try_balances(desk)) == (502, "venue_error")
    assert try_balances(desk).status_code == 200
