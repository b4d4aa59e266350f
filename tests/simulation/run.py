"""One run: a firm, some steps under faults, and then calm until Sibyl has caught up."""

import uuid
from contextlib import contextmanager

import pytest
from django.db import connection
from django.test import override_settings
from django.utils import timezone

from orders.accounts.manage import add_account
from orders.imports.jobs import set_discovery, start_history
from orders.lifecycle.selectors import read_order
from orders.models import Order
from orders.tracking.fetch_order import refresh_order
from orders.tracking.pause import set_tracking
from paper.prices import pin_price
from riskguard.models import Profile
from sibyl.access.credentials import Credentials
from sibyl.access.models import Account
from sibyl.access.users import add_user
from sibyl.core.models import Install
from tests.simulation import actions, books, venues
from tests.simulation.breakages import BREAKAGES
from tests.simulation.exchange import Exchange
from tests.simulation.truth import EXCHANGE_ACCOUNTS, FINAL, PRICES
from tests.simulation.world import Violation, World

STEPS = 200
TRADERS = ("alice", "bob", "carol")
LONGEST_BACKOFF_SECONDS = 15 * 60
MAX_TURNS_TO_CATCH_UP = 200
TRACE_LINES = 40
# Each run turns some faults off, and any change to the product's queries changes what a seed does.
# So a test takes seeds until it has seen what it looks for.
QUICK_BATCH = range(1, 41)
FEWEST_RUNS = 6


def run_until_met(run_one, blank, unmet):
    """Return what the quick batch never met. On PostgreSQL, only the invariants are at stake."""
    for runs, seed in enumerate(QUICK_BATCH, 1):
        unmet = unmet - set(+run_one(seed, blank).tally)
        if runs >= FEWEST_RUNS and (connection.vendor == "postgresql" or not unmet):
            return set()
    return unmet


class Failure(AssertionError):
    def __init__(self, message, invariant, trace):
        super().__init__(message)
        self.invariant, self.trace = invariant, trace


def run(seed, blank, breakage=None):
    with simulated(seed, blank, breakage) as world:
        world.is_calm = False
        for world.step in range(1, STEPS + 1):
            world.advance(world.random.randrange(1_500) / 1_000)
            world.perform(actions.next_action(world))
        if world.truth.canceled_by_bots:
            _stop_the_faults(world)
            world.perform(actions.track)
            catch_up(world, "bots' cancels", actions.track, actions.run_bots_cancels)
            world.is_calm = False
        # Orders soon end by themselves, so it is a last kill that shows whether kills finish.
        world.perform(actions.kill_in_an_outage)
        settle(world)
    return world


@contextmanager
def simulated(seed, blank, breakage=None, world=None):
    """A calm world on a new database. A violation leaves it as a Failure that says where."""
    blank.restore()
    world = world or World(seed, actions.next_action)
    with (
        pytest.MonkeyPatch.context() as patch,
        override_settings(SIBYL_ALLOW_LIVE_TRADING=True),
        world.installed(patch),
    ):
        world.exchange = Exchange(world)
        venues.register(world, patch)
        _found_the_firm(world)
        if breakage:
            BREAKAGES[breakage].apply(patch)
        try:
            yield world
        except Violation as violation:
            arguments = f"--scenario {world.scenario} --seed {seed}"
            arguments += f" --break {breakage}" if breakage else ""
            lines = [
                *world.trace[-TRACE_LINES:],
                f"Seed {seed}, step {world.step}: {violation}",
                f'Reproduce it with: make soak ARGS="{arguments}"',
            ]
            failure = Failure("\n".join(lines), violation.invariant, world.trace)
            raise failure from violation.__cause__


def settle(world, *more_workers):
    """Stop the faults. The tracker must catch up by itself, before discovery may help it."""
    _stop_the_faults(world)
    catch_up(world, "tracked", actions.track, actions.run_kills, *more_workers)
    world.perform(actions.look_at_a_kill)
    world.perform(_start_imports)
    catch_up(world, "imported", actions.run_imports, actions.track)
    catch_up(world, "compared", books.keep_the_books, actions.run_imports, actions.track)
    world.check("end")


def _stop_the_faults(world):
    world.is_calm, world.exchange.down_until = True, world.now
    world.note("The faults stop.")
    while world.waiting_jobs:
        world.perform(actions.wake_a_late_thread)
    while world.exchange.in_flight:
        world.perform(actions.deliver_a_late_request)
    for _ in range(len(world.truth.inactive)):
        world.perform(actions.activate_an_account)
    world.perform(_resume_tracking)
    world.advance(LONGEST_BACKOFF_SECONDS)


def _found_the_firm(world):
    random = world.random
    Install.objects.update(id=uuid.uuid4())
    world.traders = [add_user(name, ["trader"]) for name in TRADERS]
    world.officer = add_user("officer", ["officer"])
    world.second_officer = add_user("second", ["officer"])
    for account in EXCHANGE_ACCOUNTS:
        terms = {"venue": "model", "members": TRADERS, "profile": "crypto", "actor": "test"}
        add_account(account_id=account, credentials=Credentials(account, "secret"), **terms)
    for symbol, price in PRICES.items():
        pin_price(world.officer, symbol, price - 1, price + 1)
    for profile in ("crypto", "practice"):
        limits = {name: random.choice(values) for name, values in actions.LIMITS.items()}
        world.truth.defaults[profile] = limits
        world.truth.approval_above[profile] = 10_000 if world.seed % 4 else 900
        if random.random() < 0.6:
            world.truth.waived.add(profile)
        Profile.objects.filter(pk=profile).update(
            require_confirmation=profile not in world.truth.waived,
            approval_above=world.truth.approval_above[profile],
            auto_freeze=random.random() < 0.5,
            **limits,
        )


def _resume_tracking(world):
    """Resume what is paused, and refresh by hand only what the tracker is meant to give up on."""
    for row in world.records[Order]:
        order = read_order(row.id)
        if not order.polling.is_enabled:
            set_tracking(user=world.officer, order=order, enabled=True)
        search_is_over = (
            order.status == "not_placed" and timezone.now() >= order.polling.search_until
        )
        is_forgotten = (
            order.status in FINAL and order.polling.failures >= 10 and order.exchange_order_id
        )
        if search_is_over or is_forgotten or order.status == "closed":
            refresh_order(order)


def _start_imports(world):
    for account in Account.objects.filter(pk__in=EXCHANGE_ACCOUNTS):
        set_discovery(user=world.officer, account=account, enabled=True)
        start_history(account=account, days=365)


def catch_up(world, moment, *workers):
    for turns_left in reversed(range(MAX_TURNS_TO_CATCH_UP)):
        try:
            return world.check(moment)
        except Violation:
            if not turns_left:
                raise
        world.advance(2)
        for worker in workers:
            world.perform(worker)
    return None
