"""The order types that Sibyl sends, and the prices that each takes."""

from decimal import Decimal
from typing import Literal, get_args

OrderTypeName = Literal["market", "limit", "stop_market", "stop_limit"]
ORDER_TYPES: tuple[str, ...] = get_args(OrderTypeName)
WITH_A_LIMIT = ("limit", "stop_limit")
STOPS = ("stop_market", "stop_limit")


def order_type_of(limit_price: Decimal | None, trigger_price: Decimal | None) -> str:
    kind = "market" if limit_price is None else "limit"
    return kind if trigger_price is None else f"stop_{kind}"


def misfit_price(
    order_type: str, limit_price: Decimal | None, trigger_price: Decimal | None
) -> tuple[str, bool] | None:
    """Find the first price field that is missing or not allowed. Returns (field, is_missing)."""
    for field, price, types in (
        ("limit_price", limit_price, WITH_A_LIMIT),
        ("trigger_price", trigger_price, STOPS),
    ):
        if (order_type in types) == (price is None):
            return field, price is None
    return None


def hyphenated(name: str) -> str:
    """A type or an option as a person writes it, such as stop-limit or post-only."""
    return name.replace("_", "-")
