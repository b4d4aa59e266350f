"""A REST API client, and a decorator that risk-checks a broker call. It needs no Django."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from decimal import Decimal
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import requests

P = ParamSpec("P")
R = TypeVar("R")

ORDER_FIELDS = frozenset(
    [
        "symbol",
        "side",
        "quantity",
        "last_price",
        "exchange",
        "price",
        "order_type",
        "trigger_price",
        "kind",
        "lower_circuit",
        "upper_circuit",
        "freeze_quantity",
        "margin",
        "variety",
        "client_order_id",
        "confirmed",
    ]
)
TIMEOUT_SECONDS = 30


class Refused(Exception):
    """Sibyl refused, or could not be reached. A guarded function was not called."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(f"{reason}: {message}")
        self.reason, self.message = reason, message


class BrokerRejected(Exception):
    """Raise this from a guarded function when the broker's answer proves that there is no order."""


class Gate:
    def __init__(self, url: str, token: str, connection_id: str) -> None:
        self._url, self._token, self._connection_id = url.rstrip("/"), token, connection_id

    def guard(self, place_order: Callable[P, R]) -> Callable[P, R]:
        """Ask the gate before each call, with the arguments that are named like an order's fields.

        It takes a plain function or an `async` one. Any outcome but BrokerRejected keeps the
        reservation, as the order may exist.
        """
        signature = inspect.signature(place_order)

        def check(*args: Any, **kwargs: Any) -> str:
            call = signature.bind(*args, **kwargs)
            call.apply_defaults()
            return self.check(**_order_in(call.arguments | kwargs))

        @wraps(place_order)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
            decision_id = check(*args, **kwargs)
            try:
                return place_order(*args, **kwargs)
            except BrokerRejected as rejection:
                self._release_after(rejection, decision_id)
                raise

        # Its requests go in a thread, so that the event loop runs meanwhile.
        @wraps(place_order)
        async def guarded_coroutine(*args: P.args, **kwargs: P.kwargs) -> Any:
            decision_id = await asyncio.to_thread(check, *args, **kwargs)
            try:
                return await cast(Awaitable[Any], place_order(*args, **kwargs))
            except BrokerRejected as rejection:
                await asyncio.to_thread(self._release_after, rejection, decision_id)
                raise

        if inspect.iscoroutinefunction(place_order):
            return cast(Callable[P, R], guarded_coroutine)
        return guarded

    def check(self, **order: Any) -> str:
        """Check the order and return the decision's id. Raises Refused unless it is allowed."""
        body = {name: _exact(name, value) for name, value in order.items()}
        decision = self._post("/risk/check", body | {"connection_id": self._connection_id})
        if decision.get("allowed") is not True:
            raise Refused(decision.get("reason") or "gate_unavailable", decision.get("message", ""))
        return str(decision["id"])

    def release(self, decision_id: str) -> None:
        self._post(f"/risk/decisions/{decision_id}/release", None)

    def _release_after(self, rejection: BrokerRejected, decision_id: str) -> None:
        try:
            self.release(decision_id)
        except Refused as failure:
            rejection.add_note(f"Decision {decision_id} was not released. {failure}")

    def _post(self, path: str, body: dict[str, Any] | None) -> dict[str, Any]:
        reply = call_api(self._url, self._token, "POST", path, body=body)
        if not isinstance(reply, dict):
            raise Refused("gate_unavailable", "The gate's answer is not a decision.")
        return reply


def call_api(
    url: str,
    token: str,
    method: str,
    path: str,
    *,
    query: dict[str, Any] | None = None,
    body: dict[str, Any] | None = None,
) -> Any:
    """Call the REST API and return the JSON of a 200 response. Otherwise raises Refused."""

    # As `auth`, because requests would replace a plain header with a login from ~/.netrc.
    def bearer(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token.strip()}"
        return request

    try:
        response = requests.request(
            method,
            f"{url}/api/v1{path}",
            params=query,
            json=body,
            auth=bearer,
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,
        )
    except (requests.RequestException, TypeError, ValueError) as error:
        # Report only the type: the message of an invalid-header error would include the token.
        message = f"Sibyl gave no answer ({type(error).__name__})."
        raise Refused("gate_unavailable", message) from None
    with suppress(KeyError, TypeError, ValueError):
        reply = response.json()
        if response.status_code == 200:
            return reply
        raise Refused(reply["code"], reply["detail"])
    message = f"The answer (HTTP {response.status_code}) is not from Sibyl's API."
    raise Refused("gate_unavailable", message)


def _order_in(arguments: dict[str, Any]) -> dict[str, Any]:
    order = {name: value for name, value in arguments.items() if name in ORDER_FIELDS}
    # Accept `limit_price` as `price`, or a limit order would be checked as a market order.
    if order.get("price") is None and "limit_price" in arguments:
        order["price"] = arguments["limit_price"]
    return order


def _exact(name: str, value: Any) -> Any:
    if isinstance(value, float):
        raise TypeError(f"{name} is a float. Pass a Decimal, an int or a string.")
    return str(value) if isinstance(value, Decimal) else value
