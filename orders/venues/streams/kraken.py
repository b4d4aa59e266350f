"""Kraken's `executions`, `balances` and `ticker` channels, in version 2 of its websockets."""

from collections.abc import Awaitable, Iterator, Sequence
from typing import Any

from orders.venues.streams.dialect import (
    REFUSED,
    BalanceChanged,
    Dialect,
    MarketRefused,
    OrderChanged,
    Signal,
    Subscribed,
    Tick,
)

# Version 2 has these names for what the list of markets calls by the old ones.
RENAMED = {"XBT": "BTC", "XDG": "DOGE"}


class KrakenStreams(Dialect):
    def fetch_token(self, rest_client: Any, is_private: bool) -> Any:
        return rest_client.privatePostGetWebSocketsToken() if is_private else None

    def watch_account(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        no_snapshot = {"snap_orders": False, "snap_trades": False}
        return [
            client.watch_private("orders", params=no_snapshot),
            client.watch_balance({"params": {"snapshot": False}}),
        ]

    def watch_quotes(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        # ccxt would subscribe by its own names, and its LUNA is Kraken's LUNA2.
        names = [self.name_in_ticks(client.market(symbol)) for symbol in symbols]
        params = {"channel": "ticker", "symbol": names, "event_trigger": "bbo"}
        request = {"method": "subscribe", "params": params, "req_id": client.request_id()}
        return [client.watch(client.urls["api"]["ws"]["publicV2"], "ticker", request, "ticker")]

    def name_in_ticks(self, market: dict[str, Any]) -> str:
        return "/".join(RENAMED.get(each, each) for each in market["info"]["wsname"].split("/"))

    def read(self, frame: Any) -> Iterator[Signal]:
        match frame:
            case {"method": "subscribe", "success": True}:
                yield Subscribed()
            case {"method": "subscribe", "success": False, "symbol": _}:
                yield MarketRefused()
            case {"method": "subscribe", "success": False}:
                yield REFUSED
            case {"channel": "ticker", "data": rows}:
                for row in rows:
                    yield Tick(row["symbol"], row["bid"], row["ask"], row.get("timestamp"))
            case {"channel": "executions", "type": "update", "data": rows}:
                for row in rows:
                    yield OrderChanged(row["order_id"], row["exec_type"] in ("pending_new", "new"))
            case {"channel": "balances", "type": "update"}:
                yield BalanceChanged()
