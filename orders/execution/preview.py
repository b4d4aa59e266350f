"""The review of a new order."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.utils import timezone

from orders.execution import market_rules, preview_limits
from orders.execution.confirmation import REVIEW_LIFETIME, phrase_for
from orders.execution.funds import FreeFunds, funds_for, stored_funds_for
from orders.execution.other_orders import other_orders
from orders.execution.own_funds import check_owns_funds, own_position
from orders.execution.risk_inputs import (
    read_venue,
    refresh_marks_if_needed,
    risk_request_for,
)
from orders.execution.sizing import OTHER_SIZES, check_one_size
from orders.ledger.opening import is_open
from orders.lifecycle.client_ids import client_id_for
from orders.lifecycle.selectors import read_order
from orders.lifecycle.transitions import log
from orders.models import Order, Origin
from orders.models.orders import BOT_KEY
from orders.tracking.amendments import AMENDABLE
from orders.tracking.schedule import end_outage
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.parsing import milliseconds
from riskguard.engine.facts import Prices
from riskguard.gate import admission
from sibyl.access.accounts import require_active, trading_account
from sibyl.access.models import Token, User
from sibyl.core import sql
from sibyl.core.amounts import ZERO
from sibyl.core.errors import Conflict, Invalid, Problem
from sibyl.core.locks import needs_write_lock, write_lock

KEY_OF_A_CHILD = re.compile(r"plan:[0-9a-f-]{36}:\d+")


@dataclass(frozen=True)
class Terms:
    symbol: str
    side: str
    order_type: str
    # Zero if `quote_amount` or `percent` gives the size.
    quantity: Decimal
    limit_price: Decimal | None
    trigger_price: Decimal | None = None
    time_in_force: str = "GTC"
    post_only: bool = False
    quote_amount: Decimal | None = None
    percent: Decimal | None = None


def preview_order(
    *,
    trader: User,
    connection_id: str,
    terms: Terms,
    idempotency_key: str,
    by_person: bool = False,
    token: Token | None = None,
) -> Order:
    """Check an order and store it for confirmation. It holds and reserves nothing."""
    order = new_order(trader, connection_id, terms, idempotency_key)
    return store_preview(order, by_person, token)


def terms_of(order: Order) -> Terms:
    """As they were asked for."""
    terms = {term: getattr(order, term) for term in Terms.__dataclass_fields__}
    return Terms(**terms | {"quantity": ZERO} if order.quote_amount or order.percent else terms)


def new_order(trader: User, connection_id: str, terms: Terms, idempotency_key: str) -> Order:
    account = trading_account(trader, connection_id)
    order = Order(trader=trader, account=account, idempotency_key=idempotency_key, **vars(terms))
    check_one_size(order)
    return order


def store_preview(
    order: Order,
    by_person: bool,
    token: Token | None,
    complete: Callable[[Order], None] = lambda order: None,
) -> Order:
    """Run `complete`, review the order and store it.

    If its idempotency key already has an order, return that one instead.
    """
    market_rules.check_fields_fit_type(order)
    if stored := stored_under_key(order):
        return stored
    try:
        preview_limits.take_turn(order, token, by_person)
        complete(order)
        prices = check_at_the_venue(order)
        check_owns_funds(order)
        risk_request = risk_request_for(order, prices, confirmed=True, by_person=by_person)
        order.risk = admission.advise(risk_request, other_orders(order, prices))
    except Problem:
        # An error must mean that nothing was sent, and a request with this key may have sent it.
        if stored := stored_under_key(order):
            return stored
        raise

    with write_lock():
        if stored := stored_under_key(order):
            return stored
        ready_to_store(order)
        order.drafted_by = token.label if token else None
        log(order, "Drafted for review.", order.trader)
    return order


def check_at_the_venue(order: Order) -> Prices:
    """Check a new order against its market and the free funds, and fill in what they show."""
    require_active(order.account)
    venue = venue_for(order.account, order.trader)
    market_rules.check_type(order, venue)
    market = market_rules.active_market(venue, order.symbol)
    market_rules.check_prices(order, market)
    if has_quantity := bool(order.quantity):
        market_rules.check_quantity(order, market)
    order.price_step, order.quantity_step = market.price_step, market.quantity_step
    funds, prices = read_for_review(venue, order)
    if not has_quantity:
        market_rules.check_quantity(order, market)
    if order.is_close:
        order.total_quantity = own_position(order)[0]
    order.reviewed_price = prices.taken_by(order.side)
    market_rules.check_cost(order, market)
    funds.check(order, venue)
    order.confirmation, order.filled = _phrase(order), ZERO
    return prices


@needs_write_lock
def ready_to_store(order: Order) -> None:
    preview_limits.check_rate(order)
    order.created_at = timezone.now()
    order.expires_at = order.created_at + REVIEW_LIFETIME
    if order.idempotency_key.startswith(BOT_KEY):
        # It starts from the clock, so that a restored backup gives no id a second time.
        order.bot_order_id = max(milliseconds(order.created_at) * 1000, sql.last_bot_order_id() + 1)
    end_outage(order.account)


def current_advice(order: Order) -> dict[str, Any]:
    """What the gate would say now of an order that waits for approval. Nothing is stored."""
    _, prices = read_for_review(venue_for(order.account, order.trader), order)
    consent = {"confirmed": order.is_confirmed, "by_person": order.by_person}
    return admission.advise(risk_request_for(order, prices, **consent), other_orders(order, prices))


def read_for_review(venue: Venue, order: Order) -> tuple[FreeFunds, Prices]:
    limits_set = admission.limits_set(order.author, order.account, order.symbol)
    known = None
    # The gate's own check of the margin never goes by stored balances.
    if "check_margin" not in limits_set:
        known = stored_funds_for(order, venue)
    if not (known or is_open(order.account, order.trader)):
        # The first read of the funds opens the books, whose holdings then need their prices.
        known = funds_for(order, venue)
    refresh_marks_if_needed(order, limits_set)
    return read_venue(venue, order, known, needs_funds=True)


def stored_under_key(order: Order) -> Order | None:
    trader, key = order.author, order.idempotency_key
    if KEY_OF_A_CHILD.fullmatch(key):
        detail = "Keys of this form belong to the orders of plans. Use another."
        raise Invalid("invalid_input", detail, field="idempotency_key")
    # An order that was adopted from the venue has lost its key, but has the key's client id.
    order_id = sql.order_with_key(trader.pk, key, client_id_for(trader, key))
    stored = read_order(order_id) if order_id else None
    if stored and stored.origin == Origin.IMPORTED:
        raise Conflict("already_sent", f"This order is at the venue already, as order {stored.pk}.")
    same = {"account_id", "replaces_id", "total_quantity", *Terms.__dataclass_fields__}
    # A replacement's quantity shrinks as the old order fills, and other sizes follow the market.
    if order.replaces_id or order.quote_amount or order.percent:
        same -= {"quantity"}
    if order.is_close:
        same -= {"total_quantity", "limit_price"}
    if stored and stored.is_adopted:
        same -= {"replaces_id", "total_quantity", "time_in_force", "post_only", *OTHER_SIZES}
    if stored and not stored.is_adopted:
        same |= {"is_close"}
    if stored and any(_as_reviewed(stored, field) != getattr(order, field) for field in same):
        detail = f"This idempotency key belongs to another order: {stored} on {stored.account}."
        raise Conflict("key_reused", detail)
    return stored


def _as_reviewed(stored: Order, field: str) -> Any:
    """The field's value at review. A venue amendment changes the order, but not its decision."""
    if stored.decision_id and field in AMENDABLE:
        return getattr(stored.decision, "price" if field == "limit_price" else field)
    return getattr(stored, field)


def _phrase(order: Order) -> str:
    verb = f"REPLACE WITH {order.side}" if order.replaces_id else order.side
    verb = "CLOSE" if order.is_close else verb
    return phrase_for(verb, order.quantity, order.base, order.account)
