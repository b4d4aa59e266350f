"""Gemini's order events. It streams no balances, and its quotes come one side at a time."""

from collections.abc import Awaitable, Iterator, Sequence
from typing import Any

from orders.venues.streams.dialect import (
    FAILED,
    Dialect,
    OrderChanged,
    Signal,
    Subscribed,
)


class GeminiStreams(Dialect):
    has_quotes = has_balances = False
    spends_a_nonce = True

    def is_refusal(self, status: int, body: bytes) -> bool:
        return any(
            reason in body for reason in (b"InvalidSignature", b"InvalidApiKey", b"MissingRole")
        )

    def watch_account(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        return [client.watch_orders()]

    def read(self, frame: Any) -> Iterator[Signal]:
        match frame:
            case {"type": "subscription_ack"}:
                yield Subscribed()
            case {"result": "error"}:
                yield FAILED
            case [*rows]:
                for row in rows:
                    if row["type"] != "initial":
                        yield OrderChanged(row["order_id"], row["type"] in ("accepted", "booked"))
