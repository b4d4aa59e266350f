from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from orders.ledger.stored_funds import funds_to_show
from orders.models import Order
from paper.wallets import active_holds
from sibyl.access.accounts import account_among, visible_accounts
from sibyl.access.models import DEMO, EXTERNAL
from sibyl.access.pages import PageRequest, page
from sibyl.core.errors import Problem


@page
@require_GET
def wallet(request: PageRequest) -> HttpResponse:
    accounts = visible_accounts(request.user).exclude(venue=EXTERNAL)
    account = account_among(accounts, request.GET.get("account", DEMO))
    context: dict[str, Any] = {"accounts": accounts, "account": account}
    try:
        context["funds"] = list(funds_to_show(account, request.user).items())
    except Problem as problem:
        context["error"] = problem.detail
    if account.is_demo:
        holds = list(active_holds(request.user).select_related("order").order_by("-id"))
        client_ids = [hold.order.client_id for hold in holds]
        orders = Order.objects.order_by().in_bulk(client_ids, field_name="client_order_id")
        context["holds"] = [(hold, orders.get(hold.order.client_id)) for hold in holds]
    return render(request, "orders/wallet.html", context)
