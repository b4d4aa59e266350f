"""Each request's parameters. One that is not listed here is refused by name, never dropped."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, Json, StringConstraints
from pydantic.alias_generators import to_camel

from sibyl.core.schemas import InCapitals, Input, PositiveAmount, Text

MAX_SYMBOLS = 20
# The year 3000.
Milliseconds = Annotated[int, Field(ge=0, le=32_503_680_000_000)]
OrderId = Annotated[int, Field(ge=0, lt=2**63)]
ClientId = Annotated[str, StringConstraints(pattern=r"^[.A-Z:/a-z0-9_-]{1,36}$")]
Name = Annotated[str, StringConstraints(pattern=r"^[^/\x00]{1,50}$"), AfterValidator(str.upper)]
Count = Annotated[int, Field(ge=1, le=1000)]
Type = Literal["MARKET", "LIMIT", "LIMIT_MAKER", "STOP_LOSS", "STOP_LOSS_LIMIT"]


class Parameters(Input):
    model_config = ConfigDict(alias_generator=to_camel)


class Symbols(Parameters):
    symbol: Name | None = None
    symbols: Json[Annotated[list[Name], Field(max_length=MAX_SYMBOLS)]] | None = None


class Depth(Parameters):
    symbol: Name
    limit: int = Field(100, ge=1, le=5000)


class Span(Parameters):
    symbol: Name
    start_time: Milliseconds | None = None
    end_time: Milliseconds | None = None
    limit: Count = 500


class Klines(Span):
    interval: Text


class Signed(Parameters):
    timestamp: Milliseconds
    recv_window: int = Field(5000, ge=1, le=60_000)
    # The token alone proves who asks.
    signature: str = ""


class AccountInfo(Signed):
    omit_zero_balances: bool = False


class OpenOrders(Signed):
    symbol: Name | None = None


class InOneMarket(Signed):
    symbol: Name


class OneOrder(InOneMarket):
    order_id: OrderId | None = None
    orig_client_order_id: ClientId | None = None


class History(Signed, Span):
    # For orders, the first to list. For trades, the only order to list them for.
    order_id: OrderId | None = None


class Trades(History):
    from_id: OrderId | None = None


class NewOrder(InOneMarket):
    side: Annotated[Literal["BUY", "SELL"], InCapitals]
    type: Annotated[Type, InCapitals]
    quantity: PositiveAmount | None = None
    quote_order_qty: PositiveAmount | None = None
    price: PositiveAmount | None = None
    stop_price: PositiveAmount | None = None
    time_in_force: Annotated[Literal["GTC", "IOC", "FOK"], InCapitals] = "GTC"
    new_client_order_id: ClientId | None = None
    # The reply is always the full one, which has all the fields of the others.
    new_order_resp_type: Literal["ACK", "RESULT", "FULL"] = "FULL"


class Replacement(NewOrder):
    cancel_replace_mode: Literal["STOP_ON_FAILURE"]
    cancel_order_id: OrderId | None = None
    cancel_orig_client_order_id: ClientId | None = None
