"""An officer's last word on an order that Sibyl cannot follow by itself."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from orders import schedule
from orders.models import Order
from orders.observe import observe
from orders.refresh import matches_fully, refresh_order
from orders.selectors import as_venue_order, reread
from orders.statuses import UNLOCATED, Status
from orders.timeline import log, move
from orders.venues import venue_for
from orders.venues.parsing import is_id
from sibyl.access.models import User
from sibyl.access.tokens import require_officer
from sibyl.core.errors import Conflict, Invalid, Problem
from sibyl.core.locks import write_lock

PATIENCE = timedelta(minutes=5)
SEARCH_AFTERWARDS = timedelta(days=1)


def mark_not_placed(*, officer: User, order: Order, note: str) -> Order:
    """Give the budget back and unblock the trader. If the order turns up, the evidence wins."""
    _look_once_more(officer, order, note)
    with write_lock():
        order, now = reread(order), timezone.now()
        if order.status != Status.UNKNOWN or order.submitted_at is None:
            raise Conflict("wrong_state", f"This order is {order.status}, not unknown.")
        if now < order.submitted_at + PATIENCE:
            raise Conflict("too_soon", "Wait until five minutes after the order was sent.")
        order.search_until, order.tracking = now + SEARCH_AFTERWARDS, True
        move(order, Status.NOT_PLACED, f"Marked as not placed: {note.strip()}", officer)
    return order


def attach_venue_id(*, officer: User, order: Order, venue_id: str) -> Order:
    """Attach an id that an officer found, if the venue's order under it matches in every term."""
    require_officer(officer)
    if order.status not in (Status.UNKNOWN, Status.NOT_PLACED):
        raise Conflict("wrong_state", f"This order is {order.status}, not unknown.")
    if not is_id(venue_id := venue_id.strip()):
        raise Invalid("invalid_input", "That is not an order id.")
    venue = venue_for(order.account, order.trader)
    report = venue.read(replace(as_venue_order(order), venue_id=venue_id))
    if report is None or report.venue_id != venue_id:
        raise Invalid("not_at_venue", f"{venue.name} shows no {order.symbol} order with this id.")
    # A twin placed by hand has the same terms, so only the client id tells them apart.
    with_our_id = [report] if report.client_id else venue.search(as_venue_order(order))
    is_ours = any(
        (each.venue_id, each.client_id) == (venue_id, order.client_order_id) for each in with_our_id
    )
    if not (is_ours and matches_fully(venue, report, order)):
        detail = "That order differs from this one in client id, market, side, quantity or price."
        raise Invalid("does_not_match", detail)
    with write_lock():
        order = reread(order)
        holders = Order.objects.filter(account=order.account, exchange_order_id=venue_id)
        if order.status not in UNLOCATED or holders.filter(symbol=order.symbol).exists():
            raise Conflict("wrong_state", "An order in Sibyl has this id already.")
        log(order, f"An officer found it at the venue, with the id {venue_id}.", officer)
        observe(order, report)
    return order


def close_order(*, officer: User, order: Order, note: str) -> Order:
    """Stop following an order that its venue forgot or contradicts. It keeps its budget."""
    _look_once_more(officer, order, note)
    with write_lock():
        order = reread(order)
        if not (order.is_in_doubt and order.is_working):
            raise Conflict("wrong_state", "The venue does not contradict this order.")
        schedule.stop_checking(order)
        move(order, Status.CLOSED, f"Closed without the venue's last word: {note.strip()}", officer)
    return order


def _look_once_more(officer: User, order: Order, note: str) -> None:
    require_officer(officer)
    if not note.strip():
        raise Invalid("invalid_input", "Write down what you saw at the venue.")
    with suppress(Problem):
        refresh_order(order)
