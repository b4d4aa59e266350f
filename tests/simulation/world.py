"""One thread that plays many processes: their clock, their luck, and where they die or overlap.

A boundary is a place where a real process can be killed, stall or be overtaken: either side of
a lock, either side of a venue call, and before any statement outside the lock.
"""

import contextvars
import logging
import sys
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random
from types import SimpleNamespace

import time_machine
from django.db import connection

from orders.controls.fallback_worker import fallback_worker
from orders.models import Order
from orders.venues import pacing
from riskguard.models import Decision, Freeze
from sibyl.core import locks
from sibyl.core.errors import Problem
from tests.simulation.invariants import INVARIANTS
from tests.simulation.records import Records
from tests.simulation.truth import Stop, Ticket, Truth
from tests.simulation.venues import MARKETS

# Close to midnight, so that most runs cross into a new day of budgets.
START = datetime(2026, 3, 10, 23, 15, tzinfo=UTC)
# The chance at each opportunity. A run turns each off, leaves it, or triples it.
FAULTS = {
    "crash": 0.012,
    "stall": 0.01,
    "race": 0.015,
    "late thread": 0.1,
    "lost request": 0.06,
    "late request": 0.3,
    "lost reply": 0.06,
    "429": 0.03,
    "refused timestamp": 0.1,
    "rejection": 0.06,
    "reply without state": 0.15,
    "stale report": 0.2,
    "not found": 0.1,
    "duplicate": 0.15,
    "fill races cancel": 0.25,
    "fill shown late": 0.3,
}
# Rivals have boundaries too, so without a bound one step could go on for ever.
MAX_RACES_IN_A_STEP = 3
PACKAGES = ("orders", "paper", "riskguard", "sibyl")


# Neither is an Exception, so that no handler in the product can swallow it.
class Crash(BaseException):
    pass


class Violation(BaseException):
    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


@dataclass
class Actor:
    """One request or job under way, and what it is entitled to do."""

    action: Callable
    # The order that it is about, which its rivals then go for.
    order_id: uuid.UUID | None = None
    confirming: Ticket | None = None
    typed_phrase: bool = False
    by_person: bool = False
    approving: bool = False
    # The plan that it confirms or approves, and whether it is taking a plan's steps.
    starting: object = None
    is_a_plan: bool = False
    canceling: bool = False
    quote: object = None
    has_sent: bool = False
    # The reports that reached it.
    told: list = field(default_factory=list)
    # Updates the truth at the commit, as a crash may keep the use case from returning.
    on_commit: Callable | None = None


