"""Plain ccxt cancels, one after another, within the allowance that Sibyl gives itself."""

import time

import ccxt
from django.conf import settings

from orders.venues.ccxt_calls import RATE_MARGIN
from orders.venues.exchanges.binance import Binance
from tests.support.exchange import API_KEY, API_SECRET


def cancel(venue_ids: list[str]) -> dict[str, float]:
    """Returns when it began, and the allowance: seconds for each cancel, and of burst."""
    keys = {"apiKey": API_KEY, "secret": API_SECRET}
    unpaced = {"enableRateLimit": False, "has": {"fetchCurrencies": False}}
    client = ccxt.binance(keys | unpaced | {"options": dict(Binance.options)})
    origin = settings.SIBYL_VENUE_URLS["binance"]
    client.urls["api"] = dict.fromkeys(["public", "private"], f"{origin}/api/v3")
    client.load_markets()
    endpoint = client.api["private"]["delete"]["order"]
    weight = endpoint["cost"] if isinstance(endpoint, dict) else endpoint
    cost = weight * client.rateLimit / 1000 * float(RATE_MARGIN)
    burst = Binance.burst.total_seconds()

    started = time.monotonic()
    for sent, venue_id in enumerate(venue_ids):
        if (wait := started + sent * cost - burst - time.monotonic()) > 0:
            time.sleep(wait)
        assert client.cancel_order(venue_id, "BTC/USDT")["status"] == "canceled"
    return {"started": started, "cost": cost, "burst": burst}
