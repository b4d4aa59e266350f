"""What must hold of plans. The invariants of every order hold of their children too."""

from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

from django.db import connection

from orders.models import Fill, Order, Plan
from riskguard.models import Decision
from sibyl.core.models import Alert
from tests.simulation.exchange import LOT
from tests.simulation.invariants import OPENING, at, position_after
from tests.simulation.plans.truth import (
    EXITS,
    MIN_COST,
    STOPS,
    at_the_venue,
    children_of,
    really_received,
    was_misjudged,
)
from tests.simulation.truth import NEVER_EXISTED, WORKING

RUNNING = ("working", "paused")
# Less than this may be too little for an order, at any price of a run.
DUST = {"BTC/USDT": 4 * LOT, "ETH/USDT": 50 * LOT}


def of_plans(moment):
    return at(moment, scenario="plans")


def row_of(world, intent):
    return next(row for row in world.records[Plan] if row.id == intent.id)


def started(world):
    return [intent for intent in world.truth.plans.values() if intent.started_at]


def orders_at(world, trader, account, symbol):
    place = (trader.pk, account, symbol)
    return [r for r in world.records[Order] if (r.trader_id, r.account_id, r.symbol) == place]


def position_on_record(world, trader, account, symbol):
    theirs = {
        row.id: (row, 1 if row.side == "buy" else -1)
        for row in orders_at(world, trader, account, symbol)
    }
    return position_after(world, theirs, OPENING[symbol.split("/")[0]] * (account == "demo"))


def holding_on_record(world, intent):
    """At most: it is before the fees that are not read yet."""
    entries = {row.id: row.filled or 0 for row in children_of(world, intent, "entry")}
    fees = sum(
        f.fee for f in world.records[Fill] if f.order_id in entries and f.fee_asset != "USDT"
    )
    whole = sum(entries.values()) - fees if intent.has_entry else intent.terms.quantity
    sold = sum(row.filled or 0 for row in children_of(world, intent, *EXITS))
    position = position_on_record(world, intent.trader, intent.account, intent.symbol)
    return min(whole - sold - row_of(world, intent).shrunk_by, position)


def not_under_other_stops(world, intent):
    """After a sale by hand, two brackets can together be for more than the position."""
    place = (intent.trader, intent.account, intent.symbol)
    others = [
        stop
        for other in started(world)
        if other is not intent and (other.trader, other.account, other.symbol) == place
        if row_of(world, other).status in RUNNING or was_left_under_its_stop(world, other)
        for stop in children_of(world, other, "stop")
    ]
    return position_on_record(world, *place) - at_the_venue(world, others)[1]


def was_left_under_its_stop(world, intent):
    detail = row_of(world, intent).detail
    return intent.killed == "but stops" and detail.startswith("A kill ended it. Its stop")


def for_sale_by_its_trader(world, intent):
    """While it had no stop, its trader may have put its coins up for sale. The venue locks them."""
    place = (intent.trader, intent.account, intent.symbol)
    sells = [r for r in orders_at(world, *place) if r.side == "sell" and r.role in ("", "slice")]
    return at_the_venue(world, sells)[1]


def exposed_on_record(world):
    """The brackets that hold something, and whose venue is not known to have their stop."""
    return [
        intent
        for intent in started(world)
        if intent.has_stop and intent.venue_has_stops and row_of(world, intent).status in RUNNING
        if holding_on_record(world, intent) > 2 * DUST[intent.symbol]
        if not any(row.status == "open" for row in children_of(world, intent, "stop"))
    ]


def waits_for_the_firms_bid(world, intent, row):
    """Its sale at the stop says that it would trade against a buy, and there is such a buy."""
    bid = world.exchange.prices[intent.symbol] - 1
    return "The best bid is the firm's own order" in row.detail and any(
        (other.symbol, other.side) == (intent.symbol, "buy") and (other.limit_price or 0) >= bid
        for other in world.records[Order]
        if other.status in WORKING and other.account_id != "demo"
        # A stop is in the book only once it has fired.
        if other.trigger_price is None or other.filled
    )


@of_plans("start")
def only_what_was_asked_for_is_started(world, intent, actor):
    world.tally[f"started: {intent.terms.kind}"] += 1
    if actor.starting is not intent or intent.account in world.truth.inactive:
        yield f"Nobody asked for {intent}, or its account is inactive."
    if any(each.level == "halt" and each.covers(intent) for each in world.truth.freezes.values()):
        yield f"{intent} started under a halt."


@of_plans("child")
def only_a_stop_passes_a_halt_a_pause_or_a_kill(world, intent, row):
    world.tally[f"child: {row.role}"] += 1
    old = next((r for r in world.records[Order] if r.id == row.replaces_id), None)
    is_move = row.role == "stop" and old and old.quantity - old.filled == row.quantity
    world.tally["moved stop"] += bool(is_move)
    if is_move and row.trigger_price <= old.trigger_price:
        yield f"{row} moves the stop down."
    if intent.is_canceled or intent.killed == "all" or intent.account in world.truth.inactive:
        yield f"{row} was admitted, though its plan had ended or its account was off."
    if row.role in STOPS and not is_move:
        return
    halts = [f for f in world.truth.freezes.values() if f.level == "halt" or row.side == "buy"]
    if intent.is_paused or intent.killed or any(each.covers(intent) for each in halts):
        yield f"{row} got past a pause, a kill or a freeze."


