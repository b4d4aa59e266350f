"""The door of the Binance-compatible endpoint: who asks, with what, and for which function."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from pydantic import ValidationError

from orders.bots.binance import market_data, trading
from orders.bots.binance import parameters as given
from orders.bots.binance.errors import Refusal, reply_to
from orders.venues.errors import VenueError
from orders.venues.parsing import milliseconds
from sibyl.access.accounts import trades_on
from sibyl.access.bearer import BearerToken, require_scope
from sibyl.access.directory import directory
from sibyl.access.models import Account
from sibyl.core import cache
from sibyl.core.errors import Forbidden, Invalid, NotFound, Problem, TooMany
from sibyl.core.schemas import ApiEncoder, describe_faults

logger = logging.getLogger(__name__)

# As at Binance, a request's time may be this far ahead of the server's.
AHEAD_MS = 1000


class Route(NamedTuple):
    answer: Callable[[Any, Any], Any]
    parameters: type[given.Parameters] = given.Parameters
    # None for market data.
    scope: str | None = None


ROUTES = {
    "GET api/v3/ping": Route(market_data.ping),
    "GET api/v3/time": Route(market_data.server_time),
    "GET api/v3/exchangeInfo": Route(market_data.exchange_info, given.Symbols),
    "GET api/v3/depth": Route(market_data.depth, given.Depth),
    "GET api/v3/klines": Route(market_data.klines, given.Klines),
    "GET api/v3/ticker/24hr": Route(market_data.days, given.Symbols),
    "GET api/v3/ticker/price": Route(market_data.prices, given.Symbols),
    "GET api/v3/ticker/bookTicker": Route(market_data.book_tickers, given.Symbols),
    "GET api/v3/account": Route(trading.account_info, given.AccountInfo, "read"),
    "GET api/v3/order": Route(trading.read_order, given.OneOrder, "read"),
    "GET api/v3/openOrders": Route(trading.open_orders, given.OpenOrders, "read"),
    "GET api/v3/allOrders": Route(trading.all_its_orders, given.History, "read"),
    "GET api/v3/myTrades": Route(trading.trades, given.Trades, "read"),
    "POST api/v3/order": Route(trading.new_order, given.NewOrder, "confirm"),
    "POST api/v3/order/cancelReplace": Route(
        trading.cancel_and_replace, given.Replacement, "confirm"
    ),
    "DELETE api/v3/order": Route(trading.cancel, given.OneOrder, "confirm"),
    "DELETE api/v3/openOrders": Route(trading.cancel_open_orders, given.InOneMarket, "confirm"),
}
# ccxt fails to load its markets without these, which list what Sibyl has none of.
NOTHING: dict[str, Any] = {
    "GET sapi/v1/capital/config/getall": [],
    "GET sapi/v1/margin/allPairs": [],
    "GET sapi/v1/margin/isolated/allPairs": [],
    "GET fapi/v1/exchangeInfo": {"symbols": []},
    "GET dapi/v1/exchangeInfo": {"symbols": []},
}


@csrf_exempt
@never_cache
def serve(request: HttpRequest, connection_id: str, endpoint: str) -> HttpResponse:
    headers = {}
    try:
        status, body = 200, _answer(request, connection_id, f"{request.method} {endpoint}")
    except Problem as problem:
        status, body = reply_to(problem)
        if isinstance(problem, TooMany):
            headers["Retry-After"] = str(problem.retry_after_seconds)
    except Exception as error:
        logger.error("%s %r failed", request.method, request.path, exc_info=error)
        detail = "Sibyl failed. Repeating the request with the same client id is safe."
        status, body = reply_to(VenueError("server_error", detail))
    return JsonResponse(body, ApiEncoder, safe=False, status=status, headers=headers)


def _answer(request: HttpRequest, connection_id: str, asked_for: str) -> Any:
    route = ROUTES.get(asked_for)
    with cache.checked_once():
        account = directory().find_account(connection_id.lower())
        if not (account and account.binance_endpoint) or account.is_archived:
            detail = "No such account has this endpoint. A risk officer can turn it on."
            raise NotFound("not_found", detail)
        bot = _bot(request, account, route.scope) if route and route.scope else None
    if asked_for in NOTHING:
        return NOTHING[asked_for]
    if route is None:
        raise NotFound("not_found", "Sibyl does not serve this part of Binance's API.")
    parameters = _parameters(request, route.parameters)
    if isinstance(parameters, given.Signed):
        _check_time(parameters)
    return route.answer(bot or account, parameters)


def _bot(request: HttpRequest, account: Account, scope: str) -> trading.Bot:
    token = BearerToken().authenticate(request, request.headers.get("X-MBX-APIKEY", "").strip())
    if token is None:
        raise Forbidden("token_required", "The API key must be a Sibyl token that works.")
    trader = require_scope(token, scope)
    if not trades_on(trader, account):
        raise Forbidden("not_yours", "This token's user does not trade on this account.")
    return trading.Bot(token, trader, account)


def _parameters(request: HttpRequest, model: type[given.Parameters]) -> given.Parameters:
    """Clients put them in the query, the body or both, whatever the method."""
    try:
        pairs = [*request.GET.lists(), *QueryDict(request.body).lists()]
    except SuspiciousOperation:
        raise Invalid("invalid_input", "The request has too many parameters.") from None
    found: dict[str, str] = {}
    for name, values in pairs:
        if {found.setdefault(name, values[0])} != set(values):
            raise Invalid("invalid_input", f"{name[:50]}: It is given twice.")
    try:
        return model.model_validate(found)
    except ValidationError as error:
        raise Invalid("invalid_input", describe_faults(error.errors())) from None


def _check_time(signed: given.Signed) -> None:
    age = milliseconds(timezone.now()) - signed.timestamp
    if not -AHEAD_MS < age <= signed.recv_window:
        detail = f"The request's time is {abs(age):,} ms from this server's. Check both clocks."
        raise Refusal("outside_recv_window", detail)
