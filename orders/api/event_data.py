"""An event as JSON, with its subject as the API shows it."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any

from ninja import Field, Schema

from orders.api.account_schemas import FillOut
from orders.api.controls import KillOut
from orders.api.ledger_schemas import BreakOut
from orders.api.order_schemas import OrderOut
from orders.api.plan_schemas import ListedPlanOut
from orders.controls.kill_progress import report_on
from orders.lifecycle.order_events import order_as_of
from orders.models import Break, Fill, Kill, Order
from orders.plans.transitions import plan_as_of
from orders.reconciliation import breaks
from riskguard.api.schemas import FreezeOut
from riskguard.models import Freeze
from riskguard.policy import freezes
from sibyl.core import sql
from sibyl.core.events import put_back
from sibyl.core.models import Event, EventType
from sibyl.core.schemas import ApiEncoder
from sibyl.core.waiting import Round


class EventOut(Schema):
    id: int
    type: EventType
    at: datetime
    data: dict[str, Any] = Field(description="The order, fill, plan, freeze, kill or break.")


def still_there(events: Iterable[Event], round: Round) -> list[Event]:
    """Leave out those of an imported order that was removed, as it proved to be Sibyl's own."""
    return [event for event in events if data_of(event, round)]


def as_json(event: Event, round: Round) -> str:
    return round.once(("json", event.pk), partial(_as_json, event, round))


def data_of(event: Event, round: Round) -> dict[str, Any]:
    resource = event.type.partition(".")[0]

    def render() -> dict[str, Any]:
        try:
            return _SUBJECTS[resource](event).model_dump()
        except Order.DoesNotExist:
            return {}

    # A kill's report is long, and is always the present one.
    return round.once(("data", event.subject if resource == "kill" else event.pk), render)


def _as_json(event: Event, round: Round) -> str:
    shown = {"id": event.pk, "type": event.type, "at": event.at, "data": data_of(event, round)}
    return json.dumps(shown, cls=ApiEncoder)


def _order(event: Event) -> Schema:
    return OrderOut.from_orm(order_as_of(event))


def _plan(event: Event) -> Schema:
    return ListedPlanOut.from_orm(plan_as_of(event))


def _fill(event: Event) -> Schema:
    return FillOut.from_orm(sql.row_where(Fill, id=int(event.subject)))


def _freeze(event: Event) -> Schema:
    put_back(frozen := Freeze.objects.get(pk=event.subject), freezes.IN_AN_EVENT, event)
    return FreezeOut.from_orm(frozen)


def _kill(event: Event) -> Schema:
    return KillOut.from_orm(report_on(Kill.objects.get(pk=event.subject)))


def _break(event: Event) -> Schema:
    put_back(found := Break.objects.get(pk=event.subject), breaks.IN_AN_EVENT, event)
    return BreakOut.from_orm(found)


# By the first word of an event's type.
_SUBJECTS: dict[str, Callable[[Event], Schema]] = {
    "draft": _order,
    "order": _order,
    "approval": _order,
    "fill": _fill,
    "plan": _plan,
    "freeze": _freeze,
    "kill": _kill,
    "break": _break,
}
