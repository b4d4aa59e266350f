"""The table of events: adding to it, reading on from a cursor, and dropping what is old.

Events are added only under the write lock, which lasts until the commit. So their ids rise in the
order in which they become visible, on PostgreSQL too, and a reader that resumes misses none.
"""

from collections.abc import Iterable
from datetime import timedelta
from itertools import takewhile
from typing import Any

from django.core.management.color import no_style
from django.db import connection
from django.db.models import Model
from django.utils import timezone

from sibyl.core import sql
from sibyl.core.errors import Gone
from sibyl.core.locks import needs_write_lock, write_lock
from sibyl.core.models import Event, EventType

KEPT_FOR = timedelta(days=30)
BATCH = 1_000
# The types of two rows that nobody is shown: the last that was dropped, and a restore's first.
DROPPED, RESTORED = "(dropped)", "(restored)"


def event_about(
    subject: Model,
    type: EventType,
    *,
    account_id: str | None = None,
    trader_id: int | None = None,
    state: dict[str, Any] | None = None,
) -> Event:
    where = {"account_id": account_id or "", "trader_id": trader_id}
    return Event(type=type, subject=str(subject.pk), state=state or {}, **where)


@needs_write_lock
def publish(*events: Event) -> None:
    """Add events, in the transaction that makes their change."""
    sql.insert(events)


def state_of(row: Model, fields: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in fields if (value := getattr(row, name)) is not None}


def put_back(row: Model, fields: Iterable[str], event: Event) -> None:
    """Give a row, in memory, the values that `state_of` stored in the event."""
    for name in fields:
        field: Any = row._meta.get_field(name)
        setattr(row, name, field.to_python(event.state.get(name)))


def events_after(cursor: int, most: int) -> list[Event]:
    """The next events, oldest first. It raises Gone if some after the cursor were dropped."""
    events = sql.rows_after(Event, cursor, most)
    if events and events[0].type == DROPPED:
        detail = (
            f"Events are kept for {KEPT_FOR.days} days, and some after this cursor are gone. "
            "Take a new cursor, then read the orders and fills again."
        )
        raise Gone("cursor_expired", detail)
    return events


def cursor_from(ago: timedelta) -> int:
    """A cursor from a moment ago. In a flood of events it goes back less far."""
    since, newest = timezone.now() - ago, Event.objects.order_by("-pk").values_list("pk", "at")
    rows = list(newest[:100])
    return next((pk for pk, at in rows if at < since), rows[-1][0] - 1 if rows else 0)


def drop_expired() -> timedelta:
    """Drop a batch of old events, and return the pause before the next."""
    oldest = Event.objects.exclude(type=DROPPED).order_by("pk").values_list("pk", "at")
    until = timezone.now() - KEPT_FOR
    expired = [pk for pk, _ in takewhile(lambda row: row[1] < until, oldest[: BATCH * 5])]
    if expired:
        with write_lock():
            Event.objects.filter(pk__lt=expired[-1]).delete()
            Event.objects.filter(pk=expired[-1]).update(type=DROPPED, state={})
    return timedelta(seconds=1 if len(expired) == BATCH * 5 else 60)


@needs_write_lock
def skip_used_ids() -> None:
    """After a restore, go on from an id that the original install cannot have given a reader."""
    microseconds = int(timezone.now().timestamp()) * 1_000_000
    Event.objects.create(pk=max(microseconds, sql.latest_event_id() + 1), type=RESTORED)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), [Event]):
            cursor.execute(statement)
