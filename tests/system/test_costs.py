"""What the common paths cost, in queries and requests. `make bench` has the times."""

from copy import copy
from datetime import timedelta
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from uuid import uuid4

from django.db import connection, transaction

from orders.controls import kill_worker
from orders.controls.kill_switch import freeze_and_cancel
from orders.execution.timeouts import apply_timeouts
from orders.models import Fill, KillTarget, Order, PollingState
from orders.tracking import poller
from orders.tracking.fetch_open_orders import read_in_bulk
from riskguard.models import Profile
from sibyl.core.locks import quick_write
from tests.support.exchange import BOOK, CANCEL, CREATE, LIST, READ, TICKER
from tests.support.jobs import start_job
from tests.support.statements import statements_in

ORDER_UPDATES = ('UPDATE "orders_order"', 'UPDATE "orders_pollingstate"')


def test_a_confirmation_takes_a_fixed_number_of_queries(alice, no_pacing):
    alice.place(price="49000")
    for _ in range(2):
        order = alice.preview(price="49000")
        assert len(statements_in(lambda order=order: alice.confirm(order))) == 39
        for _ in range(5):
            alice.place()


def test_an_order_reads_no_limit_and_no_freeze_until_one_changes(alice, officer, no_pacing):
    def reads_limits():
        return any("riskguard_limit" in sql for sql in statements_in(alice.place))

    assert [reads_limits(), reads_limits()] == [True, False]
    officer.limit(trader="alice", max_order_value="4000")
    assert [reads_limits(), reads_limits()] == [True, False]


def test_listing_more_limits_and_freezes_takes_no_more_queries(officer, signed_in):
    office = signed_in(officer)
    reads = [partial(officer.ok, "GET", f"/risk/{rows}") for rows in ("limits", "freezes")]
    paths = ["/admin/", "/admin/riskguard/limit/", "/admin/riskguard/freeze/"]
    reads += [partial(office.get, path) for path in paths]

    def queries_with(*symbols):
        for symbol in symbols:
            officer.limit(symbol=symbol, max_order_value="4000")
            officer.freeze(symbol=symbol)
        for read in reads:
            read()
        return [len(statements_in(read)) for read in reads]

    assert queries_with("BTC") == queries_with("ETH", "SOL", "BTC/USDT", "ETH/USDT")


def test_a_confirmation_asks_the_venue_for_one_price_and_sends_one_order(live, binance):
    order = live.preview(price="49000")
    binance.requests.clear()
    live.confirm(order)

    assert [kind for kind, _ in binance.requests] == [TICKER, CREATE]


def test_a_one_step_order_takes_a_fixed_number_of_queries_and_reuses_the_bands_price(
    live, binance, no_pacing, clock
):
    Profile.objects.update(require_confirmation=False)
    band = {"multiplierUp": "5", "multiplierDown": "0.2", "avgPriceMins": 5}
    binance.more_filters = [{"filterType": "PERCENT_PRICE", **band}]
    binance.reference_prices = {"BTC/USDT": "50000"}

    def costs():
        binance.requests.clear()
        place = partial(live.post, "/orders", **live.terms(price="49000"))
        return len(statements_in(place)), len(binance.requests)

    costs()
    assert [costs(), costs()] == [(55, 3)] * 2
    clock.advance(61)
    assert costs()[1] == 4


def test_a_market_order_reads_the_book_in_place_of_the_ticker(live, binance):
    order = live.preview()
    binance.requests.clear()
    live.confirm(order)

    assert [kind for kind, _ in binance.requests] == [BOOK, CREATE]


def test_a_kills_cancel_takes_one_request_and_a_fixed_number_of_queries(
    live, officer, binance, no_pacing
):
    for each in range(6):
        live.place("buy", "1", str(70 + each), "SOL/USDT")
    officer.freeze(cancel_open_orders=True)
    binance.requests.clear()
    kill_worker._cancel_next("main")

    counts = {len(statements_in(partial(kill_worker._cancel_next, "main"))) for _ in range(5)}

    assert (counts, [kind for kind, _ in binance.requests]) == ({23}, [CANCEL] * 6)


def test_a_fill_among_many_open_orders_takes_two_requests_and_few_writes(
    live, binance, track, no_pacing
):
    orders = [live.place("buy", "1", str(70 + each), "SOL/USDT") for each in range(15)]
    binance.fill(index=7)

    def check():
        read_in_bulk(account, Order.objects.all())

    account = Order.objects.earliest("created_at").account
    updates = [sql for sql in statements_in(check) if sql.startswith(ORDER_UPDATES)]
    track(1)

    assert (len(updates), len(binance.calls(LIST)), len(binance.calls(READ))) == (4, 1, 1)
    assert [live.read(order)["status"] for order in orders].count("filled") == 1


