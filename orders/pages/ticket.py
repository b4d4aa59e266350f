"""The ticket, and the panels beside it."""

import uuid
from functools import partial
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from orders.execution.drafts import review_in_place_of, root_of
from orders.execution.market_rules import active_market, usual_market
from orders.execution.preview import Terms, preview_order
from orders.ledger.stored_funds import funds_to_show
from orders.lifecycle import selectors
from orders.models import Order, Plan
from orders.pages.drafts import draft_being_changed, to_review
from orders.pages.forms import PLAN_TYPES, TicketForm
from orders.plans.preview import preview_plan
from orders.plans.selectors import running_plans
from orders.plans.terms import PlanTerms
from orders.venues import venue_class, venue_for
from riskguard.usage.headroom import limit_status_of
from sibyl.access.accounts import account_among, trading_accounts
from sibyl.access.models import DEMO, EXTERNAL, Account, User
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import Funds
from sibyl.core.errors import Problem
from sibyl.core.symbols import parse_symbol

RECENT_ORDERS = 8


@page
@require_http_methods(["GET", "POST"])
def ticket(request: PageRequest) -> HttpResponse:
    if not request.user.is_trader:
        return redirect("monitor")
    account, draft = _account(request), draft_being_changed(request)
    if "review" not in request.POST:
        # Without JavaScript, "Show" posts the form to change the market and keep what is typed.
        given = request.POST or request.GET
        form = TicketForm(initial=_defaults(account) | given.dict())
    elif (form := TicketForm(request.POST)).is_valid():
        try:
            if isinstance(terms := form.terms(), PlanTerms):
                plan = _preview_plan(request.user, account, terms, draft)
                return redirect("plan-review", plan.pk)
            return to_review(request, _preview(request.user, account, terms, draft))
        except Problem as problem:
            form.show(problem)
    context = {
        "form": form,
        "draft": draft,
        **_recent(request.user, account),
        "types": [*venue_class(account.venue).supports.order_types, *PLAN_TYPES],
        "accounts": trading_accounts(request.user).exclude(venue=EXTERNAL),
        **_market_facts(request.user, account, form["symbol"].value() or ""),
    }
    return render(request, "orders/ticket.html", context, status=422 if form.errors else 200)


@page
@require_GET
def market_panel(request: PageRequest) -> HttpResponse:
    context = _market_facts(request.user, _account(request), request.GET.get("symbol", ""))
    return render(request, "orders/_market.html", context)


@page
@require_GET
def recent_orders(request: PageRequest) -> HttpResponse:
    account = _account(request)
    context = {"account": account, **_recent(request.user, account)}
    return render(request, "orders/_recent.html", context)


def _account(request: PageRequest) -> Account:
    return account_among(trading_accounts(request.user), request.GET.get("account", DEMO))


def _preview(trader: User, account: Account, terms: Terms, draft: Order | None) -> Order:
    preview = partial(
        preview_order,
        trader=trader,
        connection_id=account.id,
        terms=terms,
        # A preview reserves nothing, so each click can have its own key.
        idempotency_key=str(uuid.uuid4()),
        by_person=True,
    )
    return review_in_place_of(trader=trader, draft=draft, preview=preview) if draft else preview()


def _preview_plan(trader: User, account: Account, terms: PlanTerms, draft: Order | None) -> Plan:
    return preview_plan(
        trader=trader,
        connection_id=account.id,
        terms=terms,
        idempotency_key=str(uuid.uuid4()),
        by_person=True,
        order_draft=root_of(draft) if draft else None,
    )


def _defaults(account: Account) -> dict[str, str]:
    offered = venue_class(account.venue).supports.order_types
    return {"side": "buy", "order_type": offered[0] if offered else "limit", "duration_unit": "min"}


def _recent(trader: User, account: Account) -> dict[str, Any]:
    theirs = {"trader": trader, "account": account}
    return {
        "orders": selectors.monitored(selectors.all_orders().filter(**theirs))[:RECENT_ORDERS],
        "plans": running_plans().filter(**theirs).defer("risk")[:RECENT_ORDERS],
    }


def _market_facts(trader: User, account: Account, typed_symbol: str) -> dict[str, Any]:
    """What the ticket shows beside the form. A failed read leaves out what follows it."""
    venue = venue_for(account, trader)
    facts: dict[str, Any] = {
        "account": account,
        "poll_seconds": 2 if account.is_demo else 5,
        "venue": venue,
        "live_trading": settings.SIBYL_ALLOW_LIVE_TRADING,
    }
    try:
        facts["symbols"] = sorted(venue.markets())
        symbol = parse_symbol(typed_symbol) if typed_symbol else usual_market(venue)
        market = facts["market"] = active_market(venue, symbol)
        limit_status = limit_status_of(
            trader,
            account,
            market.symbol,
            working=selectors.working_orders(account),
            exposures=None,
        )
        facts["limit_status"] = limit_status
        facts["order_value"] = limit_status.headroom("max_order_value")
        facts["daily_value"] = limit_status.headroom("max_daily_value")
        facts["daily_orders"] = limit_status.headroom("max_orders_per_day")
        facts["open_orders"] = limit_status.headroom("max_open_orders")
        facts["quote"] = venue.current_quote(market.symbol)
        funds = funds_to_show(account, trader)
        facts["funds"] = {asset: funds.get(asset, Funds()) for asset in (market.quote, market.base)}
    except (Problem, ValueError) as problem:
        facts["market_error"] = str(problem)
    return facts
