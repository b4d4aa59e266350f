"""The job runner, with real threads."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from sibyl.core import leases
from sibyl.core.jobs import Job, Runner, Work
from sibyl.core.models import Lease
from tests.support.desk import eventually
from tests.support.jobs import run_job


class Accounts:
    """A job over accounts that are named after their venue. Those of the venue `slow` hang."""

    def __init__(self, *names, **options):
        self.started, self.release = [], threading.Event()
        due = [Work(name, name.split("-")[0], partial(self.run, name)) for name in names]
        self.job = Job("test", lambda: due, **options)

    def run(self, name):
        self.started.append(name)
        if name.startswith("slow"):
            assert self.release.wait(30)
        if name.startswith("broken"):
            raise ValueError
        return timedelta(seconds=1)


@pytest.fixture
def runner(database, clock):
    runner = Runner()
    yield runner
    runner.stop()


def test_a_venue_that_hangs_takes_only_its_share_of_threads_and_claims_no_more(runner):
    names = [*(f"slow-{n}" for n in range(5)), "quick-1", "quick-2", "quick-3"]
    accounts = Accounts(*names, threads_per_group=3, shared_threads=2)
    try:
        for _ in range(3):
            runner.tick(accounts.job)
            eventually(lambda: len(accounts.started) == 6)
        assert sorted(accounts.started) == [*names[5:], *names[:3]]
        assert Lease.objects.filter(key__contains="slow").count() == 3
    finally:
        accounts.release.set()
    eventually(lambda: sorted(accounts.started) == sorted(names))


def test_jobs_that_take_turns_leave_no_thread_each(runner):
    used = []
    work = Work("all", "all", lambda: used.append(threading.get_ident()))
    for turn in range(1, 21):
        runner.tick(Job(f"job {turn}", lambda: [work], needs_lease=False))
        eventually(lambda turn=turn: len(used) == turn)

    # A thread may not be idle yet when the next job starts.
    assert len(set(used)) < 10


def test_after_a_thread_failed_to_start_no_work_waits_behind_other_work(runner, monkeypatch):
    first, refused, stream, kill = (
        Accounts(name, needs_lease=False) for name in ("slow-1", "refused", "slow-2", "kill")
    )
    try:
        runner.tick(replace(first.job, name="first"))
        with monkeypatch.context() as patch:
            patch.setattr(threading.Thread, "start", Mock(side_effect=RuntimeError))
            assert not runner.tick(replace(refused.job, name="refused"))
        first.release.set()
        eventually(lambda: not runner._queues["first"].running)
        runner.tick(replace(stream.job, name="stream"))
        runner.tick(replace(kill.job, name="kill"))
        eventually(lambda: kill.started, seconds=10)
    finally:
        stream.release.set()
    assert refused.started == []


def test_a_long_lack_of_threads_leaves_no_pool_for_each_try(runner, monkeypatch):
    def pools():
        gc.collect()
        return sum(type(each) is ThreadPoolExecutor for each in gc.get_objects())

    def refuse(thread):
        raise RuntimeError

    job, before = Accounts("refused", needs_lease=False).job, pools()
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        for _ in range(100):
            with suppress(RuntimeError):
                runner.start_now(job, *job.find_work())
    assert pools() <= before


def test_a_stop_waits_for_work_that_began_before_a_thread_failed_to_start(runner, monkeypatch):
    slow, refused = (Accounts(name, needs_lease=False) for name in ("slow-1", "refused"))
    runner.tick(replace(slow.job, name="slow"))
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", Mock(side_effect=RuntimeError))
        assert not runner.tick(refused.job)
    threading.Timer(0.3, slow.release.set).start()
    runner.stop()
    assert slow.release.is_set()


def test_the_account_that_has_waited_longest_goes_first(database, clock):
    for name in ("a-2", "a-3", "a-1"):
        run_job(Accounts(name).job)
        clock.advance(1)

    accounts = Accounts("a-1", "a-2", "a-3", "a-new")
    run_job(accounts.job)

    assert accounts.started == ["a-new", "a-2", "a-3", "a-1"]


def test_work_that_fails_backs_off_and_stops_no_other(database, clock, caplog):
    accounts, tried_at = Accounts("broken", "healthy"), []
    for second in range(16):
        before = accounts.started.count("broken")
        run_job(accounts.job)
        tried_at += [second] * (accounts.started.count("broken") - before)
        clock.advance(1)

    assert (tried_at, accounts.started.count("healthy")) == ([0, 1, 3, 7, 15], 16)
    assert "The job for test failed on broken" in caplog.text


def test_two_workers_never_do_the_same_work_at_once(runner):
    accounts = Accounts("slow-1")
    runner.tick(accounts.job)
    eventually(lambda: accounts.started)

    run_job(accounts.job)
    accounts.release.set()

    assert accounts.started == ["slow-1"]


def test_a_worker_that_lost_its_lease_neither_renews_nor_releases_it(database, clock):
    stalled = leases.claim("work")
    clock.advance(45)
    successor = leases.claim("work")

    with leases.holding(stalled):
        assert not leases.renew()
    leases.release(stalled, timedelta(0), failures=0)

    assert (Lease.objects.get().holder, leases.claim("work")) == (successor.holder, None)


def test_putting_the_clock_back_stops_no_job(database, clock):
    accounts = Accounts("a-1")
    run_job(accounts.job)
    clock.advance(hours=-1)
    run_job(accounts.job)

    assert accounts.started == ["a-1", "a-1"]


def test_work_without_a_lease_takes_turns_too(runner):
    accounts = Accounts("slow-1", "slow-2", "slow-3", needs_lease=False)
    turns = threading.Semaphore(0)
    accounts.release = SimpleNamespace(wait=lambda seconds: turns.acquire(timeout=seconds))

    runner.tick(accounts.job)
    for started in (1, 2):
        eventually(lambda started=started: len(accounts.started) == started)
        runner.tick(accounts.job)
        turns.release()
    eventually(lambda: len(accounts.started) == 3)
    turns.release(2)

    assert accounts.started[:3] == ["slow-1", "slow-2", "slow-3"]


def test_a_job_that_starts_gradually_starts_the_first_of_each_group(database):
    ran = []
    work = [Work(name, name[0], partial(ran.append, name)) for name in ("a1", "a2", "b1")]
    run_job(Job("slow start", lambda: work, 9, 9, starts_gradually=True))
    assert sorted(ran) == ["a1", "b1"]
