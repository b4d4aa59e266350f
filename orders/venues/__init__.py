from orders.venues.base import Venue
from orders.venues.binance import Binance
from orders.venues.demo import Demo
from sibyl.access.models import DEMO, Account, User
from sibyl.core.errors import Invalid

VENUES: dict[str, type[Venue]] = {
    DEMO: Demo,
    "binance": Binance,
}


def venue_for(account: Account, trader: User) -> Venue:
    if account.is_gate_only:
        detail = f"{account} is gate-only: its program asks /risk/check, and sends its own orders."
        raise Invalid("gate_only", detail)
    return VENUES[account.venue](account, trader)
