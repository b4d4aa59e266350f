"""Four made-up rows that show what the monitor can hold. They are never stored."""

from datetime import timedelta
from decimal import Decimal
from uuid import UUID

from django.utils import timezone

from orders.models import Order, OrderType, Origin, PollingState
from orders.models.statuses import Status
from sibyl.access.models import Account, Mode, User
from sibyl.core.amounts import exact


def example_orders() -> list[Order]:
    unknown = "The venue did not answer. The order may or may not be there."
    return [
        _example(1, "buy", "0.05", "BTC/USDT", "66900", Status.OPEN, filled="0.02"),
        _example(2, "buy", "12", "SOL/USDT", "171.5", Status.UNKNOWN, last_error=unknown),
        _example(3, "sell", "1.2", "ETH/USDT", "3650", Status.OPEN, "0", origin=Origin.IMPORTED),
        _example(4, "sell", "100", "LINK/USDT", "17.45", Status.FILLED, filled="100"),
    ]


@exact
def _example(
    number: int,
    side: str,
    quantity: str,
    symbol: str,
    price: str,
    status: Status,
    filled: str | None = None,
    last_error: str = "",
    origin: Origin = Origin.LOCAL,
) -> Order:
    now = timezone.now()
    created_at = now - timedelta(minutes=7 * number)
    order = Order(
        id=UUID(int=number),
        trader=User(username="example"),
        account=Account(id="example", venue="binance", mode=Mode.TEST),
        created_at=created_at,
        updated_at=created_at,
        expires_at=created_at,
        symbol=symbol,
        side=side,
        order_type=OrderType.LIMIT,
        quantity=Decimal(quantity),
        limit_price=Decimal(price),
        status=status,
        origin=origin,
        exchange_order_id=None if filled is None else f"example-{number}",
        filled=None if filled is None else Decimal(filled),
        cost=None if filled is None else Decimal(filled) * Decimal(price),
        observed_at=None if filled is None else now,
    )
    next_check_at = None if status == Status.FILLED else now + timedelta(seconds=20)
    order.polling = PollingState(next_check_at=next_check_at, last_error=last_error)
    return order
