"""Reading one order from its venue, for the tracker or for a person."""

from orders.ledger import marks
from orders.lifecycle.selectors import as_venue_order, reread
from orders.models import Order
from orders.models.statuses import UNLOCATED
from orders.tracking import schedule
from orders.tracking.apply_report import describes, observe
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.types import Report
from sibyl.core.errors import Conflict, Problem
from sibyl.core.locks import write_lock


def refresh_order(order: Order, *, backs_off: bool = True, is_a_review: bool = False) -> Order:
    """Read the order by its venue id or, if it has none, recover it by its client id.

    It never sends or cancels. It works under a freeze, on an inactive account, and while live
    trading is off. A failed read is raised. Unless `backs_off` is false, it is also noted on the
    order, and uses up one of the tracker's tries.
    """
    if not order.can_be_read:
        raise Conflict("wrong_state", f"This order is {order.status}: the venue never held it.")
    venue = venue_for(order.account, order.trader)
    try:
        if not is_a_review:  # On Demo this can fill the order, which a review must never do.
            venue.catch_up(as_venue_order(order))
        answer = _recover(venue, order) if order.status in UNLOCATED else _read(venue, order)
    except Problem as problem:
        if backs_off:
            with write_lock():
                outage = problem.code != "market_delisted"
                schedule.back_off(reread(order), problem.detail, outage=outage)
        raise

    if isinstance(answer, Report):
        marks.refresh_for_fills(order.account, answer.executions)
    with write_lock():
        current = reread(order)
        if isinstance(answer, Report):
            observe(current, answer)
        elif backs_off and current.status == order.status:  # No newer report has come meanwhile.
            schedule.back_off(current, answer, outage=False)
        schedule.end_outage(current.account)
    return current


def _read(venue: Venue, order: Order) -> Report | str:
    report = venue.read(as_venue_order(order))
    return report or f"{venue.name} did not find this order. That does not mean that it has ended."


def _recover(venue: Venue, order: Order) -> Report | str:
    """The one order that matches in every term, or why there is none."""
    candidates = venue.search(as_venue_order(order))
    with_our_id = [report for report in candidates if report.client_id == order.client_order_id]
    matches = [report for report in with_our_id if matches_fully(venue, report, order)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        return f"{venue.name} shows several orders with this client id. Look at them there."
    if with_our_id:
        return f"{venue.name} shows this client id on an order with other terms. Look at it there."
    return (
        f"{venue.name} has not shown this order so far. That does not prove that it is not there."
    )


def matches_fully(venue: Venue, report: Report, order: Order) -> bool:
    """Whether the report states every term that this venue can, and each as the order has it."""
    terms = {"symbol", "side", "quantity", "limit_price", "trigger_price"} - venue.unreported
    is_complete = all(getattr(report, term) == getattr(order, term) for term in terms)
    return is_complete and describes(report, order)
