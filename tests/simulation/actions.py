"""What can happen in a step. People call the use cases just as the pages and the API do."""

from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from decimal import Decimal

from orders.accounts import manage
from orders.bots import cancels
from orders.controls import clock, kill_worker
from orders.controls.kill_progress import report_on
from orders.controls.kill_switch import freeze_and_cancel, stop_kill
from orders.execution import cancel, submit, timeouts
from orders.execution.approval import approve_order, decline_order
from orders.execution.preview import Terms, preview_order
from orders.execution.replace_preview import preview_replacement
from orders.imports import worker
from orders.imports.attach import attach_venue_id
from orders.imports.jobs import set_discovery
from orders.lifecycle.selectors import all_orders, read_order
from orders.models import Cancellation, Kill, Ledger, Order
from orders.models.statuses import Status
from orders.tracking import manual_resolution, paused_on_demo, poller, wake_ups
from orders.tracking.fetch_fills import reconcile_order
from orders.tracking.fetch_order import refresh_order
from orders.tracking.pause import set_tracking
from orders.venues.errors import VenueRejected
from orders.venues.types import VenueOrder
from paper.prices import pin_price
from riskguard.models import Freeze, Limit
from riskguard.policy import freezes, limits
from sibyl.access.models import Account
from tests.simulation.exchange import LOT
from tests.simulation.invariants import position_of
from tests.simulation.truth import EXCHANGE_ACCOUNTS, PRICES, PROFILE_OF, WORKING, Stop, Ticket
from tests.support.jobs import start_job

# Tight enough that runs reach them.
LIMITS = {
    "max_order_value": (2_500, 5_000, 5_000),
    "max_daily_value": (4_000, 10_000, 20_000, 50_000),
    "max_orders_per_day": (4, 10, 30, 100),
    "max_orders_per_minute": (2, 10, 10),
    "max_open_orders": (2, 4, 10, 30),
    "max_exit_value": (3_000, 50_000, 50_000),
    "max_daily_exit_value": (2_000, 100_000, 100_000),
}
NOTE = "Simulated"
# Of every hundred.
SEEDS_WITH_BOTS = range(50, 100)

WEIGHTS = {}
# Freezes starve everything else, so seeds take turns in what they make more or less common.
FOCUS = [
    {"approve": 2},
    {"replace": 0.3, "kill_switch": 0, "exit_a_position": 2, "amend_at_the_exchange": 2},
    {
        "replace": 5,
        "jump_the_clock": 2,
        "review_a_cancel": 0.3,
        **dict.fromkeys(["kill_switch", "exit_a_position", "amend_at_the_exchange"], 0),
    },
    {"kill_switch": 4, "lift_a_freeze": 2, "look_at_a_kill": 2, "replace": 0.3},
]


def action(weight):
    def register(function):
        WEIGHTS[function] = weight
        return function

    return register


def next_action(world):
    focus = FOCUS[world.seed % len(FOCUS)]
    if world.seed % 100 in SEEDS_WITH_BOTS and world.random.random() < 0.12:
        return pick(world, (cancel_as_a_bot, cancel_as_a_bot, run_bots_cancels))
    # Rivals go mostly for what can hurt: a double click, a second worker, the last of a budget.
    if world.actors and world.random.random() < 0.6:
        halt = kill_switch if focus.get("kill_switch", 1) else freeze
        if world.actor.approving:
            return pick(world, (approve, approve, decline, kill_switch))
        if world.actor.confirming and world.actor.confirming.replaces:
            return pick(world, (confirm_a_preview, fill_or_end_at_the_exchange, replace, freeze))
        if world.actor.confirming and world.actor.action is exit_a_position:
            return pick(world, (exit_a_position, exit_a_position, fill_or_end_at_the_exchange))
        if world.actor.confirming:
            return pick(
                world,
                (confirm_a_preview, confirm_a_preview, preview_and_confirm, halt),
            )
        if world.actor.canceling:
            return pick(world, (confirm_a_cancel, review_a_cancel, fill_or_end_at_the_exchange))
        return pick(world, (refresh, track, fill_or_end_at_the_exchange))
    weights = [weight * focus.get(each.__name__, 1) for each, weight in WEIGHTS.items()]
    return world.random.choices(list(WEIGHTS), weights)[0]


