"""Apply a venue's order report. Every report goes through `observe`."""

from datetime import timedelta

from django.utils import timezone

from orders.ledger.fills import book_fills, claim_fills, want_fills
from orders.lifecycle.order_events import announce
from orders.lifecycle.transitions import log, move
from orders.models import Order, Side
from orders.models.statuses import FINAL, UNLOCATED, CancelState, Status, may_move
from orders.tracking import schedule
from orders.tracking.amendments import follow_amendment
from orders.tracking.silence import note_if_unannounced
from orders.venues.types import Report
from sibyl.core import sql
from sibyl.core.amounts import readable, rounded_price
from sibyl.core.locks import needs_write_lock

# Fills can still arrive just after these, so such an order is read once more.
READ_ONCE_MORE = (Status.CANCELED, Status.EXPIRED)
LONGEST_LAG = timedelta(minutes=1)
MISMATCH = "The venue's report does not match this order. Look at it at the venue."
OUT_OF_DATE = "The venue sent an out-of-date report. The later one is kept."


@needs_write_lock
def observe(order: Order, report: Report) -> bool:
    """Apply a report to an order read under the write lock. Return False if it was unusable."""
    follow_amendment(order, report)
    if objection := _objection(order, report):
        if objection == OUT_OF_DATE and _is_merely_older(order):
            schedule.check_soon(order)
        else:
            schedule.back_off(order, objection, outage=False)
        return False

    found, is_new = "", order.status == Status.SUBMITTING
    if order.status in UNLOCATED:
        order.exchange_order_id = report.venue_id
        claim_fills(order)
        found = "" if is_new else "Found at the venue. "
    if report.status is None or report.filled is None:
        schedule.check_again(order, at_once=is_new)
        move(order, Status.SUBMITTED, f"{found}The venue gave it an id, but no state yet.")
        return False

    status, before = _status_in(order, report), (order.cost, order.polling.last_error)
    has_moved, has_risen = may_move(order.status, status), report.filled != order.filled
    if order.status == Status.OPEN and (has_moved or has_risen):
        note_if_unannounced(order)
    if report.cost is not None or has_risen:
        order.cost = report.cost
    had_fired = order.has_fired
    order.filled, order.observed_at = report.filled, timezone.now()
    has_fired = bool(report.is_triggered) and not order.is_triggered
    order.is_triggered |= has_fired
    if status not in FINAL or (status in READ_ONCE_MORE and (has_moved or has_risen)):
        schedule.check_again(order, at_once=is_new)
    else:
        schedule.stop_checking(order)
    book_fills(order.account, report.executions, order)
    if has_risen and order.filled:
        want_fills(order)
        if order.side == Side.SELL and not order.plan_id:
            sql.wake_plans_selling(order.account_id, order.base, timezone.now())

    fired = "The stop has fired. " * (order.has_fired and not had_fired)
    if has_moved:
        news = _in_words(order, status) + _resolve_cancel(order, status)
        move(order, status, found + fired + news)
    elif has_risen:
        log(order, f"{fired}{_progress(order)} filled.")
    elif has_fired:
        log(order, "The stop has fired.")
    else:
        order.save_changes()
        if (order.cost, order.polling.last_error) != before:
            announce(order)
    return True


def _is_merely_older(order: Order) -> bool:
    """Reads overtake each other, and a venue's servers lag. Only a lasting lag is a mismatch."""
    has_no_checks_left = order.status in FINAL and not order.polling.next_check_at
    age = timezone.now() - (order.observed_at or order.created_at)
    return has_no_checks_left or age < LONGEST_LAG


def is_no_news(order: Order, report: Report) -> bool:
    """Whether the report shows this open order unchanged, so `observe` would only note the time."""
    stands = (order.status, order.filled, order.cost, "")
    is_same = (report.status, report.filled, report.cost, order.polling.last_error) == stands
    has_more = report.executions or (report.is_triggered and not order.is_triggered)
    return is_same and not has_more and describes(report, order)


def describes(report: Report, order: Order) -> bool:
    """Whether everything that the report states agrees with the order."""
    # The client id only finds an order: Binance changes it when one is amended or canceled.
    stated = [
        (report.venue_id, order.exchange_order_id)
        if order.exchange_order_id
        else (report.client_id, order.client_order_id),
        (report.symbol, order.symbol),
        (report.side, order.side),
        (report.quantity, order.quantity),
        (report.limit_price, order.limit_price),
        (report.trigger_price, order.trigger_price),
    ]
    return all(theirs is None or theirs == ours for theirs, ours in stated)


def _objection(order: Order, report: Report) -> str | None:
    is_possible = report.filled is None or 0 <= report.filled <= order.quantity
    if not (order.can_be_read and describes(report, order) and is_possible):
        return MISMATCH
    if report.status is None or report.filled is None:
        return None if order.status in UNLOCATED else "The venue's report gave no state."
    if order.status == Status.REJECTED and report.filled:
        return "The venue reports a fill on an order that it rejected. Look at it at the venue."
    reopens = order.status in FINAL and report.status not in FINAL and report.filled == order.filled
    if report.filled < (order.filled or 0) or reopens:
        return OUT_OF_DATE
    return None


def _status_in(order: Order, report: Report) -> Status:
    assert report.status
    if report.filled == order.quantity:
        return Status.FILLED
    # Any other finished order was not fully filled, whatever status the venue gives it.
    if report.status == Status.FILLED or (report.status == Status.REJECTED and report.filled):
        return Status.CANCELED
    return report.status


def _resolve_cancel(order: Order, status: Status) -> str:
    if not order.cancel_state or status not in FINAL:
        return ""
    too_late = status == Status.FILLED
    order.cancel_state = CancelState.FILLED if too_late else CancelState.CONFIRMED
    order.cancellations.exclude(state="").update(state=order.cancel_state)
    return " The cancel came too late." if too_late else ""


def _in_words(order: Order, status: Status) -> str:
    if status == Status.FILLED:
        price = order.average_price
        shown = price and rounded_price(price, order.price_step)
        about = "about " * (shown != price)
        at = f" at an average of {about}{readable(shown)} {order.quote}" if shown else ""
        return f"Filled: {readable(order.quantity)} {order.base}{at}."
    filled = _progress(order) if order.filled else "nothing"
    return f"{status.label} at the venue, with {filled} filled."


def _progress(order: Order) -> str:
    return f"{readable(order.filled or 0)} of {readable(order.quantity)} {order.base}"
