from django.conf import settings

from orders.venues.base import Venue
from orders.venues.exchanges.binance import Binance, BinanceTestnet, BinanceUs
from orders.venues.exchanges.bitstamp import Bitstamp
from orders.venues.exchanges.bybit import (
    Bybit,
    BybitEu,
    BybitGeorgia,
    BybitIndonesia,
    BybitJapan,
    BybitKazakhstan,
    BybitNetherlands,
    BybitTurkey,
    BybitUae,
)
from orders.venues.exchanges.coinbase import Coinbase
from orders.venues.exchanges.coinbase_sandbox import CoinbaseSandbox
from orders.venues.exchanges.demo import Demo
from orders.venues.exchanges.gemini import Gemini
from orders.venues.exchanges.kraken import Kraken
from orders.venues.exchanges.kucoin import Kucoin
from orders.venues.exchanges.okx import Okx, OkxEea, OkxUs
from orders.venues.exchanges.read_only import ReadOnly, ccxt_ids, why_unusable
from orders.venues.streams.dialect import Dialect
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
    "okx-eea": OkxEea,
    "okx-us": OkxUs,
    "bybit": Bybit,
    "bybit-ae": BybitUae,
    "bybit-eu": BybitEu,
    "bybit-ge": BybitGeorgia,
    "bybit-id": BybitIndonesia,
    "bybit-jp": BybitJapan,
    "bybit-kz": BybitKazakhstan,
    "bybit-nl": BybitNetherlands,
    "bybit-tr": BybitTurkey,
    "kucoin": Kucoin,
    "bitstamp": Bitstamp,
    "gemini": Gemini,
}


def is_exchange(venue: str) -> bool:
    """Whether an account can be added there. It raises for a ccxt id that could never be read."""
    if venue in EXCHANGES:
        return True
    if venue not in ccxt_ids():
        return False
    if reason := why_unusable(venue):
        raise Invalid("unknown_venue", f"Sibyl cannot read {venue}: {reason}.", field="venue")
    return True


def venue_class(venue: str) -> type[Venue]:
    return Demo if venue == DEMO else EXCHANGES.get(venue, ReadOnly)


def dialect_of(account: Account) -> Dialect | None:
    """None unless the account is to be streamed."""
    is_streamed = settings.SIBYL_STREAMS and account.is_tracked and account.sealed_credentials
    return venue_class(account.venue).stream_dialect if is_streamed else None


def venue_for(account: Account, trader: User | None) -> Venue:
    if account.is_gate_only:
        detail = f"{account} is gate-only: its program asks /risk/check, and sends its own orders."
        raise Invalid("gate_only", detail)
    return venue_class(account.venue)(account, trader)
