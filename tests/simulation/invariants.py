"""What must hold, and when. Each invariant yields a sentence for whatever it finds wrong."""

from collections import Counter, defaultdict
from datetime import timedelta
from decimal import Decimal

from django.db import connection

import orders.ledger.verify
import paper.verify
import riskguard.usage.verify
from orders.controls.kill_progress import report_on
from orders.ledger import chain_heads
from orders.ledger.booking import UNSURE
from orders.models import Break, Cancellation, Entry, Fill, Kill, Order, Position, Transfer
from paper.models import Hold, PaperOrder, Wallet
from riskguard.models import DayTotal, Decision
from sibyl.core.models import Event
from tests.simulation.truth import EXCHANGE_ACCOUNTS, FINAL, NEVER_EXISTED, WORKING

SEND_WINDOW = timedelta(seconds=10)
WAIT_FOR_A_CANCEL = timedelta(seconds=15)
OPENING = {"USDT": Decimal(24_850), "BTC": Decimal("0.84"), "ETH": Decimal("8.2")}
FEE = Decimal("0.001")

MOMENTS = {
    *("step", "refusal", "admission", "departure", "place", "cancel", "kill report"),
    *("bots' cancels", "tracked", "imported", "compared", "end"),
    *("start", "child", "close", "left alone", "plans settled"),
}
INVARIANTS = defaultdict(list)


def at(moment, scenario=None):
    """Without a scenario, it holds in the runs of orders and of plans alike."""
    assert moment in MOMENTS, f"No run checks at {moment!r}, so the invariant could never fail."

    def register(invariant):
        for each in [scenario] if scenario else ["orders", "plans"]:
            INVARIANTS[each, moment].append(invariant)
        return invariant

    return register


def at_the_venues(world):
    """Client id, status, filled and cost of each order that a venue holds, by its id there."""
    held = {
        venue_id: (resting.now.client_id, resting.now.status, resting.now.filled, resting.now.cost)
        for venue_id, resting in world.exchange.orders.items()
    }
    for row in world.records[PaperOrder]:
        filled = row.quantity if row.state == "filled" else 0
        held[f"demo-{row.id}"] = (row.client_id, row.state, filled, filled * (row.fill_price or 0))
    return held


def position_of(world, ticket):
    """What the record shows of its trader's position in its asset, on its account."""
    place = (ticket.trader, ticket.account, ticket.symbol)
    theirs = {
        row.id: (row, 1 if other.side == "buy" else -1)
        for row in world.records[Order]
        if (other := world.truth.tickets.get(row.idempotency_key))
        and (other.trader, other.account, other.symbol) == place
    }
    opening = OPENING[ticket.symbol.split("/")[0]] * (ticket.account == "demo")
    return position_after(world, theirs, opening)


def position_after(world, theirs, position):
    """`theirs` has each order's row and its sign, by its id.

    A sale of more than was bought leaves nothing, so the order of the fills matters. What has
    filled but is not booked yet comes last: sales first, which gives the most it can be.
    """
    fills = sorted(
        (fill for fill in world.records[Fill] if fill.order_id in theirs),
        key=lambda fill: (fill.counted_at, fill.id),
    )
    unbooked = [
        sign * max((row.filled or 0) - sum(f.quantity for f in fills if f.order_id == row.id), 0)
        for row, sign in theirs.values()
    ]
    booked = (theirs[f.order_id][1] * f.quantity - f.fee * (f.fee_asset != "USDT") for f in fills)
    for change in [*booked, *sorted(unbooked)]:
        position = max(position + change, Decimal(0))
    return position


@at("admission")
def exits_never_exceed_the_position(world, ticket, actor):
    if not ticket.is_exit:
        return
    place, selling = (ticket.trader, ticket.account, ticket.symbol, "sell"), ticket.quantity
    for row in world.records[Order]:
        other = world.truth.tickets.get(row.idempotency_key)
        is_live = row.status in (*WORKING, "awaiting_cancel")
        if is_live and other and other not in (ticket, ticket.replaces):
            is_here = (other.trader, other.account, other.symbol, other.side) == place
            selling += (row.quantity - (row.filled or 0)) * is_here
    if ticket.side != "sell" or selling > position_of(world, ticket):
        yield f"With {ticket}, {selling} is being sold of {position_of(world, ticket)}."


@at("admission")
def a_large_order_is_admitted_only_by_its_approval(world, ticket, actor):
    world.tally["approval"] += actor.approving
    if ticket.value > world.truth.approval_above[ticket.profile] and not actor.approving:
        yield f"Nobody approved {ticket}."
    if ticket.was_declined:
        yield f"{ticket} was declined."


