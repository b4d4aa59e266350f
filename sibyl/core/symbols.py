import re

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


def base_of(symbol: str) -> str:
    return symbol.partition("/")[0]


def quote_of(symbol: str) -> str:
    return symbol.partition("/")[2]
