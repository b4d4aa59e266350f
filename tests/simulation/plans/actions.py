"""What can happen in a step of a run of plans, beside what the run of orders lends it."""

from contextlib import contextmanager
from dataclasses import asdict
from decimal import Decimal
from functools import partial
from types import SimpleNamespace

from orders.controls.kill_switch import freeze_and_cancel
from orders.execution import submit
from orders.execution.close_preview import preview_close
from orders.execution.preview import Terms
from orders.models import Kill, Order, Plan
from orders.models.statuses import Status
from orders.plans import confirm, control, protection, watcher
from orders.plans.preview import preview_plan
from orders.plans.selectors import read_plan
from orders.plans.terms import PlanTerms
from paper.prices import pin_price
from riskguard.models import Freeze
from tests.simulation import actions, books
from tests.simulation.actions import NOTE, pick
from tests.simulation.exchange import LOT
from tests.simulation.plans.invariants import exposed_on_record, position_on_record
from tests.simulation.plans.truth import STOPS, Intent
from tests.simulation.truth import PRICES, PROFILE_OF, WORKING, Stop
from tests.support.jobs import start_job

WEIGHTS = {
    actions.track: 12,
    actions.hear_from_a_stream: 3,
    actions.refresh: 2,
    actions.review_a_cancel: 0.7,
    actions.freeze: 0.7,
    actions.lift_a_freeze: 4,
    actions.run_kills: 3,
    actions.look_at_a_kill: 1,
    actions.mark_not_placed: 3,
    actions.deactivate_an_account: 0.2,
    actions.activate_an_account: 2,
    actions.wake_a_late_thread: 4,
    actions.deliver_a_late_request: 1,
    actions.start_an_outage: 0.4,
    actions.jump_the_clock: 1,
    books.keep_the_books: 1,
}


def action(weight):
    def register(function):
        WEIGHTS[function] = weight
        return function

    return register


def next_action(world):
    if world.actors and world.random.random() < 0.7:
        rivals = {
            run_plans: 16,
            fill: 6,
            actions.track: 4,
            move_a_price: 2,
            cancel_a_plan: 1,
            kill_switch: 0.3,
        }
        return world.random.choices(list(rivals), list(rivals.values()))[0]
    return world.random.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]


def pick_plan(world, *statuses):
    rows = {row.id for row in world.records[Plan] if row.status in statuses}
    intent = pick(world, [each for each in world.truth.plans.values() if each.id in rows])
    world.note(f"on {intent and intent.key}")
    return intent, intent and read_plan(intent.id)


