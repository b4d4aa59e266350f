import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from django.db import IntegrityError

from orders.execution import cancel
from orders.models import Order
from tests.simulation import actions, books
from tests.simulation.breakages import BREAKAGES
from tests.simulation.run import QUICK_BATCH, Failure, run, run_until_met, settle, simulated
from tests.simulation.truth import EXCHANGE_ACCOUNTS, Stop, Ticket
from tests.simulation.world import FAULTS


def soak(*arguments, hash_seed="1"):
    return subprocess.run(
        [sys.executable, "-m", "tests.simulation.soak", *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        capture_output=True,
        text=True,
        check=False,
    )


def test_the_quick_batch_meets_every_fault_and_keeps_every_invariant(blank):
    others = ("outage", "partial fill", "clock set back", "clock set forward", "place", "cancel")
    unmet = {*FAULTS, *others, "replacement", "replacement cut short"}
    unmet |= {"approval", "cancel by a kill", "clear kill"}
    unmet |= {"repeated cancel by a kill", "exit", "amendment that adds value", "wake-up"}
    unmet |= {"deposit", "withdrawal", "transfer", "break"}

    assert run_until_met(run, blank, unmet) == set()


def test_the_books_agree_once_an_officer_explains_a_deposit_that_the_venue_does_not_list(blank):
    with simulated(1, blank) as world:
        [account] = [each for each in EXCHANGE_ACCOUNTS if not world.exchange.lists_movements(each)]
        for deposit in ("0", "0.03", "0", "0", "0"):
            if Decimal(deposit):
                world.exchange.move(account, "BTC", Decimal(deposit))
            world.advance(90)
            for action in (books.keep_the_books, books.explain_a_break):
                world.perform(action)
        settle(world)

    assert world.tally["break explained by an officer"] == 1


@pytest.mark.parametrize(
    "breakage", [n for n, b in BREAKAGES.items() if b.focus is not None and b.scenario == "orders"]
)
def test_the_quick_batch_catches_a_broken_safeguard(blank, breakage):
    seeds = sorted(
        QUICK_BATCH, key=lambda seed: seed % len(actions.FOCUS) != BREAKAGES[breakage].focus
    )

    with pytest.raises(Failure) as caught:  # noqa: PT012
        for seed in seeds:
            try:
                run(seed, blank, breakage)
            except Failure as failure:
                # A constraint can stop the damage before an invariant has seen it.
                if not isinstance(failure.__cause__, IntegrityError):
                    raise

    assert caught.value.invariant in BREAKAGES[breakage].caught_by, caught.value


@pytest.mark.parametrize("account", ["demo", "north"])
def test_an_order_and_its_cancel_survive_a_crash_at_each_boundary_in_turn(blank, account):
    def order_then_cancel(world, ticket):
        order = actions.draft(world, ticket)
        actions.confirm_as_author(world, order, order.confirmation)
        order = actions.load(world, order.pk)
        if order.can_be_canceled:
            review = order.cancellations.first() or cancel.review_cancel(
                user=ticket.trader, order=order
            )
            actions.send_cancel(world, order, review)

    crashes = Counter()
    for boundaries in count():
        with simulated(1, blank) as world:
            terms = ("BTC/USDT", "buy", Decimal("0.01"), Decimal(49_000))
            ticket = Ticket("the-only-order", world.traders[0], account, *terms)
            world.truth.tickets[ticket.key] = ticket
            world.fuse = boundaries
            survived = world.perform(order_then_cancel, ticket)
            world.fuse = None
            # The trader, who got no answer, does it all again.
            world.perform(order_then_cancel, ticket)
            settle(world)
        crashes += world.tally
        if survived:
            break

    assert Order.objects.get().status == "canceled"
    assert {
        "crash before the commit in _admit",
        "crash before place",
        "crash after place",
        "crash before the commit in send_admitted",
        "crash before the commit in confirm_cancel",
        "crash before cancel",
        "crash after cancel",
        "crash before the commit in send_cancel",
    } <= set(crashes)


@pytest.mark.parametrize(
    ("account", "mishap"),
    [("demo", "crash"), ("north", "crash"), ("north", "rival"), ("north", "freeze")],
)
def test_a_replacement_is_sent_once_at_most_whatever_happens_at_each_boundary(
    blank, account, mishap
):
    def review(world):
        order = actions.draft(world, old)
        actions.confirm_as_author(world, order, order.confirmation)
        for price in (49_100, 49_200):
            ticket = actions.new_change(world, old)
            ticket.limit_price = Decimal(price)
            changes.append(actions.draft(world, ticket))

    def confirm(world, number):
        order = actions.load(world, changes[number].pk)
        actions.confirm_as_author(world, order, order.confirmation)

    winners = set()
    for boundaries in count():
        with simulated(1, blank) as world:
            terms = ("BTC/USDT", "buy", Decimal("0.01"), Decimal(49_000))
            old, changes = Ticket("the-old-order", world.traders[0], account, *terms), []
            world.truth.tickets[old.key] = old
            world.perform(review)
            world.fuse = boundaries
            world.at_the_fuse = {
                "rival": lambda: world.perform(confirm, 1),
                "freeze": lambda: world.perform(actions.freeze, Stop()),
            }.get(mishap)
            world.perform(confirm, 0)
            is_spent, world.fuse = world.fuse is None, None
            world.perform(confirm, 0)
            world.advance(30)
            world.perform(actions.track)
        sent = Order.objects.filter(replaces__isnull=False, submitted_at__isnull=False)
        winners.add(tuple(order.limit_price for order in sent))
        if not is_spent:
            break

    assert winners == {(49_100,), (49_200,) if mishap == "rival" else ()}


@pytest.mark.parametrize("rival", ["kill", "approval"])
def test_an_approval_that_is_overtaken_at_each_boundary_leaves_one_order_or_none(blank, rival):
    def confirm(world):
        order = actions.draft(world, ticket)
        actions.confirm_as_author(world, order, order.confirmation)

    outcomes = set()
    for boundaries in count():
        with simulated(4, blank) as world:
            terms = ("BTC/USDT", "buy", Decimal("0.02"), Decimal(49_000))
            ticket = Ticket("the-large-order", world.traders[0], "north", *terms)
            world.truth.tickets[ticket.key] = ticket
            world.perform(confirm)
            overtake = [actions.kill_switch, Stop()] if rival == "kill" else [actions.approve]
            world.fuse, world.at_the_fuse = boundaries, partial(world.perform, *overtake)
            world.perform(actions.approve)
            is_spent, world.fuse = world.fuse is None, None
            settle(world)
        if not is_spent:
            break
        outcomes.add((Order.objects.get().status, len(world.exchange.orders)))

    assert outcomes == ({("withdrawn", 0), ("canceled", 1)} if rival == "kill" else {("open", 1)})


def race_two_exits(blank, breakage=None):
    """Yields how many were admitted as exits, with the second overtaking at each boundary."""

    def buy(world):
        order = actions.draft(world, ticket)
        actions.confirm_as_author(world, order, order.confirmation)

    for boundaries in count():
        with simulated(1, blank, breakage) as world:
            terms = ("BTC/USDT", "buy", Decimal("0.01"), None)
            ticket = Ticket("the-position", world.traders[0], "north", *terms)
            world.truth.tickets[ticket.key] = ticket
            world.perform(buy)
            world.fuse = boundaries
            world.at_the_fuse = partial(world.perform, actions.exit_a_position)
            world.perform(actions.exit_a_position)
            is_spent, world.fuse = world.fuse is None, None
        if not is_spent:
            return
        yield world.tally["exit"]


def test_of_two_sells_of_a_position_that_race_only_one_is_an_exit(blank):
    assert set(race_two_exits(blank)) == {1}

    with pytest.raises(Failure) as caught:
        list(race_two_exits(blank, "read_the_position_before_the_lock"))
    assert caught.value.invariant == "exits_never_exceed_the_position"


def test_a_failure_prints_a_command_that_reproduces_it_line_for_line():
    found = soak("--first-seed=1", "--steps=400", "--break=retry_on_timeout", "--jobs=1")
    assert found.returncode == 1, found.stderr
    assert re.search(r"Seed \d+, step \d+: no_client_id_is_sent_twice: 51b1", found.stdout)

    arguments = re.search(r'make soak ARGS="(.*)"', found.stdout)[1]
    again = soak(*shlex.split(arguments), hash_seed="2")

    assert again.returncode == 1, again.stderr
    assert again.stdout.endswith(found.stdout.split("\n", 1)[1])
