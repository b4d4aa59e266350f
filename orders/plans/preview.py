"""Store a plan for confirmation, or a fresh review of a draft. It holds and reserves nothing."""

import uuid

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from orders.execution import preview_limits
from orders.execution.confirmation import REVIEW_LIFETIME, phrase_for
from orders.execution.drafts import root_of
from orders.models import Plan, Role
from orders.models.plans import PLAN_DRAFT, TAKEN, Kind
from orders.plans import transitions
from orders.plans.children import order_for
from orders.plans.kinds.steps import Send
from orders.plans.review import review
from orders.plans.selectors import all_plans, find_plan
from orders.plans.terms import TERMS, PlanTerms, check_terms_fit_kind
from sibyl.access.accounts import trading_account
from sibyl.access.models import Token, User
from sibyl.core.errors import Conflict, Forbidden, Problem, TooMany
from sibyl.core.locks import write_lock


def preview_plan(
    *,
    trader: User,
    connection_id: str,
    terms: PlanTerms,
    idempotency_key: str,
    by_person: bool = False,
    token: Token | None = None,
    first_draft: uuid.UUID | None = None,
    order_draft: uuid.UUID | None = None,
) -> Plan:
    """If its idempotency key already has a plan, return that one instead."""
    account = trading_account(trader, connection_id)
    check_terms_fit_kind(terms)
    plan = Plan(trader=trader, account=account, idempotency_key=idempotency_key, **vars(terms))
    plan.first_draft_id, plan.order_draft = first_draft, order_draft
    plan.drafted_by = token.label if token else None
    if stored := _stored_under_key(plan):
        return stored
    try:
        _take_turn(plan, token, by_person)
        plan.risk = review(plan, by_person=by_person).advice()
    except Problem:
        # An error must mean that nothing was sent, and a request with this key may have started it.
        if stored := _stored_under_key(plan):
            return stored
        raise
    verb = f"{plan.kind} {plan.side}" if plan.kind != Kind.BRACKET or plan.has_entry else "PROTECT"
    plan.confirmation = phrase_for(verb, plan.quantity, plan.base, account)
    with write_lock():
        if stored := _stored_under_key(plan):
            return stored
        plan.created_at = timezone.now()
        plan.expires_at = plan.created_at + REVIEW_LIFETIME
        transitions.log(plan, "Drafted for review.", trader)
    return plan


def review_again(*, trader: User, draft: Plan) -> Plan:
    """A draft can be confirmed only once: if it has been, return that plan."""
    if draft.trader != trader:
        raise Forbidden("not_yours", "Only the trader whose draft this is can review it.")
    return plan_that_came_of(draft) or preview_plan(
        trader=trader,
        connection_id=draft.account_id,
        terms=terms_of(draft),
        idempotency_key=str(uuid.uuid4()),
        by_person=True,
        first_draft=root_of(draft),
        order_draft=draft.order_draft,
    )


def plan_that_came_of(draft: Plan) -> Plan | None:
    root = root_of(draft)
    family = all_plans().filter(Q(pk=root) | Q(first_draft=root))
    return family.filter(TAKEN).first()


def terms_of(plan: Plan) -> PlanTerms:
    """As they were asked for."""
    terms = {term: getattr(plan, term) for term in TERMS}
    return PlanTerms(**terms | {"limit_price": None} if plan.has_default_limit else terms)


def _stored_under_key(plan: Plan) -> Plan | None:
    stored = find_plan(trader_id=plan.trader_id, idempotency_key=plan.idempotency_key)
    if stored and (stored.account_id, terms_of(stored)) != (plan.account_id, terms_of(plan)):
        detail = f"This idempotency key belongs to another plan: {stored} on {stored.account}."
        raise Conflict("key_reused", detail)
    return stored


def _take_turn(plan: Plan, token: Token | None, by_person: bool) -> None:
    """A plan counts as one of a token's previews, and has as many a minute as orders have."""
    preview_limits.take_turn(
        order_for(plan, Send(Role.SLICE, plan.quantity, None)), token, by_person
    )
    now, most = timezone.now(), settings.SIBYL_PREVIEWS_PER_MINUTE
    lately = Plan.objects.filter(
        trader=plan.trader, created_at__range=(now - preview_limits.MINUTE, now)
    )
    if not by_person and lately.filter(status__in=PLAN_DRAFT).count() >= most:
        detail = f"You may preview {most:,} plans a minute."
        raise TooMany("too_many_previews", detail, wait=preview_limits.MINUTE)