@of_plans("child")
def a_childs_key_comes_from_its_plan_and_its_number(world, intent, row):
    number = sum(other.sequence <= row.sequence for other in children_of(world, intent))
    if row.idempotency_key != f"plan:{intent.id}:{number}":
        yield f"{row} is child number {number}."


@of_plans("child")
def no_child_is_below_the_minimum(world, intent, row):
    price = row.limit_price or row.trigger_price
    if price and row.quantity * price < MIN_COST:
        yield f"{row} does not fit its market."


@of_plans("child")
def exits_never_sell_more_than_the_position(world, intent, row):
    if row.role not in EXITS:
        return
    place = (intent.trader, intent.account, intent.symbol)
    selling = sum(
        other.quantity - (other.filled or 0)
        for other in orders_at(world, *place)
        if other.side == "sell" and other.id != row.replaces_id
        if other.status in WORKING or other.id == row.id
    )
    if selling > position_on_record(world, *place):
        yield f"With {row}, {selling} is being sold of {position_on_record(world, *place)}."


@of_plans("child")
def a_twap_never_bursts_and_ends_on_time(world, intent, row):
    terms = intent.terms
    if terms.kind != "twap":
        return
    duration = timedelta(seconds=terms.duration_seconds)
    if row.quantity > 2 * (terms.quantity / terms.slices + LOT):
        yield f"{row} is over twice the reviewed size."
    if world.now >= intent.started_at + duration:
        yield f"{row} was admitted after the end."
    earlier = [r for r in children_of(world, intent)[:-1] if r.status not in NEVER_EXISTED]
    if earlier and row.created_at - earlier[-1].created_at < duration / terms.slices / 2:
        yield f"{row} follows {earlier[-1]} too closely."


@of_plans("child")
def an_unknown_child_holds_its_plan(world, intent, row):
    for other in children_of(world, intent):
        is_alike = (other.role == "entry") == (row.role == "entry")
        if is_alike and other.id not in (row.id, row.replaces_id) and other.status in WORKING:
            yield f"{row} was admitted beside {other}."


@of_plans("close")
def a_close_sells_only_what_is_left_once_nothing_else_can(world, row):
    world.tally["close"] += 1
    trader = next(each for each in world.traders if each.pk == row.trader_id)
    place = (trader, row.account_id, row.symbol)
    others = [
        other
        for other in orders_at(world, *place)
        if other.side == "sell" and other.id != row.id and other.id not in world.truth.given_up
    ]
    if at_the_venue(world, others)[1]:
        yield f"{row} leaves while another sell of the position is live."
    if row.quantity > position_on_record(world, *place):
        yield f"{row} is for more than the position of {position_on_record(world, *place)}."
    for plan in world.records[Plan]:
        if str(plan.id) in row.cancels_first and plan.status in RUNNING:
            yield f"{row} leaves while {plan} runs."


@of_plans("close")
def a_close_sells_no_more_than_was_admitted(world, row):
    with world.unwatched():
        admitted = Decision.objects.get(pk=row.decision_id).quantity
    if row.quantity > admitted:
        yield f"{row} is for more than the {admitted} that the gate judged."


@of_plans("close")
def no_close_passes_a_halt(world, row):
    trader = next(each for each in world.traders if each.pk == row.trader_id)
    place = SimpleNamespace(trader=trader, account=row.account_id, symbol=row.symbol)
    if any(each.level == "halt" and each.covers(place) for each in world.truth.freezes.values()):
        yield f"{row} got past a halt."


@of_plans("place")
def no_child_is_sent_unadmitted(world, order):
    row = next((r for r in world.records[Order] if r.client_order_id == order.client_id), None)
    with world.unwatched():
        is_allowed = row and Decision.objects.filter(pk=row.decision_id, allowed=True).exists()
    if connection.in_atomic_block or not is_allowed or row.quantity != order.quantity:
        yield f"{order} left, but the record is {row}."


@of_plans("step")
def no_plan_overfills(world):
    for intent in started(world):
        rows = children_of(world, intent, "entry", "slice")
        most = sum(at_the_venue(world, rows))
        if most > intent.terms.quantity and not was_misjudged(world, intent):
            yield f"{most} of {intent} has filled or is live."


@of_plans("step")
def its_exits_never_sell_more_than_a_bracket_holds(world):
    for intent in started(world):
        selling = sum(at_the_venue(world, children_of(world, intent, *EXITS)))
        if selling > really_received(world, intent) and not was_misjudged(world, intent):
            yield f"{selling} is sold or being sold of {really_received(world, intent)}: {intent}."


