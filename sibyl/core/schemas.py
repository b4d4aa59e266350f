"""The value types of the REST API."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any

from ninja import Schema
from ninja.responses import NinjaJSONEncoder
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    WithJsonSchema,
)

from sibyl.core.amounts import Funds, parse_amount, plain, positive
from sibyl.core.models import PlainEncoder
from sibyl.core.symbols import parse_market_name, parse_symbol

# Parts of a pydantic error location that name a part of the request, not a field.
_CONTAINERS = ("body", "query", "path")


def parse_exactly(body: bytes) -> Any:
    """JSON with decimals for its floats. Raises ValueError if it is none, or repeats a field."""
    return json.loads(
        body, parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_once_each
    )


def describe_faults(faults: Sequence[Mapping[str, Any]]) -> str:
    """The first of pydantic's errors, each after the name of its field."""
    return " ".join(map(_describe, faults[:5]))


def _describe(fault: Mapping[str, Any]) -> str:
    field = next((part for part in fault["loc"] if part not in _CONTAINERS), "body")
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if fault["type"] == "extra_forbidden":
        message = "There is no such field"
    return f"{str(field)[:50]}: {message}.".replace("\0", "")


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("A field is given twice.")
    return fields


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _upper_case(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


def _in_utc(moment: datetime) -> datetime:
    if not 2000 <= moment.year < 3000:
        raise ValueError("Give a time between the years 2000 and 2999.")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


AnyCase = BeforeValidator(_lower_case)
InCapitals = BeforeValidator(_upper_case)
Amount = Annotated[
    Decimal, PlainSerializer(plain), WithJsonSchema({"type": "string", "examples": ["0.01"]})
]
AmountInput = Annotated[
    Decimal,
    PlainValidator(parse_amount),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "number"}], "examples": ["0.01"]}),
]
PositiveAmount = Annotated[AmountInput, AfterValidator(positive)]
Text = Annotated[str, StringConstraints(max_length=500, pattern=r"^[^\x00]*$")]
Name = Annotated[Text, AnyCase]
Symbol = Annotated[Text, AfterValidator(parse_symbol), Field(examples=["BTC/USDT"])]
MarketName = Annotated[Text, AfterValidator(parse_market_name)]
Moment = Annotated[datetime, AfterValidator(_in_utc)]


class ApiEncoder(PlainEncoder, NinjaJSONEncoder):
    pass


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PageQuery(Schema):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=1_000_000_000)

    @property
    def rows(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class BalancesOut(Schema):
    balances: dict[str, Amount] = Field(description="What is free, by asset.")
    used: dict[str, Amount]
    total: dict[str, Amount]


def by_asset(funds: Mapping[str, Funds]) -> BalancesOut:
    return BalancesOut(
        balances={asset: each.free for asset, each in funds.items()},
        used={asset: each.used for asset, each in funds.items()},
        total={asset: each.total for asset, each in funds.items()},
    )
