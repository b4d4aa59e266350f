from orders.venues.base import Venue
from orders.venues.binance import Binance
from orders.venues.demo import Demo
from sibyl.access.models import DEMO, Account, User

VENUES: dict[str, type[Venue]] = {
    DEMO: Demo,
    "binance": Binance,
}


def venue_for(account: Account, trader: User) -> Venue:
    return VENUES[account.venue](account, trader)
