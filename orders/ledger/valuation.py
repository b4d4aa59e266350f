"""Value positions and their profit, from their figures, stored prices and unbooked fills."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import cache
from itertools import groupby

from django.db.models import QuerySet
from django.utils import timezone

from orders.ledger import marks, stored_prices
from orders.ledger.entries import find_ledger, new_entry
from orders.ledger.fill_entries import entry_for
from orders.ledger.fills import unbooked
from orders.ledger.holding import NOTHING, Holding, profit_between, with_change, worth_of
from orders.ledger.ownership import Holdings, Owner, Parcel, apply
from orders.ledger.posting import holdings_before, holdings_in, opening_of, positions_of
from orders.ledger.transfers import in_transit
from orders.models import Entry, Fill, Ledger, Mark, Order, PollingState, Position
from riskguard.engine.facts import Rules
from riskguard.engine.usage import day_start
from riskguard.policy.snapshot import policy_of
from sibyl.access.accounts import rows_visible_to
from sibyl.access.directory import directory
from sibyl.access.models import Account, User
from sibyl.core import sql
from sibyl.core.amounts import ZERO, divide_down, exact
from sibyl.core.clock import LONGEST_DAY


@dataclass(frozen=True)
class PositionValuation:
    """A position's valuation. None means unknown, never zero."""

    position: Position
    currency: str
    holding: Holding
    price: Decimal | None
    profit_today: Decimal | None
    # Whether some of its fills are yet to be imported, or its ledger is being posted again.
    is_provisional: bool = False
    # No market prices it, so it is left out of totals and limits.
    is_unpriced: bool = False
    # For coins in transit, the account that they are going to.
    going_to: str | None = None

    @property
    def value(self) -> Decimal | None:
        return worth_of(self.holding.quantity, self.price)

    @property
    def counted_value(self) -> Decimal | None:
        return ZERO if self.is_unpriced else self.value

    @property
    @exact
    def open_profit(self) -> Decimal | None:
        value, cost = self.value, self.holding.cost
        return None if value is None or cost is None else value - cost


def visible_positions(user: User) -> QuerySet[Position]:
    return Position.objects.filter(rows_visible_to(user, trader_field="trader"))


def valued(positions: QuerySet[Position]) -> list[PositionValuation]:
    """Value positions at stored prices, by account, owner and asset. See `marks.refresh`."""
    lacking = cache(_accounts_lacking_fills)
    return [
        each
        for account, found in _by_account(positions)
        # Demo reports each fill with its order.
        for each in _valued(account, found, not account.is_demo and account.pk in lacking())
    ]


def valued_before(positions: QuerySet[Position], at: datetime) -> list[PositionValuation]:
    """The positions as they were just before a time, at the stored prices nearest to it."""
    found = []
    for account, its_positions in _by_account(positions):
        then, rules = holdings_before({"account_id": account.pk}, at), policy_of(account).rules
        is_stale = account.ledgers.filter(repost_at__lte=at).exists()
        for position in its_positions:
            if holding := then.get(position.pk):
                price = stored_prices.price_at(account, position.asset, at)
                found.append(
                    PositionValuation(position, rules.currency, holding, price, None, is_stale)
                )
    return found


@exact
def valued_in_transit(accounts: Collection[str]) -> list[PositionValuation]:
    """The coins that have left these accounts for another of the firm's, and not yet arrived.

    A transfer arrives at the price at which it left. So one from an earlier day that has arrived
    today is here too, with no quantity, to take those days' profit out of today's.
    """
    found, known, now = [], directory(), timezone.now()
    for transfer in in_transit(since=now - LONGEST_DAY).filter(from_account__in=accounts):
        departure, arrival = transfer.departure, transfer.arrival
        account = known.account(transfer.from_account_id)
        rules, mark = policy_of(account).rules, _marks_of(account).get(departure.asset)
        today = day_start(now, rules)
        if arrival and not (departure.at < today <= arrival.at and arrival.rate == departure.rate):
            continue
        for owner, quantity, cost in map(Parcel.from_json, transfer.parcels):
            value = worth_of(quantity, departure.rate)
            sent = Holding(quantity, cost, invested=value or ZERO, unvalued=quantity * (not value))
            then, left = sent if departure.at < today else NOTHING, NOTHING if arrival else sent
            trader = known.user(owner) if owner else None
            position = Position(account=account, trader=trader, asset=departure.asset)
            valuation = _valuation(position, then, left, mark, rules)
            found.append(replace(valuation, going_to=transfer.to_account_id))
    return found


def current_holdings(ledger: Ledger, assets: Collection[str] | None = None) -> Holdings:
    """The holdings, with what has filled but has no fills in the ledger yet."""
    holdings = holdings_in(positions_of(ledger, assets).values())
    for entry in unbooked_entries(ledger):
        apply(holdings, entry)
    return holdings


