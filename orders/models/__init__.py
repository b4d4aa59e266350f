from orders.models.bots import CancelRequest, Signal, SignalDelivery
from orders.models.controls import Kill, KillTarget
from orders.models.favourites import Favourite
from orders.models.fills import Fill
from orders.models.jobs import (
    Heartbeat,
    Import,
    Latency,
    PreviewCount,
    RateLimitBucket,
    RestoreHold,
)
from orders.models.ledger import (
    BalanceReading,
    Break,
    Entry,
    Ledger,
    Position,
    Posting,
    Transfer,
    VenueMovement,
)
from orders.models.limit_requests import LimitRequest
from orders.models.orders import (
    SENT_OR_ABOUT_TO_BE,
    Cancellation,
    Order,
    OrderEvent,
    OrderType,
    Origin,
    Role,
    Side,
    TimeInForce,
)
from orders.models.plans import Plan, PlanCancellation, PlanEvent
from orders.models.polling import PollingState
from orders.models.prices import DailyPrice, Mark, StablecoinQuote
from orders.models.streams import StoredFunds, Stream, StreamedQuote

__all__ = [
    "SENT_OR_ABOUT_TO_BE",
    "BalanceReading",
    "Break",
    "CancelRequest",
    "Cancellation",
    "DailyPrice",
    "Entry",
    "Favourite",
    "Fill",
    "Heartbeat",
    "Import",
    "Kill",
    "KillTarget",
    "Latency",
    "Ledger",
    "LimitRequest",
    "Mark",
    "Order",
    "OrderEvent",
    "OrderType",
    "Origin",
    "Plan",
    "PlanCancellation",
    "PlanEvent",
    "PollingState",
    "Position",
    "Posting",
    "PreviewCount",
    "RateLimitBucket",
    "RestoreHold",
    "Role",
    "Side",
    "Signal",
    "SignalDelivery",
    "StablecoinQuote",
    "StoredFunds",
    "Stream",
    "StreamedQuote",
    "TimeInForce",
    "Transfer",
    "VenueMovement",
]
