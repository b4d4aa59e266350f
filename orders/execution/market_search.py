"""Find a venue's markets by what a person types, such as btc, BTCUSDT or btc-usdt."""

import heapq
from collections.abc import Collection
from contextlib import suppress

from orders.venues.base import Venue
from orders.venues.types import Market
from sibyl.core.errors import Invalid
from sibyl.core.symbols import MAX_SYMBOL_LENGTH, base_of, market_key, parse_symbol, quote_of

USUAL_QUOTES = ("USDT", "USD", "USDC", "EUR", "BTC", "ETH")
# How well a market matches, best first.
AS_TYPED, BASE_ASSET, WHOLE_NAME, START, ANYWHERE = range(5)


def find_markets(
    venue: Venue, typed: str, most: int, favourites: Collection[str] = (), worst: int = ANYWHERE
) -> list[Market]:
    """The best matches. Of equal ones, favourites come first, and then the usual quote assets."""
    markets, text, pair = venue.markets(), typed.strip().upper()[:MAX_SYMBOL_LENGTH], None
    key = market_key(text)
    with suppress(ValueError):
        pair = parse_symbol(text)
    ranked = (
        (match, symbol not in favourites, _place_of(quote_of(symbol)), symbol)
        for symbol in markets
        if key in market_key(symbol) and (match := _match(symbol, key, pair)) <= worst
    )
    return [markets[symbol] for *_, symbol in heapq.nsmallest(most, ranked)]


def market_for(venue: Venue, typed: str) -> Market:
    """The market of this name or, for an asset, its usual market."""
    if not (found := find_markets(venue, typed, 1, worst=WHOLE_NAME)):
        name = typed.strip().upper()[:MAX_SYMBOL_LENGTH]
        detail = f"{venue.name} has no active spot market {name}."
        raise Invalid("unknown_market", detail, field="symbol")
    return found[0]


def _match(symbol: str, key: str, pair: str | None) -> int:
    if symbol == pair:
        return AS_TYPED
    # WBTC names that asset, even at a venue that also lists W/BTC.
    if base_of(symbol) == key and not pair:
        return BASE_ASSET
    if market_key(symbol) == key and not pair:
        return WHOLE_NAME
    return START if market_key(symbol).startswith(key) else ANYWHERE


def _place_of(quote: str) -> int:
    return USUAL_QUOTES.index(quote) if quote in USUAL_QUOTES else len(USUAL_QUOTES)
