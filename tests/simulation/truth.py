"""What the simulation knows by itself: what people asked for, what is in force, what was sent.

Its rules and figures are written out from the manual, and none is imported from the product.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from decimal import ROUND_UP, Decimal, localcontext

EXCHANGE_ACCOUNTS = ("north", "south")
# Its key may not list deposits and withdrawals in one run of two.
UNLISTED = "south"
PROFILE_OF = {"demo": "practice"} | dict.fromkeys(EXCHANGE_ACCOUNTS, "crypto")
MODE_OF = {"demo": "paper"} | dict.fromkeys(EXCHANGE_ACCOUNTS, "live")
PRICES = {"BTC/USDT": Decimal(50_000), "ETH/USDT": Decimal(2_500)}
FINEST = Decimal("1e-18")

WORKING = ("submitting", "unknown", "submitted", "open")
FINAL = ("filled", "canceled", "expired", "rejected")
NEVER_EXISTED = ("rejected", "withdrawn", "not_placed")


@dataclass(eq=False)
class Ticket:
    """An order as its trader means it."""

    key: str
    trader: object
    account: str
    symbol: str
    side: str
    quantity: Decimal
    limit_price: Decimal | None
    trigger_price: Decimal | None = None
    time_in_force: str = "GTC"
    post_only: bool = False
    # For a replacement: the old ticket and the new total. Its quantity is the review's.
    replaces: "Ticket | None" = field(default=None, repr=False)
    total: Decimal | None = None
    # Whether its phrase was ever typed, whether in the browser, and whether it was declined.
    was_typed: bool = False
    by_person: bool = False
    was_declined: bool = False
    admitted_at: datetime | None = None
    admitted_by: object = field(default=None, repr=False)
    unit_value: Decimal | None = None
    # What left, which for a replacement can be less than was reviewed.
    sent_quantity: Decimal | None = None
    # What the gate says it was. An invariant holds that against the position.
    is_exit: bool = False
    by_token: bool = False
    is_amended: bool = False
    # By day: the value that amendments at the venue have added.
    added: Counter = field(default_factory=Counter)

    @property
    def profile(self):
        return PROFILE_OF[self.account]

    @property
    def order_type(self):
        return "stop_" * bool(self.trigger_price) + ("limit" if self.limit_price else "market")

    @property
    def value(self):
        return self.quantity * self.unit_value

    @property
    def charge(self):
        """What it takes from the day: for a replacement, only the increase."""
        if (old := self.replaces) is None:
            return self.value
        # The old order's last fills can only raise it.
        return max(
            quantity * self.unit_value
            - (old.sent_quantity - self.total + quantity) * old.unit_value
            for quantity in (self.quantity, self.sent_quantity or self.quantity)
        ).max(0)

    def note_terms(self, row, now):
        """Whether its terms on record are worth more than any before."""
        price, first_price = (each.limit_price or each.trigger_price or 1 for each in (row, self))
        with localcontext(prec=100):
            value = row.quantity * self.unit_value * price / first_price
            increase = value.quantize(FINEST, ROUND_UP) - self.value - self.added.total()
        if increase > 0:
            self.added[now.date()] += increase
        return increase > 0

    def worth_of_one(self, quote):
        market = self.trigger_price or (quote.ask if self.side == "buy" else quote.bid)
        if self.limit_price is None:
            return market * 101 / 100
        return max(self.limit_price, market if self.side == "sell" else 0)


@dataclass(frozen=True)
class Stop:
    """A freeze. What it leaves empty, it covers whole."""

    trader_id: int | None = None
    account_id: str | None = None
    symbol: str = ""
    mode: str = ""
    level: str = "halt"

    def stops(self, ticket):
        return self.covers(ticket) and (self.level == "halt" or not ticket.is_exit)

    def covers(self, ticket):
        return (
            self.trader_id in (None, ticket.trader.pk)
            and self.account_id in (None, ticket.account)
            and self.symbol in ("", ticket.symbol, *ticket.symbol.split("/"))
            and self.mode in ("", MODE_OF[ticket.account])
        )


@dataclass
class Truth:
    tickets: dict = field(default_factory=dict)
    plans: dict = field(default_factory=dict)
    # Each profile's own limits, and the profiles that let programs send unconfirmed orders.
    defaults: dict = field(default_factory=dict)
    waived: set = field(default_factory=set)
    approval_above: dict = field(default_factory=dict)
    # By kill id: the client ids that it must cancel. And the kills that an officer has stopped.
    kills: dict = field(default_factory=dict)
    stopped_kills: set = field(default_factory=set)
    # By row id: (profile, trader or None for the firm's cap, limits), and Stop.
    limits: dict = field(default_factory=dict)
    freezes: dict = field(default_factory=dict)
    # The orders that an officer has ever marked not placed, or closed.
    given_up: set = field(default_factory=set)
    canceled_by_bots: set = field(default_factory=set)
    inactive: set = field(default_factory=set)
    # The requests that left Sibyl, by client id.
    sends: Counter = field(default_factory=Counter)
    cancels: Counter = field(default_factory=Counter)
    # The reports that reached Sibyl, by venue id.
    shown: defaultdict = field(default_factory=lambda: defaultdict(list))
    # Each order's row after the previous step.
    before: dict = field(default_factory=dict)

    def budgets(self, ticket):
        """The limits that bear on a ticket, the other admitted tickets that each set counts, and
        whether it is the trader's own.
        """
        admitted = [
            other
            for other in self.tickets.values()
            if other.admitted_at and other.profile == ticket.profile and other is not ticket
        ]
        own = dict(self.defaults[ticket.profile])
        for profile, trader, limits in self.limits.values():
            if profile == ticket.profile and trader is None:
                yield limits, admitted, False
            elif profile == ticket.profile and trader == ticket.trader:
                own |= limits
        yield own, [other for other in admitted if other.trader == ticket.trader], True