@at("kill report")
def a_kill_is_clear_only_when_the_venues_are(world, report):
    doomed = world.truth.kills[report.kill.pk]
    world.tally["clear kill"] += bool(doomed) and report.is_clear
    for client_id, status, *_ in at_the_venues(world).values():
        # Not only when it is clear, which mostly waits for discovery too.
        if not report.left and client_id in doomed and status == "open":
            yield f"{client_id} is open."


@at("cancel")
def a_kill_cancels_only_what_it_targeted(world, order):
    row = next(row for row in world.records[Order] if row.client_order_id == order.client_id)
    by_kills = (row.id, world.second_officer.pk)
    attempts = sum((r.order_id, r.reviewer_id) == by_kills for r in world.records[Cancellation])
    world.tally["cancel by a kill"] += bool(attempts)
    world.tally["repeated cancel by a kill"] += attempts > 1
    # An order that was marked not placed is a target too, in case it turns up.
    is_doomed = any(order.client_id in doomed for doomed in world.truth.kills.values())
    if attempts and not is_doomed and row.id not in world.truth.given_up:
        yield f"A kill canceled {order.client_id}."


@at("bots' cancels")
def every_order_that_a_bot_canceled_ends(world):
    for row in world.records[Order]:
        if row.id in world.truth.canceled_by_bots and row.status in ("open", "submitted"):
            yield f"A bot asked to cancel {row}."


@at("tracked")
def every_kill_finishes(world):
    """But for an order that no venue has, which only an officer can settle."""
    running = world.truth.kills.keys() - world.truth.stopped_kills
    doomed = {client_id for kill_id in running for client_id in world.truth.kills[kill_id]}
    arrived = {client_id: status for client_id, status, *_ in at_the_venues(world).values()}
    left = set()
    for row in world.records[Order]:
        if row.client_order_id in doomed and row.status in WORKING:
            left.add(row.client_order_id)
            if row.client_order_id in arrived and row.id not in world.truth.given_up:
                yield f"{row} is {arrived[row.client_order_id]} at its venue."
    for kill_id in sorted(running):
        if not (left & world.truth.kills[kill_id] or world.truth.given_up):
            with world.unwatched():
                is_finished = report_on(Kill.objects.get(pk=kill_id)).is_finished
            if not is_finished:
                yield f"The kill {kill_id} does not say that it has finished."


@at("admission")
def only_what_was_asked_for_is_admitted(world, ticket, actor):
    if not (actor.typed_phrase or ticket.profile in world.truth.waived):
        yield f"Nobody confirmed {ticket}."
    if ticket.account in world.truth.inactive:
        yield f"{ticket} is on an inactive account."


@at("admission")
@at("departure")
def nothing_is_admitted_under_a_freeze(world, ticket, actor=None):
    for freeze in world.truth.freezes.values():
        if freeze.stops(ticket):
            yield f"{ticket} got past {freeze}."


@at("admission")
def no_budget_is_exceeded(world, ticket, actor):
    """Judged at admission, as a lowered limit or an order that turns up may overdraw one."""
    status = {row.idempotency_key: row.status for row in world.records[Order]}
    day = world.now.date()
    for limits, others, is_own in world.truth.budgets(ticket):
        counted = [ticket, *others]
        ages = [world.now - each.admitted_at for each in counted]
        today = [
            each
            for each in counted
            if each.admitted_at.date() == day and status[each.key] not in NEVER_EXISTED
        ]
        used = {
            "max_order_value": ticket.value,
            "max_orders_per_minute": sum(0 <= age.total_seconds() < 60 for age in ages),
        }
        if not ticket.is_exit:
            working = (status[e.key] in WORKING for e in others if e is not ticket.replaces)
            used |= {"max_open_orders": 1 + sum(working), "max_orders_per_day": len(today)}
            if ticket.charge:
                added = sum(each.added[day] for each in counted)
                used["max_daily_value"] = sum(each.charge for each in today) + added
        elif is_own:
            limits["max_order_value"] = max(limits["max_order_value"], limits["max_exit_value"])
        if ticket.is_exit and ticket.by_token and ticket.charge:
            used["max_daily_exit_value"] = sum(e.charge for e in today if e.is_exit and e.by_token)
        for name, limit in limits.items():
            if used.get(name, 0) > limit:
                yield f"{ticket} takes {name} to {used[name]}, over {limit}."


