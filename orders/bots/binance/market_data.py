"""The requests that need no key. They show nothing private."""

from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any, TypeVar

from django.utils import timezone

from orders.bots.binance import parameters as given
from orders.bots.binance.public_reads import CANDLES, OTHERS, PRICES, Lane, cached, is_in_use
from orders.bots.binance.replies import Reply, market_reply, name_of
from orders.execution.market_rules import market_named
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.parsing import milliseconds, moment
from orders.venues.types import INTERVALS, Candle, Market, PriceLevel, Quote
from sibyl.access.models import Account
from sibyl.core.amounts import ZERO, divide_down, exact
from sibyl.core.errors import Invalid

T = TypeVar("T")

# How long each reading is served for.
PRICE_SECONDS, CANDLE_SECONDS, DAY_SECONDS = 1, 2, 60
MOST_CANDLES = 1000
# Any quantity fills at Demo's price.
NOMINAL_DEPTH = Decimal(1_000_000)


def ping(account: Account, asked: given.Parameters) -> Reply:
    return {}


def server_time(account: Account, asked: given.Parameters) -> Reply:
    return {"serverTime": milliseconds(timezone.now())}


def exchange_info(account: Account, asked: given.Symbols) -> Reply:
    venue = _venue(account)
    markets = _named(account, asked) or venue.markets().values()
    listed = [market_reply(market, venue.supports) for market in markets]
    return {
        "timezone": "UTC",
        "serverTime": milliseconds(timezone.now()),
        "rateLimits": [],
        "exchangeFilters": [],
        "symbols": listed,
    }


def depth(account: Account, asked: given.Depth) -> Reply:
    book = _book(account, market_named(_venue(account), asked.symbol).symbol)
    return {
        "lastUpdateId": milliseconds(book.at),
        "bids": [_level(level) for level in book.bids[: asked.limit]],
        "asks": [_level(level) for level in book.asks[: asked.limit]],
    }


@exact
def klines(account: Account, asked: given.Klines) -> list[list[Any]]:
    """Venues give no volume in the quote asset, count of trades or takers' volumes: those are 0."""
    symbol, now = market_named(_venue(account), asked.symbol).symbol, milliseconds(timezone.now())
    if asked.interval not in INTERVALS:
        raise Invalid("unsupported_interval", f"The intervals are {', '.join(INTERVALS)}.")
    length = int(INTERVALS[asked.interval].total_seconds()) * 1000
    start, end = asked.start_time, min(now, now if asked.end_time is None else asked.end_time)
    first = max(end - asked.limit * length + 1 if start is None else start, 1)
    is_latest = start is None and asked.end_time is None
    read = partial(_candles, account, symbol, asked.interval, asked.limit)
    candles = [] if account.is_demo and not is_latest else read(None)
    # One reading of the latest candles serves every request that it covers.
    if not (is_latest or (candles and milliseconds(candles[0].start) <= first)):
        candles = read(moment(first))
    rows = [
        [at, *candle[1:], at + length - 1, "0", 0, "0", "0", "0"]
        for candle in candles
        if (at := milliseconds(candle.start)) <= end and (is_latest or at >= first)
    ]
    return rows[-asked.limit :] if start is None else rows[: asked.limit]


def prices(account: Account, asked: given.Symbols) -> Reply | list[Reply]:
    return _for_each(account, asked, lambda symbol: {"price": _last(account, symbol)})


def book_tickers(account: Account, asked: given.Symbols) -> Reply | list[Reply]:
    return _for_each(account, asked, partial(_best, account))


def days(account: Account, asked: given.Symbols) -> Reply | list[Reply]:
    return _for_each(account, asked, partial(_day, account))


def _venue(account: Account) -> Venue:
    """With its markets loaded, which can take requests too."""
    venue = venue_for(account, None)
    cached(account, "markets", DAY_SECONDS, lambda: bool(venue.markets()), PRICES)
    return venue


