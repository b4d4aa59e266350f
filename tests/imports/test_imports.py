"""Discovery, history and reconciling, beyond what the contract asks of every venue."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db.models.signals import post_init
from django.utils import timezone

from orders.imports import worker
from orders.models import Fill, Import, Order
from orders.venues import EXCHANGES
from sibyl.access.models import Account
from sibyl.core import leases
from sibyl.core.models import Alert
from tests.support.desk import at_once, refusal, verdict
from tests.support.exchange import ACCOUNT, CREATE, FILLS, HANG_UP, LIST, MARKETS, Answer, now_ms
from tests.support.jobs import start_job
from tests.support.snapshots import save_database
from tests.venues.fake_binance import FakeBinanceUs


def discover(desk, enabled=True):
    return desk.post("/exchange-orders/discovery", connection_id="main", enabled=enabled)


def test_an_imported_order_is_tracked_follows_amendments_and_uses_no_limit(
    live, binance, officer, run_imports, track, signed_in
):
    officer.limit("crypto", max_open_orders=1)
    elsewhere = binance.add_order("ETH/USDT", "sell", "2", "3000")
    discover(live)
    run_imports()
    assert verdict(live.place(price="49000")) == "allowed"

    elsewhere.quantity -= 1
    binance.fill(index=0)
    for wait in (20, 1, 1):
        track(wait)

    [order] = live.get("/exchange-orders/monitor?origin=imported")["items"]
    assert (order["status"], order["filled"], order["trader"]) == ("filled", "1", None)
    assert "Placed elsewhere" in signed_in(live).get(f"/orders/{order['id']}/").text
    assert len(live.get("/exchange-orders")) == 1


def test_discovery_writes_nothing_for_orders_that_have_not_changed(live, binance, run_imports):
    def written_by_a_pass():
        before = timezone.now()
        run_imports(60)
        return [order.exchange_order_id for order in Order.objects.filter(observed_at__gt=before)]

    resting = [binance.add_order("ETH/USDT", "sell", "1", f"{3000 + n}") for n in range(30)]
    discover(live)
    run_imports()
    assert written_by_a_pass() == []

    binance.add_fill(resting[7], resting[7].quantity)
    assert written_by_a_pass() == [resting[7].id]


def test_discovery_loads_no_finished_order_or_fill_that_it_has_seen(live, binance, run_imports):
    for _ in range(5):
        binance.add_order("BTC/USDT", "buy", "0.01", None)
    discover(live)
    run_imports()
    loaded, asked = [], len(binance.calls(FILLS))

    def note(sender, **details):
        loaded.append(sender)

    post_init.connect(note)
    run_imports(60)
    post_init.disconnect(note)

    assert Fill.objects.count() == 5
    assert len(binance.calls(FILLS)) > asked
    assert Import in loaded
    assert not {Order, Fill} & {*loaded}


def test_discovery_finds_more_fills_of_an_order_that_had_ended(live, binance, run_imports):
    binance.add_order("ETH/USDT", "sell", "2", "3000")
    binance.fill("0.5", "canceled")
    discover(live)
    run_imports()

    binance.fill("1.5", "canceled")
    run_imports(60)

    assert str(Order.objects.get().filled) == "1.5"
    assert sorted(str(fill.quantity) for fill in Fill.objects.all()) == ["0.5", "1"]


def test_a_fill_on_one_account_does_not_hide_one_with_its_ids_on_another(
    connect, binance, run_imports
):
    with closing(FakeBinanceUs()) as other:
        other.keys = other.keys_for("other")
        for name, venue in {"main": binance, "other": other}.items():
            venue.add_order("BTC/USDT", "buy", "0.01", None)
            connect(venue, name=name, discovery=True)
            run_imports()

    ids = Fill.objects.values_list("account", "exchange_order_id", "exchange_fill_id")
    assert sorted(ids) == [("main", "1000", "1"), ("other", "1000", "1")]


def test_discovery_attaches_an_unknown_order_rather_than_adding_it(live, binance, run_imports):
    binance.act_then(CREATE, HANG_UP)
    order = live.place()
    discover(live)
    run_imports()
    assert (Order.objects.count(), live.read(order)["status"]) == (1, "filled")
    assert str(Fill.objects.get().order_id) == order["id"]


def test_discovery_stops_when_switched_off_or_the_account_is_inactive(live, binance, run_imports):
    discover(live)
    Account.objects.update(is_active=False)
    run_imports()
    Account.objects.update(is_active=True)
    assert not discover(live, False)["enabled"]
    run_imports(60)
    assert not binance.calls(LIST)


def test_a_restored_database_adopts_its_own_orders_and_never_sends_them_again(
    live, binance, run_imports
):
    drafted = live.preview(price="48000")
    restore = save_database()
    later = live.terms(price="49000")
    live.confirm(live.post("/exchange-orders/preview", **later))
    live.confirm(drafted)
    binance.add_order("BTC/USDT", "buy", "1", "1", "51b1ffff00024000800000000000ffff")
    restore()

    discover(live)
    run_imports()

    adopted = live.post("/exchange-orders/preview", **later)
    assert [adopted[name] for name in ("origin", "trader", "status")] == ["local", "alice", "open"]
    assert refusal(live.try_confirm(drafted)) == (409, "already_sent")
    assert (len(binance.calls(CREATE)), Order.objects.filter(origin="imported").count()) == (2, 1)
    assert live.cancel(adopted)["status"] == "canceled"


@pytest.fixture
def many_fills(binance):
    order = binance.add_order("BTC/USDT", "buy", "9", "50000")
    for _ in range(2_100):
        binance.add_fill(order, "0.001", at_ms=now_ms() - 1000)


def test_an_import_resumes_at_the_page_where_it_stopped(live, binance, many_fills, run_imports):
    binance.script(FILLS, lambda act: act())
    binance.answer(FILLS, Answer(503))
    live.post("/fills/import", connection_id="main", symbols=["BTC/USDT"])

    run_imports()
    [job] = live.get("/accounts/main/imports")
    assert (job["fills_added"], job["steps_done"], "HTTP 503" in job["last_error"]) == (
        1000,
        0,
        True,
    )
    run_imports(2)

    starts = [params.get("fromId") for params in binance.calls(FILLS)[:4]]
    assert (starts, Fill.objects.count()) == ([None, "1001", "1001", "2001"], 2_100)
    assert live.get("/accounts/main/imports")[0]["finished_at"]


def test_a_slow_import_holds_up_neither_tracking_nor_orders(live, binance, run_imports, track):
    order = live.place(price="49000")
    live.post("/fills/import", connection_id="main")
    run_imports(turns=1)
    arrived, release = binance.hold(FILLS)
    with ThreadPoolExecutor(2) as threads:
        start_job(worker.JOB, threads)
        assert arrived.wait(30)
        binance.fill()
        track()
        assert (live.read(order)["status"], live.place("sell")["status"]) == ("filled", "filled")
        release.set()


def test_a_dead_workers_import_is_taken_over(live, many_fills, run_imports):
    live.post("/fills/import", connection_id="main")
    leases.claim("imports:main:history")
    run_imports(44, turns=1)
    assert not Fill.objects.exists()
    run_imports(1)
    assert Import.objects.get().fills_added == 2_100


def test_reconciling_shows_a_difference_and_a_fill_without_a_fee(live, binance):
    order = live.place("buy", "10", "95", "SOL/USDT")
    binance.fill("3")
    binance.fill("4")

    def one_fill_without_its_fee(act):
        first = act().body[0]
        del first["commission"], first["commissionAsset"]
        return Answer(body=[first])

    binance.script(FILLS, one_fill_without_its_fee)
    result = live.act(order, "reconcile")

    assert (result["quantity_difference"], result["cost_difference"]) == ("1", "95")
    assert (result["fees"], result["fills_without_fee"]) == ({}, 1)


def test_any_other_exchange_is_read_only(connect, binance, run_imports, monkeypatch):
    # Without its own module, Binance.US is one more exchange that only ccxt knows.
    monkeypatch.delitem(EXCHANGES, "binanceus")
    desk = connect(binance, "binanceus")
    binance.add_order("ETH/USDT", "sell", "2", "3000")
    binance.fill("0.5")

    discover(desk)
    run_imports()

    assert desk.get("/accounts/main/balances")["balances"]["BTC"] == "10"
    assert (Order.objects.get().filled, Fill.objects.count()) == (0.5, 1)
    assert refusal(desk.try_preview(price="49000")) == (422, "read_only")
    assert {request.method for _, request in binance.requests} == {"GET"}


def test_demo_has_nothing_to_import(alice):
    body = {"connection_id": "demo"}
    assert alice.request("POST", "/fills/import", body).status_code == 422
    assert (
        alice.request("POST", "/exchange-orders/discovery", body | {"enabled": True}).status_code
        == 422
    )
    assert alice.act(alice.place(), "reconcile")["fees"] == {"USDT": "0.5"}


def test_orders_from_elsewhere_never_come_before_sibyls_own(live, binance, run_imports, track):
    for _ in range(5):
        binance.add_order("BTC/USDT", "buy", "1", "40000").state = "canceled"
        binance.add_order("BTC/USDT", "buy", "1", "40000")
    discover(live)
    run_imports()
    binance.orders.clear()
    track(20)
    binance.act_then(CREATE, HANG_UP)
    order = live.place(price="49000")

    track(1)

    assert live.read(order)["status"] == "open"
    assert not Order.objects.filter(
        status="canceled", polling__next_check_at__isnull=False
    ).exists()


def test_what_an_import_leaves_out_is_counted_and_stops_nothing(live, binance, run_imports):
    order = binance.add_order("BTC/USDT", "buy", "9", "50000")
    for quantity in ("1", "0", "2"):
        binance.add_fill(order, quantity)

    live.post("/fills/import", connection_id="main", symbols=["SOLL/USDT"])
    run_imports()

    [job] = live.get("/accounts/main/imports")
    assert (job["fills_added"], job["rows_left_out"], job["markets_left_out"]) == (
        2,
        1,
        ["SOLL/USDT"],
    )


def test_a_step_that_keeps_failing_does_not_hide_new_open_orders(live, binance, run_imports):
    binance.answer(FILLS, Answer(503), times=99)
    discover(live)
    run_imports()
    binance.add_order("ETH/USDT", "sell", "2", "3000")
    for _ in range(6):
        run_imports(60)
    assert Order.objects.get().origin == "imported"


def test_an_asset_sold_out_between_two_rounds_is_still_found(live, binance, run_imports):
    discover(live)
    run_imports()
    binance.add_order("ETH/USDT", "sell", "50", None)
    del binance.balances["ETH"]
    run_imports(30)
    assert Fill.objects.get().symbol == "ETH/USDT"


def test_a_rejected_order_that_the_venue_lists_is_shown_and_alerted(live, binance, run_imports):
    binance.act_then(CREATE, binance.rejections["funds"])
    live.place(price="49000")
    discover(live)
    run_imports()
    assert Order.objects.get(origin="imported").status == "open"
    assert Alert.objects.get().title == "The venue contradicts an order on main"


def test_a_fee_that_is_reported_later_is_added(live, binance):
    fill = {"price": "50000", "qty": "0.01", "tradeId": 1}
    binance.amend(CREATE, fills=[fill])
    assert live.act(live.place(), "reconcile")["fees"] == {"USDT": "0.0075"}


def test_discovery_adds_a_fee_that_is_reported_later(live, binance, run_imports):
    binance.amend(CREATE, fills=[{"price": "50000", "qty": "0.01", "tradeId": 1}])
    live.place()
    assert Fill.objects.get().fee is None

    discover(live)
    run_imports()

    assert str(Fill.objects.get().fee) == "0.0075"


def test_a_step_of_many_slow_requests_keeps_its_claim(live, binance, run_imports, clock):
    live.post("/fills/import", connection_id="main")
    claims = []
    binance.script(MARKETS, lambda act: clock.advance(40) or act())
    binance.script(
        ACCOUNT,
        lambda act: (
            clock.advance(9)
            or claims.extend(at_once([lambda: leases.claim("imports:main:history")]))
            or act()
        ),
    )
    run_imports(turns=1)
    assert claims == [None]


def test_what_was_imported_under_another_name_for_its_market_is_not_added_again(
    live, binance, run_imports
):
    binance.add_order("BTC/USDT", "buy", "0.02", "49000")
    binance.fill("0.01")
    live.post("/exchange-orders/discovery", connection_id="main", enabled=True)
    run_imports(1)
    for model in (Order, Fill):
        assert model.objects.update(symbol="BTC/USDC") == 1

    run_imports(31)

    assert (Order.objects.get().symbol, Fill.objects.count()) == ("BTC/USDT", 1)
