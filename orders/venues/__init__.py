from orders.venues.base import Venue
from orders.venues.exchanges.binance import Binance, BinanceTestnet, BinanceUs
from orders.venues.exchanges.bitstamp import Bitstamp
from orders.venues.exchanges.bybit import Bybit
from orders.venues.exchanges.coinbase import Coinbase
from orders.venues.exchanges.coinbase_sandbox import CoinbaseSandbox
from orders.venues.exchanges.demo import Demo
from orders.venues.exchanges.gemini import Gemini
from orders.venues.exchanges.kraken import Kraken
from orders.venues.exchanges.kucoin import Kucoin
from orders.venues.exchanges.okx import Okx
from orders.venues.exchanges.read_only import ReadOnly, ccxt_ids
from sibyl.access.models import DEMO, Account, User
from sibyl.core.errors import Invalid

EXCHANGES: dict[str, type[Venue]] = {
    "binance": Binance,
    "binanceus": BinanceUs,
    "binance-testnet": BinanceTestnet,
    "coinbase": Coinbase,
    "coinbase-sandbox": CoinbaseSandbox,
    "kraken": Kraken,
    "okx": Okx,
    "bybit": Bybit,
    "kucoin": Kucoin,
    "bitstamp": Bitstamp,
    "gemini": Gemini,
}


def is_exchange(venue: str) -> bool:
    return venue in EXCHANGES or venue in ccxt_ids()


def venue_class(venue: str) -> type[Venue]:
    return Demo if venue == DEMO else EXCHANGES.get(venue, ReadOnly)


def venue_for(account: Account, trader: User | None) -> Venue:
    if account.is_gate_only:
        detail = f"{account} is gate-only: its program asks /risk/check, and sends its own orders."
        raise Invalid("gate_only", detail)
    return venue_class(account.venue)(account, trader)