@at("place")
def no_client_id_is_sent_twice(world, order):
    if world.truth.sends[order.client_id] > 1:
        yield f"{order.client_id} left again."


@at("place", scenario="orders")
def nothing_is_sent_unadmitted(world, order):
    ticket = world.actor.confirming
    if connection.in_atomic_block or ticket is None or ticket.admitted_at is None:
        yield f"{order} left with no admission committed."
        return
    if ticket.admitted_by is not world.actor:
        yield f"{order} left, but not with the request that admitted it."
    terms = ("symbol", "side", "limit_price", "trigger_price", "time_in_force", "post_only")
    fits = (
        order.quantity <= ticket.quantity if ticket.replaces else order.quantity == ticket.quantity
    )
    if not fits or any(getattr(order, term) != getattr(ticket, term) for term in terms):
        yield f"{order} left in place of {ticket}."
    row = next(row for row in world.records[Order] if row.idempotency_key == ticket.key)
    with world.unwatched():
        is_allowed = Decision.objects.filter(pk=row.decision_id, allowed=True).exists()
    if row.client_order_id != order.client_id or not is_allowed:
        yield f"{order} left, but the record is {row}."


@at("place", scenario="orders")
def nothing_is_sent_late(world, order):
    ticket = world.actor.confirming
    allowed = SEND_WINDOW + (WAIT_FOR_A_CANCEL if ticket.replaces else timedelta(0))
    if (age := world.now - ticket.admitted_at) > allowed:
        yield f"{order.client_id} left {age} after its admission."


@at("departure")
def a_replacement_never_exceeds_the_reported_remainder(world, ticket):
    if ticket.replaces is None:
        return
    old = next(row for row in world.records[Order] if row.idempotency_key == ticket.replaces.key)
    world.tally["replacement"] += 1
    world.tally["replacement cut short"] += ticket.sent_quantity < ticket.quantity
    # What its own request was told. A rival's report may still be on its way to the record.
    told = [
        report for report in ticket.admitted_by.told if report.venue_id == old.exchange_order_id
    ]
    filled = max([old.filled, *(report.filled or 0 for report in told)])
    if ticket.sent_quantity > ticket.total - filled:
        yield f"{ticket} is for {ticket.sent_quantity}, though {filled} had filled."
    if at_the_venues(world)[old.exchange_order_id][1] == "open":
        yield f"{ticket} leaves while {old} is live."


@at("departure")
def an_order_is_replaced_once(world, ticket):
    rivals = [each for each in world.truth.tickets.values() if each.replaces is ticket.replaces]
    if ticket.replaces and sum(each.sent_quantity is not None for each in rivals) > 1:
        yield f"{ticket.replaces} is replaced twice."


@at("cancel")
def a_cancel_is_committed_and_sent_once(world, order):
    row = next(row for row in world.records[Order] if row.client_order_id == order.client_id)
    attempts = sum(
        r.order_id == row.id and bool(r.submitted_at) for r in world.records[Cancellation]
    )
    if connection.in_atomic_block or world.truth.cancels[order.client_id] > attempts:
        yield f"A cancel of {order.venue_id} left with no attempt of its own committed."


@at("refusal")
def an_error_means_that_nothing_was_sent(world, problem):
    if world.actor.has_sent:
        yield f"A request left, and the caller was told {problem.code}."


@at("step")
def filled_never_falls_and_nothing_reopens(world):
    for row in world.records[Order]:
        was = world.truth.before.get(row.id, row)
        world.truth.before[row.id] = row
        if row.status in ("not_placed", "closed"):
            world.truth.given_up.add(row.id)
        if row.status != was.status:
            world.tally[f"moved: {was.status} to {row.status}"] += 1
        if (row.filled or 0) < (was.filled or 0):
            yield f"{row.exchange_order_id} fell from {was.filled} to {row.filled}."
        if was.status in FINAL and row.status not in (was.status, "filled"):
            yield f"{row.exchange_order_id} went from {was.status} to {row.status}."


@at("step")
def the_record_says_only_what_the_venue_showed(world):
    held = at_the_venues(world)
    arrived = {client_id for client_id, *_ in held.values()}
    for row in world.records[Order]:
        if row.status in ("rejected", "withdrawn") and row.client_order_id in arrived:
            yield f"The venue has {row}."
        shown = world.truth.shown.get(row.exchange_order_id, ())
        if row.status in ("open", "filled", "canceled", "expired") and not (
            any(report.status == row.status for report in shown)
            and any((report.filled, report.cost) == (row.filled, row.cost) for report in shown)
            and any((r.quantity, r.limit_price) == (row.quantity, row.limit_price) for r in shown)
        ):
            yield f"No report showed {row}."
        if row.cancel_state == "confirmed" and row.status not in FINAL:
            yield f"The cancel of {row} is confirmed."


