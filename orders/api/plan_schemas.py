"""API schemas for plans."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

from ninja import Field, Schema
from pydantic import ConfigDict, StrictInt

from orders.api.order_schemas import Key, OrderOut
from orders.models import Order, Plan, Side
from orders.models.plans import Kind, PlanStatus
from orders.plans import wording
from orders.plans.selectors import children_of
from orders.plans.terms import MAX_SLICES, TERMS, PlanTerms
from riskguard.api.schemas import RiskOut
from sibyl.core.schemas import Amount, AnyCase, Input, Name, PageQuery, PositiveAmount, Symbol

# A list of plans, and an event, have only each plan's latest children.
LATEST_CHILDREN = 10


class PlanIn(Input):
    model_config = ConfigDict(use_enum_values=True)

    connection_id: Name = Field(examples=["demo"])
    kind: Annotated[Kind, AnyCase]
    symbol: Symbol
    side: Annotated[Side, AnyCase] = Field(
        description="A bracket that buys has an entry. One that sells protects a holding."
    )
    quantity: PositiveAmount
    limit_price: PositiveAmount | None = None
    take_profit: PositiveAmount | None = None
    stop_loss: PositiveAmount | None = None
    trail_percent: PositiveAmount | None = None
    duration_seconds: StrictInt | None = None
    slices: StrictInt | None = None
    visible_quantity: PositiveAmount | None = None
    idempotency_key: Key

    @property
    def terms(self) -> PlanTerms:
        return PlanTerms(**self.model_dump(include=set(TERMS)))


class PlanQuery(PageQuery):
    connection_id: Name | None = None
    symbol: Symbol | None = None
    kind: Annotated[Kind, AnyCase] | None = None
    status: Annotated[PlanStatus, AnyCase] | None = None


class ListedPlanOut(Schema):
    id: UUID
    connection_id: str = Field(alias="account_id")
    mode: str
    trader: str
    kind: Kind
    symbol: str
    side: Side
    quantity: Amount
    limit_price: Amount | None
    take_profit: Amount | None
    stop_loss: Amount | None
    trail_percent: Amount | None
    duration_seconds: int | None
    slices: int | None
    visible_quantity: Amount | None
    status: PlanStatus
    detail: str = Field(description="What it is waiting for, or how it ended.")
    summary: list[str] = Field(description="What will happen, in plain words.")
    most_spent: Amount | None
    loss_at_stop: Amount | None
    gain_at_target: Amount | None
    confirmation: str
    created_at: datetime
    updated_at: datetime
    expires_at: datetime
    started_at: datetime | None
    ended_at: datetime | None = Field(description="When its last child had ended.")
    start_price: Amount | None
    filled: Amount = Field(description="For a bracket with an entry, what that has bought.")
    average_price: Amount | None
    sold: Amount = Field(description="What a bracket's exits have sold.")
    exit_price: Amount | None
    stop_price: Amount | None = Field(
        description="Where the stop is to be. A resting trail follows it in steps: see `orders`."
    )
    unprotected_since: datetime | None
    risk: RiskOut | None
    approver: str | None
    orders: list[OrderOut] = Field(description="Its latest children, oldest first.")

    resolve_mode = staticmethod(lambda plan: plan.account.mode)
    resolve_trader = staticmethod(lambda plan: plan.trader.username)
    resolve_approver = staticmethod(lambda plan: plan.approver and plan.approver.username)
    resolve_summary = staticmethod(
        lambda plan: [*wording.summary_of(plan), wording.needs_sibyl(plan)]
    )
    resolve_most_spent = staticmethod(lambda plan: wording.figures_of(plan).most_spent)
    resolve_loss_at_stop = staticmethod(lambda plan: wording.figures_of(plan).loss_at_stop)
    resolve_gain_at_target = staticmethod(lambda plan: wording.figures_of(plan).gain_at_target)
    resolve_stop_price = staticmethod(wording.stop_price_of)

    @staticmethod
    def resolve_orders(plan: Plan) -> list[Order]:
        return _latest_children(plan, LATEST_CHILDREN)


class PlanOut(ListedPlanOut):
    @staticmethod
    def resolve_orders(plan: Plan) -> list[Order]:
        return _latest_children(plan, MAX_SLICES)


class PlanPageOut(Schema):
    items: list[ListedPlanOut]
    count: int


class PlanCancelReviewOut(Schema):
    cancel_id: UUID = Field(alias="id")
    plan_id: UUID
    connection_id: str = Field(alias="plan.account_id")
    symbol: str = Field(alias="plan.symbol")
    confirmation: str
    expires_at: datetime
    filled: Amount = Field(alias="plan.filled")
    holding: Amount = Field(alias="plan.holding", description="What it will no longer sell.")


def _latest_children(plan: Plan, most: int) -> list[Order]:
    return list(children_of(plan)[:most])[::-1] if plan.started_at else []
