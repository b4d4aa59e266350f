"""Import the orders that a venue lists."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal

from django.db.models import QuerySet
from django.utils import timezone

from orders.imports.outside_trading import report_outside
from orders.ledger.fills import claim_fills
from orders.lifecycle.client_ids import is_ours, sender_of
from orders.lifecycle.selectors import all_orders
from orders.lifecycle.transitions import log, named
from orders.models import Order, OrderType, Origin, Side, TimeInForce
from orders.models.statuses import FINAL, UNLOCATED, Status
from orders.tracking.amendments import is_renamed
from orders.tracking.apply_report import describes, is_no_news, observe
from orders.tracking.fetch_order import matches_fully
from orders.venues.base import Venue
from orders.venues.types import Report, T
from sibyl.access.models import Account
from sibyl.core.audit import SIBYL, record
from sibyl.core.batches import in_batches
from sibyl.core.locks import needs_write_lock
from sibyl.core.order_types import order_type_of
from sibyl.core.sql import BATCH_SIZE

SAME_TIME = timedelta(minutes=1)


def with_news(account: Account, reports: Sequence[Report]) -> list[Report]:
    """Leave out the reports that would change nothing, which most do. It needs no lock."""
    ours = Order.objects.filter(account=account).order_by()
    # Each pass lists the whole day's finished orders again, too many to load as models.
    rows = _listed(ours.values_list("symbol", "exchange_order_id", "status", "filled"), reports)
    filled = {
        (symbol, venue_id): quantity
        for symbol, venue_id, status, quantity in rows
        if status in FINAL
    }
    reports = [
        report
        for report in reports
        if (key := (report.symbol, report.venue_id)) not in filled
        or _has_filled_beyond(report, filled[key])
    ]
    known: dict[object, Order] = {
        (order.symbol, order.exchange_order_id): order
        for order in _listed(ours.select_related("polling").defer("risk"), reports)
    }
    return [
        report
        for report in reports
        if not (order := known.get((report.symbol, report.venue_id)))
        or (_may_change(order, report) and not is_no_news(order, report))
    ]


def _listed(orders: QuerySet[Order, T], reports: Sequence[Report]) -> Iterator[T]:
    for batch in in_batches(reports, BATCH_SIZE):
        yield from orders.filter(exchange_order_id__in=[each.venue_id for each in batch])


def _may_change(known: Order, report: Report) -> bool:
    has_news = known.status not in FINAL or _has_filled_beyond(report, known.filled)
    return has_news and known.polling.is_enabled and report.status is not None


def _has_filled_beyond(report: Report, filled: Decimal | None) -> bool:
    return (report.filled or 0) > (filled or 0)


@needs_write_lock
def take_in(account: Account, venue: Venue, report: Report) -> bool:
    """Update the order that the report is about, or add it. True if it was added."""
    ours = all_orders().filter(account=account)
    # Some venues number each market's orders separately.
    same_id = ours.filter(exchange_order_id=report.venue_id).order_by()
    matches = (each for each in same_id if each.symbol == report.symbol or is_renamed(each, report))
    if known := next(matches, None):
        if _may_change(known, report):
            observe(known, report)
        return False
    sent = ours.filter(client_order_id=report.client_id).first() if report.client_id else None
    if sent and sent.status in UNLOCATED:
        if matches_fully(venue, report, sent):
            observe(sent, report)
        return False
    if report.client_id is None and any(
        _may_be(report, order) for order in ours.filter(status__in=UNLOCATED)
    ):
        return False
    is_added = _add(account, report)
    if sent and is_added:
        # Sibyl recorded its order as rejected or never sent, or has it under another venue id.
        reason = (
            f"The venue lists order {report.venue_id} with its client id. It is shown as imported."
        )
        alert = f"The venue contradicts an order on {account}"
        record("order_in_doubt", actor=SIBYL, subject=named(sent), reason=reason, alert=alert)
    return is_added


def _may_be(report: Report, unlocated: Order) -> bool:
    """Whether a report without a client id may be this order of Sibyl's, not an external one."""
    sent_at = unlocated.submitted_at or unlocated.created_at
    return (
        describes(report, unlocated) and abs((report.created_at or sent_at) - sent_at) < SAME_TIME
    )


def _add(account: Account, report: Report) -> bool:
    # An order for an amount to spend has no quantity until it has ended.
    quantity = report.quantity or (report.filled if report.status in FINAL else None)
    if not (quantity and report.symbol and report.side in Side.values):
        return False
    now = timezone.now()
    order = Order(
        account=account,
        origin=Origin.IMPORTED,
        status=Status.SUBMITTED,
        created_at=min(report.created_at or now, now),
        expires_at=now,
        symbol=report.symbol,
        side=report.side,
        order_type=_type_of(report),
        quantity=quantity,
        limit_price=report.limit_price,
        trigger_price=report.trigger_price,
        time_in_force=report.time_in_force if report.time_in_force in TimeInForce.values else "GTC",
        post_only=bool(report.post_only),
        exchange_order_id=report.venue_id,
    )
    if not _adopt(order, report):
        log(order, "Found at the venue. It was not placed through Sibyl.")
        report_outside(account, order, order.created_at)
    order.polling.change(next_check_at=now)
    claim_fills(order)
    if report.status:
        observe(order, report)
    if order.origin == Origin.IMPORTED and order.status in FINAL:
        # Discovery lists it again anyway, and there may be thousands.
        order.polling.change(next_check_at=None)
    return True


def _type_of(report: Report) -> str:
    by_prices = order_type_of(report.limit_price, report.trigger_price)
    return by_prices if report.order_type in (by_prices, None) else OrderType.OTHER


def _adopt(order: Order, report: Report) -> bool:
    """Adopt an order that this install sent, but that the restored database has no record of."""
    client_id = report.client_id or ""
    if not is_ours(client_id) or Order.objects.filter(client_order_id=client_id).exists():
        return False
    # Storing the client id stops its idempotency key from being sent again, whoever sent it.
    order.client_order_id = client_id
    trader = sender_of(client_id)
    if trader is None or order.order_type == OrderType.OTHER:
        message = "Sibyl sent it, but this database cannot tell for whom, or on what terms."
    else:
        order.origin, order.is_adopted, order.trader = Origin.LOCAL, True, trader
        order.submitted_at, order.idempotency_key = order.created_at, f"adopted:{client_id}"
        message = "Adopted: Sibyl sent it, but this database had no record of it."
    message += " It used no budget here."
    log(order, message)
    alert = f"An order that Sibyl had no record of was adopted on {order.account_id}"
    record("order_adopted", actor=SIBYL, subject=named(order), reason=message, alert=alert)
    return True
