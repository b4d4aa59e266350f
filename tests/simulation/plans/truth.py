"""What the simulation knows of plans by itself. Its rules are written out from the manual."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from orders.models import Order
from tests.simulation.invariants import at_the_venues

MIN_COST = Decimal(5)
EXITS = ("stop", "stop_sale", "take_profit")
STOPS = ("stop", "stop_sale")


@dataclass(eq=False)
class Intent:
    """A plan as its trader means it, and what people have done to it since."""

    key: str
    trader: object
    account: str
    terms: object
    id: object = None
    started_at: datetime | None = None
    is_paused: bool = False
    is_canceled: bool = False
    # "all", or "but stops".
    killed: str = ""

    @property
    def symbol(self):
        return self.terms.symbol

    @property
    def has_entry(self):
        return (self.terms.kind, self.terms.side) == ("bracket", "buy")

    @property
    def has_stop(self):
        return bool(self.terms.stop_loss or self.terms.trail_percent)

    @property
    def venue_has_stops(self):
        return (self.account, self.symbol) != ("south", "ETH/USDT")


def children_of(world, intent, *roles):
    rows = (row for row in world.records[Order] if intent.id and row.plan_id == intent.id)
    return sorted((r for r in rows if not roles or r.role in roles), key=lambda row: row.sequence)


def at_the_venue(world, rows):
    """What has really filled of these orders, and what is really still open."""
    quantities = {row.client_order_id: row.quantity for row in rows}
    filled = still_open = Decimal(0)
    for client_id, status, done, _ in at_the_venues(world).values():
        if client_id in quantities:
            filled += done
            still_open += (quantities[client_id] - done) * (status == "open")
    return filled, still_open


def really_received(world, intent):
    if not intent.has_entry:
        return intent.terms.quantity
    entries = children_of(world, intent, "entry")
    client_ids = {row.client_order_id for row in entries}
    fees = sum(
        fill.fee
        for resting in world.exchange.orders.values()
        for fill in resting.now.executions
        if resting.now.client_id in client_ids and fill.fee_asset != "USDT"
    )
    return at_the_venue(world, entries)[0] - fees


def was_misjudged(world, intent):
    """An officer has given up on a child, which may have been wrong."""
    return any(row.id in world.truth.given_up for row in children_of(world, intent))
