from typing import Any
from uuid import UUID

from ninja import Body, Query, Router

from orders.api import order_schemas as schemas
from orders.api.order_schemas import OrderOut
from orders.dashboard.sample_orders import example_orders
from orders.execution.approval import approve_order, decline_order
from orders.execution.cancel import confirm_cancel, review_cancel
from orders.execution.close_preview import preview_close
from orders.execution.preview import preview_order
from orders.execution.replace_preview import preview_replacement
from orders.execution.submit import confirm_order, place_order
from orders.lifecycle import selectors
from orders.models import Cancellation, Order, Origin
from orders.tracking.fetch_fills import Reconciliation, reconcile_order
from orders.tracking.fetch_order import refresh_order
from orders.tracking.pause import set_tracking
from sibyl.access.accounts import is_traded_by
from sibyl.access.bearer import ApiRequest, caller
from sibyl.access.models import User
from sibyl.core.paging import newest_rows

router = Router(tags=["Orders"])

FRESH_ONLY = schemas.CancelPreviewIn()
NO_NOTE = schemas.NoteIn()


@router.post("/exchange-orders/preview", response=OrderOut)
def preview(request: ApiRequest, body: schemas.OrderIn) -> Order:
    """Preview an order and get its confirmation phrase.

    Repeating the request with the same idempotency key returns the stored order.
    """
    return preview_order(trader=caller(request, "preview"), **_drafted(request, body))


@router.post("/exchange-orders/{uuid:order_id}/confirm", response=OrderOut)
def confirm(request: ApiRequest, order_id: UUID, body: schemas.ConfirmIn) -> Order:
    """Send the order if the gate admits it. `status` has the outcome. Repeating it is safe."""
    trader = caller(request, "confirm")
    order = selectors.visible_order(trader, order_id)
    return confirm_order(trader=trader, order=order, phrase=body.confirmation)


@router.post("/orders", response=OrderOut)
def place(request: ApiRequest, body: schemas.OrderIn) -> Order:
    """Preview and submit in one step. It is blocked unless an officer waived confirmation."""
    return place_order(trader=caller(request, "confirm"), **_drafted(request, body))


@router.get("/exchange-orders", response=list[OrderOut])
def latest(request: ApiRequest) -> list[Order]:
    """The latest 100 local orders, previews included."""
    parts = selectors.visible_orders_in_parts(caller(request, "read"))
    local = [part.filter(origin=Origin.LOCAL) for part in parts]
    return newest_rows(selectors.all_orders(), local, "created_at", slice(100))


@router.get("/exchange-orders/monitor", response=schemas.OrderPageOut)
def monitor(request: ApiRequest, query: Query[schemas.MonitorQuery]) -> dict[str, Any]:
    """Confirmed orders, newest first. Previews show only when `status` asks for them."""
    user = caller(request, "read", query=query)
    filters = query.model_dump(exclude={"limit", "offset"})
    parts = [selectors.monitored(p, **filters) for p in selectors.visible_orders_in_parts(user)]
    items = newest_rows(selectors.all_orders(), parts, "created_at", query.rows)
    return {"items": items, "count": sum(map(selectors.count_of, parts))}


@router.get("/exchange-orders/example", response=list[OrderOut])
def example(request: ApiRequest) -> list[Order]:
    """List four sample orders."""
    caller(request, "read")
    return example_orders()


@router.get("/exchange-orders/{uuid:order_id}", response=OrderOut)
def detail(request: ApiRequest, order_id: UUID) -> Order:
    return selectors.visible_order(caller(request, "read"), order_id)


@router.post("/exchange-orders/{uuid:order_id}/recover", response=OrderOut, operation_id="recover")
@router.post("/exchange-orders/{uuid:order_id}/refresh", response=OrderOut, operation_id="refresh")
def refresh(request: ApiRequest, order_id: UUID) -> Order:
    """Read the order from its venue: by its id, or while that is unknown, by its client id."""
    user = caller(request, "read", "confirm", "risk")
    return refresh_order(selectors.visible_order(user, order_id))


