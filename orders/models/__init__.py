from orders.models.controls import Kill, KillTarget
from orders.models.jobs import (
    Heartbeat,
    Import,
    Latency,
    PreviewCount,
    RateLimitBucket,
    RestoreHold,
)
from orders.models.ledger import Fill, Mark, Position, Posting
from orders.models.limit_requests import LimitRequest
from orders.models.orders import (
    SENT_OR_ABOUT_TO_BE,
    Cancellation,
    Order,
    OrderEvent,
    OrderType,
    Origin,
    Side,
    TimeInForce,
)
from orders.models.polling import PollingState

__all__ = [
    "SENT_OR_ABOUT_TO_BE",
    "Cancellation",
    "Fill",
    "Heartbeat",
    "Import",
    "Kill",
    "KillTarget",
    "Latency",
    "LimitRequest",
    "Mark",
    "Order",
    "OrderEvent",
    "OrderType",
    "Origin",
    "PollingState",
    "Position",
    "Posting",
    "PreviewCount",
    "RateLimitBucket",
    "RestoreHold",
    "Side",
    "TimeInForce",
]
