"""Each venue's markets, which are slow to load, shared by a process's threads."""

import threading
import time
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from orders.venues import slots
from orders.venues.clients import forget_markets
from orders.venues.errors import VenueError
from orders.venues.pacing import Busy
from orders.venues.types import Market
from sibyl.core.connections import release_connection

CATALOG_LIFETIME_SECONDS = 15 * 60
CATALOG_RETRY_SECONDS = 60
LOADING_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Catalog:
    """A venue's markets, and the keyless client that loaded them."""

    client: Any
    markets: Mapping[str, Market]

    def __post_init__(self) -> None:
        weakref.finalize(self, forget_markets, self.client)


@dataclass
class _Shelf:
    loading: threading.Lock = field(default_factory=threading.Lock)
    catalog: Catalog | None = None
    loads: int = 0
    reload_at: float = 0
    failure: VenueError | None = None


_shelves: dict[tuple[str, str], _Shelf] = {}


def shared_catalog(venue: str, origin: str, load: Callable[[], Catalog]) -> Catalog:
    """One thread reloads an old catalog while the others go on with it.

    If that fails the old one stays, so that orders can still be read and canceled.
    """
    shelf = _shelves.setdefault((venue, origin), _Shelf())
    loads_before = shelf.loads
    if shelf.catalog is None:
        slots.take(venue)
        release_connection()
    if not shelf.loading.acquire(timeout=LOADING_TIMEOUT_SECONDS if shelf.catalog is None else 0):
        if shelf.catalog is None:
            raise Busy("venue_busy", "The venue's markets are still loading. Try again.")
        return shelf.catalog
    try:
        # Whoever waited for a load shares its outcome, rather than trying again in turn.
        if shelf.loads == loads_before and time.monotonic() >= shelf.reload_at:
            try:
                shelf.catalog, keep_for = load(), CATALOG_LIFETIME_SECONDS
            except VenueError as error:
                shelf.failure, keep_for = error, CATALOG_RETRY_SECONDS if shelf.catalog else 0
            shelf.loads, shelf.reload_at = shelf.loads + 1, time.monotonic() + keep_for
        if shelf.catalog is None:
            assert shelf.failure
            raise type(shelf.failure)(shelf.failure.code, shelf.failure.detail)
        return shelf.catalog
    finally:
        shelf.loading.release()