def pick(world, items):
    return world.random.choice(items) if items else None


def pick_order(world, *statuses):
    """Mostly an order in one of these statuses, or the one that a rival is busy with."""
    rows, roll = world.records[Order], world.random.random()
    contested = [row for row in rows if any(row.id == actor.order_id for actor in world.actors)]
    if contested and roll < 0.6:
        rows = contested
    elif roll < 0.9:
        rows = [row for row in rows if row.status in statuses]
    return load(world, row.id) if (row := pick(world, rows)) else None


def load(world, order_id):
    world.actor.order_id = order_id
    order = read_order(order_id)
    world.note(f"on {order.idempotency_key or order.exchange_order_id}, {order.status}")
    return order


def new_ticket(world):
    random = world.random
    symbol, side = random.choice(list(PRICES)), random.choice(("buy", "sell"))
    quantity = Decimal(random.choice((100, 250, 500, 500, 1_000, 2_000, 4_000))) / PRICES[symbol]
    price = PRICES[symbol] * random.choice((990, 995, 1_000, 1_005, 1_010)) / 1_000
    ticket = Ticket(
        key=f"ticket-{len(world.truth.tickets) + 1:04}",
        trader=random.choice(world.traders),
        account=random.choice(list(PROFILE_OF)),
        symbol=symbol,
        side=side,
        quantity=quantity,
        limit_price=price if random.random() < 0.75 else None,
    )
    if (roll := random.random()) < 0.2:
        ticket.trigger_price = PRICES[symbol] * (1_005 if side == "buy" else 995) / 1_000
    elif roll < 0.4 and ticket.limit_price:
        ticket.time_in_force = random.choice(("GTC", "IOC", "FOK"))
        ticket.post_only = ticket.time_in_force == "GTC"
    world.truth.tickets[ticket.key] = ticket
    return ticket


def new_change(world, old):
    """Another price, trigger or total for an order that was sent."""
    random, step = world.random, PRICES[old.symbol] / 1_000
    moved = {
        name: price + step * random.randint(-3, 3)
        for name in ("limit_price", "trigger_price")
        if (price := getattr(old, name))
    }
    terms = {name: getattr(old, name) for name in ("trader", "account", "symbol", "side")}
    ticket = Ticket(
        key=f"ticket-{len(world.truth.tickets) + 1:04}",
        **terms | {"limit_price": None} | moved,
        quantity=None,
        time_in_force=old.time_in_force,
        post_only=old.post_only,
        replaces=old,
        total=old.sent_quantity + LOT * random.choice((0, 0, 0, 20, 100)),
    )
    world.truth.tickets[ticket.key] = ticket
    return ticket


def draft_change(world, ticket):
    world.note(ticket)
    return preview_replacement(
        trader=ticket.trader,
        old=all_orders().get(idempotency_key=ticket.replaces.key),
        idempotency_key=ticket.key,
        limit_price=ticket.limit_price,
        trigger_price=ticket.trigger_price,
        quantity=ticket.total,
    )


def draft(world, ticket):
    if ticket.replaces:
        return draft_change(world, ticket)
    return preview_order(**as_request(world, ticket))


def as_request(world, ticket):
    terms = Terms(**{name: getattr(ticket, name, None) for name in Terms.__dataclass_fields__})
    world.note(f"{ticket.key}: {ticket.trader} on {ticket.account}, {terms}")
    whose = {"trader": ticket.trader, "connection_id": ticket.account}
    return whose | {"terms": terms, "idempotency_key": ticket.key}


def place_in_one_step(world, ticket):
    world.actor.confirming = ticket
    note_answer(world, submit.place_order(**as_request(world, ticket), token=None))


