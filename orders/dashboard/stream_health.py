"""The state of each stream, for the desk and for `/metrics`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from orders.models import Stream
from orders.venues import dialect_of
from orders.venues.streamed_quotes import venues_in_use
from sibyl.access.models import Account

MISS_SHOWN_FOR = timedelta(hours=1)


@dataclass(frozen=True)
class StreamHealth:
    # "orders" or "quotes".
    kind: str
    # The account's id, or for quotes the venue's.
    name: str
    stream: Stream | None
    is_needed: bool = True

    @property
    def state(self) -> str:
        stream = self.stream
        if not self.is_needed:
            return Stream.State.IDLE
        if stream is None or (stream.state == Stream.State.LIVE and not stream.is_live):
            return Stream.State.DOWN
        return stream.state

    @property
    def misses(self) -> int:
        return self.stream.misses if self.stream else 0

    @property
    def troubles(self) -> Iterator[str]:
        if (stream := self.stream) is None or not self.is_needed:
            return
        if stream.detail:
            retry = f" Next try: {stream.retry_at:%H:%M:%S} UTC." if stream.retry_at else ""
            yield f"Its stream of {self.kind} is down, so Sibyl polls. {stream.detail}{retry}"
        if stream.missed_at and abs(timezone.now() - stream.missed_at) < MISS_SHOWN_FOR:
            at = f"{stream.missed_at:%H:%M:%S} UTC"
            yield f"Its stream missed a change, and was reconnected at {at}."


def streams_of(accounts: Iterable[Account]) -> dict[str, list[StreamHealth]]:
    """By account: its own stream and its venue's quotes. An account that only polls has none."""
    rows, quoted, found = Stream.objects.in_bulk(), venues_in_use(), {}
    for account in accounts:
        if dialect := dialect_of(account):
            own, venue = rows.get(Stream.key_of_orders(account.pk)), account.venue
            found[account.pk] = [StreamHealth("orders", account.pk, own)]
            if dialect.has_quotes:
                quotes = rows.get(Stream.key_of_quotes(venue))
                found[account.pk].append(StreamHealth("quotes", venue, quotes, venue in quoted))
    return found
