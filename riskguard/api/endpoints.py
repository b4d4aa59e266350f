from typing import Any
from uuid import UUID

from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone
from ninja import Query, Router

from riskguard import plugins
from riskguard.api import schemas
from riskguard.engine.limit_table import LIMIT_FIELDS
from riskguard.gate import external
from riskguard.models import Decision, Freeze, Limit
from riskguard.policy import freezes, limits, selectors
from riskguard.usage.headroom import limit_status_of
from sibyl.access.accounts import account_among, visible_accounts
from sibyl.access.bearer import ApiRequest, caller
from sibyl.access.roles import require_officer
from sibyl.access.users import user_named
from sibyl.core.errors import Invalid

router = Router(tags=["Risk"])


@router.get("/status", response=schemas.StatusOut)
def status(request: ApiRequest, query: Query[schemas.StatusQuery]) -> dict[str, Any]:
    """A trader's limits on an account, what is used of them today, and any freeze."""
    trader = user = caller(request, "read", "risk", query=query)
    if query.trader not in (None, user.username):
        require_officer(user)
        trader = user_named(query.trader or "")
    account = account_among(visible_accounts(user), query.connection_id)
    limit_status = limit_status_of(trader, account, query.symbol, working=None, exposures=None)
    own, *caps = limit_status.budgets
    frozen = limit_status.freezes[0] if limit_status.freezes else None
    return {
        "trader": trader.username,
        "connection_id": account.id,
        "profile": limit_status.profile.name,
        "currency": limit_status.profile.currency,
        "daily_order_count": own.usage.orders_today,
        "daily_placed_value": own.usage.value_today,
        "daily_exit_value": own.usage.token_exits_today,
        "strikes": limit_status.strikes,
        "is_frozen": frozen is not None,
        "frozen_by": frozen and frozen.author,
        "frozen_reason": frozen and frozen.reason,
        "frozen_at": frozen and frozen.created_at,
        "frozen_level": frozen and frozen.level_on(account),
        "limits": own.limits,
        "caps": caps,
    }


@router.get("/checks", response=list[schemas.CheckOut])
def checks(request: ApiRequest) -> list[dict[str, Any]]:
    caller(request, "read", "risk")
    return [{"name": check.name, "order": check.slot} for check in plugins.chain()]


@router.post("/check", response=schemas.DecisionOut)
def check(request: ApiRequest, body: schemas.CheckIn) -> Decision:
    """Check an order on a gate-only account. If it passes, it is charged to every budget."""
    trader = caller(request, "confirm")
    return external.check_order(trader=trader, connection_id=body.connection_id, order=body)


@router.post("/decisions/{uuid:decision_id}/release", response=schemas.DecisionOut)
def release(request: ApiRequest, decision_id: UUID) -> Decision:
    """Report that the broker rejected the order, which refunds its charge to the daily budgets."""
    return external.release_decision(trader=caller(request, "confirm"), decision_id=decision_id)


@router.get("/limits", response=list[schemas.LimitOut])
def list_limits(request: ApiRequest) -> QuerySet[Limit]:
    require_officer(caller(request, "risk", "read"))
    return selectors.current_limits(timezone.now())


@router.post("/limits", response=schemas.SavedLimitOut)
def set_limit(request: ApiRequest, body: schemas.LimitIn) -> Limit:
    """Save a limit row. Posting the same scope again replaces every field of its permanent row."""
    officer = caller(request, "risk")
    limit = Limit(
        profile=selectors.profile_named(body.profile),
        group=None if body.group is None else _group_named(body.group),
        expires_at=body.expires_at,
        reason=body.reason,
        **scope_in(request, body),
        **{field: getattr(body, field) for field in LIMIT_FIELDS},
    )
    return limits.set_limit(officer, limit)


@router.delete("/limits/{int:limit_id}", response=schemas.SavedLimitOut)
def remove_limit(request: ApiRequest, limit_id: int, query: Query[schemas.ReasonQuery]) -> Limit:
    officer = caller(request, "risk", query=query)
    limit = get_object_or_404(Limit, pk=limit_id)
    limits.remove_limit(officer, limit, query.reason)
    return limit


@router.delete("/freezes/{int:freeze_id}", response=schemas.FreezeOut)
def lift(request: ApiRequest, freeze_id: int, query: Query[schemas.ReasonQuery]) -> Freeze:
    officer = caller(request, "risk", query=query)
    return freezes.lift(officer, get_object_or_404(Freeze, pk=freeze_id), query.reason)


def scope_in(request: ApiRequest, body: schemas.ScopeIn) -> dict[str, Any]:
    # Only an omitted name means "all". An empty string may be a script's unset variable.
    accounts = visible_accounts(request.auth.user)
    account_id = body.connection_id
    return {
        "trader": None if body.trader is None else user_named(body.trader),
        "account": None if account_id is None else account_among(accounts, account_id),
        "symbol": body.symbol or "",
    }


def _group_named(name: str) -> Group:
    groups = Group.objects.filter(name__iexact=name.strip())
    group = groups.filter(name=name).first() or groups.first()
    if group is None:
        raise Invalid("unknown_group", f"There is no group named “{name}”.")
    return group
