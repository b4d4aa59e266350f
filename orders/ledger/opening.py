"""Open an account's books with the venue's balances, when those are first read."""

from collections.abc import Mapping
from datetime import datetime

from django.utils import timezone

from orders.ledger import marks, pegs
from orders.ledger.entries import find_ledger, ledger_of, new_entry
from orders.ledger.holding import worth_of
from orders.ledger.posting import holdings_in, positions_of, post
from orders.models import BalanceReading, Entry
from orders.venues import venue_for
from riskguard.policy.snapshot import has_profile
from sibyl.access.directory import directory
from sibyl.access.models import DEMO, Account, User
from sibyl.core import sql
from sibyl.core.amounts import ZERO, Funds, exact
from sibyl.core.audit import SIBYL, record
from sibyl.core.locks import write_lock
from sibyl.core.symbols import STABLECOINS


def is_open(account: Account, trader: User | None) -> bool:
    ledger = find_ledger(account, trader.pk if trader else None)
    return bool(ledger and ledger.opened_at)


def can_open(account: Account, trader: User | None) -> bool:
    """An account that no officer has switched on must not count towards the firm's caps."""
    has_wallet = not account.is_demo or bool(trader and trader.is_trader)
    return has_wallet and account.is_tracked and not account.is_gate_only and has_profile(account)


def read_funds(account: Account, trader: User | None) -> Mapping[str, Funds]:
    """Read the venue's balances, and open the books with them if this is the first time."""
    venue = venue_for(account, trader)
    if is_open(account, trader) or not can_open(account, trader):
        return venue.funds()
    if account.is_demo:
        marks.read(account, venue.funds())
        # Under the lock, no fill can come between this read and the opening.
        with write_lock():
            _open(account, trader, funds := venue.funds(), timezone.now())
        return funds
    venue.prepare()
    asked_at, funds = timezone.now(), venue.funds()
    if not funds.keys().isdisjoint(STABLECOINS):
        pegs.refresh(account, marks.FRESH)
    with write_lock():
        _open(account, trader, funds, asked_at)
    return funds


def open_demo_wallet(user: User) -> None:
    """Call this before showing a trader their holdings."""
    if user.is_trader and not is_open(demo := directory().account(DEMO), user):
        read_funds(demo, user)


@exact
def _open(account: Account, trader: User | None, funds: Mapping[str, Funds], at: datetime) -> None:
    """Book the difference from what earlier fills add up to, which removes coins that are gone."""
    ledger = ledger_of(account, trader.pk if trader else None)
    if ledger.opened_at:
        return
    # What was booked while the venue was answering is taken to be in its balances.
    at = max(at, sql.latest_entry_at(ledger.pk) or at)
    holdings, entries = holdings_in(positions_of(ledger).values()), []
    for asset in sorted(funds.keys() | holdings.keys()):
        owned = holdings.get(asset, {}).values()
        quantity = funds.get(asset, Funds()).total - sum((each.balance for each in owned), ZERO)
        if quantity or any(each.shortfall for each in owned):
            entries.append(entry := new_entry(ledger, Entry.Kind.OPENING, asset, quantity, at))
            if account.is_demo and quantity > 0:
                entry.cost = worth_of(quantity, entry.rate)
    ledger.opened_at = ledger.checked_at = ledger.agreed_at = at
    ledger.save()
    post(ledger, entries)
    totals = {asset: each.total for asset, each in funds.items() if each.total}
    BalanceReading.objects.create(ledger=ledger, asked_at=at, answered_at=at, totals=totals)
    if not account.is_demo:
        record("books_opened", actor=SIBYL, subject=account, after=totals)