@of_plans("cancel")
def a_stop_is_canceled_only_for_its_replacement(world, order):
    row = next(row for row in world.records[Order] if row.client_order_id == order.client_id)
    intent = next((each for each in started(world) if each.id == row.plan_id), None)
    if (
        row.role != "stop"
        or not world.actor.is_a_plan
        or row_of(world, intent).status not in RUNNING
    ):
        return
    # A stop that an officer gave up on can turn up after another order has taken its place.
    later = [each for each in children_of(world, intent, *EXITS) if each.sequence > row.sequence]
    if row.id in world.truth.given_up and any(r.status in WORKING or r.filled for r in later):
        return
    is_replaced = any(r.replaces_id == row.id and r.decision_id for r in world.records[Order])
    if not is_replaced and holding_on_record(world, intent) > DUST[intent.symbol]:
        yield f"{row} was canceled with nothing admitted in its place."


@of_plans("left alone")
def a_holding_without_its_stop_raises_an_alert(world, exposed):
    for intent in exposed:
        world.tally["holding without its stop"] += 1
        last_open = [
            r.created_at for r in children_of(world, intent, "stop") if r.exchange_order_id
        ]
        alerts = Alert.objects.filter(
            event__kind="plan_unprotected", event__subject__endswith=intent.id
        )
        with world.unwatched():
            if not (alerts.exists() and row_of(world, intent).is_alerted):
                yield f"{intent} has had no stop since {last_open[-1:]}, and no alert says so."


@of_plans("plans settled")
def every_bracket_gets_its_stop(world):
    for intent in started(world):
        if not (intent.has_stop and intent.venue_has_stops) or was_misjudged(world, intent):
            continue
        row, stops = row_of(world, intent), children_of(world, intent, "stop")
        is_live = at_the_venue(world, stops)[1]
        free = not_under_other_stops(world, intent)
        if row.is_alerted:
            free -= for_sale_by_its_trader(world, intent)
        lacking = min(holding_on_record(world, intent), free) - is_live
        # A fired stop that is still trading is left to finish, and the rest is sold after it.
        is_trading = any(all(at_the_venue(world, [stop])) for stop in stops)
        is_excused = row.is_alerted and (is_trading or waits_for_the_firms_bid(world, intent, row))
        if row.status in RUNNING and lacking > DUST[intent.symbol] and not is_excused:
            yield f"{lacking} of {intent} has no stop: {row.detail}"
        world.tally["left under its stop by a kill"] += was_left_under_its_stop(world, intent)


@of_plans("plans settled")
def no_plan_waits_for_good_without_saying_why(world):
    for intent in started(world):
        row = row_of(world, intent)
        world.tally[f"{intent.terms.kind} {row.status}"] += 1
        if row.status in RUNNING and not (row.detail and row.next_step_at):
            yield f"{intent} is {row}."
        if row.status in RUNNING and (intent.terms.kind == "twap" or intent.is_canceled):
            yield f"{intent} has not ended: {row.detail}"
        if row.status in RUNNING and intent.killed and not intent.has_stop:
            yield f"{intent} has outlived a kill: {row.detail}"
        if row.status not in RUNNING and not row.ended_at:
            yield f"{intent} is {row.status}, but waits for {children_of(world, intent)[-1:]}."


@of_plans("plans settled")
def a_persons_cancel_ends_its_plan(world):
    for intent in started(world):
        for row in children_of(world, intent, "slice", "stop", "take_profit"):
            is_canceled = row.exchange_order_id in world.exchange.canceled_there
            is_plain = row.status == "canceled" and not (row.cancel_state or row.filled)
            if is_canceled and is_plain and row_of(world, intent).status in RUNNING:
                yield f"{row} was canceled at the venue, and its plan goes on."


@of_plans("plans settled")
def an_ended_plan_has_nothing_live_and_keeps_only_what_it_sent(world):
    for intent in started(world):
        row = row_of(world, intent)
        if not row.ended_at or was_misjudged(world, intent):
            continue
        children = children_of(world, intent)
        kept = [r for r in children if not (r.role == "stop" and intent.killed == "but stops")]
        if at_the_venue(world, kept)[1]:
            yield f"{intent} has ended, and has a live order."
        own = [r for r in children if (r.role == "entry") == intent.has_entry]
        sent = sum(r.quantity for r in own if r.status not in NEVER_EXISTED)
        with world.unwatched():
            decision = Decision.objects.get(pk=row.decision_id)
        kept_share = 0 if decision.released_at else decision.charge / decision.value
        filled = at_the_venue(world, own)[0]
        if not filled - LOT / 9 <= kept_share * intent.terms.quantity <= sent + LOT / 9:
            yield f"{intent} keeps {kept_share} of its value, with {sent} sent and {filled} filled."
        if Decimal(row.filled) != filled:
            yield f"{intent} shows {row.filled} filled, not {filled}."
