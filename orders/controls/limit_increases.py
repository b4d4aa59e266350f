"""Which limits would have to rise, and how far, for a refused order to pass."""

from collections.abc import Mapping
from decimal import Decimal
from itertools import product
from typing import Any

from orders.lifecycle.selectors import working_orders
from orders.models import Order
from riskguard.engine.headroom import headroom_in
from riskguard.usage.headroom import LimitStatus, limit_status_of
from sibyl.core.amounts import divide_up, exact
from sibyl.core.errors import Conflict

# The limit behind each check that an exception can help with.
LIMIT_OF = {
    "order_value": "max_order_value",
    "quantity_limit": "max_quantity",
    "open_orders": "max_open_orders",
    "position": "max_position_value",
    "daily_order_count": "max_orders_per_day",
    "daily_value": "max_daily_value",
    "daily_loss": "max_daily_loss",
    "anomaly_multiplier": "check_anomaly",
    "off_hours": "allow_off_hours",
}
SWITCHED_TO = {"check_anomaly": False, "allow_off_hours": True}
# A margin for price moves while the request waits for an officer.
PRICE_MARGIN = Decimal("1.02")


def refusals_of_limits(order: Order) -> list[dict[str, Any]]:
    checks = order.risk["checks"] if order.risk else []
    return [
        check
        for check in checks
        if check["result"] == "refused"
        and (field := LIMIT_OF.get(check["name"]))
        and (check["limit"] is not None or field in SWITCHED_TO)
    ]


def why_capped(order: Order) -> str | None:
    """A sentence for the trader, if a cap would refuse the order even with an exception."""
    limit_status = limit_status_for(order)
    for refusal in refusals_of_limits(order):
        if cap := _cap_in_the_way(order, refusal, limit_status):
            return (
                f"A limit increase would not help: this order does not fit {cap}, "
                "and no exception lifts a cap. Ask a risk officer about the cap."
            )
    return None


def increase_needed(order: Order) -> dict[str, Any]:
    """The limits under which a refused order would pass."""
    if not (refusals := refusals_of_limits(order)):
        raise Conflict(
            "wrong_state", "This order was not refused by a limit that can be increased."
        )
    if detail := why_capped(order):
        raise Conflict("capped", detail)
    return {_limit_behind(order, each): _needed(order, each) for each in refusals}


def limit_status_for(order: Order) -> LimitStatus:
    working = working_orders(order.account, but_for=order.replaces_id)
    return limit_status_of(
        order.author, order.account, order.symbol, working=working, exposures=None
    )


def _limit_behind(order: Order, refusal: Mapping[str, Any]) -> str:
    """The limit field to raise.

    An exit raises `max_exit_value`, so that buys get no higher limit. The exception is a limit of
    0, which blocks both.
    """
    assert order.risk
    field = LIMIT_OF[refusal["name"]]
    is_exit_value = field == "max_order_value" and order.risk.get("is_exit")
    return "max_exit_value" if is_exit_value and Decimal(refusal["limit"]) else field


def _cap_in_the_way(
    order: Order, refusal: Mapping[str, Any], limit_status: LimitStatus
) -> str | None:
    assert order.risk
    field = LIMIT_OF[refusal["name"]]
    takes = {"max_quantity": order.quantity, "max_open_orders": 1, "max_orders_per_day": 1}
    amount = takes.get(field, 0 if field == "max_daily_loss" else Decimal(order.risk["value"] or 0))
    for cap, limited in product(limit_status.budgets[1:], {field, _limit_behind(order, refusal)}):
        if field in SWITCHED_TO:
            if getattr(cap.limits, field) == (not SWITCHED_TO[field]):
                return cap.name
        elif (headroom := headroom_in(cap, limited)) and (
            headroom.left < amount or headroom.limit == Decimal(refusal["limit"])
        ):
            return cap.name
    return None


@exact
def _needed(order: Order, refusal: Mapping[str, Any]) -> Decimal | int | bool:
    field = LIMIT_OF[refusal["name"]]
    if field in SWITCHED_TO:
        return SWITCHED_TO[field]
    if field == "max_quantity":
        return Decimal(refusal["used"])
    if isinstance(refusal["used"], int):
        return refusal["used"] + 1
    assert order.risk
    adds_up = field in ("max_daily_value", "max_position_value")
    amount = Decimal(refusal["used"]) + (Decimal(order.risk["value"]) if adds_up else 0)
    return divide_up(amount * PRICE_MARGIN, Decimal(1), Decimal(10)) or Decimal(10)
