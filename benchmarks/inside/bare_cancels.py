"""Plain ccxt cancels, one after another, within the allowance that Sibyl gives itself."""

import time

import ccxt

from orders.venues import venue_for
from orders.venues.ccxt_calls import RATE_MARGIN
from sibyl.access.models import Account

# ccxt's weight of one cancel.
WEIGHTS = {"binance": 0.2, "coinbase": 1, "okx": 1 / 3}


def cancel(venue_ids: list[str]) -> dict[str, float]:
    """Returns when it began, and the allowance: seconds for each cancel, and of burst."""
    venue = venue_for(Account.objects.get(pk="main"), None)
    ours = venue._client
    settings = {name: getattr(ours, name) for name in ("apiKey", "secret", "password", "urls")}
    client = getattr(ccxt, ours.id)(settings | {"enableRateLimit": False})
    client.set_markets_from_exchange(ours)
    cost = WEIGHTS[ours.id] * client.rateLimit / 1000 * float(RATE_MARGIN)
    burst = venue.burst.total_seconds()

    started = time.monotonic()
    for sent, venue_id in enumerate(venue_ids):
        if (wait := started + sent * cost - burst - time.monotonic()) > 0:
            time.sleep(wait)
        assert client.cancel_order(venue_id, "BTC/USDT")["id"] == venue_id
    return {"started": started, "cost": cost, "burst": burst}
