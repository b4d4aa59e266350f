"""Events for programs: a long poll, and server-sent events."""

import math
from functools import partial
from time import monotonic
from typing import Annotated, Any

from django.http import HttpResponse
from ninja import Field, Query, Router, Schema
from pydantic import BeforeValidator, TypeAdapter, ValidationError

from orders.api.event_data import EventOut, as_json, still_there
from orders.lifecycle.event_reader import PAGE_SIZE, EventReader
from sibyl.access.bearer import ApiRequest, caller, may_still_read
from sibyl.access.models import Token
from sibyl.core.errors import Gone, Invalid
from sibyl.core.models import Event, EventType
from sibyl.core.responses import error_response, token_required
from sibyl.core.schemas import AnyCase
from sibyl.core.waiting import EVENT_STREAM, KEEP_ALIVE_SECONDS, Round, event_stream, held_open

router = Router(tags=["Events"])

# One request looks through this many batches for events that its user may see.
MAX_BATCHES = 20

Cursor = Annotated[int, Field(ge=0, lt=2**63)]


def _split(given: Any) -> list[str]:
    return [name for names in given for name in names.replace(",", " ").split()]


class EventQuery(Schema):
    after: Cursor | None = Field(None, description="A cursor or an event's id. By default, now.")
    types: Annotated[list[Annotated[EventType, AnyCase]], BeforeValidator(_split)] = []
    wait: float | None = Field(None, ge=0, le=25, description="In seconds.")


class EventPageOut(Schema):
    items: list[EventOut]
    cursor: int = Field(description="Give it as `after` in the next request.")
    more: bool = Field(description="Whether later events are waiting already.")


@router.get("/events", response=EventPageOut)
def events(request: ApiRequest, query: Query[EventQuery]) -> HttpResponse:
    """The events after a cursor, oldest first. If there are none, it waits up to `wait` seconds."""
    reader = EventReader(caller(request, "read", query=query).pk, query.after, query.types)
    round = Round()
    # A reader that has all but caught up is served with the others, who share each event's JSON.
    if not query.wait or reader.is_behind(round, by=PAGE_SIZE):
        found = next(filter(None, (reader.read(round) for _ in range(MAX_BATCHES))), [])
        if found or not query.wait or reader.is_behind(round):
            return _page(reader, found, round)
    return held_open(_page(reader, [], round), LongPoll(reader, request.auth, query.wait))


@router.get(
    "/events/stream",
    openapi_extra={"responses": {200: {"content": {EVENT_STREAM: {"schema": {"type": "string"}}}}}},
)
def event_source(request: ApiRequest, query: Query[EventQuery]) -> HttpResponse:
    """The same as server-sent events. `Last-Event-ID` overrides `after`, and `wait` ends it."""
    user, after = caller(request, "read", query=query), query.after
    if last_id := request.headers.get("Last-Event-ID"):
        try:
            after = TypeAdapter(Cursor).validate_python(last_id)
        except ValidationError:
            raise Invalid("invalid_input", "Last-Event-ID must be an event's id.") from None
    reader, round = EventReader(user.pk, after, query.types), Round()
    stream = Stream(reader, request.auth, math.inf if query.wait is None else query.wait)
    return event_stream(_messages(reader, reader.read(round), round), stream)


class _Waiting:
    def __init__(self, reader: EventReader, token: Token, seconds: float) -> None:
        self.reader, self.user_id, self._token_id = reader, reader.user_id, token.pk
        self._ends_at = monotonic() + seconds

    def _is_over(self, round: Round) -> bool:
        return round.is_last or round.now >= self._ends_at

    def _may_read(self, round: Round) -> bool:
        return round.once(("token", self._token_id), partial(may_still_read, self._token_id))


class LongPoll(_Waiting):
    def poll(self, round: Round) -> HttpResponse | None:
        try:
            found = self.reader.read(round)
        except Gone as gone:
            return error_response(gone.status, gone.code, gone.detail)
        if not (found or self._is_over(round)):
            return None
        return _page(self.reader, found, round) if self._may_read(round) else token_required()


class Stream(_Waiting):
    def __init__(self, reader: EventReader, token: Token, seconds: float) -> None:
        super().__init__(reader, token, seconds)
        self._sent_at = monotonic()

    def poll(self, round: Round) -> bytes | HttpResponse | None:
        """After any refusal it only ends. The client connects again, and is then told why."""
        try:
            found = self.reader.read(round)
        except Gone:
            return HttpResponse()
        is_over = self._is_over(round)
        if not (found or is_over or round.now - self._sent_at >= KEEP_ALIVE_SECONDS):
            return None
        if not self._may_read(round):
            return HttpResponse()
        self._sent_at, part = round.now, _messages(self.reader, found, round)
        return HttpResponse(part) if is_over else part


def _page(reader: EventReader, found: list[Event], round: Round) -> HttpResponse:
    # Joined as text, since many readers may share each event's JSON.
    items = ", ".join(as_json(event, round) for event in still_there(found, round))
    more = "true" if reader.is_behind(round) else "false"
    body = f'{{"items": [{items}], "cursor": {reader.cursor}, "more": {more}}}'
    return HttpResponse(body, "application/json; charset=utf-8")


def _messages(reader: EventReader, found: list[Event], round: Round) -> bytes:
    """With no events, a message without data gives the client its place to resume from."""
    shown = still_there(found, round)
    messages = (f"id: {e.pk}\nevent: {e.type}\ndata: {as_json(e, round)}\n\n" for e in shown)
    return ("".join(messages) or f"id: {reader.cursor}\n\n").encode()