@at("step")
def each_order_is_on_record_once(world):
    held, seen = at_the_venues(world), set()
    for row in world.records[Order]:
        if (venue_id := row.exchange_order_id) is None:
            continue
        client_id = held[venue_id][0]
        if venue_id in seen:
            yield f"Two orders have the id {venue_id}."
        if row.client_order_id != (client_id if client_id in world.truth.sends else None):
            yield f"{row} is attached to the order with the client id {client_id}."
        seen.add(venue_id)


@at("step")
def each_fill_is_real_and_booked_once(world):
    real = _real_fills(world)
    for row in world.records[Fill]:
        terms = (row.exchange_order_id, row.quantity, row.price)
        if real.pop(row.exchange_fill_id, None) != terms:
            yield f"{row} is invented or repeated."


@at("step", scenario="orders")
def the_days_totals_add_up(world):
    counted, value = Counter(), Counter()
    for row in world.records[Order]:
        ticket = world.truth.tickets.get(row.idempotency_key)
        if ticket and ticket.admitted_at and row.status not in NEVER_EXISTED:
            key = (ticket.trader.pk, ticket.account, ticket.symbol, ticket.admitted_at.date())
            counted[key] += 1
            value[key] += ticket.charge
        for day, added in ticket.added.items() if ticket else ():
            value[ticket.trader.pk, ticket.account, ticket.symbol, day] += added
    stored = {
        (row.trader_id, row.account_id, row.symbol, row.day_start.date()): (row.orders, row.value)
        for row in world.records[DayTotal]
    }
    for key in [*value, *stored]:
        if stored.get(key) != (counted[key], value[key]):
            yield f"{key} is charged {stored.get(key)}, not {(counted[key], value[key])}."


@at("step")
def wallets_and_holds_add_up(world):
    totals = {(trader.pk, asset): OPENING[asset] for trader in world.traders for asset in OPENING}
    stored = totals | {(row.trader_id, row.asset): row.total for row in world.records[Wallet]}
    due = {}
    for row in world.records[PaperOrder]:
        base, cash = ((row.trader_id, asset) for asset in row.symbol.split("/"))
        if row.state == "filled":
            bought = row.quantity if row.side == "buy" else -row.quantity
            price = row.fill_price
            if row.limit_price and (price - row.limit_price) * bought > 0:
                yield f"{row} has filled beyond its limit."
            totals[base] += bought
            totals[cash] -= bought * price + row.quantity * price * FEE
        elif row.state == "open" and row.side == "buy":
            due[row.id] = (cash, row.quantity * (row.limit_price or row.trigger_price) * (1 + FEE))
        elif row.state == "open":
            due[row.id] = (base, row.quantity)
    holds = {
        row.order_id: ((row.trader_id, row.asset), row.amount)
        for row in world.records[Hold]
        if row.released_at is None
    }
    if stored != totals:
        yield f"The wallets have {stored}; the fills give {totals}."
    if holds != due:
        yield f"The holds are {holds}; the open orders need {due}."
    for wallet, amount in holds.values():
        totals[wallet] -= amount
        if totals[wallet] < 0:
            yield f"More is held than the wallet {wallet} has."


@at("tracked")
def every_order_agrees_with_its_venue(world):
    rows = world.records[Order]
    ours = {row.client_order_id: row for row in rows if row.client_order_id}
    imported = {row.exchange_order_id: row for row in rows if row.origin == "imported"}
    for venue_id, (client_id, *state) in at_the_venues(world).items():
        row = ours.get(client_id) or imported.get(venue_id)
        if row is None and client_id in world.truth.sends:
            yield f"{venue_id} is not on record."
        resting = world.exchange.orders.get(venue_id)
        if row and resting and row.quantity != resting.now.quantity:
            yield f"{venue_id} is for {resting.now.quantity}, but on record as {row}."
        if row and [row.exchange_order_id, row.status, row.filled, row.cost] != [venue_id, *state]:
            yield f"{venue_id} is {state} at the venue, but on record as {row}."


