import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

MAX_SYMBOL_LENGTH = 50
STABLECOINS = ("USDT", "USDC")
DOLLARS = (*STABLECOINS, "USD")
CASH = (*DOLLARS, "EUR")
OTHER_CURRENCIES = ("AUD", "BRL", "CAD", "CHF", "GBP", "INR", "JPY", "SGD", "TRY")

_PAIR = re.compile(r"([^\W_]+) ?[/_ -] ?([^\W_]+)")


def parse_symbol(typed: str) -> str:
    """Normalise input such as `btc-usdt` to `BTC/USDT`. Raises ValueError with a user message."""
    text = " ".join(typed.upper().split())
    match = _PAIR.fullmatch(text) if len(text) <= MAX_SYMBOL_LENGTH else None
    if not match:
        raise ValueError("Name the market by its two assets, such as BTC/USDT.")
    return f"{match[1]}/{match[2]}"


def parse_asset(typed: str) -> str:
    text = typed.strip().upper()
    if not (
        len(text) <= MAX_SYMBOL_LENGTH and re.fullmatch(r"[^\s/]+", text) and text.isprintable()
    ):
        raise ValueError("Name one asset, such as BTC.")
    return text


def parse_market_name(typed: str) -> str:
    """A pair, or any name that a gate-only account's broker uses, such as BAJAJ-AUTO."""
    text = " ".join(typed.upper().split())
    if not (0 < len(text) <= MAX_SYMBOL_LENGTH and text.isprintable() and market_key(text)):
        raise ValueError(f"Name the market in up to {MAX_SYMBOL_LENGTH} characters.")
    if joined := re.fullmatch("([A-Z0-9]+)(USDT|USDC)", text):
        return f"{joined[1]}/{joined[2]}"
    match = _PAIR.fullmatch(text)
    is_pair = match and ("/" in text or match[2] in (*CASH, "BTC", "ETH"))
    return parse_symbol(text) if is_pair else text


@lru_cache(maxsize=10_000)
def market_key(symbol: str) -> str:
    """Strip separators, so that a limit or a freeze on BTCUSDT also matches BTC/USDT."""
    return re.sub("[/_ -]", "", symbol)


def base_of(symbol: str) -> str:
    return symbol.partition("/")[0]


def quote_of(symbol: str) -> str:
    return symbol.partition("/")[2]


def names_market(name: str, symbol: str, is_asset: bool = False) -> bool:
    """Whether a scope's name covers a market: as its base, its quote or the market itself.

    A name known to be an asset matches only as an asset: WBTC does not match the market W/BTC.
    """
    return name in symbol.split("/") or (not is_asset and market_key(name) == market_key(symbol))


def symbols_by_name(symbols: Iterable[str]) -> dict[str, list[str]]:
    """Each market, under the `market_key` of every name that may cover it."""
    found = defaultdict(list)
    for symbol in symbols:
        for name in {market_key(each) for each in (symbol, *symbol.split("/"))}:
            found[name].append(symbol)
    return dict(found)


def is_cash(asset: str, currency: str) -> bool:
    return asset in CASH or asset == currency


def is_money(asset: str) -> bool:
    """Whether people count it in cents."""
    return asset in CASH or asset in OTHER_CURRENCIES


def is_sale_for_cash(symbol: str, side: str, currency: str) -> bool:
    """Whether this sells a non-cash asset for cash. Cash for cash counts as buying the quote."""
    return (
        side == "sell"
        and is_cash(quote_of(symbol), currency)
        and not is_cash(base_of(symbol), currency)
    )


def acquired_by(symbol: str, side: str, currency: str) -> str | None:
    """Return the asset whose position the order increases, if any: selling ETH/BTC buys BTC."""
    if is_sale_for_cash(symbol, side, currency):
        return None
    return base_of(symbol) if side == "buy" else quote_of(symbol)