def test_the_monitor_counts_no_history_and_pages_across_accounts(
    live, alice, signed_in, clock, no_pacing, monkeypatch
):
    monkeypatch.setattr("orders.pages.monitor.PAGE_SIZE", 2)
    placed = []
    for desk in (alice, live, live, alice, live):
        clock.advance(desk is alice)
        placed.append(desk.place(price="49000"))
    by_time_and_id = sorted(placed, key=lambda order: (order["created_at"], order["id"]))
    placed = [order["id"] for order in reversed(by_time_and_id)]
    browser = signed_in(alice)

    pages = [browser.get(f"/orders/?page={n}").context["orders"] for n in (1, 2, 3)]
    assert [str(order.pk) for page in pages for order in page] == placed
    assert [page.has_next() for page in pages] == [True, True, False]
    for odd in ("0", "-1", "x", "9" * 50):
        assert browser.get(f"/orders/?page={odd}").status_code == 200
    assert not [sql for sql in statements_in(lambda: browser.get("/orders/")) if "COUNT(" in sql]


def test_a_kill_takes_more_orders_than_one_statement_has_parameters_for(live, officer):
    original = Order.objects.get(pk=live.place(price="49000")["id"])
    copies = [copy(original) for _ in range(9_000)]
    for each in copies:
        each.pk, each.is_adopted = uuid4(), True
        each.idempotency_key = each.exchange_order_id = each.pk.hex
        each.decision = each.client_order_id = each.risk = None
    Order.objects.bulk_create(copies, 500)
    states = [PollingState(order=each, account_id="main") for each in copies]
    PollingState.objects.bulk_create(states, 500)

    freeze_and_cancel(officer=officer.user, include_stops=False, reason="A drill")

    assert KillTarget.objects.count() == 9_001


def steps_of(act):
    """How many instructions SQLite runs for it, in hundreds."""
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 100)
    try:
        act()
    finally:
        connection.connection.set_progress_handler(None, 0)
    return len(steps)


def add_history(order, count):
    original, fill = Order.objects.get(pk=order["id"]), Fill.objects.filter(order=order["id"])[0]
    orders, fills = [copy(original) for _ in range(count)], [copy(fill) for _ in range(count)]
    for old, its_fill in zip(orders, fills, strict=True):
        old.pk = its_fill.order_id = uuid4()
        old.idempotency_key = old.exchange_order_id = its_fill.exchange_order_id = old.pk.hex
        old.decision = old.client_order_id = its_fill.pk = None
        old.created_at = its_fill.counted_at = original.created_at - timedelta(
            days=1, microseconds=old.pk.time_low
        )
        old.is_adopted = True
    Order.objects.bulk_create(orders)
    PollingState.objects.bulk_create(PollingState(order=o, account_id=o.account_id) for o in orders)
    Fill.objects.bulk_create(fills)


def no_common_path_does_more_work_as_history_grows(live, alice, officer, signed_in, clock):
    Profile.objects.update(duplicate_window_seconds=0, max_daily_loss=Decimal(1000))
    filled = [live.act(live.place(), "refresh"), alice.place()]

    def kill_an_order():
        live.place("buy", "1", "80", "SOL/USDT")
        frozen = officer.freeze(symbol="SOL", cancel_open_orders=True)
        for _ in range(3):
            start_job(kill_worker.JOB, SimpleNamespace(submit=lambda *job: None))
            kill_worker._cancel_next("main") or kill_worker._read_one("main")
            clock.advance(5)
        officer.ok("DELETE", f"/risk/freezes/{frozen['id']}")

    paths = ["/orders/", "/orders/?status=working", "/orders/?status=unknown", "/desk/"]
    paths += ["/history/", "/recent/?symbol=BTC/USDT", "/accounts/main/", "/inbox/"]
    paths += ["/admin/riskguard/decision/", "/?account=main&symbol=BTC/USDT"]
    paths += [f"/orders/?q={filled[0]['client_order_id']}"]
    row_actions = {
        f"{desk.user} {path}": partial(signed_in(desk).get, path)
        for desk in (alice, officer)
        for path in paths
    } | {
        "order": lambda: (clock.advance(61), live.cancel(live.place(price="49000")), alice.place()),
        "a plan's orders": partial(live.ok, "GET", f"/exchange-orders/monitor?plan_id={uuid4()}"),
        "exit": lambda: live.preview("sell"),
        "risk office": partial(signed_in(officer).get, "/admin/"),
        "kill": kill_an_order,
        "cancel mine": lambda: alice.post("/kills/preview"),
        "timeouts": apply_timeouts,
        "tracker": lambda: start_job(poller.JOB, SimpleNamespace(submit=lambda *job: None)),
    }

    steps = []
    for count in (60, 2000):
        for order in filled:
            add_history(order, count)
        steps.append({name: steps_of(act) for name, act in row_actions.items()})

    assert {name for name in row_actions if steps[1][name] > steps[0][name] * 1.5 + 10} == set()


if connection.vendor == "sqlite":
    # PostgreSQL plans by statistics, and has no such counter.
    test_no_common_path_does_more_work_as_history_grows = (
        no_common_path_does_more_work_as_history_grows
    )


def test_what_follows_a_quick_write_is_durable_again(database):
    ask = "PRAGMA synchronous" if connection.vendor == "sqlite" else "SHOW synchronous_commit"

    def note():
        with connection.cursor() as cursor:
            cursor.execute(ask)
            seen.append(cursor.fetchone())

    seen = []
    note()
    with quick_write("test"):
        note()
        transaction.on_commit(note)
    assert seen[0] == seen[2] != seen[1]
