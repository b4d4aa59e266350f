"""The `user` and `ticker` channels of Coinbase Advanced Trade and of Coinbase Exchange.

Neither streams balances, and a ticker comes only with a trade.
"""

import asyncio
from collections.abc import Awaitable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from orders.venues.streams.dialect import (
    FAILED,
    REFUSED,
    Dialect,
    OrderChanged,
    Signal,
    Subscribed,
    Tick,
)

PRIVATE_URL = "wss://advanced-trade-ws-user.coinbase.com"


class CoinbaseStreams(Dialect):
    has_balances = False

    def adjust(self, client: Any) -> None:
        client.urls["api"]["private ws"] = PRIVATE_URL

    def watch_account(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        client.urls["api"]["ws"] = client.urls["api"]["private ws"]
        return [_with_heartbeats(client, client.watch_orders(), is_private=True)]

    def watch_quotes(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        # ccxt's `watch_tickers` would take `ticker_batch`, which has no bid or ask.
        tickers = client.subscribe_multiple("ticker", False, list(symbols))
        return [_with_heartbeats(client, tickers, is_private=False)]

    def read(self, frame: Any) -> Iterator[Signal]:
        match frame:
            case {"type": "error"}:
                yield REFUSED if "authentication" in str(frame.get("message")) else FAILED
            case {"channel": "subscriptions", "events": [{"subscriptions": channels}]}:
                if channels.keys() - {"heartbeats"}:
                    yield Subscribed()
            case {"channel": "ticker", "events": events, "timestamp": at}:
                for row in _updated(events, "tickers"):
                    yield Tick(row["product_id"], row["best_bid"], row["best_ask"], at)
            case {"channel": "user", "events": events}:
                for row in _updated(events, "orders"):
                    is_new = row["status"] in ("PENDING", "OPEN") and not Decimal(
                        row["cumulative_quantity"]
                    )
                    yield OrderChanged(row["order_id"], is_new)


class CoinbaseExchangeStreams(Dialect):
    has_balances = False
    is_by_market = True

    def watch_account(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        return [client.watch_orders_for_symbols(list(symbols))]

    def watch_quotes(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        return [client.watch_tickers(list(symbols))]

    def read(self, frame: Any) -> Iterator[Signal]:
        match frame:
            case {"type": "error"}:
                yield REFUSED if frame.get("message") == "Authentication Failed" else FAILED
            case {"type": "subscriptions"}:
                yield Subscribed()
            case {"type": "ticker", "product_id": str(market_id), "time": at}:
                yield Tick(market_id, frame["best_bid"], frame["best_ask"], at)
            case {"type": "match"}:
                # It names both orders, but the user of only the account's own.
                for side in ("maker", "taker"):
                    if f"{side}_user_id" in frame:
                        yield OrderChanged(frame[f"{side}_order_id"], is_new=False)
            case {"type": "received" | "open" | "change" | "done" as kind, "order_id": order_id}:
                yield OrderChanged(order_id, is_new=kind in ("received", "open"))


async def _with_heartbeats(client: Any, watch: Awaitable[Any], *, is_private: bool) -> None:
    """Without them, Coinbase closes a quiet connection after a minute or so."""
    await asyncio.gather(watch, client.subscribe("heartbeats", is_private))


def _updated(events: list[dict[str, Any]], name: str) -> list[dict[str, Any]]:
    return [row for event in events if event["type"] == "update" for row in event[name]]
