import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from orders.accounts.connection_test import Step, try_reads
from orders.execution.cancel import confirm_cancel, review_cancel
from orders.execution.confirmation import cancel_phrase_for, check_phrase
from orders.execution.market_rules import active_market
from orders.execution.preview import Terms, preview_order
from orders.execution.submit import confirm_order
from orders.lifecycle.selectors import as_venue_order, reread
from orders.models import Order
from orders.models.statuses import Status
from orders.tracking.fetch_fills import reconcile_order
from orders.tracking.fetch_order import refresh_order
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.pacing import Caller, calling_as
from sibyl.access.accounts import account_among
from sibyl.access.models import Account, User
from sibyl.access.users import user_named
from sibyl.core.amounts import ZERO, divide_up, exact, readable
from sibyl.core.errors import Problem, WrongPhrase
from sibyl.core.symbols import CASH, parse_symbol
from sibyl.management.base import SibylCommand

# The test order's price: unlikely to fill, but inside most venues' price bands.
SHARE_OF_BID = Decimal("0.85")
ABOVE_MINIMUM = Decimal("1.05")
# For a venue that states no minimum cost, yet may have one.
LEAST_CASH = Decimal(5)
READS = 5
# A running server shares the key's rate limit, and at Kraken these reads alone use it up.
PATIENCE = timedelta(seconds=30)


