"""A fresh review of an order that was never sent: an assistant's draft, or one that was refused."""

import uuid
from collections.abc import Callable

from django.db.models import Q, QuerySet

from orders.execution.close_preview import preview_close
from orders.execution.preview import preview_order, terms_of
from orders.execution.replace_preview import preview_replacement
from orders.lifecycle.selectors import all_orders
from orders.lifecycle.transitions import move
from orders.models import Order, Plan
from orders.models.plans import TAKEN
from orders.models.statuses import UNSENT, Status
from sibyl.access.models import User
from sibyl.core.errors import Conflict, Forbidden
from sibyl.core.locks import needs_write_lock, write_lock

# Statuses that leave a draft unused. An order awaiting approval uses it, as an officer can still
# send that order.
NOT_TAKEN = UNSENT - {Status.AWAITING_APPROVAL}


def review_again(*, trader: User, draft: Order) -> Order:
    return review_in_place_of(trader=trader, draft=draft, preview=lambda: _preview(draft))


def review_in_place_of(*, trader: User, draft: Order, preview: Callable[[], Order]) -> Order:
    """Replace the draft's review with a fresh one.

    A draft can be sent only once: if it has already become an order, return that order.
    """
    if draft.trader != trader:
        raise Forbidden("not_yours", "Only the trader whose draft this is can review it.")
    if taken := order_that_came_of(draft):
        return taken
    fresh = preview()
    with write_lock():
        Order.objects.filter(pk=fresh.pk).update(first_draft=root_of(draft))
        plan = _plans_made_of(draft).first()
        kept = order_that_came_of(draft) or fresh
        _lapse_reviews(draft, but_for=None if plan else kept.pk)
    if plan:
        raise _used_by(f"plan {plan.pk}")
    return kept


@needs_write_lock
def use_up_for(plan: Plan) -> None:
    """Make the plan the only thing that can still come of the order's draft that it replaces."""
    if not (draft := plan.order_draft and Order.objects.filter(pk=plan.order_draft).first()):
        return
    if order := order_that_came_of(draft):
        raise _used_by(f"order {order.pk}")
    if other := _plans_made_of(draft).exclude(pk=plan.pk).first():
        raise _used_by(f"plan {other.pk}")
    _lapse_reviews(draft)


def root_of(draft: Order | Plan) -> uuid.UUID:
    return draft.first_draft_id or draft.pk


def order_that_came_of(draft: Order) -> Order | None:
    return _family(draft).exclude(status__in=NOT_TAKEN).first()


def _family(draft: Order) -> QuerySet[Order]:
    root = root_of(draft)
    return all_orders().filter(Q(pk=root) | Q(first_draft=root))


def _plans_made_of(draft: Order) -> QuerySet[Plan]:
    return Plan.objects.filter(TAKEN, trader=draft.author, order_draft=root_of(draft))


def _lapse_reviews(draft: Order, but_for: uuid.UUID | None = None) -> None:
    for other in _family(draft).filter(status=Status.PREVIEW):
        if other.pk != but_for:
            move(other, Status.LAPSED, "Another review has taken its place.")


def _used_by(what: str) -> Conflict:
    return Conflict("already_sent", f"This draft is confirmed already, as {what}.")


def _preview(draft: Order) -> Order:
    key = str(uuid.uuid4())
    if draft.replaces:
        return preview_replacement(
            trader=draft.author,
            old=draft.replaces,
            idempotency_key=key,
            limit_price=draft.limit_price,
            trigger_price=draft.trigger_price,
            quantity=draft.total_quantity,
            by_person=True,
        )
    if draft.is_close:
        return preview_close(
            trader=draft.author,
            connection_id=draft.account_id,
            name=draft.symbol,
            idempotency_key=key,
            by_person=True,
        )
    return preview_order(
        trader=draft.author,
        connection_id=draft.account_id,
        terms=terms_of(draft),
        idempotency_key=key,
        by_person=True,
    )
