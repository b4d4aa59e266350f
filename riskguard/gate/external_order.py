"""An order that Sibyl checks but does not send, from a gate-only caller or a replay file."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, StrictBool, StringConstraints, model_validator

from riskguard.engine.facts import Order, Prices
from sibyl.core.order_types import OrderTypeName, misfit_price
from sibyl.core.schemas import AmountInput, AnyCase, Input, MarketName, Name, PositiveAmount

# What Indian brokers call the two kinds of stop.
ORDER_TYPE_NAMES = {"sl": "stop_limit", "sl_m": "stop_market"}


def _order_type(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    name = "_".join(value.lower().replace("-", " ").split())
    return ORDER_TYPE_NAMES.get(name, name)


def _zero_is_absent(amount: Decimal) -> Decimal | None:
    """Brokers write 0 for "no price" and for "no band"."""
    if amount < 0:
        raise ValueError("Enter a number that is not negative.")
    return amount or None


Figure = Annotated[AmountInput, AfterValidator(_zero_is_absent)]


class OutsideOrder(Input):
    """Amounts are in the profile's currency, but a pair's prices are in its quote asset."""

    symbol: MarketName
    side: Annotated[Literal["buy", "sell"], AnyCase]
    quantity: PositiveAmount
    last_price: Figure | None
    exchange: Annotated[Name, StringConstraints(max_length=50)] | None = None
    price: Figure | None = None
    order_type: Annotated[OrderTypeName, BeforeValidator(_order_type)] | None = None
    trigger_price: Figure | None = None
    kind: Annotated[Literal["cash", "future", "option"], AnyCase] | None = None
    lower_circuit: Figure | None = None
    upper_circuit: Figure | None = None
    freeze_quantity: Figure | None = None
    margin: AmountInput | None = None
    variety: Annotated[Name, StringConstraints(max_length=50)] | None = None
    client_order_id: Annotated[Name, StringConstraints(max_length=100)] | None = None
    confirmed: StrictBool = False

    @model_validator(mode="after")
    def prices_fit_the_type(self) -> Self:
        kind = self.order_type
        if kind and (misfit := misfit_price(kind, self.price, self.trigger_price)):
            field, is_missing = misfit
            name = field.removeprefix("limit_")
            raise ValueError(f"A {kind} order {'needs a' if is_missing else 'takes no'} {name}.")
        return self

    def as_facts(self, trader: str, connection_id: str, now: datetime) -> tuple[Order, Prices]:
        order = Order(
            trader=trader,
            connection_id=connection_id,
            symbol=self.symbol,
            side=self.side,
            quantity=self.quantity,
            price=self.price,
            confirmed=self.confirmed,
            trigger_price=self.trigger_price,
            is_tracked=False,
            exchange=self.exchange or "",
            kind=self.kind or "cash",
            variety=self.variety or "",
            client_order_id=self.client_order_id or "",
        )
        prices = Prices(
            bid=self.last_price,
            ask=self.last_price,
            quoted_at=now,
            # A pair's prices are in its quote asset, which may need an officer's rate.
            rate=None if "/" in self.symbol else Decimal(1),
            lower_circuit=self.lower_circuit,
            upper_circuit=self.upper_circuit,
            freeze_quantity=self.freeze_quantity,
            margin=self.margin,
        )
        return order, prices