class World:
    scenario = "orders"
    takes_fees_in_the_base_asset = False

    def __init__(self, seed, next_action):
        self.seed, self.random, self.ids = seed, Random(seed), Random(f"ids {seed}")
        self.rates = {
            name: min(rate * self.random.choice((0, 1, 1, 1, 3)), 0.7)
            for name, rate in FAULTS.items()
        }
        self.next_action = next_action
        self.truth, self.records = Truth(), Records(self.unwatched)
        self.now, self.step, self.is_calm = START, 0, True
        self.actors, self.waiting_jobs, self.trace, self.tally = [], [], [], Counter()
        self.exchange, self.traders, self.officer, self.second_officer = None, [], None, None
        # How many more boundaries to pass before a crash, or a rival, that a test has asked for.
        self.fuse = self.at_the_fuse = None
        self._unwatched, self._races, self._orders_seen = 0, Counter(), None

    @contextmanager
    def installed(self, patch):
        real_locks = {"write_lock": locks.write_lock, "quick_write": locks.quick_write}
        for name, module in list(sys.modules.items()):
            for lock_name, lock in real_locks.items():
                if name.split(".")[0] in PACKAGES and vars(module).get(lock_name) is lock:
                    patch.setattr(module, lock_name, self._watching(lock))
        # Models hold uuid4 itself as their default, so it is its source that is replaced.
        patch.setattr(uuid, "os", SimpleNamespace(urandom=self.ids.randbytes))
        patch.setattr(pacing, "sleep", lambda wait: self.advance(wait.total_seconds()))
        # The web process and the worker run kills alike, and `run_kills` plays either.
        patch.setattr(fallback_worker, "start", lambda: None)
        # A job closes its thread's connection, which here is everyone's.
        patch.setattr(connection, "close", lambda: None)
        patch.setattr(logging.getLogger(), "handlers", [_FailOnError(logging.ERROR)])
        with (
            time_machine.travel(START, tick=False) as self._traveller,
            connection.execute_wrapper(self._statement),
        ):
            yield

    @property
    def actor(self):
        return self.actors[-1]

    def markets_at(self, account):
        return MARKETS

    def note(self, text):
        self.trace.append(f"{self.step:4} {self.now:%d %T} {'  ' * len(self.actors)}{text}")

    def advance(self, seconds):
        self.now += timedelta(seconds=seconds)
        self._traveller.move_to(self.now)

    def suffers(self, fault, where="", weight=1):
        if self.is_calm or self.random.random() >= self.rates[fault] * weight:
            return False
        self.tally[fault] += 1
        self.note(f"! {fault} {where}")
        return True

    def check(self, moment, *facts):
        for invariant in INVARIANTS[self.scenario, moment]:
            for complaint in invariant(self, *facts):
                raise Violation(invariant.__name__, complaint)

    def perform(self, action, *arguments):
        """Run an action as a process of its own. False if it crashed."""
        self.note(action.__name__)
        self.actors.append(Actor(action))
        survived = True
        try:
            # A new context, so that it inherits no decimal rules from the one that it interrupts.
            contextvars.Context().run(action, self, *arguments)
        except Crash:
            survived = False
        except Problem as problem:
            self.note(f"refused: {problem.code}")
            self.check("refusal", problem)
        except Exception as error:
            raise Violation("nothing_fails_unexpectedly", repr(error)) from error
        self._notice_admissions()
        self.actors.pop()
        self.check("step")
        return survived

    def submit(self, function, *arguments):
        """The executor of the job runner."""

        def job(world):
            function(*arguments)

        if self.suffers("late thread"):
            self.waiting_jobs.append(job)
        else:
            self.perform(job)

    def boundary(self, where, weight=1):
        if self._unwatched or not self.actors or connection.in_atomic_block:
            return
        self._notice_admissions()
        self._may_crash(where, weight)
        if self.suffers("stall", where, weight):
            self.advance(self.random.choice((2, 11, 11, 35, 70, 400)))
        # An overlap costs money while an order or a cancel is decided and sent.
        if self.actor.confirming or self.actor.canceling or self.actor.is_a_plan:
            weight *= 8 if where.startswith("before the lock") else 2
        if self._races[self.step] < MAX_RACES_IN_A_STEP and self.suffers("race", where, weight):
            self._races[self.step] += 1
            for _ in range(self.random.choice((1, 1, 2, 3))):
                self.perform(self.next_action(self))

    @contextmanager
    def unwatched(self):
        self._unwatched += 1
        try:
            yield
        finally:
            self._unwatched -= 1

    def _may_crash(self, where, weight=1):
        # A crash before a read leaves just what one at the previous boundary does.
        if self.fuse is not None and where != "before SELECT":
            self.fuse -= 1
            if self.fuse < 0 and self.at_the_fuse:
                if not connection.in_atomic_block:
                    self.fuse = None
                    self.at_the_fuse()
            elif self.fuse < 0:
                self.fuse = None
                self.tally[f"crash {where}"] += 1
                self.note(f"! crash {where}")
                raise Crash
        if self.suffers("crash", where, weight):
            raise Crash

    def _watching(self, real_lock):
        @contextmanager
        def watched(*name, **options):
            if connection.in_atomic_block or not self.actors:
                with real_lock(*name, **options):
                    yield
                return
            # Between this frame and the caller's lies contextlib's.
            caller = sys._getframe(2).f_code.co_name
            self.boundary(f"before the lock in {caller}")
            with self.unwatched():
                with real_lock(*name, **options):
                    yield
                    self._may_crash(f"before the commit in {caller}")
                if on_commit := self.actor.on_commit:
                    self.actor.on_commit = None
                    on_commit()
            self.boundary(f"after the commit in {caller}")

        return watched

    def _statement(self, execute, sql, *rest):
        verb = sql[:6]
        if verb in ("SELECT", "INSERT", "UPDATE", "DELETE"):
            # The product writes only under the lock, so a write outside it deserves a rival.
            self.boundary(f"before {verb}", weight=0.1 if verb == "SELECT" else 1)
        if verb != "SELECT":
            self.records.note_write(sql)
        return execute(sql, *rest)

    def _notice_admissions(self):
        """Judge each admission at its commit, by what is in force at that very moment."""
        if self.records[Order] is not self._orders_seen:
            self._notice_orders()
        self._notice_freezes()

    def _notice_orders(self):
        self._orders_seen = self.records[Order]
        for row in self._orders_seen:
            if row.client_order_id and row.origin == "local":
                ticket = self.truth.tickets.get(row.idempotency_key)
                if ticket is None or ticket.admitted_at is None:
                    self._admit(row, ticket)
                if row.status == "submitting" and ticket.sent_quantity is None:
                    ticket.sent_quantity = row.quantity
                    self.check("departure", ticket)
        self._notice_amendments()

    def _notice_freezes(self):
        """The gate's own freezes are the one thing that the truth learns from the database."""
        for row in self.records[Freeze]:
            if row.author == "(sibyl)" and row.lifted_at is None:
                terms = {"trader_id": row.trader_id, "mode": row.mode}
                self.truth.freezes[row.id] = Stop(**terms, level="reduce_only")

    def _notice_amendments(self):
        """The terms on record come from reports, which another invariant holds them to."""
        for row in self.records[Order]:
            ticket = self.truth.tickets.get(row.idempotency_key)
            if ticket and ticket.sent_quantity and ticket.note_terms(row, self.now):
                self.tally["amendment that adds value"] += 1

    def _admit(self, row, ticket):
        askers = [actor for actor in self.actors if ticket and actor.confirming is ticket]
        if not askers:
            raise Violation("only_what_was_asked_for_is_admitted", f"Nobody asked for {row}.")
        ticket.admitted_at, ticket.admitted_by = self.now, askers[-1]
        if ticket.replaces:
            # It is admitted for what is known to be left by then.
            with self.unwatched():
                ticket.quantity = min(
                    ticket.quantity, Decision.objects.get(pk=row.decision_id).quantity
                )
        ticket.unit_value = ticket.worth_of_one(askers[-1].quote)
        with self.unwatched():
            ticket.is_exit = Decision.objects.get(pk=row.decision_id).facts["is_exit"]
        ticket.by_token = not askers[-1].by_person
        self.tally["admitted"] += 1
        self.tally["exit"] += ticket.is_exit
        self.note(f"admitted {ticket.key} as {row.client_order_id}, worth {ticket.value}")
        self.check("admission", ticket, askers[-1])


class _FailOnError(logging.Handler):
    """The product logs what it did not expect, and carries on."""

    def emit(self, record):
        cause = record.exc_info[1] if record.exc_info else sys.exception()
        raise Violation("nothing_fails_unexpectedly", record.getMessage()) from cause
