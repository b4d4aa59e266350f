"""Binance's user data stream, on its WebSocket API, and its `bookTicker` streams."""

from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from orders.venues.streams.dialect import (
    ENDING,
    FAILED,
    LIMITED,
    REFUSED,
    BalanceChanged,
    Dialect,
    OrderChanged,
    Signal,
    Subscribed,
    Tick,
)


@dataclass(frozen=True)
class BinanceStreams(Dialect):
    private_url: str = ""

    def adjust(self, client: Any) -> None:
        if self.private_url:
            client.urls["api"]["ws"]["ws-api"]["spot"] = self.private_url

    def watch_account(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        return [client.watch_orders()]

    def read(self, frame: Any) -> Iterator[Signal]:
        match frame:
            case {"s": str(market_id), "b": bid, "a": ask}:
                yield Tick(market_id, bid, ask)
            case {"event": {"e": "executionReport", "i": order_id, "x": execution}}:
                yield OrderChanged(str(order_id), is_new=execution == "NEW")
            case {"event": {"e": "outboundAccountPosition" | "balanceUpdate"}}:
                yield BalanceChanged()
            case {"event": {"e": "eventStreamTerminated" | "serverShutdown"}}:
                yield ENDING
            case {"result": {"subscriptionId": int()} | None, "id": _}:
                yield Subscribed()
            # An unauthorized key, a wrong signature, a malformed key and a rejected one.
            case {"error": {"code": -1002 | -1022 | -2014 | -2015}}:
                yield REFUSED
            case {"status": 418 | 429}:
                yield LIMITED
            case {"error": _} | {"code": int()}:
                yield FAILED
