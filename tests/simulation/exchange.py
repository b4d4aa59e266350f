"""The model exchange's own books, which are right whatever it tells Sibyl."""

from collections import defaultdict
from dataclasses import replace
from decimal import Decimal

from orders.models.statuses import Status
from orders.venues.types import Execution, Movement, Report
from tests.simulation.truth import PRICES, UNLISTED

LOT = Decimal("0.0001")
PLENTY = Decimal(10**7)


class Resting:
    """An order at the exchange, as every state that it has been in."""

    def __init__(self, account, report):
        self.account, self.states = account, [report]
        # A final report that lacks the last fill. It is shown once.
        self.premature = None

    @property
    def now(self):
        return self.states[-1]

    @property
    def is_open(self):
        return self.now.status == "open"

    def become(self, **changes):
        self.states.append(replace(self.now, **changes))


class Exchange:
    def __init__(self, world):
        self.world, self.prices, self.orders = world, dict(PRICES), {}
        self.down_until = world.now
        # Requests that timed out for Sibyl, and are still on their way.
        self.in_flight = []
        # The venue ids of the orders that a person has canceled at the exchange.
        self.canceled_there = set()
        # By account.
        self.movements = defaultdict(list)

    def lists_movements(self, account):
        return account != UNLISTED or self.world.seed % 2 == 0

    def balances(self, account):
        totals = dict.fromkeys(("BTC", "ETH", "USDT"), PLENTY)
        for fill in (fill for resting in self.on(account) for fill in resting.now.executions):
            bought = fill.quantity if fill.side == "buy" else -fill.quantity
            totals[fill.symbol.split("/")[0]] += bought
            totals["USDT"] -= bought * fill.price
            totals[fill.fee_asset] -= fill.fee
        for movement in self.movements[account]:
            totals[movement.asset] += movement.quantity - movement.fee
        return totals

    def move(self, account, asset, quantity, transaction_id=""):
        kind, fee = ("deposit", Decimal(0)) if quantity > 0 else ("withdrawal", -quantity / 100)
        terms = (kind, asset, quantity, fee, self.world.now, transaction_id)
        self.movements[account].append(Movement(str(len(self.movements[account])), *terms))
        self.world.tally[kind] += 1
        self.world.note(f"{kind} of {quantity} {asset} on {account}")

    def accept(self, account, order):
        """Like some real venues, it takes a client id twice without a word."""
        report = Report(
            venue_id=f"x{len(self.orders) + 1}",
            client_id=order.client_id,
            symbol=order.symbol,
            side=order.side,
            quantity=order.quantity,
            limit_price=order.limit_price,
            trigger_price=order.trigger_price,
            status=Status.OPEN,
            filled=Decimal(0),
            cost=Decimal(0),
            created_at=self.world.now,
        )
        resting = self.orders[report.venue_id] = Resting(account, report)
        random = self.world.random
        if order.order_type == "market" or order.time_in_force != "GTC":
            if order.order_type == "market" or random.random() < 0.7:
                self.fill(resting, whole=order.time_in_force == "FOK")
            self.end(resting, Status.EXPIRED)
        elif order.order_type == "limit" and not self.world.is_calm and random.random() < 0.3:
            self.fill(resting)
        return resting

    def fill(self, resting, whole=False):
        """For a stop, this is also its trigger."""
        state, random = resting.now, self.world.random
        left = state.quantity - state.filled
        quantity = (
            left if whole or random.random() < 0.3 else LOT * random.randint(1, int(left / LOT))
        )
        price = state.limit_price or self.prices[state.symbol]
        fill_id = f"{state.venue_id}.{len(state.executions) + 1}"
        fee = (quantity * price / 1000, "USDT")
        if state.side == "buy" and self.world.takes_fees_in_the_base_asset:
            fee = (quantity / 1000, state.symbol.split("/")[0])
        terms = (state.symbol, state.side, quantity, price, *fee)
        resting.become(
            status=Status.FILLED if quantity == left else Status.OPEN,
            filled=state.filled + quantity,
            cost=state.cost + quantity * price,
            executions=(
                *state.executions,
                Execution(fill_id, state.venue_id, *terms, self.world.now),
            ),
        )
        self.world.tally["partial fill"] += quantity < left
        self.world.note(f"{state.venue_id} has {resting.now.filled} of {state.quantity} filled")

    def end(self, resting, status):
        if resting.is_open:
            resting.become(status=status)
            self.world.note(f"{resting.now.venue_id} is {status}")

    def cancel(self, resting):
        """Whether there was anything left to cancel."""
        # It costs most when a replacement waits for this cancel.
        is_a_plans = bool(self.world.actors) and self.world.actor.is_a_plan
        weight = 3 if is_a_plans or (self.world.actors and self.world.actor.confirming) else 1
        if resting.is_open and self.world.suffers("fill races cancel", weight=weight):
            before = resting.now
            self.fill(resting)
            if self.world.suffers("fill shown late", weight=3 if is_a_plans else 1):
                resting.premature = replace(before, status=Status.CANCELED)
        was_open = resting.is_open
        self.end(resting, Status.CANCELED)
        return was_open

    def on(self, account):
        return [resting for resting in self.orders.values() if resting.account == account]
