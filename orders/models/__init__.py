from orders.models.controls import Kill, KillTarget
from orders.models.jobs import Comparison, Heartbeat, Import, Latency, Lease, Pace
from orders.models.ledger import Fill, Mark, Position, Posting
from orders.models.limit_requests import RoomRequest
from orders.models.orders import (
    SENT_OR_ABOUT_TO_BE,
    STOPS,
    WITH_A_LIMIT,
    Cancellation,
    Order,
    OrderEvent,
    OrderType,
    Origin,
    Side,
    TimeInForce,
)

__all__ = [
    "SENT_OR_ABOUT_TO_BE",
    "STOPS",
    "WITH_A_LIMIT",
    "Cancellation",
    "Comparison",
    "Fill",
    "Heartbeat",
    "Import",
    "Kill",
    "KillTarget",
    "Latency",
    "Lease",
    "Mark",
    "Order",
    "OrderEvent",
    "OrderType",
    "Origin",
    "Pace",
    "Position",
    "Posting",
    "RoomRequest",
    "Side",
    "TimeInForce",
]
