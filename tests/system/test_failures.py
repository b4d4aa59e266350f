"""Real processes, killed or cut off while the venue holds an order or a cancel."""

import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.desk import at_once, eventually
from tests.support.exchange import CANCEL, CREATE, TICKER


@contextmanager
def while_the_venue_holds(binance, kind, request):
    """Runs the block once the request has reached the venue. Yields its future."""
    arrived, release = binance.hold(kind)
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(request)
        try:
            assert arrived.wait(30)
            yield answer
        finally:
            release.set()


def started(install, binance):
    install.add_owner()
    install.connect(binance)
    return install.start().desk().on("main")


def test_a_kill_while_the_venue_holds_the_order(install, binance):
    desk = started(install, binance)
    order = desk.preview(price="49000")
    with while_the_venue_holds(binance, CREATE, lambda: desk.try_confirm(order)):
        install.kill()
    install.start()

    assert desk.confirm(order)["status"] in ("submitting", "unknown", "open")
    eventually(lambda: desk.read(order)["status"] == "open", 90)
    assert (len(binance.calls(CREATE)), desk.used_today()) == (1, (1, "490"))
    install.ok("verify")


def test_a_kill_while_the_venue_holds_the_cancel(install, binance):
    desk = started(install, binance)
    order = desk.place(price="49000")
    review = desk.act(order, "cancel/preview")
    with while_the_venue_holds(binance, CANCEL, lambda: desk.cancel(order, review)):
        install.kill()
    install.start()

    assert desk.cancel(order, review)["cancel_state"] in ("submitting", "unknown", "confirmed")
    order = desk.act(order, "refresh")
    assert (order["status"], order["cancel_state"]) == ("canceled", "confirmed")
    assert len(binance.calls(CANCEL)) == 1


def test_a_kill_between_the_cancel_and_the_replacement(install, binance):
    desk = started(install, binance)
    old = desk.place(price="49000")
    new = desk.change(old, limit_price="49100")
    with while_the_venue_holds(binance, CANCEL, lambda: desk.try_confirm(new)):
        install.kill()
    install.start()

    eventually(lambda: desk.confirm(new)["status"] == "withdrawn", 90)
    assert desk.act(old, "refresh")["status"] == "canceled"
    assert (len(binance.calls(CREATE)), desk.used_today()) == (1, (1, "490"))


@pytest.mark.parametrize(("kind", "sent"), [(CREATE, 1), (TICKER, 0)])
def test_a_full_disk(install, binance, kind, sent):
    install.env.pop("DATABASE_URL", None)
    desk = started(install, binance)
    order = desk.preview(price="49000")
    pid = install.process.pid
    processes = [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def allow_files_up_to(size):
        for each in processes:
            resource.prlimit(each, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with while_the_venue_holds(binance, kind, lambda: desk.try_confirm(order)) as answer:
        allow_files_up_to(1)

    response = answer.result()
    assert (response.status_code, response.json().get("status")) == (
        (200, "unknown") if sent else (500, None)
    )
    assert len(binance.calls(CREATE)) == sent
    assert install.health() == 503
    allow_files_up_to(resource.RLIM_INFINITY)
    assert install.health() == 200
    desk.confirm(order)
    assert (desk.act(order, "recover")["status"], len(binance.calls(CREATE))) == ("open", 1)


def test_the_database_stops_while_the_venue_holds_the_order(install, binance, postgres):
    install.env["DATABASE_URL"] = postgres.url(postgres.new_database())
    desk = started(install, binance)
    order = desk.preview(price="49000")

    with while_the_venue_holds(binance, CREATE, lambda: desk.confirm(order)) as answer:
        postgres.stop()

    assert answer.result()["status"] == "unknown"
    assert (desk.try_confirm(order).status_code, install.health()) == (500, 503)
    postgres.start()
    desk.confirm(order)
    # The same processes find the database again, and the tracker recovers the order by itself.
    eventually(lambda: desk.read(order)["status"] == "open", 90)
    assert len(binance.calls(CREATE)) == 1


def test_without_redis_orders_and_cancels_work_and_pages_say_that_tracking_is_late(
    install, binance, redis
):
    install.env["REDIS_URL"] = redis.url
    desk = started(install, binance)
    browser = install.sign_in()
    eventually(lambda: "Tracking is late" not in browser.get(f"{install.url}/orders/").text)
    order = desk.preview(price="49000")

    with while_the_venue_holds(binance, CREATE, lambda: desk.confirm(order)) as answer:
        redis.stop()

    assert answer.result()["status"] == "open"
    assert desk.cancel(desk.place(price="48000"))["status"] == "canceled"
    eventually(lambda: "Tracking is late" in browser.get(f"{install.url}/orders/").text)
    binance.fill(index=0)
    redis.start()
    eventually(lambda: desk.read(order)["status"] == "filled", 90)
    assert "Tracking is late" not in browser.get(f"{install.url}/orders/").text
    redis.stop()
    assert (install.ctrl_c(), len(binance.calls(CREATE))) == (0, 2)


def test_the_first_request_after_a_restart_of_the_database_works(install, postgres):
    install.env["DATABASE_URL"] = postgres.url(postgres.new_database())
    desk = install.start().desk()
    at_once([desk.preview] * 20)

    postgres.stop()
    postgres.start()

    assert desk.try_preview().status_code == 200
