"""Ledgers, their default owners, and the parts that every new entry is made from."""

from collections import defaultdict
from copy import copy
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from orders.ledger import stored_prices
from orders.ledger.ownership import Owner
from orders.models import Entry, Ledger, Origin, Side
from orders.models.statuses import UNFINISHED
from riskguard.engine.facts import Rules
from riskguard.policy.snapshot import policy_of
from sibyl.access.accounts import rows_visible_to
from sibyl.access.directory import directory
from sibyl.access.models import Account, User
from sibyl.core import sql
from sibyl.core.amounts import ZERO, exact
from sibyl.core.locks import needs_write_lock
from sibyl.core.symbols import DOLLARS, base_of, quote_of


def find_ledger(account: Account, trader_id: Owner) -> Ledger | None:
    """The account's ledger. The trader matters only on Demo."""
    wallet = trader_id if account.is_demo else None
    return sql.row_where(Ledger, account_id=account.pk, trader_id=wallet)


@needs_write_lock
def ledger_of(account: Account, trader_id: Owner) -> Ledger:
    assert trader_id or not account.is_demo, "On Demo, each trader has a wallet of their own."
    wallet = trader_id if account.is_demo else None
    return find_ledger(account, wallet) or Ledger.objects.create(account=account, trader_id=wallet)


def visible_ledgers(user: User) -> QuerySet[Ledger]:
    return Ledger.objects.filter(rows_visible_to(user, trader_field="trader"))


def all_entries() -> QuerySet[Entry]:
    return Entry.objects.select_related("ledger", "giver", "receiver")


def visible_entries(user: User) -> QuerySet[Entry]:
    return all_entries().filter(ledger__in=visible_ledgers(user))


def account_of(ledger: Ledger) -> Account:
    assert ledger.account_id, "Its account has been deleted."
    return directory().account(ledger.account_id)


def rules_of(ledger: Ledger) -> Rules:
    return policy_of(account_of(ledger)).rules


def default_owner(ledger: Ledger) -> Owner:
    """A Demo wallet's trader, an account's only member, or else the house."""
    if ledger.trader_id:
        return ledger.trader_id
    members = directory().members_of(account_of(ledger))
    return members[0] if len(members) == 1 else None


@exact
def new_entry(
    ledger: Ledger, kind: str, asset: str, quantity: Decimal, at: datetime, **terms: Any
) -> Entry:
    """An unsaved entry other than a fill, with the usual owner and the price of its time."""
    rules = rules_of(ledger)
    terms.setdefault("receiver_id", default_owner(ledger))
    if "rate" not in terms:
        terms["rate"] = stored_prices.price_at(account_of(ledger), asset, at)
    entry = Entry(ledger=ledger, kind=kind, asset=asset, quantity=quantity, at=at, **terms)
    is_at_par = asset == rules.currency or (asset in DOLLARS and entry.rate == 1)
    if quantity > 0 and entry.cost is None and is_at_par and kind != Entry.Kind.ASSIGNMENT:
        entry.cost = quantity
    if quantity < 0 and (locked := locked_by_trader(ledger, asset)):
        entry.details = {"locked": locked} | entry.details
    return entry


def replacement_for(entry: Entry, **changes: Any) -> Entry:
    """An unsaved copy, to follow the entry's reversal."""
    new = copy(entry)
    new.pk, new._state.adding, new.recorded_at, new.idempotency_key = None, True, timezone.now(), ""
    for name, value in changes.items():
        setattr(new, name, value)
    return new


@exact
def reversal_of(entry: Entry, note: str, author: str = "") -> Entry:
    amounts = {name: getattr(entry, name) for name in ("quantity", "quote_quantity", "fee", "cost")}
    opposite = {name: amount and -amount for name, amount in amounts.items()}
    return replacement_for(entry, reverses=entry, note=note, author=author, details={}, **opposite)


@exact
def locked_by_trader(ledger: Ledger, asset: str, but_for: UUID | None = None) -> dict[int, Decimal]:
    """How much of an asset each trader's unfinished orders may still sell or spend."""
    # Filtering on origin lets the status index serve this, instead of the account's whole history.
    theirs = ledger.its_positions | {"origin": Origin.LOCAL}
    locked: defaultdict[int, Decimal] = defaultdict(Decimal)
    for order in sql.orders_that_lock_funds(UNFINISHED, theirs):
        left = ZERO if order.pk == but_for else order.quantity - (order.filled or ZERO)
        if order.side == Side.SELL and base_of(order.symbol) == asset:
            locked[order.trader_id] += left
        elif order.side == Side.BUY and quote_of(order.symbol) == asset:
            locked[order.trader_id] += left * (order.price or ZERO)
    return dict(locked)
