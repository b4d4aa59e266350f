"""An account's private stream. Each message wakes the job that reads what it is about."""

from collections.abc import Callable
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING
from uuid import UUID

from django.db.models import F
from django.utils import timezone

from orders.imports.jobs import hurry_discovery
from orders.ledger import stored_funds
from orders.models import Order, Stream
from orders.models.statuses import UNLOCATED, WORKING, Status
from orders.reconciliation import compare
from orders.streams.listener import Listener, is_due
from orders.tracking import schedule, silence, wake_ups
from orders.venues import dialect_of
from orders.venues.streams.dialect import BalanceChanged, Closed, OrderChanged, Signal
from sibyl.access.directory import directory
from sibyl.access.models import Account
from sibyl.core import sql
from sibyl.core.jobs import Job, Runner, Work
from sibyl.core.locks import write_lock
from sibyl.core.open_files import allow_open_files

if TYPE_CHECKING:
    from orders.venues.streams.socket import Socket

# A message can overtake the reply that gives Sibyl its order's id. It is tried again this often,
# and for this long, before it is taken to be about an unknown or an outside order.
RETRY_SECONDS, STRAY_AFTER_SECONDS = 0.05, 1
# A slow reply or a recovery may yet give it an order, so it is kept for this long.
STRAY_SECONDS = 60
IDLE_SECONDS = 0.5
# A change in the balances is the orders' doing if one was announced within this time of it.
SAME_CAUSE_SECONDS = 2
# Recovery, discovery and the comparison take many requests, so none is woken more often than this.
SLOW_JOB_SECONDS = 10
RECENTLY_TRADED, MAX_MARKETS = timedelta(hours=1), 100
# A stream has a socket and a connection to the database, and so do the reads that it wakes.
MAX_STREAMS, FILES_A_STREAM, OTHER_JOBS_FILES = 400, 6, 240

SILENT = Closed("It did not announce a change that a poll found.")