def quantities_held(account: Account, trader: User, asset: str) -> dict[Owner, Decimal]:
    """What each owner holds of an asset, on the account or in the trader's Demo wallet."""
    ledger = find_ledger(account, trader.pk)
    owned = current_holdings(ledger, [asset]).get(asset, {}) if ledger else {}
    return {owner: holding.quantity for owner, holding in owned.items()}


def unbooked_entries(ledger: Ledger) -> Iterator[Entry]:
    """Unsaved entries, with no fees, for filled quantities whose fills are yet to be imported."""
    lacking = sql.orders_lacking_fills(Order, ledger.account_id)
    for order in sorted(lacking, key=lambda order: order.updated_at):
        quantity, amount = unbooked(order)
        if quantity > 0 and ledger.trader_id in (None, order.trader_id):
            terms = {"symbol": order.symbol, "side": order.side, "counted_at": order.updated_at}
            price = divide_down(max(amount, ZERO), quantity)
            entry = entry_for(
                ledger, Fill(order=order, quantity=quantity, price=price, fee=ZERO, **terms)
            )
            entry.rate = entry.rate if price else None
            entry.is_before_opening = ledger.opens_after(entry.at)
            yield entry
            if ledger.opened_at and entry.is_before_opening:
                # The opening balances include it already.
                for asset, change in entry.changes.items():
                    opposite = (asset, change.copy_negate(), ledger.opened_at)
                    yield new_entry(ledger, Entry.Kind.OPENING, *opposite)


def _by_account(positions: QuerySet[Position]) -> Iterator[tuple[Account, list[Position]]]:
    known = directory()
    rows = list(positions.order_by())
    for row in rows:
        row.account = known.account(row.account_id)
        row.trader = known.user(row.trader_id) if row.trader_id else None
    rows.sort(key=lambda row: (row.account_id, row.trader is None, str(row.trader), row.asset))
    return ((account, [*found]) for account, found in groupby(rows, lambda row: row.account))


def _accounts_lacking_fills() -> set[str]:
    lacking = PollingState.objects.filter(fills_due_at__isnull=False)
    return set(lacking.values_list("account", flat=True))


def _valued(
    account: Account, positions: list[Position], lacks_fills: bool
) -> Iterator[PositionValuation]:
    rules, prices = policy_of(account).rules, _marks_of(account)
    today, ledgers = day_start(timezone.now(), rules), sql.rows_where(Ledger, account_id=account.pk)
    reposting = {ledger.trader_id for ledger in ledgers if ledger.repost_at}
    unbooked = list(unbooked_entries(ledgers[0])) if lacks_fills and ledgers else []
    pending = _after(unbooked, account)
    earlier = _after([entry for entry in unbooked if entry.at < today], account)
    for position in positions:
        key, booked = (position.asset, position.trader_id), Holding.from_json(position.figures)
        then = opening_of(position, today)
        if key in earlier:
            then = with_change(then, booked, earlier[key])
        valuation = _valuation(position, then, pending.get(key, booked), prices.get(key[0]), rules)
        is_provisional = bool(key in pending or reposting & {None, position.trader_id})
        yield replace(valuation, is_provisional=True) if is_provisional else valuation


def _after(entries: list[Entry], account: Account) -> dict[tuple[str, Owner], Holding]:
    """The holdings that unsaved entries would change."""
    changed: dict[tuple[str, Owner], Holding] = {}
    holdings = holdings_in(Position.objects.filter(account=account)) if entries else {}
    for entry in entries:
        changed |= apply(holdings, entry).changed
    return changed


@exact
def _valuation(
    position: Position, then: Holding, now: Holding, mark: Mark | None, rules: Rules
) -> PositionValuation:
    fixed = stored_prices.fixed_price(position.asset, rules)
    price, last = fixed or stored_prices.price_now(mark), mark.price if mark else None
    is_unpriced = not fixed and mark is not None and not mark.has_market
    if price is None and last and max(then.quantity, now.quantity) * last < marks.SMALL:
        price = last
    # A coin that loses its market keeps the profit or loss that it had made until then.
    latest = last if is_unpriced else price
    opening = stored_prices.opening_price(mark, day_start(timezone.now(), rules)) or latest
    profit = profit_between(then, now, opening, latest)
    if is_unpriced:
        price, profit = None, profit or ZERO
    return PositionValuation(position, rules.currency, now, price, profit, is_unpriced=is_unpriced)


def _marks_of(account: Account) -> dict[str, Mark]:
    return {mark.asset: mark for mark in sql.rows_where(Mark, account_id=account.pk)}
