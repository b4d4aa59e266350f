"""A signal's URL, which turns an alert, such as TradingView's, into a draft. It can never send."""

import uuid
from datetime import timedelta
from typing import Annotated, Literal

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from orders.execution.market_rules import market_named
from orders.execution.preview import Terms, preview_order
from orders.models import Order, Signal, SignalDelivery
from orders.venues import venue_for
from sibyl.access.accounts import trading_account
from sibyl.access.tokens import digest_of
from sibyl.core.amounts import ZERO
from sibyl.core.errors import Invalid, Problem, TooMany
from sibyl.core.locks import write_lock
from sibyl.core.order_types import order_type_of
from sibyl.core.responses import error_response
from sibyl.core.schemas import (
    AnyCase,
    Input,
    PositiveAmount,
    Text,
    describe_faults,
    parse_exactly,
)
from sibyl.core.symbols import parse_symbol

MINUTE, MOST_A_MINUTE = timedelta(minutes=1), 10
# More than can arrive in a draft's lifetime.
DELIVERIES_KEPT = 200


class Alert(Input):
    symbol: Text
    side: Annotated[Literal["buy", "sell"], AnyCase]
    quantity: PositiveAmount | None = None
    quote_amount: PositiveAmount | None = None
    percent: PositiveAmount | None = None
    price: PositiveAmount | None = None
    note: Text = ""


@csrf_exempt
@require_POST
def receive(request: HttpRequest, secret: str) -> HttpResponse:
    working = Signal.objects.filter(revoked_at=None, trader__is_active=True)
    if not (signal := working.select_related("trader").filter(digest=digest_of(secret)).first()):
        return error_response(404, "not_found", "There is nothing at this address.")
    try:
        delivery = _take_turn(signal)
    except TooMany as problem:
        response = error_response(problem.status, problem.code, problem.detail)
        response["Retry-After"] = problem.retry_after_seconds
        return response
    response = JsonResponse({"status": "drafted"})
    try:
        alert = _parse(request.body)
        delivery.note = alert.note
        delivery.draft = _draft(signal, alert)
    except Problem as problem:
        delivery.error = problem.detail
        # The reason may name balances, which the holder of the URL must not learn.
        detail = "No draft was made. Its trader's inbox says why."
        response = error_response(422, "no_draft", detail)
    with write_lock():
        delivery.save()
    return response


def _take_turn(signal: Signal) -> SignalDelivery:
    now = timezone.now()
    lately = signal.deliveries.filter(at__range=(now - MINUTE, now + MINUTE))
    detail = f"A signal's URL takes {MOST_A_MINUTE} alerts a minute."
    # Looking first keeps a flood away from the write lock.
    if lately.count() < MOST_A_MINUTE:
        with write_lock():
            if lately.count() < MOST_A_MINUTE:
                older = signal.deliveries.values_list("pk", flat=True)[DELIVERIES_KEPT - 1 :]
                signal.deliveries.filter(pk__in=list(older)).delete()
                return signal.deliveries.create(at=now)
    raise TooMany("too_many_signals", detail, wait=MINUTE)


def _parse(body: bytes) -> Alert:
    try:
        return Alert.model_validate(parse_exactly(body))
    except ValidationError as error:
        raise Invalid("invalid_input", describe_faults(error.errors())) from None
    except (ValueError, ArithmeticError, RecursionError):
        raise Invalid("invalid_json", "The message must be JSON, with each field once.") from None


def _draft(signal: Signal, alert: Alert) -> Order:
    venue = venue_for(trading_account(signal.trader, signal.account_id), signal.trader)
    # TradingView puts the exchange of its chart first, which need not be the account's.
    name = alert.symbol.rpartition(":")[2].strip().upper()
    try:
        symbol = parse_symbol(name)
    except ValueError:
        symbol = market_named(venue, name).symbol
    kind, quantity = order_type_of(alert.price, None), alert.quantity or ZERO
    return preview_order(
        trader=signal.trader,
        connection_id=signal.account_id,
        terms=Terms(
            symbol,
            alert.side,
            kind,
            quantity,
            alert.price,
            quote_amount=alert.quote_amount,
            percent=alert.percent,
        ),
        idempotency_key=str(uuid.uuid4()),
    )