def confirm_as_author(world, order, phrase):
    actor = world.actor
    actor.order_id, actor.confirming = order.pk, world.truth.tickets[order.idempotency_key]
    if actor.confirming.quantity is None:
        actor.confirming.quantity = order.quantity  # The remainder, as the review showed it.
    actor.typed_phrase = phrase == order.confirmation
    actor.by_person = phrase is not None and world.random.random() < 0.3
    actor.confirming.was_typed |= actor.typed_phrase
    actor.confirming.by_person |= actor.by_person
    order = submit.confirm_order(
        trader=actor.confirming.trader, order=order, phrase=phrase, by_person=actor.by_person
    )
    note_answer(world, order)


def note_answer(world, order):
    world.note(f"answered {order.status} {order.risk['reason'] or ''}")
    if order.status == "blocked":
        world.tally[f"blocked: {order.risk['reason']}"] += 1


def send_cancel(world, order, review):
    world.actor.canceling = True
    cancel.confirm_cancel(
        user=review.reviewer, order=order, cancel_id=review.pk, phrase=review.confirmation
    )


@action(3)
def preview(world):
    draft(world, new_ticket(world))


@action(5)
def confirm_a_preview(world):
    order = pick_order(world, "preview")
    if order and order.origin == "local":
        confirm_as_author(
            world, order, order.confirmation if world.random.random() < 0.95 else "BUY IT"
        )


@action(12)
def preview_and_confirm(world):
    order = draft(world, new_ticket(world))
    confirm_as_author(world, order, order.confirmation)


@action(5)
def exit_a_position(world):
    """All of it, whatever is being sold already. A rival goes for the same position."""
    bought = [each for each in world.truth.tickets.values() if position_of(world, each)]
    rivals = [actor.confirming for actor in world.actors if actor.confirming in bought]
    if model := pick(world, rivals or bought):
        ticket = new_ticket(world)
        price = PRICES[model.symbol] * world.random.randint(1_011, 1_019) / 1_000
        ticket.trader, ticket.account, ticket.symbol = model.trader, model.account, model.symbol
        ticket.side, ticket.quantity = "sell", position_of(world, model)
        ticket.limit_price, ticket.trigger_price = pick(world, (price, price, None)), None
        ticket.time_in_force, ticket.post_only = "GTC", False
        order = draft(world, ticket)
        confirm_as_author(world, order, order.confirmation)


@action(3)
def order_in_one_step(world):
    place_in_one_step(world, new_ticket(world))


@action(3)
def repeat_a_request(world):
    """As a client does after a timeout, with the same key."""
    if ticket := pick(world, list(world.truth.tickets.values())[-3:]):
        if not ticket.replaces and world.random.random() < 0.4:
            return place_in_one_step(world, ticket)
        order = draft(world, ticket)
        confirm_as_author(world, order, pick(world, (order.confirmation, None)))
    return None


@action(5)
def approve(world):
    order = pick_order(world, "awaiting_approval")
    if order and order.origin == "local":
        actor, ticket = world.actor, world.truth.tickets[order.idempotency_key]
        actor.confirming, actor.approving = ticket, True
        actor.typed_phrase, actor.by_person = ticket.was_typed, ticket.by_person
        officer = pick(world, (world.officer, world.second_officer))
        world.note(approve_order(officer=officer, order=order, note=NOTE).status)


@action(1)
def decline(world):
    order = pick_order(world, "awaiting_approval")
    if order and order.origin == "local":
        ticket = world.truth.tickets[order.idempotency_key]
        if order.status == "awaiting_approval":
            world.actor.on_commit = lambda: setattr(ticket, "was_declined", not ticket.admitted_at)
        decline_order(user=pick(world, (order.trader, world.officer)), order=order, note=NOTE)


@action(7)
def replace(world):
    """Often with two reviews of one order, which then race."""
    order = pick_order(world, "open")
    if order and not order.can_be_replaced:
        order = order.replaces
    if order:
        old = world.truth.tickets[order.idempotency_key]
        if old.is_amended:
            return
        reviews = [draft(world, new_change(world, old)) for _ in range(pick(world, (1, 2)))]
        confirm_as_author(world, reviews[0], reviews[0].confirmation)