def new_terms(world, symbol, price, position):
    random = world.random
    quantity = Decimal(random.choice((100, 500, 1_000, 2_000))) / PRICES[symbol]
    kind, side = random.choice(("bracket", "bracket", "twap", "iceberg")), "buy"
    if position >= 20 * LOT and random.random() < 0.5:
        side, quantity = "sell", min(quantity, position // LOT * LOT)
    terms = {"kind": kind, "symbol": symbol, "side": side, "quantity": quantity}
    if kind == "twap":
        return PlanTerms(
            **terms, duration_seconds=random.choice((12, 20, 60)), slices=random.randint(2, 4)
        )
    if kind == "iceberg":
        visible = quantity * random.choice((33, 49, 50)) / 100 // LOT * LOT
        return PlanTerms(**terms, limit_price=price, visible_quantity=visible)
    stop = random.choice(
        ({"stop_loss": price * 985 // 1_000}, {"trail_percent": Decimal(1)}) * 3 + ({},)
    )
    return PlanTerms(
        **terms | stop,
        limit_price=price if side == "buy" and random.random() < 0.5 else None,
        take_profit=price * 1_008 // 1_000 if not stop or random.random() < 0.8 else None,
    )


@action(9)
def start_a_plan(world):
    if sum(row.status in ("working", "paused") for row in world.records[Plan]) >= 6:
        return
    trader, account = pick(world, world.traders[:2]), pick(world, list(PROFILE_OF))
    symbol = pick(world, list(PRICES))
    position = position_on_record(world, trader, account, symbol)
    terms = new_terms(world, symbol, world.exchange.prices[symbol], position)
    start(world, Intent(f"plan-{len(world.truth.plans) + 1:04}", trader, account, terms))


def start(world, intent):
    world.truth.plans[intent.key] = intent
    world.note(f"{intent.key}: {intent.trader} on {intent.account}, {intent.terms}")
    whose = {"trader": intent.trader, "connection_id": intent.account}
    plan = preview_plan(**whose, terms=intent.terms, idempotency_key=intent.key)
    world.actor.starting = intent
    confirm.confirm_plan(trader=intent.trader, plan=plan, phrase=plan.confirmation)


@action(1)
def repeat_a_request(world):
    if intent := pick(world, list(world.truth.plans.values())[-2:]):
        start(world, intent)


@action(2)
def approve_a_plan(world):
    intent, plan = pick_plan(world, "awaiting_approval")
    if plan:
        world.actor.starting, world.actor.approving = intent, True
        confirm.approve_plan(officer=world.officer, plan=plan, note=NOTE)


@action(22)
def run_plans(world):
    confirm.lapse_reviews()
    start_job(watcher.PRICES_JOB, world)
    start_job(watcher.JOB, world)
    protection.alert_if_unprotected()


@action(10)
def move_a_price(world):
    symbol = pick(world, list(PRICES))
    most = pick(world, (4, 4, 4, 25))
    thousandths = world.exchange.prices[symbol] * 1_000 / PRICES[symbol]
    thousandths = min(max(thousandths + world.random.randint(-most, most + 1), 960), 1_040)
    price = world.exchange.prices[symbol] = PRICES[symbol] * thousandths / 1_000
    pin_price(world.officer, symbol, price - 1, price + 1)


@action(13)
def fill(world):
    """Mostly what the price has reached, though a venue's own prices can differ."""
    exchange = world.exchange
    if resting := pick(world, [each for each in exchange.orders.values() if each.is_open]):
        trigger, roll = resting.now.trigger_price, world.random.random()
        if roll < 0.04:
            exchange.end(resting, pick(world, (Status.CANCELED, Status.EXPIRED)))
            exchange.canceled_there.add(resting.now.venue_id)
        elif not trigger or exchange.prices[resting.now.symbol] <= trigger or roll < 0.12:
            exchange.fill(resting, whole=world.random.random() < 0.4)


@action(1.5)
def sell_another_way(world):
    if intent := pick(world, list(world.truth.plans.values())[-5:]):
        position = position_on_record(world, intent.trader, intent.account, intent.symbol)
        if quantity := min(position, intent.terms.quantity) / 2 // LOT * LOT:
            submit.place_order(
                trader=intent.trader,
                connection_id=intent.account,
                terms=Terms(intent.symbol, "sell", "market", quantity, None),
                idempotency_key=f"by-hand-{world.step}-{len(world.trace)}",
                token=None,
            )


@action(1)
def close_a_position(world):
    if intent := pick_plan(world, "working", "paused")[0]:
        confirm_a_close(world, review_a_close(world, intent))


def review_a_close(world, intent):
    return preview_close(
        trader=intent.trader,
        connection_id=intent.account,
        name=intent.symbol,
        idempotency_key=f"close-{world.step}-{len(world.trace)}",
        by_person=True,
    )


def confirm_a_close(world, sale):
    world.actor.canceling = True
    submit.confirm_order(trader=sale.trader, order=sale, phrase=sale.confirmation, by_person=True)


@action(0.7)
def pause_a_plan(world):
    intent, plan = pick_plan(world, "working")
    if plan:
        world.actor.on_commit = partial(setattr, intent, "is_paused", True)
        control.pause_plan(user=intent.trader, plan=plan)


@action(3)
def resume_a_plan(world):
    intent, plan = pick_plan(world, "paused")
    if plan:
        world.actor.on_commit = partial(setattr, intent, "is_paused", False)
        control.resume_plan(user=intent.trader, plan=plan)


@action(0.7)
def cancel_a_plan(world):
    intent, plan = pick_plan(world, "working", "paused")
    if plan and (world.is_calm or world.random.random() < 0.5):
        review = control.review_cancel(user=intent.trader, plan=plan)
        world.actor.on_commit = partial(setattr, intent, "is_canceled", True)
        terms = {"cancel_id": review.pk, "phrase": review.confirmation}
        control.confirm_cancel(user=intent.trader, plan=plan, **terms)


@action(1)
def kill_switch(world):
    stop, include_stops = actions.new_stop(world), world.random.random() < 0.3
    # Mostly where a plan is working, and with few others in its scope.
    if (intent := pick_plan(world, "working")[0]) and world.random.random() < 0.8:
        stop = Stop(intent.trader.pk, intent.account, intent.symbol)

    def note_kill():
        frozen = Freeze.objects.get(lifted_at=None, is_automatic=False, **asdict(stop))
        world.truth.freezes[frozen.pk] = stop
        kill = Kill.objects.get(freeze=frozen, include_stops=include_stops, stopped_at=None)
        doomed = world.truth.kills.setdefault(kill.pk, set())
        covered = {e.id: e for e in world.truth.plans.values() if e.started_at and stop.covers(e)}
        for intent in covered.values():
            intent.killed = "all" if include_stops else intent.killed or "but stops"
        for row in world.records[Order]:
            is_kept = row.role in STOPS and not include_stops
            trader = next((each for each in world.traders if each.pk == row.trader_id), None)
            place = SimpleNamespace(trader=trader, account=row.account_id, symbol=row.symbol)
            if trader and stop.covers(place) and row.status in WORKING and not is_kept:
                doomed.add(row.client_order_id)

    world.note(f"{stop}, with stops: {include_stops}")
    world.actor.on_commit = note_kill
    terms = {"reason": NOTE, "include_stops": include_stops, **actions.scope_of(world, stop)}
    freeze_and_cancel(officer=world.second_officer, **terms)


@action(4)
def leave_holdings_for_five_seconds(world):
    """The worker runs without a fault of its own, and then only its alerts do."""
    with without_faults(world):
        world.advance(0.001)
        run_plans(world)
        exposed = exposed_on_record(world)
        world.advance(5)
        protection.alert_if_unprotected()
        world.check("left alone", exposed)


@contextmanager
def without_faults(world):
    was_calm, world.is_calm = world.is_calm, True
    try:
        yield
    finally:
        world.is_calm = was_calm
