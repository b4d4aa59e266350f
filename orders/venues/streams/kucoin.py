"""KuCoin's `tradeOrders`, `balance` and `level1` topics."""

from collections.abc import Awaitable, Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from orders.venues.streams.dialect import (
    FAILED,
    REFUSED,
    BalanceChanged,
    Dialect,
    OrderChanged,
    Signal,
    Subscribed,
    Tick,
)

LEVEL_1 = "/spotMarket/level1:"


class KucoinStreams(Dialect):
    def fetch_token(self, rest_client: Any, is_private: bool) -> Any:
        """The reply also names the server, which must be at the site that gave it."""
        fetch = (
            rest_client.privatePostBulletPrivate
            if is_private
            else rest_client.publicPostBulletPublic
        )
        reply, site = fetch(), urlsplit(rest_client.urls["api"]["public"])
        server = reply["data"]["instanceServers"][0]
        named = urlsplit(server["endpoint"])
        if not (site.hostname or "").endswith(".kucoin.com"):
            server["endpoint"] = f"ws{site.scheme.removeprefix('http')}://{site.netloc}{named.path}"
        elif named.scheme != "wss" or not (named.hostname or "").endswith(".kucoin.com"):
            raise ValueError("Not one of KuCoin's servers.")
        return reply

    def watch_account(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        return [client.watch_orders(params={"type": "spot"}), _watch_balance(client)]

    def read(self, frame: Any) -> Iterator[Signal]:
        match frame:
            case {"type": "ack"}:
                yield Subscribed()
            case {"type": "error"}:
                yield REFUSED if frame.get("code") in (401, 403) else FAILED
            case {"subject": "level1", "topic": topic, "data": book}:
                bid, ask = (book[side][0] if book[side] else None for side in ("bids", "asks"))
                yield Tick(topic.removeprefix(LEVEL_1), bid, ask, book["timestamp"])
            case {"subject": "orderChange", "data": row}:
                yield OrderChanged(row["orderId"], is_new=row["type"] == "open")
            case {"subject": "account.balance"}:
                yield BalanceChanged()


async def _watch_balance(client: Any) -> None:
    """ccxt's `watch_balance` would first read the balances itself."""
    url = await client.negotiate(True)
    await client.subscribe(url, "balance", "/account/balance", {"privateChannel": True})