@router.post("/exchange-orders/{uuid:order_id}/reconcile", response=schemas.ReconciliationOut)
def reconcile(request: ApiRequest, order_id: UUID) -> Reconciliation:
    """Import the order's fills. Each difference is the order's total less the sum of its fills."""
    user = caller(request, "read", "confirm", "risk")
    return reconcile_order(selectors.visible_order(user, order_id))


@router.post("/exchange-orders/{uuid:order_id}/tracking", response=OrderOut)
def tracking(request: ApiRequest, order_id: UUID, body: schemas.TrackingIn) -> Order:
    user, order = _manager_and_order(request, order_id, "confirm")
    return set_tracking(user=user, order=order, enabled=body.enabled)


@router.post("/exchange-orders/{uuid:order_id}/cancel/preview", response=schemas.CancelReviewOut)
def cancel_preview(
    request: ApiRequest, order_id: UUID, body: Body[schemas.CancelPreviewIn] = FRESH_ONLY
) -> Cancellation:
    user, order = _manager_and_order(request, order_id, "preview", "confirm")
    return review_cancel(user=user, order=order, allow_stale=body.allow_stale)


@router.post("/exchange-orders/{uuid:order_id}/cancel", response=OrderOut)
def cancel(request: ApiRequest, order_id: UUID, body: schemas.CancelIn) -> Order:
    """Send the reviewed cancel, at most once.

    `cancel_state` has the outcome. Repeating it is safe.
    """
    user, order = _manager_and_order(request, order_id, "confirm")
    return confirm_cancel(
        user=user, order=order, cancel_id=body.cancel_id, phrase=body.confirmation
    )


@router.post("/exchange-orders/{uuid:order_id}/replace/preview", response=OrderOut)
def replace_preview(request: ApiRequest, order_id: UUID, body: schemas.ReplaceIn) -> Order:
    """Preview a cancel-replace. The response is the new order: confirm it like any other."""
    trader = caller(request, "preview")
    old = selectors.visible_order(trader, order_id)
    return preview_replacement(trader=trader, old=old, token=request.auth, **dict(body))


@router.post("/positions/close/preview", response=OrderOut)
def close_preview(request: ApiRequest, body: schemas.CloseIn) -> Order:
    """Preview the sale of your whole position in the market's base asset.

    Confirm it like any other order. It first cancels your orders and plans that lock the position.
    """
    return preview_close(
        trader=caller(request, "preview"),
        connection_id=body.connection_id,
        name=body.symbol,
        idempotency_key=body.idempotency_key,
        token=request.auth,
    )


@router.post("/exchange-orders/{uuid:order_id}/approve", response=OrderOut)
def approve(request: ApiRequest, order_id: UUID, body: schemas.NoteIn) -> Order:
    """Approve another user's order, and send it if the gate admits it. Repeating it is safe."""
    officer = caller(request, "risk")
    order = selectors.visible_order(officer, order_id)
    return approve_order(officer=officer, order=order, note=body.note)


@router.post("/exchange-orders/{uuid:order_id}/decline", response=OrderOut)
def decline(request: ApiRequest, order_id: UUID, body: Body[schemas.NoteIn] = NO_NOTE) -> Order:
    """Decline an order that waits for approval or, as its trader, withdraw it."""
    user = caller(request, "confirm", "risk")
    order = selectors.visible_order(user, order_id)
    if order.trader != user:
        caller(request, "risk")
    return decline_order(user=user, order=order, note=body.note)


def _drafted(request: ApiRequest, body: schemas.OrderIn) -> dict[str, Any]:
    named = {"connection_id": body.connection_id, "idempotency_key": body.idempotency_key}
    return named | {"terms": body.terms, "token": request.auth}


def _manager_and_order(request: ApiRequest, order_id: UUID, *scopes: str) -> tuple[User, Order]:
    user = caller(request, *scopes, "risk")
    order = selectors.visible_order(user, order_id)
    if not is_traded_by(order, user):
        caller(request, "risk")  # Acting on another desk's order needs the risk scope.
    return user, order