@at("tracked")
def nothing_is_left_half_done(world):
    for row in world.records[Order]:
        if "submitting" in (row.status, row.cancel_state) or row.status == "awaiting_cancel":
            yield f"{row} is still submitting."
        settled = "filled" if row.status == "filled" else "confirmed"
        if row.status in FINAL and row.cancel_state not in ("", settled):
            yield f"The cancel of {row} is not settled."


@at("imported")
def discovery_and_history_are_whole(world):
    known = {row.exchange_order_id: row.id for row in world.records[Order]}
    for venue_id, resting in world.exchange.orders.items():
        is_recent = world.now - resting.now.created_at < timedelta(hours=23)
        if venue_id not in known and (resting.is_open or is_recent):
            yield f"{venue_id} was not discovered."
    booked = {row.exchange_fill_id: row.order_id for row in world.records[Fill]}
    for fill_id, (venue_id, *_) in _real_fills(world).items():
        if fill_id not in booked or booked[fill_id] != known.get(venue_id):
            yield f"The fill {fill_id} is not booked to its order."
    yield from every_order_agrees_with_its_venue(world)


@at("step")
def no_position_is_negative(world):
    for row in world.records[Position]:
        if Decimal(row.figures.get("quantity", 0)) < 0:
            yield f"{row} is negative."


@at("compared")
def the_books_equal_the_venues_balances(world):
    for account in EXCHANGE_ACCOUNTS:
        books = Counter()
        for row in world.records[Position]:
            if row.account_id == account:
                books[row.asset] += Decimal(row.figures.get("quantity", 0))
        if books != (balances := world.exchange.balances(account)):
            yield f"{account} has {balances}, but its books have {books}."


@at("end")
def the_books_equal_the_wallets(world):
    wallets = {(row.trader_id, row.asset): row.total for row in world.records[Wallet]}
    for row in world.records[Position]:
        total = wallets.get((row.trader_id, row.asset))
        if row.account_id == "demo" and total not in (
            None,
            Decimal(row.figures.get("quantity", 0)),
        ):
            yield f"{row} is not the wallet's {total}."


@at("compared")
def no_break_is_left_that_the_venue_explains(world):
    """A fill explains one, and so does a deposit or a withdrawal that the venue lists."""
    for found in Break.objects.select_related("ledger").order_by("pk"):
        account = found.ledger.account_id
        is_unlisted = not world.exchange.lists_movements(account) and any(
            movement.asset == found.asset for movement in world.exchange.movements[account]
        )
        if found.unexplained and not (is_unlisted or undoes_a_corrected_opening(world, found)):
            yield f"There is still {found}."


def undoes_a_corrected_opening(world, found):
    """An unread sale of just what was bought as the books opened looks like a double count."""
    openings = Entry.objects.filter(ledger=found.ledger, asset=found.asset, kind="opening")
    stands = openings.in_effect().filter(details__corrected=True).first()
    if stands is None:
        return False
    first = openings.earliest("pk")
    really_traded = any(
        found.asset in fill.symbol.split("/") and first.at <= fill.at <= first.recorded_at + UNSURE
        for resting in world.exchange.on(found.ledger.account_id)
        for fill in resting.now.executions
    )
    return really_traded and first.quantity - stands.quantity == found.unexplained


@at("end")
def the_books_verify(world):
    """Positions among them, which were posted as the fills came, in whatever order."""
    for books in (orders.ledger.verify, paper.verify, riskguard.usage.verify):
        yield from books.discrepancies()
    yield from chain_heads.faults()
    world.tally["break"] += Break.objects.count()
    world.tally["transfer"] += Transfer.objects.count()


@at("end")
def the_events_lead_to_the_record(world):
    events = list(Event.objects.order_by("pk"))
    last = {each.subject: each.state for each in events if "status" in each.state}
    for row in world.records[Order]:
        told = last.get(str(row.id), {})
        if (told.get("status"), Decimal(told.get("filled", -1))) != (
            row.status,
            -1 if row.filled is None else row.filled,
        ):
            yield f"The last event of {row} says {told}."
    fills = sorted(int(each.subject) for each in events if each.type == "fill.created")
    if fills != [row.id for row in world.records[Fill]]:
        yield f"The fills with an event are {fills}."


def _real_fills(world):
    fills = {
        fill.id: (fill.order_id, fill.quantity, fill.price)
        for resting in world.exchange.orders.values()
        for fill in resting.now.executions
    }
    for row in world.records[PaperOrder]:
        if row.state == "filled":
            fills[f"demo-{row.id}"] = (f"demo-{row.id}", row.quantity, row.fill_price)
    return fills