@action(7)
def review_a_cancel(world):
    if order := pick_order(world, "open", "submitted"):
        user = pick(world, (order.trader or world.officer, world.officer))
        review = cancel.review_cancel(
            user=user, order=order, allow_stale=pick(world, (True, False))
        )
        if world.random.random() < 0.7:
            send_cancel(world, load(world, order.pk), review)


@action(3)
def confirm_a_cancel(world):
    if review := pick(world, list(Cancellation.objects.order_by("-created_at", "pk")[:2])):
        send_cancel(world, load(world, review.order_id), review)


def cancel_as_a_bot(world):
    """It asks once. Whatever the answer, it counts on the order ending."""
    order = pick_order(world, "unknown", "submitting", "open", "submitted", "awaiting_approval")
    # A bot's own orders are placed in one step, so it never sees a preview.
    if order and order.origin == "local" and order.status != "preview":
        order, _ = cancels.cancel_order(order)
        world.truth.canceled_by_bots.add(order.pk)
        world.tally["cancel of an unknown order by a bot"] += order.status == "unknown"


def run_bots_cancels(world):
    start_job(cancels.JOB, world)


@action(7)
def refresh(world):
    if order := pick_order(world, *WORKING, "not_placed", "closed"):
        refresh_order(order)


@action(1)
def reconcile(world):
    if order := pick_order(world, "open", "filled", "canceled"):
        reconcile_order(order)


@action(2)
def pause_or_resume(world):
    if order := pick_order(world, *WORKING):
        set_tracking(user=world.officer, order=order, enabled=not order.polling.is_enabled)


def new_stop(world):
    random = world.random
    trader = random.choice((None, *world.traders))
    account_id = random.choice((None, None, *PROFILE_OF))
    symbol, level = random.choice(("", "", "ETH", *PRICES)), random.choice(("halt", "reduce_only"))
    if rivals := [actor.confirming for actor in world.actors if actor.confirming]:
        trader, account_id = rivals[-1].trader, rivals[-1].account
    return Stop(trader and trader.pk, account_id, symbol, level=level)


def scope_of(world, stop):
    return {
        "trader": next((each for each in world.traders if each.pk == stop.trader_id), None),
        "account": Account.objects.filter(pk=stop.account_id).first(),
        "symbol": stop.symbol,
        "level": stop.level,
    }


@action(1)
def freeze(world, stop=None):
    stop = stop or new_stop(world)

    def note_freeze():
        world.truth.freezes[
            Freeze.objects.get(lifted_at=None, is_automatic=False, **asdict(stop)).pk
        ] = stop

    world.note(stop)
    world.actor.on_commit = note_freeze
    freezes.freeze(world.officer, reason=NOTE, **scope_of(world, stop))


@action(1)
def kill_switch(world, stop=None):
    """Only the second officer uses it, so that its cancels can be told from others."""
    stop, include_stops = stop or new_stop(world), world.random.random() < 0.5

    def note_kill():
        frozen = Freeze.objects.get(lifted_at=None, is_automatic=False, **asdict(stop))
        world.truth.freezes[frozen.pk] = stop
        doomed = {
            row.client_order_id
            for row in world.records[Order]
            if row.status in WORKING
            and (ticket := world.truth.tickets.get(row.idempotency_key))
            and stop.covers(ticket)
            and (include_stops or not (ticket.trigger_price and ticket.side == "sell"))
        }
        kill = Kill.objects.get(freeze=frozen, include_stops=include_stops, stopped_at=None)
        world.truth.kills.setdefault(kill.pk, set()).update(doomed)

    world.note(stop)
    world.actor.on_commit, world.actor.canceling = note_kill, True
    terms = {"reason": NOTE, "include_stops": include_stops, **scope_of(world, stop)}
    freeze_and_cancel(officer=world.second_officer, **terms)


