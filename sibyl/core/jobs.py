"""The runner of all background jobs: it shares out threads, takes leases and isolates errors."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from weakref import WeakSet

from django.db import InterfaceError, OperationalError, connection

from sibyl.core import leases, sql
from sibyl.core.models import Lease
from sibyl.core.waits import backoff

logger = logging.getLogger(__name__)

# The pause after an unexpected error.
FIRST_RETRY, LONGEST_WAIT = timedelta(seconds=1), timedelta(minutes=1)
# The pool starts a thread only when none is idle, so the jobs' shares limit their number.
# It must never be full, or a kill could wait behind streams, which each keep a thread.
POOL_SIZE = 100_000

# Set when the worker is stopping. Work that would otherwise go on and on must then return.
stopping = threading.Event()


@dataclass(frozen=True)
class Work:
    """One turn of a job, such as reading the next due order of one account."""

    # Work with the same name never runs twice at once.
    name: str
    # What it may hang on, which is its venue if it has one. Each group has
    # its own share of the job's threads.
    group: str
    # It may return the pause before its next turn.
    run: Callable[[], timedelta | None]


@dataclass(frozen=True)
class Job:
    name: str
    find_work: Callable[[], Iterable[Work]]
    # Every group can always have one thread, so a slow group never stops another. It gets more, up
    # to `threads_per_group` in all, while any of the `shared_threads` are free.
    threads_per_group: int = 1
    shared_threads: int = 0
    # Without a lease, several workers may run the same work, so it must claim its own rows.
    needs_lease: bool = True
    # Whether a tick starts at most one piece of work in each group.
    starts_gradually: bool = False

    def lease_key(self, work: Work) -> str:
        return f"{self.name}:{work.name}"

    def hurry(self, work_name: str) -> None:
        leases.end_pause(f"{self.name}:{work_name}")


@dataclass
class _Queue:
    waiting: list[Work] = field(default_factory=list)
    # The group of each piece of work that has a thread, by its name.
    running: dict[str, str] = field(default_factory=dict)
    # When each piece of work last got a thread here, by its name.
    started_at: dict[str, float] = field(default_factory=dict)


class Runner:
    """One process's threads. All jobs share them, as a pool keeps as many as it ever needed."""

    def __init__(self, threads: Executor | None = None) -> None:
        self._pool = threads or self._new_pool()
        # With those of the pools that it has replaced.
        self._threads: WeakSet[threading.Thread] = WeakSet()
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)
        self._lock = threading.Lock()

    def tick(self, job: Job) -> bool:
        """Start the job's due work on its free threads. Return False if finding it failed."""
        return run_step(job.name, partial(self._start, job))

    def start_now(self, job: Job, work: Work) -> None:
        """Start one piece of work without waiting for a tick, unless it is running."""
        with self._lock:
            queue = self._queues[job.name]
            if work.name not in {*queue.running, *(each.name for each in queue.waiting)}:
                queue.waiting.append(work)
        self._fill_threads(job)

    def stop(self) -> None:
        """Drop the work that waits for a thread, and wait for the work that has one."""
        with self._lock:
            for queue in self._queues.values():
                queue.waiting = []
        self._pool.shutdown()
        with self._lock:
            threads = list(self._threads)
        for thread in threads:
            thread.join()

    def _new_pool(self) -> Executor:
        return ThreadPoolExecutor(POOL_SIZE, "jobs", initializer=self._note_thread)

    def _note_thread(self) -> None:
        with self._lock:
            self._threads.add(threading.current_thread())

    def _replace(self, pool: Executor) -> None:
        """After it fails to start a thread, a pool counts an idle one too many, and work waits."""
        with self._lock:
            if pool is self._pool and not stopping.is_set():
                self._pool = self._new_pool()
        pool.shutdown(wait=False)

    def _start(self, job: Job) -> None:
        due = list(job.find_work())
        if due and job.needs_lease:
            due = _in_turn(job, due)
        with self._lock:
            queue = self._queues[job.name]
            queue.waiting = [work for work in due if work.name not in queue.running]
            if not job.needs_lease:
                started = queue.started_at
                queue.started_at = {work.name: started.get(work.name, 0) for work in due}
                queue.waiting.sort(key=lambda work: queue.started_at[work.name])
            if job.starts_gradually:
                queue.waiting = list({work.group: work for work in queue.waiting[::-1]}.values())
        self._fill_threads(job)

    def _fill_threads(self, job: Job) -> None:
        while work := self._take(job):
            pool, ticket = self._pool, threading.Lock()
            try:
                pool.submit(self._serve_once, ticket, job, work)
            except RuntimeError:  # No thread could be started.
                if ticket.acquire(blocking=False):
                    self._finish(job, work)
                if not stopping.is_set():
                    self._replace(pool)
                    raise

    def _serve_once(self, ticket: "threading.Lock", job: Job, work: Work) -> None:
        """A pool keeps work for which it could start no thread, though it has been given up."""
        if ticket.acquire(blocking=False):
            self._serve(job, work)

    def _take(self, job: Job) -> Work | None:
        """Give a thread to the first waiting work whose group may have one more."""
        with self._lock:
            queue = self._queues[job.name]
            threads = Counter(queue.running.values())
            has_spare = threads.total() - len(threads) < job.shared_threads
            for work in queue.waiting:
                if threads[work.group] < (job.threads_per_group if has_spare else 1):
                    queue.waiting.remove(work)
                    queue.running[work.name] = work.group
                    queue.started_at[work.name] = time.monotonic()
                    return work
        return None

    def _finish(self, job: Job, work: Work) -> None:
        with self._lock:
            del self._queues[job.name].running[work.name]

    def _serve(self, job: Job, work: Work | None) -> None:
        """Do this work, and then any that waits for a thread."""
        while work:
            try:
                _run_under_lease(job, work) if job.needs_lease else work.run()
            except Exception:
                logger.exception("The job for %s failed on %s", job.name, work.name)
            finally:
                self._finish(job, work)
                # The connection may be broken, and an idle thread must not keep one.
                connection.close()
            work = self._take(job)


def run_step(name: str, step: Callable[[], object]) -> bool:
    """Run a step of a tick and return whether it succeeded, so that later steps run regardless."""
    try:
        step()
    except (InterfaceError, OperationalError):
        # The database is down or busy, so each later step would only wait and fail too.
        raise
    except Exception:
        logger.exception("The worker's step for %s failed", name)
        return False
    return True


def _in_turn(job: Job, due: list[Work]) -> list[Work]:
    """The work whose lease is free. New work comes first, then what has waited longest."""
    stored = sql.rows_by_key(Lease, [job.lease_key(work) for work in due])
    with_leases = [(work, stored.get(job.lease_key(work))) for work in due]
    with_leases.sort(key=lambda pair: pair[1].free_at.timestamp() if pair[1] else 0)
    return [work for work, lease in with_leases if leases.is_free(lease)]


def _run_under_lease(job: Job, work: Work) -> None:
    if (lease := leases.claim(job.lease_key(work))) is None:
        return
    try:
        with leases.holding(lease):
            pause = work.run()
    except Exception:
        wait = backoff(FIRST_RETRY, lease.failures, LONGEST_WAIT)
        leases.release(lease, wait, failures=lease.failures + 1)
        raise
    leases.release(lease, pause or timedelta(0), failures=0)
