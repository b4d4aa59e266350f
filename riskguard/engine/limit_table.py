"""The table of limits. Model fields, API schemas, forms and pages all derive from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from decimal import Decimal
from enum import Enum, auto
from typing import Any


class Unit(Enum):
    # In the profile's currency.
    MONEY = auto()
    QUANTITY = auto()
    PERCENT = auto()
    ORDERS = auto()
    SECONDS = auto()
    SWITCH = auto()

    @property
    def value_type(self) -> type:
        return {Unit.ORDERS: int, Unit.SECONDS: int, Unit.SWITCH: bool}.get(self, Decimal)


@dataclass(frozen=True)
class LimitSpec:
    label: str
    unit: Unit
    help_text: str = ""
    # For a switch, this means that on is tighter than off.
    higher_is_tighter: bool = False
    # The attribute of `Usage` that counts against it. Empty for a limit on one order.
    used_by: str = ""
    # It needs an order's outcome or the venue's book, which gate-only accounts and replay lack.
    needs_tracking: bool = False
    # A new profile's value. A switch must have one.
    default: Decimal | int | bool | None = None


def _limit(label: str, unit: Unit, help_text: str = "", **options: Any) -> Any:
    return field(default=None, metadata={"spec": LimitSpec(label, unit, help_text, **options)})


@dataclass(frozen=True, slots=True)
class Limits:
    """None means "inherit" in a limit row, and "no limit" once the rows are resolved."""

    max_order_value: Decimal | None = _limit("Value of one order", Unit.MONEY)
    max_daily_value: Decimal | None = _limit("Value a day", Unit.MONEY, used_by="value_today")
    max_orders_per_day: int | None = _limit("Orders a day", Unit.ORDERS, used_by="orders_today")
    max_orders_per_minute: int | None = _limit(
        "Orders a minute", Unit.ORDERS, used_by="orders_last_minute"
    )
    max_orders_per_second: int | None = _limit(
        "Orders a second", Unit.ORDERS, used_by="orders_this_second"
    )
    max_open_orders: int | None = _limit(
        "Open orders", Unit.ORDERS, used_by="open_orders", needs_tracking=True
    )
    duplicate_window_seconds: int | None = _limit(
        "Seconds before the same order again",
        Unit.SECONDS,
        "0 turns the duplicate check off.",
        higher_is_tighter=True,
    )
    max_quantity: Decimal | None = _limit("Quantity of one order", Unit.QUANTITY)
    max_position_value: Decimal | None = _limit(
        "Position in one asset",
        Unit.MONEY,
        "In any one asset.",
        used_by="largest_position",
        needs_tracking=True,
    )
    max_concentration_percent: Decimal | None = _limit(
        "Percent in one asset",
        Unit.PERCENT,
        "Of the value of everything on the accounts that it covers, cash included.",
        used_by="largest_share",
        needs_tracking=True,
    )
    max_daily_loss: Decimal | None = _limit(
        "Loss a day", Unit.MONEY, "Past it, only sells pass.", used_by="loss", needs_tracking=True
    )
    max_exit_value: Decimal | None = _limit(
        "Value of one exit",
        Unit.MONEY,
        "An exit may be worth the higher of this and the maximum order value.",
        needs_tracking=True,
        default=Decimal(50_000),
    )
    max_daily_exit_value: Decimal | None = _limit(
        "Exits by token, value a day",
        Unit.MONEY,
        "Of exits sent with a token. Beyond it they are ordinary orders.",
        used_by="token_exits_today",
        needs_tracking=True,
        default=Decimal(100_000),
    )
    max_slippage_percent: Decimal | None = _limit(
        "Slippage at market, in percent",
        Unit.PERCENT,
        "How far from the midpoint a market order's estimated average price may be.",
        needs_tracking=True,
        default=Decimal(2),
    )
    approval_above: Decimal | None = _limit(
        "Approval needed above",
        Unit.MONEY,
        "An order worth more waits for an officer other than its trader.",
    )
    require_confirmation: bool | None = _limit(
        "A person must confirm",
        Unit.SWITCH,
        "Off lets programs send orders that nobody confirmed.",
        higher_is_tighter=True,
        default=True,
    )
    check_margin: bool | None = _limit(
        "Margin check",
        Unit.SWITCH,
        "Refuse an order worth more than the margin or the free balance.",
        higher_is_tighter=True,
        default=False,
    )
    check_anomaly: bool | None = _limit(
        "Unusual size check",
        Unit.SWITCH,
        "Refuse an order far larger than the trader's usual ones.",
        higher_is_tighter=True,
        default=True,
    )
    allow_off_hours: bool | None = _limit(
        "Trading in quiet hours", Unit.SWITCH, "Allow the quiet hours.", default=False
    )
    auto_freeze: bool | None = _limit(
        "Freeze at three strikes",
        Unit.SWITCH,
        "At the third strike in five minutes, allow a trader only exits.",
        higher_is_tighter=True,
        default=True,
    )


LIMITS: Mapping[str, LimitSpec] = {limit.name: limit.metadata["spec"] for limit in fields(Limits)}
LIMIT_FIELDS = tuple(LIMITS)
TRACKED_LIMITS = tuple(name for name, spec in LIMITS.items() if spec.needs_tracking)