def kill_in_an_outage(world):
    """When it is needed most. It covers the market of an order that rests."""
    if resting := pick(world, [each for each in world.exchange.orders.values() if each.is_open]):
        start_an_outage(world)
        kill_switch(world, Stop(account_id=resting.account, symbol=resting.now.symbol))
        run_kills(world)
        with world.unwatched():
            reports = [report_on(kill) for kill in Kill.objects.filter(pk__in=world.truth.kills)]
        for report in reports:
            world.check("kill report", report)


@action(0.2)
def stop_a_kill(world):
    if kill_id := pick(world, list(world.truth.kills)):
        world.actor.on_commit = lambda: world.truth.stopped_kills.add(kill_id)
        stop_kill(user=world.officer, kill=Kill.objects.get(pk=kill_id))


@action(6)
def run_kills(world):
    start_job(kill_worker.JOB, world)
    kill_worker.alert_if_overdue()


@action(3)
def look_at_a_kill(world):
    if kill_id := pick(world, list(world.truth.kills)[-2:]):
        world.check("kill report", report_on(Kill.objects.get(pk=kill_id)))


@action(8)
def lift_a_freeze(world):
    if freeze_id := pick(world, list(world.truth.freezes)):
        world.actor.on_commit = lambda: world.truth.freezes.pop(freeze_id, None)
        freezes.lift(world.officer, Freeze.objects.get(pk=freeze_id), NOTE)


@action(1.5)
def set_a_limit(world):
    random = world.random
    profile = random.choice(("crypto", "practice"))
    trader = random.choice((None, None, *world.traders))
    values = {name: random.choice(LIMITS[name]) for name in random.sample(list(LIMITS), 2)}
    row = Limit(profile_id=profile, trader=trader, reason=NOTE, **values)
    world.note(f"{profile}, {trader or 'the firm'}: {values}")
    world.actor.on_commit = lambda: world.truth.limits.update({row.pk: (profile, trader, values)})
    limits.set_limit(world.officer, row)


@action(1)
def remove_a_limit(world):
    if row := Limit.objects.filter(pk=pick(world, list(world.truth.limits))).first():
        world.actor.on_commit = lambda: world.truth.limits.pop(row.pk, None)
        limits.remove_limit(world.officer, row, NOTE)


@action(3)
def mark_not_placed(world):
    """The officer does not look first, and so is sometimes wrong."""
    if order := pick_order(world, "unknown"):
        manual_resolution.mark_not_placed(officer=world.officer, order=order, note=NOTE)


@action(2)
def attach_a_venue_id(world):
    if order := pick_order(world, "unknown", "not_placed"):
        states = [resting.now for resting in world.exchange.on(order.account_id)]
        right = [state for state in states if state.client_id == order.client_order_id]
        if state := pick(world, pick(world, (right, right, states))):
            attach_venue_id(officer=world.officer, order=order, venue_id=state.venue_id)


@action(0.5)
def close_an_order(world):
    if order := pick_order(world, "open", "submitted"):
        manual_resolution.close_order(officer=world.officer, order=order, note=NOTE)


@action(0.3)
def deactivate_an_account(world):
    account = Account.objects.get(pk=pick(world, list(PROFILE_OF)))
    world.actor.on_commit = lambda: world.truth.inactive.add(account.pk)
    manage.deactivate(account=account, actor=world.officer)


@action(2)
def activate_an_account(world):
    if account := Account.objects.filter(pk=pick(world, sorted(world.truth.inactive))).first():
        world.actor.on_commit = lambda: world.truth.inactive.discard(account.pk)
        manage.activate(account=account, officer=world.officer, seen=manage.fingerprint(account))


@action(1)
def switch_discovery(world):
    account = Account.objects.get(pk=pick(world, EXCHANGE_ACCOUNTS))
    set_discovery(user=world.officer, account=account, enabled=world.random.random() < 0.7)


@action(12)
def track(world):
    timeouts.apply_timeouts()
    start_job(clock.JOB, world)
    start_job(paused_on_demo.JOB, world)
    start_job(poller.JOB, world)