def _named(account: Account, asked: given.Symbols) -> list[Market]:
    if asked.symbol and asked.symbols:
        raise Invalid("invalid_input", "Give symbol or symbols, not both.")
    names = [asked.symbol] if asked.symbol else asked.symbols or []
    return [market_named(_venue(account), name) for name in names]


def _for_each(
    account: Account, asked: given.Symbols, read: Callable[[str], Reply]
) -> Reply | list[Reply]:
    symbols = [market.symbol for market in _named(account, asked)]
    if not (symbols or account.is_demo):
        raise Invalid("invalid_input", "Give symbol or symbols: each ticker takes a request.")
    symbols = symbols or [*_venue(account).markets()]
    replies = [{"symbol": name_of(symbol), **read(symbol)} for symbol in symbols]
    return replies[0] if asked.symbol else replies


def _read(
    account: Account,
    symbol: str,
    what: str,
    seconds: int,
    read: Callable[[], T],
    lane: Lane = PRICES,
) -> T:
    lane = lane if account.is_demo or is_in_use(account, symbol) else OTHERS
    return cached(account, f"{symbol}:{what}", seconds, read, lane)


def _book(account: Account, symbol: str) -> Quote:
    read = partial(_venue(account).order_book, symbol)
    return _read(account, symbol, "book", PRICE_SECONDS, read)


def _candles(
    account: Account, symbol: str, interval: str, limit: int, since: datetime | None
) -> Sequence[Candle]:
    venue = _venue(account)
    most = limit if account.is_demo else MOST_CANDLES
    read = partial(venue.candles, symbol, interval, since, most)
    if since:
        what = f"{symbol}:{interval}:{most}:{milliseconds(since)}"
        found = cached(account, what, CANDLE_SECONDS, read, OTHERS)
    else:
        # A new candle is read as soon as it begins.
        current = int(timezone.now().timestamp() // INTERVALS[interval].total_seconds())
        found = _read(
            account, symbol, f"{interval}:{most}:latest:{current}", CANDLE_SECONDS, read, CANDLES
        )
    if found is None:
        raise Invalid("unsupported_interval", f"{venue.name} has no candles of {interval}.")
    return found


def _level(level: PriceLevel) -> list[Decimal]:
    return [level.price, level.quantity if level.quantity.is_finite() else NOMINAL_DEPTH]


def _best(account: Account, symbol: str) -> Reply:
    book, best = _book(account, symbol), {}
    for name, side in (("bid", book.bids), ("ask", book.asks)):
        best[f"{name}Price"], best[f"{name}Qty"] = _level(side[0]) if side else (ZERO, ZERO)
    return best


@exact
def _last(account: Account, symbol: str) -> Decimal | None:
    """The midpoint stands in where a venue has no last price, as on Demo."""
    read = partial(_venue(account).quote, symbol)
    quote = _read(account, symbol, "quote", PRICE_SECONDS, read)
    return quote.last or (quote.bid and quote.ask and (quote.bid + quote.ask) / 2)


@exact
def _day(account: Account, symbol: str) -> Reply:
    """The day is the last 24 hourly candles. A venue that has none gives only the prices now."""
    last = _last(account, symbol)
    reply = _best(account, symbol) | {"lastPrice": last, "closeTime": milliseconds(timezone.now())}
    read = partial(_venue(account).candles, symbol, "1h", None, 24)
    hours = (_read(account, symbol, "day", DAY_SECONDS, read, CANDLES) or [])[-24:]
    if not (last and hours):
        return reply
    change = last - hours[0].open
    percent = divide_down(abs(change) * 100, hours[0].open, Decimal("0.001"))
    return reply | {
        "openTime": milliseconds(hours[0].start),
        "openPrice": hours[0].open,
        "highPrice": max(last, *(hour.high for hour in hours)),
        "lowPrice": min(last, *(hour.low for hour in hours)),
        "volume": sum(hour.volume for hour in hours),
        "priceChange": change,
        "priceChangePercent": percent.copy_sign(change),
    }