class Command(SibylCommand):
    help = (
        "Try an account's reads and, if you consent, one small far-off limit order and its cancel."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id")
        parser.add_argument(
            "--symbol", type=parse_symbol, help="default: BTC against cash that it holds"
        )
        parser.add_argument(
            "--trader", help="whose order it is; needed if there are several members"
        )

    @calling_as(Caller(patience=PATIENCE))
    def handle(self, *args: Any, **options: Any) -> None:
        account = account_among(Account.objects.all(), options["id"])
        trader = user_named(options["trader"]) if options["trader"] else _only_member(account)
        if account.is_demo:
            raise CommandError("Demo is no exchange. Name an account that you have connected.")
        venue, symbol = venue_for(account, trader), options["symbol"]
        if symbol:
            active_market(venue, symbol)
        self.failures = 0
        for step in try_reads(venue, symbol):
            self._show(step)
        if self.failures or not venue.supports.order_types:
            self.stdout.write("No order was tried.")
        elif not settings.SIBYL_ALLOW_LIVE_TRADING:
            self.stdout.write("To try an order too, set SIBYL_ALLOW_LIVE_TRADING=true.")
        elif trader is None:
            self.stdout.write("To try an order too, name a member with --trader.")
        elif order := self._place(venue, account, trader, symbol or _funded_market(venue)):
            try:
                self._follow_and_cancel(venue, order)
            finally:
                if (order := reread(order)).is_working:
                    self.failures += 1
                    self.stdout.write(
                        f"The order is {order.status}, and may be live. See /orders/{order.pk}/"
                    )
        if self.failures:
            raise CommandError("Not everything worked.")

    def _place(self, venue: Venue, account: Account, trader: User, symbol: str) -> Order | None:
        terms, key = _far_off_buy(venue, symbol), f"checkvenue-{uuid.uuid4()}"
        order = preview_order(
            trader=trader, connection_id=account.id, terms=terms, idempotency_key=key
        )
        risk = order.risk or {}
        # If it were approved after this command ends, the order would rest with nobody to cancel
        # it.
        waits = "It would wait for an officer's approval." if risk.get("needs_approval") else None
        if refusal := risk.get("message") or waits:
            self._show(Step("Risk gate", False, refusal))
            return None
        self.stdout.write(
            f"\nNext is a real order on {account} ({account.mode}): {order}, worth "
            f"{readable(order.notional or ZERO)} {order.quote}. The ask is "
            f"{readable(order.reviewed_price or ZERO)}. It could fill before its cancel."
        )
        if not (phrase := self._ask(order.confirmation, "send it")):
            self.stdout.write("No order was sent.")
            return None
        order = confirm_order(trader=trader, order=order, phrase=phrase)
        why = order.polling.last_error or (order.risk or {}).get("message") or ""
        words = f"It is {order.status}. {why}"
        self._show(Step("Place", order.exchange_order_id is not None, words))
        return order if order.can_be_read else None

    def _follow_and_cancel(self, venue: Venue, order: Order) -> None:
        order = _read_until(
            order, lambda seen: seen.status == Status.OPEN and not seen.polling.last_error
        )
        self._show(
            Step(
                "Read",
                order.observed_at is not None,
                f"It is {order.status}. {order.polling.last_error}",
            )
        )
        try:
            found = [each.venue_id for each in venue.search(as_venue_order(order))]
            words = "" if order.exchange_order_id in found else "It was not found."
        except Problem as problem:
            words = problem.detail
        self._show(Step("Find by client id", not words, words))
        if not order.can_be_canceled:
            return
        phrase = self._ask(cancel_phrase_for(order.symbol), "cancel it")
        if not phrase:
            return
        # The cancel of a real order must not wait long for a read.
        with calling_as(Caller()):
            review = review_cancel(user=order.author, order=order, allow_stale=True)
        order = confirm_cancel(user=order.author, order=order, cancel_id=review.pk, phrase=phrase)
        order = _read_until(order, lambda seen: not seen.is_working)
        self._show(Step("Cancel", order.status == Status.CANCELED, f"It is {order.status}."))
        result = reconcile_order(order)
        self._show(Step("Reconcile", not result.quantity_difference, f"{len(result.fills)} fills."))

    def _ask(self, phrase: str, purpose: str) -> str:
        """Prompt until the user types the phrase or nothing, and return what they typed."""
        while True:
            self.stdout.write(f"Type {phrase} to {purpose}, or nothing to stop:")
            self.stdout.flush()
            try:
                if typed := input().strip():
                    check_phrase(typed, phrase)
                return typed
            except EOFError:
                return ""
            except WrongPhrase:
                self.stdout.write("That is not the phrase.")

    def _show(self, step: Step) -> None:
        self.failures += not step.worked
        self.stdout.write(
            f"{'ok' if step.worked else 'FAILED':6} {step.title}. {step.words}".rstrip()
        )


def _only_member(account: Account) -> User | None:
    members = list(account.members.all())
    return members[0] if len(members) == 1 else None


def _funded_market(venue: Venue) -> str:
    funds, markets = venue.funds(), venue.markets()
    held = [cash for cash in CASH if cash in funds and f"BTC/{cash}" in markets]
    if not held:
        raise CommandError(
            "The account holds no cash to buy BTC with. Choose a market with --symbol."
        )
    return f"BTC/{max(held, key=lambda cash: funds[cash].free)}"


@exact
def _far_off_buy(venue: Venue, symbol: str) -> Terms:
    market, quote = active_market(venue, symbol), venue.quote(symbol)
    if not quote.bid:
        raise CommandError(f"{venue.name} has no bid for {symbol}.")
    with_band = replace(quote, band_price=venue.band_price(symbol))
    floor = (venue.price_band(with_band, "buy")[0] or ZERO) * ABOVE_MINIMUM
    price = divide_up(max(quote.bid * SHARE_OF_BID, floor), Decimal(1), market.price_step)
    if price >= quote.bid:
        raise CommandError(f"{venue.name} takes no price for {symbol} that is far from filling.")
    cost = (market.min_cost or (LEAST_CASH if market.quote in CASH else ZERO)) * ABOVE_MINIMUM
    least = max(cost, (market.min_quantity or market.quantity_step) * price)
    return Terms(symbol, "buy", "limit", divide_up(least, price, market.quantity_step), price)


def _read_until(order: Order, is_done: Callable[[Order], bool]) -> Order:
    for attempt in range(READS):
        time.sleep(min(attempt, 1))
        with suppress(Problem):
            refresh_order(order)
        if is_done(order := reread(order)):
            break
    return order
