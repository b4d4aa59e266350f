"""A review's fee, and the same size at the trader's other accounts. Both load after the review."""

from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_GET

from orders.lifecycle.selectors import visible_order
from orders.models import Order, Side
from orders.pages.market_data import book_of, fee_rates_of
from orders.plans.selectors import visible_plan
from orders.venues import venue_class, venue_for
from orders.venues.together import run_together
from riskguard.engine.slippage import levels_taken
from sibyl.access.accounts import trading_accounts
from sibyl.access.models import EXTERNAL, Account
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import ZERO, divide_down, exact, plain
from sibyl.core.errors import Problem

MAX_COMPARED = 7


@dataclass(frozen=True)
class Offer:
    """What trading the size at once would come to on one account."""

    account: Account
    # The average price, and the whole cost or proceeds. They are after the fee if that is known.
    price: Decimal | None = None
    total: Decimal | None = None
    fee_rate: Decimal | None = None
    why_not: str = ""


@page
@require_GET
@exact
def fee(request: PageRequest, order_id: UUID) -> HttpResponse:
    order = visible_order(request.user, order_id)
    reading = fee_rates_of(request.user, order.account, order.symbol)
    context = {"error": reading.error, "asset": order.quote}
    if (rates := reading.value) and (cost := order.expected_cost):
        book = order.reviewed_price
        takes = not order.rests or order.trigger_price or not book or order.would_take(book)
        role = "maker" if order.post_only or not takes else "taker"
        rate = getattr(rates, role)
        context |= {"role": role, "rate": rate, "fee": cost * rate}
    return render(request, "orders/_fee.html", context)


@page
@require_GET
def plan_fee(request: PageRequest, plan_id: UUID) -> HttpResponse:
    plan = visible_plan(request.user, plan_id)
    reading = fee_rates_of(request.user, plan.account, plan.symbol)
    return render(request, "orders/_fee.html", {"error": reading.error, "rates": reading.value})


@page
@require_GET
def comparison(request: PageRequest, order_id: UUID) -> HttpResponse:
    order = visible_order(request.user, order_id)
    others = accounts_to_compare(order) if order.trader == request.user else []
    reads = {each.pk: partial(_offer, order, each) for each in (order.account, *others)}
    offers = [each for each in run_together(reads).values() if each] if others else []
    sign = 1 if order.side == Side.BUY else -1
    offers.sort(key=lambda offer: (not offer.total, sign * (offer.total or ZERO)))
    context = {
        "order": order,
        "offers": [(offer, _ticket_url(order, offer.account)) for offer in offers],
        # With a price or a fee missing, nobody knows which is best.
        "has_best": all(offer.total and offer.fee_rate is not None for offer in offers),
    }
    return render(request, "orders/_comparison.html", context)


def accounts_to_compare(order: Order) -> list[Account]:
    """The trader's other accounts of the same mode that take orders."""
    if order.account.is_demo or order.replaces_id or order.is_close or order.trigger_price:
        return []
    alike = trading_accounts(order.author).filter(mode=order.account.mode, is_active=True)
    others = alike.exclude(pk=order.account_id).exclude(venue=EXTERNAL)
    return [each for each in others if venue_class(each.venue).supports.order_types][:MAX_COMPARED]


@exact
def _offer(order: Order, account: Account) -> Offer | None:
    """None if the account does not list the market."""
    try:
        if order.symbol not in venue_for(account, order.author).markets():
            return None
    except Problem as problem:
        return Offer(account, why_not=problem.detail)
    reading = book_of(order.author, account, order.symbol)
    if (book := reading.value) is None:
        return Offer(account, why_not=reading.error)
    is_buy = order.side == Side.BUY
    taken = levels_taken(book.asks if is_buy else book.bids, order.quantity)
    if sum(quantity for _, quantity in taken) < order.quantity:
        return Offer(account, why_not="Its order book is too thin for this size.")
    rates = fee_rates_of(order.author, account, order.symbol).value
    total = sum((price * quantity for price, quantity in taken), ZERO)
    if rates:
        total *= 1 + rates.taker if is_buy else 1 - rates.taker
    return Offer(account, divide_down(total, order.quantity), total, rates.taker if rates else None)


def _ticket_url(order: Order, account: Account) -> str:
    """The same order on that account, in place of this one."""
    size = {"quantity": plain(order.quantity), "quote_amount": "", "percent": ""}
    return reverse(
        "ticket", query=order.ticket_terms | size | {"account": account.pk, "draft": order.pk}
    )