@action(4)
def hear_from_a_stream(world):
    """About any recent orders, changed or not, so messages come late, twice or never."""
    account = Account.objects.get(pk=pick(world, EXCHANGE_ACCOUNTS))
    recent = list(world.exchange.orders)[-8:]
    heard = {each: world.random.random() < 0.2 for each in recent if world.random.random() < 0.6}
    world.tally["wake-up"] += len(wake_ups.wake(account, heard)) < len(heard)
    start_job(wake_ups.JOB, world)


@action(5)
def run_imports(world):
    start_job(worker.JOB, world)


@action(3)
def wake_a_late_thread(world):
    if jobs := world.waiting_jobs:
        jobs.pop(world.random.randrange(len(jobs)))(world)


@action(9)
def fill_or_end_at_the_exchange(world):
    exchange = world.exchange
    if resting := pick(world, [each for each in exchange.orders.values() if each.is_open]):
        if world.random.random() < 0.85:
            exchange.fill(resting)
        else:
            exchange.end(resting, pick(world, (Status.CANCELED, Status.EXPIRED)))


@action(3)
def amend_at_the_exchange(world):
    """Only limit buys, and none that is part of a replacement, which the truth could not value."""
    random, tickets = world.random, world.truth.tickets
    replaced = [each.replaces for each in tickets.values()]
    candidates = [
        (ticket, resting)
        for row in world.records[Order]
        if (resting := world.exchange.orders.get(row.exchange_order_id))
        and (ticket := tickets.get(row.idempotency_key))
        and (row.status, resting.is_open, ticket.side) == ("open", True, "buy")
        and ticket.limit_price
        and not (ticket.replaces or ticket in replaced)
    ]
    if candidates:
        ticket, resting = pick(world, candidates)
        ticket.is_amended = True
        resting.become(
            quantity=resting.now.filled + LOT * random.randint(1, int(2 * ticket.quantity / LOT)),
            limit_price=ticket.limit_price + random.choice((0, -1, 1)),
        )
        world.note(f"{resting.now.venue_id} is amended to {resting.now.quantity}")


@action(1)
def deliver_a_late_request(world):
    if requests := world.exchange.in_flight:
        with suppress(VenueRejected):
            requests.pop(world.random.randrange(len(requests)))()


@action(1)
def order_from_elsewhere(world):
    """With the terms of a recent ticket, so that it could be taken for Sibyl's own."""
    duplicate = pick(world, list(world.truth.tickets.values())[-3:])
    if duplicate and not (duplicate.replaces or duplicate.trigger_price):
        terms = (duplicate.symbol, duplicate.side, duplicate.quantity, duplicate.limit_price)
        order = VenueOrder(f"elsewhere-{len(world.exchange.orders)}", None, *terms, world.now)
        world.exchange.accept(pick(world, EXCHANGE_ACCOUNTS), order)


@action(3)
def move_a_price(world):
    symbol = pick(world, list(PRICES))
    price = PRICES[symbol] * world.random.randint(988, 1_012) / 1_000
    world.exchange.prices[symbol] = price
    pin_price(world.officer, symbol, price - 1, price + 1)


@action(0.4)
def start_an_outage(world):
    world.exchange.down_until = world.now + timedelta(seconds=pick(world, (5, 20, 120)))


@action(4)
def jump_the_clock(world):
    jumps = {-90: 1, -3: 2, 5: 6, 21: 8, 61: 4, 301: 5, 3_600: 1, 90_000: 0.5}
    seconds = world.random.choices(list(jumps), list(jumps.values()))[0]
    # The model exchange shares this clock. No real one dates a fill or a deposit before a balance
    # that lacks it, or after one that has it, so the clock stays clear of the books' opening.
    opened = Ledger.objects.filter(trader=None, opened_at__lt=world.now + timedelta(0, seconds))
    if seconds < 0 and opened.count() < len(EXCHANGE_ACCOUNTS):
        return
    world.tally["clock set back" if seconds < 0 else "clock set forward"] += 1
    world.advance(seconds)