def job_for(runner: Runner) -> Job:
    def find_work() -> list[Work]:
        accounts = [account for account in directory().accounts() if dialect_of(account)]
        streams = Stream.objects.in_bulk() if accounts else {}
        return [
            Work(account.pk, account.venue, AccountListener(account, runner).run)
            for account in accounts
            if is_due(streams.get(Stream.key_of_orders(account.pk)), account)
        ]

    # Streams must never take the files that a kill needs. Accounts without one are polled.
    files = allow_open_files(OTHER_JOBS_FILES + MAX_STREAMS * FILES_A_STREAM)
    most = max((files - OTHER_JOBS_FILES) // FILES_A_STREAM, 0)
    # Venues limit how fast an address may connect.
    return Job("order streams", find_work, MAX_STREAMS, shared_threads=most, starts_gradually=True)


class AccountListener(Listener):
    is_private = True

    def __init__(self, account: Account, runner: Runner) -> None:
        super().__init__(Stream.key_of_orders(account.pk), account)
        self._runner = runner
        # By venue id: when its first message came, and whether each said only that it is new.
        self._unmatched: dict[str, tuple[float, bool]] = {}
        # By venue id, when a change was heard of in an order that Sibyl still has no id for.
        self._strays: dict[str, float] = {}
        self._order_heard_at = -float("inf")
        self._unannounced: UUID | None = None
        # What is to be done, each with when, and when each was last done.
        self._due: dict[Callable[[], None], float] = {}
        self._done_at: dict[Callable[[], None], float] = {}

    def markets_in_use(self) -> list[str] | None:
        if not ((dialect := dialect_of(self.account)) and dialect.is_by_market):
            return None
        orders = (
            Order.objects.filter(account=self.account).order_by().values_list("symbol", flat=True)
        )
        working = orders.filter(status__in=WORKING).distinct()
        recent = orders.filter(created_at__gt=timezone.now() - RECENTLY_TRADED).distinct()
        return list(dict.fromkeys([*sorted(working), *sorted(recent)]))[:MAX_MARKETS]

    def on_live(self) -> None:
        """Nothing is replayed, so whatever happened before this connection must be read."""
        self._check_now(WORKING)
        self._read_funds()

    def handle(self, socket: "Socket", signals: list[Signal]) -> float:
        now = monotonic()
        for signal in signals:
            if isinstance(signal, OrderChanged):
                since, is_new = self._unmatched.get(signal.venue_id, (now, True))
                self._unmatched[signal.venue_id] = (since, is_new and signal.is_new)
                self._order_heard_at = now
                self._due.pop(self._compare, None)
            elif not isinstance(signal, BalanceChanged):
                continue
            elif now - self._order_heard_at > SAME_CAUSE_SECONDS:
                self._plan(self._compare, after=SAME_CAUSE_SECONDS, gap=SLOW_JOB_SECONDS)
            self._plan(self._read_funds, after=IDLE_SECONDS, gap=IDLE_SECONDS)
        self._wake_orders(now)
        for step in [step for step, at in self._due.items() if at <= now]:
            del self._due[step]
            self._done_at[step] = now
            step()
        is_urgent = not all(is_new for _, is_new in self._unmatched.values())
        return RETRY_SECONDS if is_urgent else IDLE_SECONDS

    def check(self) -> Closed | None:
        """A message may be just behind the poll, so it is given until the next check."""
        self._wake_strays()
        stream = sql.row_where(Stream, key=self.key)
        noticed, self._unannounced = self._unannounced, stream.unannounced if stream else None
        if stream and noticed and noticed == stream.unannounced:
            if not silence.has_been_announced(stream):
                self.note(misses=F("misses") + 1, missed_at=timezone.now())
                return SILENT
            self.note(unannounced=None)
            self._unannounced = None
        return super().check()

    def _wake_orders(self, now: float) -> None:
        # A new order is not looked up while its sender is still recording it.
        ripe = {
            venue_id: is_new
            for venue_id, (since, is_new) in self._unmatched.items()
            if not is_new or now - since >= STRAY_AFTER_SECONDS
        }
        if not ripe:
            return
        not_found = self._wake(ripe)
        for venue_id, is_new in ripe.items():
            if venue_id not in not_found:
                del self._unmatched[venue_id]
            elif now - self._unmatched[venue_id][0] >= STRAY_AFTER_SECONDS:
                del self._unmatched[venue_id]
                if not is_new:
                    self._strays[venue_id] = now
                self._plan(self._recover, after=0, gap=SLOW_JOB_SECONDS)
                self._plan(self._discover, after=0, gap=SLOW_JOB_SECONDS)

    def _wake_strays(self) -> None:
        not_found = self._wake(dict.fromkeys(self._strays, False)) if self._strays else ()
        since = monotonic() - STRAY_SECONDS
        self._strays = {
            each: self._strays[each] for each in not_found if self._strays[each] > since
        }

    def _wake(self, are_new: dict[str, bool]) -> set[str]:
        not_found = wake_ups.wake(self.account, are_new)
        if len(not_found) < len(are_new):
            self._runner.start_now(wake_ups.JOB, wake_ups.work_for(self.account))
        return not_found

    def _plan(self, step: Callable[[], None], *, after: float, gap: float) -> None:
        earliest = self._done_at.get(step, -float("inf")) + gap
        self._due.setdefault(step, max(monotonic() + after, earliest))

    def _check_now(self, statuses: frozenset[Status]) -> None:
        if Order.objects.filter(account=self.account, status__in=statuses).exists():
            with write_lock():
                schedule.check_all_now(self.account, statuses)

    def _recover(self) -> None:
        self._check_now(UNLOCATED)

    def _discover(self) -> None:
        with write_lock():
            hurry_discovery(self.account)

    def _compare(self) -> None:
        compare.JOB.hurry(self.account.pk)

    def _read_funds(self) -> None:
        stored_funds.note_change(self.account)
