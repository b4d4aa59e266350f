import fcntl
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import connection, transaction

from orders.lifecycle.transitions import move
from orders.models import Latency, Order
from orders.models.statuses import Status
from orders.tracking import heartbeat
from orders.venues import latency, pacing
from sibyl.core import leases, locks
from sibyl.core.locks import holds_write_lock, quick_write, write_lock
from sibyl.core.statements import fetch
from tests.support.desk import at_once, eventually


def test_a_status_does_not_change_in_a_transaction_that_lacks_the_write_lock(alice):
    order = alice.preview()

    with pytest.raises(RuntimeError, match="move needs the write lock"), transaction.atomic():
        move(Order.objects.get(), Status.WITHDRAWN, "No longer wanted.")

    assert alice.read(order)["status"] == "preview"


def test_the_lock_is_held_only_by_its_own_thread_and_until_its_outermost_block_ends(database):
    with write_lock():
        with pytest.raises(ZeroDivisionError), write_lock():
            raise ZeroDivisionError
        assert (holds_write_lock(), at_once([holds_write_lock])) == (True, [False])
    assert not holds_write_lock()


def test_a_quick_write_does_not_count_as_the_write_lock(database):
    with quick_write("test"):
        assert not holds_write_lock()


def test_quick_writes_under_one_name_lose_no_update(database):
    at_once(
        [lambda: [latency.count([latency.Sample("binance", "read", 7)]) for _ in range(10)]] * 6
    )

    assert [*Latency.objects.values_list("requests", "microseconds")] == [(60, 420)]


def pacing_latency_leases_and_heartbeats_do_not_wait_for_an_admission(database):
    second = timedelta(seconds=1)
    writes = [
        lambda: pacing.take_turn(pacing.Limit("binance", second, second), "Binance"),
        lambda: latency.count([latency.Sample("binance", "read", 7)]),
        lambda: leases.claim("work"),
        heartbeat.beat,
    ]
    with write_lock():
        at_once(writes)
        assert (heartbeat.tracking_is_late(), Latency.objects.count()) == (False, 1)


def a_process_queues_one_thread_at_postgresql_and_passes_one_that_stalls(database, monkeypatch):
    def write():
        with write_lock():
            pass

    def count_waiting():
        return fetch("SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")

    for patience, at_postgresql in ((60, 0), (0.01, 3)):
        monkeypatch.setattr(locks, "TURN_SECONDS", patience)
        with ThreadPoolExecutor(1) as elsewhere, write_lock():
            written = elsewhere.submit(at_once, [write] * 3)
            time.sleep(0.5)
            eventually(lambda expected=at_postgresql: count_waiting() == [(expected,)])
        written.result()
        assert not locks._writers.locked()


def a_writer_lets_a_process_that_waits_go_first_and_passes_one_that_stalls(
    database, settings, monkeypatch
):
    def write():
        with write_lock():
            return True

    # Each opening of the file locks for itself, as another process would.
    with (settings.SIBYL_HOME / "writers.lock").open("w") as line, ThreadPoolExecutor(1) as thread:
        fcntl.flock(line, fcntl.LOCK_EX | fcntl.LOCK_NB)
        monkeypatch.setattr(locks, "TURN_SECONDS", 0.01)
        assert write()

        # An order takes a dozen transactions, so waiting again at each would make it too late.
        monkeypatch.setattr(locks, "TURN_SECONDS", 60)
        assert thread.submit(at_once, [write]).result(30) == [True]

        fcntl.flock(line, fcntl.LOCK_UN)
        assert write()
        fcntl.flock(line, fcntl.LOCK_EX | fcntl.LOCK_NB)
        written = thread.submit(at_once, [write])
        time.sleep(0.3)
        assert not written.done()
        fcntl.flock(line, fcntl.LOCK_UN)
        assert written.result(30) == [True]

        with write_lock():
            # The holder has left the line, so another process can be next.
            fcntl.flock(line, fcntl.LOCK_EX | fcntl.LOCK_NB)


def a_busy_writer_leaves_gaps_for_a_process_that_it_has_passed(database, settings, monkeypatch):
    clock = SimpleNamespace(now=0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(locks, "time", clock)
    monkeypatch.setattr(locks, "_line", locks._Line())

    def wait_to_write():
        asked_at = clock.now
        with write_lock():
            waited = clock.now - asked_at
            clock.sleep(0.4)
        return round(waited, 2)

    with (settings.SIBYL_HOME / "writers.lock").open("w") as line:
        fcntl.flock(line, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert [wait_to_write() for _ in range(7)] == [1, 0, 0, 0.15, 0, 0, 0.15]


if connection.vendor == "sqlite":
    test_a_busy_writer_leaves_gaps_for_a_process_that_it_has_passed = (
        a_busy_writer_leaves_gaps_for_a_process_that_it_has_passed
    )
    test_a_writer_lets_a_process_that_waits_go_first_and_passes_one_that_stalls = (
        a_writer_lets_a_process_that_waits_go_first_and_passes_one_that_stalls
    )
else:
    test_a_process_queues_one_thread_at_postgresql_and_passes_one_that_stalls = (
        a_process_queues_one_thread_at_postgresql_and_passes_one_that_stalls
    )
    # SQLite has only one writer at a time.
    test_pacing_latency_leases_and_heartbeats_do_not_wait_for_an_admission = (
        pacing_latency_leases_and_heartbeats_do_not_wait_for_an_admission
    )
