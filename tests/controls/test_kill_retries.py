"""A kill keeps going until every order has ended, and says so until then."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import pytest
from django.utils import timezone

from orders.accounts.manage import add_account
from orders.controls import kill_worker
from orders.controls.fallback_worker import FallbackWorker
from orders.ledger import marks
from orders.models import Cancellation
from orders.tracking import heartbeat
from riskguard.models import Freeze
from sibyl.access.backoffice import admin_url
from sibyl.access.credentials import Credentials
from sibyl.core.jobs import Runner
from sibyl.core.models import Alert, AuditEvent
from tests.support.desk import eventually, refusal, verdict
from tests.support.exchange import CANCEL, HANG_UP, LIST, PAST_ORDERS, READ, Answer
from tests.support.jobs import run_job, start_job
from tests.support.kills import confirm, counts, rest, switch
from tests.venues.fake_binance import FakeBinance, FakeBinanceUs

pytestmark = pytest.mark.usefixtures("no_pacing")

RATE_LIMIT, BAD_TIME = FakeBinance.rate_limit, FakeBinance.rejections["clock"]


def fail_for(venue, seconds, answer):
    until = timezone.now() + timedelta(seconds=seconds)
    for kind in (CANCEL, READ, LIST, PAST_ORDERS):
        venue.script(kind, lambda act: answer if timezone.now() < until else act(), times=5000)
    return until


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seconds", "answer"),
    [(6, RATE_LIMIT), (40, RATE_LIMIT), (8, Answer(503)), (8, HANG_UP), (4, BAD_TIME)],
)
def test_every_order_is_canceled_soon_after_the_venue_recovers(
    live, officer, binance, work, clock, seconds, answer
):
    rest(live, 12)
    recovers_at = fail_for(binance, seconds, answer)
    kill = switch(officer)

    work()
    while binance.open_orders():
        assert not counts(officer, kill)[1]
        assert clock.now <= recovers_at + timedelta(seconds=16)
        work(1)
    for _ in range(8):
        work(15)

    assert counts(officer, kill) == ({"canceled": 12}, True)
    assert Cancellation.objects.count() == len(binance.calls(CANCEL))


@pytest.mark.parametrize(("answer", "reads"), [(RATE_LIMIT, 0), (BAD_TIME, 0), (Answer(503), 1)])
def test_only_an_unclear_reply_needs_a_read_before_the_next_cancel(
    live, officer, binance, work, answer, reads
):
    rest(live, 1)
    binance.answer(CANCEL, answer)
    switch(officer)
    binance.requests.clear()

    work()
    work(1)

    assert [kind for kind, _ in binance.requests] == [CANCEL, *[READ] * reads, CANCEL]


def test_a_cancel_whose_reply_was_lost_is_not_repeated(live, officer, binance, work):
    rest(live, 1)
    binance.act_then(CANCEL, HANG_UP)
    kill = switch(officer)

    for _ in range(4):
        work(15)

    assert (counts(officer, kill), len(binance.calls(CANCEL))) == (({"canceled": 1}, True), 1)


def test_an_acknowledged_cancel_that_did_nothing_is_repeated(live, officer, binance, work):
    rest(live, 1)
    binance.answer(CANCEL, Answer(body={"orderId": 1000}))
    switch(officer)

    work()
    work(4)
    assert len(binance.calls(CANCEL)) == 1
    work(1)
    assert not binance.open_orders()


def test_the_wait_doubles_from_1_s_to_15_s(live, officer, binance, work):
    rest(live, 1)
    binance.answer(CANCEL, Answer(503), times=7)
    switch(officer)

    for _ in range(62):
        work(1)

    times = Cancellation.objects.order_by("submitted_at").values_list("submitted_at", flat=True)
    assert [(b - a).seconds for a, b in pairwise(times)] == [1, 2, 4, 8, 15, 15, 15]


@pytest.mark.parametrize("answer", [None, Answer(body={})])
def test_a_cancel_that_lost_to_a_fill_slows_no_other(
    live, officer, binance, work, monkeypatch, answer
):
    monkeypatch.setattr(kill_worker, "LANES", 1)
    rest(live, 4)
    if answer:
        binance.answer(CANCEL, answer)
    for index in range(3):
        binance.fill(index=index)
    kill = switch(officer)

    work()
    assert len(binance.calls(CANCEL)) == 4
    work(5)
    work(5)
    assert binance.open_orders() == []
    assert counts(officer, kill)[0]["filled"] == 3


def test_slow_accounts_delay_no_other(live, officer, binance, settings):
    slow, release = FakeBinanceUs(), threading.Event()
    settings.SIBYL_VENUE_URLS |= {slow.venue: slow.url}
    for name in ("a", "b", "c"):
        terms = {"venue": slow.venue, "members": ["alice"], "profile": "crypto", "actor": "test"}
        add_account(account_id=name, credentials=Credentials(*slow.keys_for(name)), **terms)
        rest(live.on(name), 4)
    rest(live, 4)
    slow.script(CANCEL, lambda act: release.wait(60) and act(), times=12)
    switch(officer)

    with ThreadPoolExecutor(16) as threads:
        try:
            start_job(replace(kill_worker.JOB, shared_threads=2), threads)
            eventually(lambda: not binance.open_orders())
            assert len(slow.open_orders()) == 12
            assert len(slow.calls(CANCEL)) <= 3 + 2
        finally:
            release.set()
    slow.close()


@pytest.fixture
def stuck(live, officer, binance, work, track):
    """A kill that has canceled one order of three."""
    rest(live)
    binance.answer(CANCEL, Answer(503), times=2)
    kill = switch(officer)
    work()
    binance.answer(CANCEL, Answer(503), times=1000)
    track(1)
    track(1)
    track(1)
    return kill


def test_an_unfinished_kill_shows_wherever_an_officer_looks(
    stuck, officer, office, live, signed_in
):
    freeze = Freeze.objects.get()
    pages = ["/admin/", "/desk/", admin_url(freeze, "act", "lift")]
    for page in (office.get(path).text for path in pages):
        assert f'href="/kill/{stuck}/"' in page
        assert "Unknown 2, confirmed canceled 1. Sibyl keeps trying." in page
    for page in (office.get("/admin/").text, office.get("/admin/queue/").text):
        assert "accounted for" not in page
    health = signed_in(live).get("/desk/").text.split('id="health-main"')[1]
    assert "a kill has yet to end: 2" in health
    assert "No known problems" not in health.split("</tr>")[0]

    officer.ok("DELETE", f"/risk/freezes/{freeze.pk}")
    assert f'href="/kill/{stuck}/"' in office.get("/admin/").text


def test_an_unfinished_kill_alerts_once_after_30_s(stuck, work, officer, binance, office):
    def alerts():
        return Alert.objects.filter(event__kind="kill_unfinished").count()

    work(26)
    assert alerts() == 0
    work(1)
    work(15)
    assert (alerts(), officer.get(f"/kills/{stuck}")["finished"]) == (1, False)

    binance.behave()
    work(15)
    work(15)
    assert (alerts(), officer.get(f"/kills/{stuck}")["finished"]) == (1, True)
    run_job(marks.JOB)
    home = office.get("/admin/").text
    assert ("Unfinished" in home, "accounted for" in home) == (False, True)


def test_an_officer_stops_a_kill_and_can_start_it_again(
    stuck, officer, live, binance, work, office
):
    assert refusal(live.request("POST", f"/kills/{stuck}/stop")) == (404, "not_found")
    for _ in range(2):
        report = officer.post(f"/kills/{stuck}/stop", reason="Canceling them by hand")
    binance.behave()
    work(60)

    assert (bool(report["stopped_at"]), report["finished"], report["clear"]) == (True, False, False)
    assert len(binance.open_orders()) == 2
    assert AuditEvent.objects.get(kind="kill_stopped").reason == "Canceling them by hand"
    assert verdict(live.preview()) == "global_freeze"
    assert "It was stopped." in office.get("/admin/").text

    assert switch(officer) != stuck
    work()
    assert binance.open_orders() == []


def test_nobody_stops_a_kill_on_themselves_but_their_own_cancel_of_all(
    alice, desk_for, officer, binance
):
    trading_officer = desk_for("both", "trader", "officer")
    trading_officer.place(price="49000")
    kill = switch(officer, trader="both")
    assert refusal(trading_officer.request("POST", f"/kills/{kill}/stop")) == (403, "own_freeze")

    alice.place(price="49000")
    review = alice.post("/kills/preview")
    assert refusal(alice.request("POST", f"/kills/{review['id']}/stop")) == (409, "wrong_state")
    confirm(alice, review)
    assert alice.post(f"/kills/{review['id']}/stop")["stopped_at"]


def test_a_traders_reviewed_cancel_stays_one_attempt_and_its_failure_shows(
    live, binance, work, track, office
):
    [order] = rest(live, 1)
    binance.answer(CANCEL, Answer(503))
    live.cancel(order)
    for _ in range(3):
        work(15)
        track()

    assert len(binance.calls(CANCEL)) == 1
    for path in ("/admin/", "/desk/"):
        assert "Orders whose last cancel failed: 1." in office.get(path).text


def test_the_web_process_stands_in_only_while_no_worker_runs_the_kill(
    live, officer, binance, clock
):
    def tick(seconds):
        clock.advance(seconds)
        with ThreadPoolExecutor(4) as threads:
            return web._tick(Runner(threads))

    rest(live, 1)
    heartbeat.beat()
    clock.advance(2)
    switch(officer)
    web = FallbackWorker()
    web._asked_at = clock.now

    assert (tick(1), binance.calls(CANCEL)) == (True, [])
    heartbeat.beat(at_every_tick=True)
    assert (tick(1.5), binance.calls(CANCEL)) == (True, [])
    tick(1)
    assert binance.open_orders() == []
    tick(5)
    assert not tick(1)


def test_an_order_that_the_venue_contradicts_is_still_canceled_again(live, officer, binance, work):
    rest(live, 1)
    binance.answer(CANCEL, Answer(503))
    binance.order_extras["1000"] = {"side": "SELL"}
    switch(officer)

    work()
    work(1)

    assert binance.open_orders() == []
