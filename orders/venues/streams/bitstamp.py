"""Bitstamp's `private-my_orders` channels. It streams neither balances nor a ticker."""

from collections.abc import Awaitable, Iterator, Sequence
from typing import Any

from orders.venues.streams.dialect import (
    ENDING,
    FAILED,
    REFUSED,
    Dialect,
    OrderChanged,
    Signal,
    Subscribed,
)


class BitstampStreams(Dialect):
    has_quotes = has_balances = False
    is_by_market = True

    def fetch_token(self, rest_client: Any, is_private: bool) -> Any:
        return rest_client.privatePostWebsocketsToken()

    def watch_account(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        return [client.watch_orders(symbol) for symbol in symbols]

    def read(self, frame: Any) -> Iterator[Signal]:
        match frame:
            case {"event": "bts:subscription_succeeded"}:
                yield Subscribed()
            case {"event": "bts:error", "data": {"code": 4009}}:
                yield REFUSED
            case {"event": "bts:error"}:
                yield FAILED
            case {"event": "bts:request_reconnect"}:
                yield ENDING
            case {
                "event": "order_created" | "order_changed" | "order_deleted" as event,
                "data": row,
            }:
                yield OrderChanged(str(row["id"]), is_new=event == "order_created")
