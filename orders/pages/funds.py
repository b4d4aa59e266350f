"""Balances for pages that poll. A review always reads them afresh."""

from collections.abc import Mapping

from django.core.cache import cache

from orders.models import Order
from orders.venues.base import Venue
from sibyl.access.models import Account
from sibyl.core.amounts import Funds

# On Kraken, reading balances at every poll would use most of the key's rate limit.
KEEP_SECONDS = 30
LATEST_ORDERS = 20


def funds_to_show(venue: Venue, account: Account) -> Mapping[str, Funds]:
    """At most 30 seconds old, and read again as soon as one of the latest orders has changed."""
    if account.is_demo:
        return venue.funds()
    changes = Order.objects.filter(account=account).values_list("updated_at", flat=True)
    version = (account.sealed_credentials, max(changes[:LATEST_ORDERS], default=None))
    kept_version, funds = cache.get(f"funds:{account.pk}", (None, {}))
    if kept_version != version:
        funds = venue.funds()
        cache.set(f"funds:{account.pk}", (version, funds), KEEP_SECONDS)
    return dict(funds)
