import re
from functools import lru_cache

MAX_SYMBOL_LENGTH = 50
DOLLARS = ("USDT", "USDC", "USD")
CASH = (*DOLLARS, "EUR")

_PAIR = re.compile(r"([^\W_]+) ?[/_ -] ?([^\W_]+)")


def parse_symbol(typed: str) -> str:
    """Read `btc-usdt` and its like as `BTC/USDT`. Raises ValueError with a sentence."""
    text = " ".join(typed.upper().split())
    match = _PAIR.fullmatch(text) if len(text) <= MAX_SYMBOL_LENGTH else None
    if not match:
        raise ValueError("Name the market by its two assets, such as BTC/USDT.")
    return f"{match[1]}/{match[2]}"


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
    """What limits and freezes match on, so that one on BTCUSDT does not miss BTC/USDT."""
    return re.sub("[/_ -]", "", symbol)


def base_of(symbol: str) -> str:
    return symbol.partition("/")[0]


def quote_of(symbol: str) -> str:
    return symbol.partition("/")[2]


def acquired_by(symbol: str, side: str) -> str | None:
    """The asset that an order adds to a position in: selling ETH/BTC buys BTC."""
    if side == "buy":
        return base_of(symbol)
    return None if quote_of(symbol) in CASH else quote_of(symbol)
