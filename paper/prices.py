"""Demo's prices: a function of the clock, unless an officer has pinned one."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import takewhile
from zlib import crc32

from django.utils import timezone

from paper.listings import LISTINGS
from paper.models import PinnedPrice
from sibyl.access.models import User
from sibyl.access.roles import require_officer
from sibyl.core.amounts import divide_down, divide_up, exact
from sibyl.core.audit import record
from sibyl.core.cache import cached_until_changed
from sibyl.core.errors import Invalid
from sibyl.core.locks import write_lock

HALF_SPREAD = Decimal("0.0005")
MILLION = Decimal(1_000_000)
# Each wave's period in seconds and amplitude in millionths. Together with the spread, they move the
# price by less than 2%.
WAVES = ((21_611, 12_000), (1_531, 4_500), (97, 800))
BOOK_LEVELS = 12
FIRST_DAY, SAMPLES = datetime(2020, 1, 1, tzinfo=UTC), 4

Levels = list[tuple[Decimal, Decimal]]


@dataclass(frozen=True)
class Price:
    symbol: str
    bid: Decimal
    ask: Decimal
    pinned: bool

    @property
    @exact
    def midpoint(self) -> Decimal:
        return (self.bid + self.ask) / 2


def price_of(symbol: str) -> Price:
    return _pins().get(symbol) or drifting_price(symbol, timezone.now())


@exact
def nominal_book(price: Price) -> tuple[Levels, Levels]:
    """Bids and asks to look at and click on. Any quantity fills at the best price."""
    listing = LISTINGS[price.symbol]
    gap = divide_up(price.ask, Decimal(5_000), listing.price_step)

    def level(at: Decimal, depth: int) -> tuple[Decimal, Decimal]:
        worth = listing.min_cost * (400 * depth + 200 + crc32(str(at).encode()) % 3_000)
        return at, divide_up(worth, at, listing.quantity_step)

    bids = [level(at, n) for n in range(BOOK_LEVELS) if (at := price.bid - n * gap) > 0]
    return bids, [level(price.ask + n * gap, n) for n in range(BOOK_LEVELS)]


def midpoints_by_interval(
    symbol: str, length: timedelta, since: datetime | None, most: int
) -> list[tuple[datetime, list[Decimal]]]:
    """Each interval's start, and a few midpoints from its start to its end, oldest first.

    They are the first intervals since a time, or the latest. Only the last point reflects a pin.
    """
    now = timezone.now()
    if since is None:
        since = now - (now - FIRST_DAY) % length - (most - 1) * length
    first = max(since + (FIRST_DAY - since) % length, FIRST_DAY)
    found = []
    for start in takewhile(lambda at: at <= now, (first + count * length for count in range(most))):
        moments = (start + length * part / SAMPLES for part in range(SAMPLES + 1))
        seen = [drifting_price(symbol, at).midpoint for at in moments if at <= now]
        found.append((start, [*seen, price_of(symbol).midpoint] if now < start + length else seen))
    return found


@exact
def drifting_price(symbol: str, now: datetime) -> Price:
    listing = LISTINGS[symbol]
    second = int(now.timestamp()) + crc32(symbol.encode())
    drift = sum(_triangle(second, period, height) for period, height in WAVES)
    middle = listing.base_price * (MILLION + drift)
    bid = divide_down(middle * (1 - HALF_SPREAD), MILLION, listing.price_step)
    ask = divide_up(middle * (1 + HALF_SPREAD), MILLION, listing.price_step)
    return Price(symbol, bid, ask, pinned=False)


def pin_price(officer: User, symbol: str, bid: Decimal | None, ask: Decimal | None) -> Price:
    """Pin a market's price for every trader, or with no bid and no ask, let it drift again."""
    require_officer(officer)
    if symbol not in LISTINGS:
        raise Invalid("unknown_market", f"Demo has no market {symbol}.")
    with write_lock():
        before = _pinned_at(symbol)
        if bid is None and ask is None:
            PinnedPrice.objects.filter(symbol=symbol).delete()
        elif bid is None or ask is None:
            raise Invalid("invalid_input", "Give both a bid and an ask, or neither to unpin.")
        elif not 0 < bid <= ask:
            raise Invalid("invalid_input", "The bid must be above zero and no more than the ask.")
        else:
            PinnedPrice.objects.update_or_create(symbol=symbol, defaults={"bid": bid, "ask": ask})
        if (after := _pinned_at(symbol)) != before:
            record("price_pinned", actor=officer, subject=symbol, before=before, after=after)
    return price_of(symbol)


def _pinned_at(symbol: str) -> dict[str, Decimal]:
    pin = _pins().get(symbol)
    return {"bid": pin.bid, "ask": pin.ask} if pin else {}


@cached_until_changed
def _pins() -> dict[str, Price]:
    pins = PinnedPrice.objects.all()
    return {pin.symbol: Price(pin.symbol, pin.bid, pin.ask, pinned=True) for pin in pins}


def _triangle(second: int, period: int, height: int) -> int:
    return abs(4 * height * (second % period) // period - 2 * height) - height
