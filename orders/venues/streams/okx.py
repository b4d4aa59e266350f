"""OKX's `orders`, `account` and `bbo-tbt` channels."""

from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from orders.venues.streams.dialect import (
    ENDING,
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

# A wrong key, signature or passphrase, or a key that may not log in.
LOGIN_ERRORS = {"60005", "60007", "60009", "60024", "60032", "50119"}
# Otherwise OKX sends the balances every few seconds, whether or not they have changed.
ONLY_CHANGES = {"extraParams": '{"updateInterval": "0"}'}


@dataclass(frozen=True)
class OkxStreams(Dialect):
    host: str = "ws.okx.com"

    def adjust(self, client: Any) -> None:
        client.urls["api"]["ws"] = f"wss://{self.host}:443/ws/v5"

    def watch_account(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        return [client.watch_orders(params={"type": "spot"}), client.watch_balance(ONLY_CHANGES)]

    def read(self, frame: Any) -> Iterator[Signal]:
        match frame:
            case {"event": "subscribe"}:
                yield Subscribed()
            case {"event": "error", "code": "60018", "msg": str(text)} if "bbo-tbt" in text:
                yield MarketRefused()
            case {"event": "error", "code": code}:
                yield REFUSED if code in LOGIN_ERRORS else FAILED
            case {"event": "notice" | "channel-conn-count-error"}:
                yield ENDING
            case {"arg": {"channel": "bbo-tbt", "instId": str(market_id)}, "data": [book]}:
                bid, ask = (book[side][0][0] if book[side] else None for side in ("bids", "asks"))
                yield Tick(market_id, bid, ask, book["ts"])
            case {"arg": {"channel": "orders"}, "data": rows}:
                yield from (OrderChanged(row["ordId"], row["state"] == "live") for row in rows)
            case {"arg": {"channel": "account"}, "data": _}:
                yield BalanceChanged()
