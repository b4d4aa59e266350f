"""Read events from a cursor, as one user may see them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from sibyl.access.directory import directory
from sibyl.access.models import DEMO
from sibyl.core import sql
from sibyl.core.errors import Gone
from sibyl.core.events import BATCH, events_after
from sibyl.core.models import Event, EventType
from sibyl.core.waiting import Round

PAGE_SIZE = 100
FREEZES = (EventType.FREEZE_CREATED, EventType.FREEZE_LIFTED)
ALL_TYPES = frozenset(EventType.values)


@dataclass(frozen=True)
class Audience:
    """What the API would show a user now."""

    user_id: int
    is_officer: bool
    # The mode of each account that they trade on.
    modes: dict[str, str]

    def sees(self, event: Event) -> bool:
        if self.is_officer:
            return True
        is_own = event.trader_id == self.user_id
        if event.type == EventType.KILL_UPDATED:
            return is_own and bool(self.modes)
        if event.type in FREEZES:
            return (is_own or event.trader_id is None) and any(
                event.account_id in ("", account_id) and event.state["mode"] in ("", mode)
                for account_id, mode in self.modes.items()
            )
        return event.account_id in self.modes and (is_own or event.account_id != DEMO)


def audience_of(user_id: int, round: Round) -> Audience:
    known = round.once("directory", directory)
    return round.once(("audience", user_id), lambda: Audience(user_id, *known.reach_of(user_id)))


class EventReader:
    def __init__(self, user_id: int, after: int | None, types: Collection[str] = ()) -> None:
        latest = sql.latest_event_id()
        if after is not None and after > latest:
            raise Gone("cursor_expired", "This install has given no such cursor. Take a new one.")
        self.user_id, self.types = user_id, frozenset(types) or ALL_TYPES
        self.cursor = latest if after is None else after

    def is_behind(self, round: Round, by: int = 0) -> bool:
        return self.cursor + by < round.once("latest", sql.latest_event_id)

    def read(self, round: Round, most: int = PAGE_SIZE) -> list[Event]:
        """Move on through one batch, and return the first `most` that the user may see in it."""
        found: list[Event] = []
        if self.is_behind(round):
            audience = audience_of(self.user_id, round)
            batch = partial(events_after, self.cursor, min(most * 20, BATCH))
            for event in round.once(("after", self.cursor), batch):
                self.cursor = event.pk
                if event.type in self.types and audience.sees(event):
                    found.append(event)
                    if len(found) == most:
                        break
        return found
