"""Bybit's `order.spot`, `wallet` and `orderbook.1` topics."""

from collections.abc import Awaitable, Iterator, Sequence
from typing import Any

from orders.venues.streams.dialect import (
    FAILED,
    REFUSED,
    BalanceChanged,
    Dialect,
    MarketRefused,
    OrderChanged,
    Signal,
    Subscribed,
    Tick,
)
from sibyl.core.batches import in_batches

# The most that one request may subscribe to on the spot stream.
TOPICS_A_REQUEST = 10


class BybitStreams(Dialect):
    def adjust(self, client: Any) -> None:
        # Otherwise ccxt would ask. Every kind of account has the same stream.
        client.options["enableUnifiedAccount"] = True

    def watch_account(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        return [_watch_private(client, ["order.spot", "wallet"])]

    def watch_quotes(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        batches = in_batches(symbols, TOPICS_A_REQUEST)
        return [client.watch_bids_asks(list(batch)) for batch in batches]

    def read(self, frame: Any) -> Iterator[Signal]:
        match frame:
            case {"op": "auth", "success": False}:
                yield REFUSED
            case {"op": "subscribe", "success": False, "ret_msg": text} if "orderbook" in text:
                yield MarketRefused()
            case {"op": "subscribe", "success": is_accepted}:
                yield Subscribed() if is_accepted else FAILED
            case {"type": "snapshot", "data": {"s": str(market_id), "b": bids, "a": asks}}:
                bid, ask = (levels[0][0] if levels else None for levels in (bids, asks))
                yield Tick(market_id, bid, ask, frame["ts"])
            case {"topic": "order.spot", "data": rows}:
                yield from (
                    OrderChanged(row["orderId"], row["orderStatus"] == "New") for row in rows
                )
            case {"topic": "wallet"}:
                yield BalanceChanged()


async def _watch_private(client: Any, topics: list[str]) -> None:
    """ccxt's `watch_orders` would also subscribe to derivatives, whose ids are like spot's."""
    url = await client.get_url_by_market_type(None, True)
    await client.authenticate(url)
    await client.watch_topics(url, topics, topics)
