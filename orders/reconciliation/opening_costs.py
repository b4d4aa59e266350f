"""Say what an account's opening balances had cost, and whose they are."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from orders.ledger.booking import opening_entries, resized
from orders.ledger.entries import account_of, find_ledger, new_entry, reversal_of
from orders.ledger.ownership import Owner
from orders.ledger.posting import holdings_before, positions_of, post
from orders.models import Entry, Ledger
from orders.reconciliation.permission import refuse_own_position, require_books
from sibyl.access.accounts import trades_on
from sibyl.access.directory import directory
from sibyl.access.models import Account, User
from sibyl.access.roles import require_officer
from sibyl.core.amounts import ZERO, divide_down, exact, readable
from sibyl.core.audit import record
from sibyl.core.errors import Conflict, Invalid
from sibyl.core.locks import write_lock


@dataclass(frozen=True)
class Row:
    asset: str
    quantity: Decimal
    # In total, in the profile's currency.
    cost: Decimal | None
    # None leaves it with the owner that the opening balance has.
    trader: User | None = None

    @property
    def unit_cost(self) -> Decimal | None:
        return None if self.cost is None else divide_down(self.cost, self.quantity)


@dataclass(frozen=True)
class OpeningBalance:
    asset: str
    # What the account held beyond the positions that earlier fills explain.
    quantity: Decimal
    # What officers have entered for it.
    rows: Sequence[Row]

    @property
    @exact
    def rest(self) -> Decimal:
        return self.quantity - sum(row.quantity for row in self.rows)


@exact
def opening_balances(account: Account) -> list[OpeningBalance]:
    ledger = _open_ledger(account)
    quantities, rows = _quantities(ledger), defaultdict(list)
    for row in _rows_in(opening_entries(ledger)):
        rows[row.asset].append(row)
    return [
        OpeningBalance(a, q, rows[a]) for a, q in sorted(quantities.items()) if q > 0 or rows[a]
    ]


def version_of(account: Account) -> str:
    """It changes whenever an opening balance or its cost does."""
    return str(opening_entries(_open_ledger(account)).values_list("pk", flat=True).last())


def preview_costs(officer: User, account: Account, rows: Sequence[Row]) -> list[OpeningBalance]:
    """What the assets that the rows change would look like. Raises if a row does not fit."""
    ledger = _open_ledger(account)
    quantities = _quantities(ledger)
    return [
        OpeningBalance(asset, quantities[asset], _rows_in(entries))
        for asset, entries in _changes(ledger, officer, rows).items()
    ]


def set_costs(*, officer: User, account: Account, rows: Sequence[Row], version: str) -> None:
    """For each asset that the rows name, they replace what was entered before."""
    require_officer(officer)
    with write_lock():
        ledger = _open_ledger(account)
        if not (changes := _changes(ledger, officer, rows)):
            return
        if version != version_of(account):
            detail = "Nothing was saved: the opening balances changed after you opened this page."
            raise Conflict("changed", f"{detail} Check them, and enter the costs again.")
        entries = [entry for its_entries in changes.values() for entry in its_entries]
        refuse_own_position(officer, post(ledger, entries))
        record("opening_costs_set", actor=officer, subject=account, reason=", ".join(changes))


def _changes(ledger: Ledger, officer: User, rows: Sequence[Row]) -> dict[str, list[Entry]]:
    """By asset, the entries to post. A row with neither cost nor trader only names its asset."""
    _check_fit(ledger, rows)
    changes = {}
    for asset in sorted({row.asset for row in rows}):
        was = list(opening_entries(ledger).filter(asset=asset))
        given = [row for row in rows if row.asset == asset and (row.trader or row.cost is not None)]
        entries = _replacing(ledger, officer, was, given, "")
        if _rows_in(entries) != _rows_in(was):
            changes[asset] = entries
    return changes


def _rows_in(entries: Iterable[Entry]) -> list[Row]:
    entered = (entry for entry in entries if entry.author and not entry.reverses_id)
    return [Row(each.asset, each.quantity, each.cost, _user(each.receiver_id)) for each in entered]


def _user(owner: Owner) -> User | None:
    return directory().user(owner) if owner else None


@exact
def _check_fit(ledger: Ledger, rows: Sequence[Row]) -> None:
    account, totals = account_of(ledger), defaultdict[str, Decimal](Decimal)
    for row in rows:
        if row.quantity <= 0 or (row.cost is not None and row.cost < 0):
            detail = f"{row.asset}: the quantity must be above zero, and the cost not below it."
            raise Invalid("invalid_input", detail)
        if row.trader and not trades_on(row.trader, account):
            raise Invalid("not_a_member", f"{row.trader} does not trade on {account}.")
        totals[row.asset] += row.quantity
    quantities = _quantities(ledger)
    for asset, total in totals.items():
        if total > (held := max(quantities.get(asset, ZERO), ZERO)):
            detail = (
                f"{account} opened with {readable(held)} {asset}, "
                f"but costs are given for {readable(total)}."
            )
            raise Invalid("over_opening_balance", detail, field="quantity")


def entries_adding(ledger: Ledger, officer: User, row: Row, note: str) -> list[Entry]:
    """The entries that give one more part of an opening balance its cost and owner."""
    _check_fit(ledger, [*_rows_in(opening_entries(ledger).filter(asset=row.asset)), row])
    was = list(opening_entries(ledger).filter(asset=row.asset, author=""))
    return _replacing(ledger, officer, was, [row], note)


@exact
def _replacing(
    ledger: Ledger, officer: User, was: Sequence[Entry], rows: Sequence[Row], note: str
) -> list[Entry]:
    """Sibyl's own entry comes last, and holds whatever the rows leave."""
    own = next(entry for entry in was if not entry.author)
    entries = [reversal_of(entry, "Its cost has been entered.", officer.username) for entry in was]
    for row in rows:
        owner = row.trader.pk if row.trader else own.receiver_id
        terms = {"cost": row.cost, "rate": own.rate, "receiver_id": owner, "note": note.strip()}
        entries.append(
            new_entry(
                ledger, own.kind, own.asset, row.quantity, own.at, author=officer.username, **terms
            )
        )
    rest = sum(entry.quantity for entry in was) - sum((row.quantity for row in rows), ZERO)
    return [*entries, resized(own, rest)]


@exact
def _quantities(ledger: Ledger) -> dict[str, Decimal]:
    """Each asset's opening balance, less what had been sold of it before."""
    assert ledger.opened_at
    quantities: defaultdict[str, Decimal] = defaultdict(Decimal)
    for entry in opening_entries(ledger):
        quantities[entry.asset] += entry.quantity
    before = holdings_before(ledger.its_positions, ledger.opened_at)
    for position in positions_of(ledger).values():
        if position.pk in before and position.asset in quantities:
            quantities[position.asset] -= before[position.pk].shortfall
    return dict(quantities)


def _open_ledger(account: Account) -> Ledger:
    require_books(account)
    if not ((ledger := find_ledger(account, None)) and ledger.opened_at):
        raise Conflict("books_not_open", f"Sibyl has not yet read the balances of {account}.")
    return ledger
