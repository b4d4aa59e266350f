"""Attaching an unknown order to the venue id that an officer found for it."""

from dataclasses import replace
from decimal import Decimal

from orders.imports.external_orders import SAME_TIME
from orders.lifecycle.client_ids import is_ours
from orders.lifecycle.selectors import as_venue_order, reread
from orders.lifecycle.transitions import log
from orders.models import Fill, Order
from orders.models.statuses import UNLOCATED, Status
from orders.tracking.apply_report import observe
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.parsing import is_id
from orders.venues.types import Report
from sibyl.access.models import User
from sibyl.access.roles import require_officer
from sibyl.core.amounts import readable
from sibyl.core.errors import Conflict, Invalid, required_text
from sibyl.core.locks import write_lock

TERMS = {
    "symbol": "market",
    "side": "side",
    "quantity": "quantity",
    "limit_price": "limit price",
    "trigger_price": "trigger price",
    "time_in_force": "time in force",
    "post_only": "post-only",
}


def attach_venue_id(*, officer: User, order: Order, venue_id: str, note: str = "") -> Order:
    """Attach an id that an officer found, if the venue's order under it matches in every term.

    A venue can change a client id, as Binance does at an amendment. But an identical order
    placed by hand has the same terms too, so that takes the officer's note.
    """
    require_officer(officer)
    if order.status not in (Status.UNKNOWN, Status.NOT_PLACED):
        raise Conflict("wrong_state", f"This order is {order.status}, not unknown.")
    if not is_id(venue_id := venue_id.strip()):
        raise Invalid("invalid_input", "That is not an order id.")
    venue = venue_for(order.account, order.trader)
    report = venue.read(replace(as_venue_order(order), venue_id=venue_id))
    if report is None or report.venue_id != venue_id:
        raise Invalid("not_at_venue", f"{venue.name} shows no {order.symbol} order with this id.")
    if differences := _differences(venue, report, order):
        raise Invalid("does_not_match", f"That order differs from this one: {differences}.")
    message = f"An officer found it at the venue, with the id {venue_id}."
    if not _has_our_client_id(venue, report, order):
        _require_may_be_ours(venue, report, order, note)
        message += f" Its client id differs there: “{required_text(note, 'note')}”."
    with write_lock():
        order = reread(order)
        same_id = {"account": order.account, "symbol": order.symbol, "exchange_order_id": venue_id}
        holder = Order.objects.filter(**same_id).first()
        if order.status not in UNLOCATED or (holder and holder.client_order_id):
            raise Conflict("wrong_state", "An order in Sibyl has this id already.")
        if holder:
            _remove_imported_copy(holder)
            message += " It takes the place of the copy that discovery had imported."
        log(order, message, officer)
        observe(order, replace(report, client_id=None))
    return order


def _differences(venue: Venue, report: Report, order: Order) -> str:
    """Describe the terms in which the venue's report differs from the order or is incomplete."""
    found = []
    for term, title in TERMS.items():
        theirs, ours = getattr(report, term), getattr(order, term)
        may_be_unstated = term in venue.unreported or term in ("time_in_force", "post_only")
        if theirs != ours and not (theirs is None and may_be_unstated):
            found.append(f"its {title} is {_shown(theirs)}, not {_shown(ours)}")
    return "; ".join(found)


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return readable(value) if isinstance(value, Decimal) else str(value or "none")


def _has_our_client_id(venue: Venue, report: Report, order: Order) -> bool:
    with_an_id = [report] if report.client_id else venue.search(as_venue_order(order))
    ours = (report.venue_id, order.client_order_id)
    return any((each.venue_id, each.client_id) == ours for each in with_an_id)


def _require_may_be_ours(venue: Venue, report: Report, order: Order, note: str) -> None:
    sent_at = order.submitted_at or order.created_at
    if report.client_id and is_ours(report.client_id):
        why = "its client id is that of another order of Sibyl's."
    elif report.created_at and report.created_at < sent_at - SAME_TIME:
        why = f"its time is {report.created_at:%Y-%m-%d %H:%M:%S} UTC, before this one was sent."
    elif any(getattr(order, term) and not getattr(report, term) for term in venue.unreported):
        why = f"its client id, and {venue.name} does not state enough terms to compare."
    elif not note.strip():
        why = "its client id. If you are sure that it is this order, add a note that says why."
    else:
        return
    raise Invalid("does_not_match", f"That order differs from this one: {why}")


def _remove_imported_copy(copy: Order) -> None:
    """Delete the imported duplicate, but keep its fills for the original order to claim."""
    Fill.objects.filter(order=copy).update(order=None)
    copy.events.all().delete()
    copy.delete()
