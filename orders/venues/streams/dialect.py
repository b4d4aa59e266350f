"""What Sibyl needs to know of a venue's streams, and the signals that their frames become.

ccxt logs in, subscribes and pings. It is not trusted with the data, which it merges, drops and
misreads, so each dialect reads the raw frames. From a private one it takes only an order's id.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple


class Subscribed:
    """The venue has accepted one subscription."""


class MarketRefused:
    """The venue will not stream some market's quotes. The other markets go on."""


class BalanceChanged:
    pass


class OrderChanged(NamedTuple):
    venue_id: str
    # The frame says only that the order is on the book, with nothing filled.
    is_new: bool


class Tick(NamedTuple):
    """A market's best prices, as the venue wrote them."""

    market_id: str
    bid: Any
    ask: Any
    # The venue's time, in milliseconds or in ISO 8601, if it gives one.
    at: Any = None


@dataclass(frozen=True)
class Closed:
    # In Sibyl's words, never the venue's.
    why: str
    # The key is wrong, or lacks a permission.
    is_refusal: bool = False
    is_rate_limit: bool = False


Signal = Subscribed | MarketRefused | BalanceChanged | OrderChanged | Tick | Closed

REFUSED = Closed("The venue refused the login or a subscription.", is_refusal=True)
LIMITED = Closed("The venue is limiting connections.", is_rate_limit=True)
FAILED = Closed("The venue sent an error.")
ENDING = Closed("The venue ended the stream.")


class Dialect(ABC):
    """`client` is a ccxt.pro client, except in `fetch_token`."""

    has_quotes: ClassVar[bool] = True
    has_balances: ClassVar[bool] = True
    # Whether orders are subscribed to one market at a time.
    is_by_market: ClassVar[bool] = False
    # Whether connecting takes a nonce from the key's own sequence.
    spends_a_nonce: ClassVar[bool] = False

    def fetch_token(self, rest_client: Any, is_private: bool) -> Any:
        """Make the one REST request that ccxt.pro would, but paced and under the key's lock."""
        return None

    def is_refusal(self, status: int, body: bytes) -> bool:
        """Whether this reply to a handshake refuses the key."""
        return status == 401

    def adjust(self, client: Any) -> None:
        return

    @abstractmethod
    def watch_account(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        """The subscriptions, each of which `read` confirms with one `Subscribed`."""

    def watch_quotes(self, client: Any, symbols: Sequence[str]) -> list[Awaitable[Any]]:
        return [client.watch_bids_asks(list(symbols))]

    def name_in_ticks(self, market: dict[str, Any]) -> str:
        return str(market["id"])

    @abstractmethod
    def read(self, frame: Any) -> Iterable[Signal]: ...
