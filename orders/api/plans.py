from typing import Any
from uuid import UUID

from ninja import Body, Query, Router

from orders.api import plan_schemas as schemas
from orders.api.order_schemas import CancelIn, CancelPreviewIn, ConfirmIn, NoteIn
from orders.api.orders import FRESH_ONLY, NO_NOTE
from orders.api.plan_schemas import PlanOut
from orders.models import Plan, PlanCancellation
from orders.plans import confirm, control, preview, selectors
from sibyl.access.accounts import is_traded_by
from sibyl.access.bearer import ApiRequest, caller
from sibyl.access.models import User

router = Router(tags=["Plans"])


@router.post("/plans/preview", response=PlanOut)
def preview_plan(request: ApiRequest, body: schemas.PlanIn) -> Plan:
    """Preview a plan and get its confirmation phrase.

    Repeating the request with the same idempotency key returns the stored plan.
    """
    return preview.preview_plan(
        trader=caller(request, "preview"),
        connection_id=body.connection_id,
        terms=body.terms,
        idempotency_key=body.idempotency_key,
        token=request.auth,
    )


@router.post("/plans/{uuid:plan_id}/confirm", response=PlanOut)
def confirm_plan(request: ApiRequest, plan_id: UUID, body: ConfirmIn) -> Plan:
    """Start the plan if the gate admits it. `status` has the outcome. Repeating it is safe."""
    trader = caller(request, "confirm")
    plan = selectors.visible_plan(trader, plan_id)
    return confirm.confirm_plan(trader=trader, plan=plan, phrase=body.confirmation)


@router.get("/plans", response=schemas.PlanPageOut)
def list_plans(request: ApiRequest, query: Query[schemas.PlanQuery]) -> dict[str, Any]:
    """Confirmed plans, newest first. Previews show only when `status` asks for them."""
    user = caller(request, "read", query=query)
    plans = selectors.listed_plans(user, **query.model_dump(exclude={"limit", "offset"}))
    return {"items": plans[query.rows], "count": plans.count()}


@router.get("/plans/{uuid:plan_id}", response=PlanOut)
def plan_detail(request: ApiRequest, plan_id: UUID) -> Plan:
    return selectors.visible_plan(caller(request, "read"), plan_id)


@router.post("/plans/{uuid:plan_id}/pause", response=PlanOut)
def pause_plan(request: ApiRequest, plan_id: UUID) -> Plan:
    """Send nothing new. What rests stays, and a bracket keeps its stop in force."""
    user, plan = _manager_and_plan(request, plan_id, "confirm")
    return control.pause_plan(user=user, plan=plan)


@router.post("/plans/{uuid:plan_id}/resume", response=PlanOut)
def resume_plan(request: ApiRequest, plan_id: UUID) -> Plan:
    user, plan = _trader_or_officer(request, plan_id)
    return control.resume_plan(user=user, plan=plan)


@router.post("/plans/{uuid:plan_id}/cancel/preview", response=schemas.PlanCancelReviewOut)
def cancel_plan_preview(
    request: ApiRequest, plan_id: UUID, body: Body[CancelPreviewIn] = FRESH_ONLY
) -> PlanCancellation:
    user, plan = _manager_and_plan(request, plan_id, "preview", "confirm")
    return control.review_cancel(user=user, plan=plan)


@router.post("/plans/{uuid:plan_id}/cancel", response=PlanOut)
def cancel_plan(request: ApiRequest, plan_id: UUID, body: CancelIn) -> Plan:
    """End the plan, and cancel its children, its stop too. Repeating it is safe."""
    user, plan = _manager_and_plan(request, plan_id, "confirm")
    phrase = body.confirmation
    return control.confirm_cancel(user=user, plan=plan, cancel_id=body.cancel_id, phrase=phrase)


@router.post("/plans/{uuid:plan_id}/approve", response=PlanOut)
def approve_plan(request: ApiRequest, plan_id: UUID, body: NoteIn) -> Plan:
    """Approve another user's plan, and start it if the gate admits it. Repeating it is safe."""
    officer = caller(request, "risk")
    plan = selectors.visible_plan(officer, plan_id)
    return confirm.approve_plan(officer=officer, plan=plan, note=body.note)


@router.post("/plans/{uuid:plan_id}/decline", response=PlanOut)
def decline_plan(request: ApiRequest, plan_id: UUID, body: Body[NoteIn] = NO_NOTE) -> Plan:
    """Decline a plan that waits for approval or, as its trader, withdraw it."""
    user, plan = _trader_or_officer(request, plan_id)
    return confirm.decline_plan(user=user, plan=plan, note=body.note)


def _manager_and_plan(request: ApiRequest, plan_id: UUID, *scopes: str) -> tuple[User, Plan]:
    user = caller(request, *scopes, "risk")
    plan = selectors.visible_plan(user, plan_id)
    if not is_traded_by(plan, user):
        caller(request, "risk")  # Acting on another desk's plan needs the risk scope.
    return user, plan


def _trader_or_officer(request: ApiRequest, plan_id: UUID) -> tuple[User, Plan]:
    user = caller(request, "confirm", "risk")
    plan = selectors.visible_plan(user, plan_id)
    if plan.trader != user:
        caller(request, "risk")
    return user, plan
