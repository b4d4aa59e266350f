"""The model exchange and the real Demo, each behind a wire that fails."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from orders import venues
from orders.venues.base import LIMIT_OPTIONS, Supports, Venue
from orders.venues.errors import NotSent, RateLimited, VenueError, VenueRejected
from orders.venues.exchanges.demo import Demo
from orders.venues.types import Market, Page, PriceLevel, Quote, Report
from sibyl.access.models import Mode
from sibyl.core.amounts import Funds
from sibyl.core.order_types import ORDER_TYPES
from tests.simulation.exchange import LOT, PLENTY
from tests.simulation.truth import PRICES

MARKETS = {symbol: Market(symbol, Decimal("0.01"), LOT) for symbol in PRICES}
PAGE_SIZE = 10
# Faults before the admission only end the story early, so they are made rarer.
BEFORE_ADMISSION = 0.2


def register(world, patch):
    patch.setattr(Wire, "world", world)
    patch.setitem(venues.EXCHANGES, "model", WiredModel)
    patch.setattr(venues, "Demo", WiredDemo)


class Model(Venue):
    """What the exchange answers to a request that reaches it."""

    name = "Model"
    mode = Mode.LIVE
    supports = Supports(order_types=ORDER_TYPES, limit_options=LIMIT_OPTIONS, movements="All")
    buy_margin = Decimal("0.01")
    check_interval = timedelta(seconds=20)
    request_gap = timedelta(seconds=1)
    reads_worth_a_list = 2

    def __init__(self, account, trader):
        self.account, self.exchange = account, self.world.exchange
        self.cancel_batch_size = 3 if account.pk == "north" or self.world.seed % 2 else 1

    def markets(self):
        return self.world.markets_at(self.account.pk)

    def quote(self, symbol):
        price = self.exchange.prices[symbol]
        return Quote(symbol, price - 1, price + 1, self.world.now)

    def order_book(self, symbol):
        quote = Model.quote(self, symbol)
        bids, asks = ([PriceLevel(price, PLENTY)] for price in (quote.bid, quote.ask))
        return replace(quote, bids=bids, asks=asks)

    def funds(self):
        totals = self.exchange.balances(self.account.pk)
        return {asset: Funds(total, Decimal(0), total) for asset, total in totals.items()}

    def movements(self, since, held=()):
        if not self.exchange.lists_movements(self.account.pk):
            raise VenueRejected("no_permission", "Model refused it.")
        listed = self.exchange.movements[self.account.pk]
        return self._repeating([each for each in listed if each.at >= since])

    def place(self, order, send_by):
        if self.world.suffers("rejection"):
            raise VenueRejected("insufficient_funds", "Model refused it.")
        if order.post_only and self.world.random.random() < 0.3:
            raise VenueRejected("would_take", "Model refused it.")
        resting = self.exchange.accept(self.account.pk, order)
        if self.world.suffers("reply without state"):
            return Report(resting.now.venue_id)
        return self._report(resting)

    def cancel(self, order, send_by):
        if not self.exchange.cancel(self.exchange.orders[order.venue_id]):
            raise VenueRejected("order_not_found", "Model has no such open order.")

    def cancel_batch(self, orders, send_by):
        served = [o.venue_id for o in orders if not self.world.suffers("rejection", weight=3)]
        return [each for each in served if self.exchange.cancel(self.exchange.orders[each])]

    def read(self, order):
        return next(iter(self._reports(lambda state: state.venue_id == order.venue_id)), None)

    def search(self, order):
        return self._reports(lambda state: state.client_id == order.client_id)

    def open_orders(self, symbol):
        return self._reports(
            lambda state: state.status == "open" and symbol in (None, state.symbol)
        )

    def order_fills(self, order):
        return self._repeating(self.exchange.orders[order.venue_id].now.executions)

    def orders_page(self, span, cursor):
        orders = [r for r in self.exchange.on(self.account.pk) if r.now.created_at >= span.since]
        page = self._page(orders, cursor)
        return Page([self._report(resting) for resting in page.items], page.cursor)

    def fills_page(self, span, cursor):
        fills = [f for r in self.exchange.on(self.account.pk) for f in r.now.executions]
        return self._page([fill for fill in fills if fill.at >= span.since], cursor)

    def _page(self, items, cursor):
        end = (cursor or 0) + PAGE_SIZE
        return Page(self._repeating(items[cursor:end]), end if end < len(items) else None)

    def _reports(self, wanted):
        found = [resting for resting in self.exchange.on(self.account.pk) if wanted(resting.now)]
        found = [r for r in found if not self.world.suffers("not found", r.now.venue_id)]
        return [self._report(resting) for resting in self._repeating(found)]

    def _report(self, resting):
        report = resting.now
        if resting.premature:
            report, resting.premature = resting.premature, None
        elif len(resting.states) > 1 and self.world.suffers("stale report", report.venue_id):
            report = self.world.random.choice(resting.states[:-1])
        return replace(report, executions=self._repeating(report.executions))

    def _repeating(self, items):
        if items and self.world.suffers("duplicate"):
            return [*items, self.world.random.choice(items)]
        return items


class Wire:
    """Stands where the HTTP transport does, and tells the truth what went over it."""

    world = None
    # Demo is in the process, so no request to it is held up or turned away.
    is_remote = False

    def quote(self, symbol):
        return self._quote(super().quote, symbol)

    def order_book(self, symbol):
        return self._quote(super().order_book, symbol)

    def _quote(self, method, symbol):
        quote = self._call(method, symbol, weight=BEFORE_ADMISSION)
        self.world.actor.quote = quote
        return quote

    def funds(self):
        return self._call(super().funds, weight=BEFORE_ADMISSION)

    def movements(self, since, held=()):
        return self._call(super().movements, since, held)

    def place(self, order, send_by):
        return self._send(super().place, "place", [order], order, send_by)

    def cancel(self, order, send_by):
        return self._send(super().cancel, "cancel", [order], order, send_by)

    def cancel_batch(self, orders, send_by):
        self.world.tally["batch of cancels"] += 1
        return self._send(super().cancel_batch, "cancel", orders, orders, send_by)

    def read(self, order):
        return self._call(super().read, order)

    def search(self, order):
        return self._call(super().search, order)

    def open_orders(self, symbol):
        return self._call(super().open_orders, symbol) if self.supports.bulk_reads else None

    def order_fills(self, order):
        return self._call(super().order_fills, order)

    def orders_page(self, span, cursor):
        return self._call(super().orders_page, span, cursor)

    def fills_page(self, span, cursor):
        return self._call(super().fills_page, span, cursor)

    def _call(self, method, *arguments, weight=1):
        self.world.boundary(f"before {method.__name__}")
        return self._round_trip(method, arguments, weight)

    def _send(self, method, name, orders, asked, send_by):
        world = self.world
        world.boundary(f"before {method.__name__}")
        NotSent.unless_before(send_by)
        if self.is_remote and world.suffers("429", "remembered from an earlier call"):
            raise NotSent("venue_rate_limit", "Model is limiting requests.")
        world.actor.has_sent = True
        counts = world.truth.sends if name == "place" else world.truth.cancels
        for order in orders:
            world.note(f"{name} {order.client_id}")
            counts[order.client_id] += 1
            world.tally[name] += 1
            world.check(name, order)
        return self._round_trip(method, (asked, send_by), weight=2, may_be_late=self.is_remote)

    def _round_trip(self, method, arguments, weight, may_be_late=False):
        world, name = self.world, method.__name__
        try:
            if self.is_remote and world.now < world.exchange.down_until:
                world.tally["outage"] += 1
                raise VenueError("venue_error", "Model answered with an error (HTTP 503).")
            if self.is_remote and world.suffers("429", name, weight):
                raise RateLimited("venue_rate_limit", "Model is limiting requests.")
            if self.is_remote and name.startswith("cancel") and world.suffers("refused timestamp"):
                raise VenueRejected("clock_skew", "Model refused it.")
            if world.suffers("lost request", name, weight):
                if may_be_late and world.suffers("late request"):
                    world.exchange.in_flight.append(lambda: method(*arguments))
                raise VenueError("venue_unreachable", f"{self.name} did not answer.")
            answer = method(*arguments)
            if world.suffers("lost reply", name, weight):
                raise VenueError("venue_unreachable", f"{self.name} did not answer.")
        except VenueError:
            world.boundary(f"after {name}")
            raise
        self._note_reports(answer.items if isinstance(answer, Page) else answer)
        # A race here makes a late report: others act before this answer is recorded.
        world.boundary(f"after {name}")
        return answer

    def _note_reports(self, answer):
        for report in answer if isinstance(answer, list) else [answer]:
            if isinstance(report, Report):
                self.world.truth.shown[report.venue_id].append(report)
                self.world.actor.told.append(report)
                self.world.note(f"{report.venue_id} shown as {report.status}, {report.filled}")


class WiredModel(Wire, Model):
    is_remote = True


class WiredDemo(Wire, Demo):
    pass
