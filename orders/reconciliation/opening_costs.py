"""Say what an account's opening balances had cost, and whose they are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from orders.ledger.booking import opening_entries, resized
from orders.ledger.entries import find_ledger, ledger_of, new_entry, reversal_of
from orders.ledger.posting import holdings_before, positions_of, post
from orders.models import Entry, Ledger
from orders.reconciliation.permission import refuse_own_position, require_books
from sibyl.access.accounts import trades_on
from sibyl.access.models import Account, User
from sibyl.access.tokens import require_officer
from sibyl.core.amounts import ZERO, exact, readable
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


@dataclass(frozen=True)
class OpeningBalance:
    asset: str
    # What the account held beyond the positions that earlier fills explain.
    quantity: Decimal
    # What officers have entered for it.
    rows: Sequence[Row]

    @property
    @exact
    def without_cost(self) -> Decimal:
        return self.quantity - sum(row.quantity for row in self.rows if row.cost is not None)


@exact
def opening_balances(account: Account) -> list[OpeningBalance]:
    ledger = _open_ledger(account)
    quantities, rows = _quantities(ledger), defaultdict(list)
    for entry in opening_entries(ledger).exclude(author="").select_related("receiver"):
        rows[entry.asset].append(Row(entry.asset, entry.quantity, entry.cost, entry.receiver))
    return [
        OpeningBalance(a, q, rows[a]) for a, q in sorted(quantities.items()) if q > 0 or rows[a]
    ]


@exact
def preview_costs(account: Account, rows: Sequence[Row]) -> list[OpeningBalance]:
    """What the assets that the rows name would look like. Raises if a row does not fit."""
    quantities, by_asset = _quantities(_open_ledger(account)), defaultdict(list)
    for row in rows:
        if row.quantity <= 0 or (row.cost is not None and row.cost < 0):
            detail = f"{row.asset}: the quantity must be above zero, and the cost not below it."
            raise Invalid("invalid_input", detail)
        if row.trader and not trades_on(row.trader, account):
            raise Invalid("not_a_member", f"{row.trader} does not trade on {account}.")
        by_asset[row.asset].append(row)
    for asset, its_rows in by_asset.items():
        total, held = sum(row.quantity for row in its_rows), max(quantities.get(asset, ZERO), ZERO)
        if total > held:
            detail = (
                f"{account} opened with {readable(held)} {asset}, "
                f"but costs are given for {readable(total)}."
            )
            raise Invalid("over_opening_balance", detail, field="quantity")
    return [OpeningBalance(asset, quantities[asset], by_asset[asset]) for asset in sorted(by_asset)]


@exact
def set_costs(*, officer: User, account: Account, rows: Sequence[Row], note: str = "") -> None:
    """For each asset that the rows name, they replace what was entered before."""
    require_officer(officer)
    with write_lock():
        ledger, entries = ledger_of(account, None), []
        stored = {each.asset: each.rows for each in opening_balances(account)}
        for balance in preview_costs(account, rows):
            if list(balance.rows) != list(stored.get(balance.asset, ())):
                was = list(opening_entries(ledger).filter(asset=balance.asset))
                entries += _replacing(ledger, officer, was, balance.rows, note)
        if entries:
            refuse_own_position(officer, post(ledger, entries))
            after = {each.asset for each in entries}
            record(
                "opening_costs_set", actor=officer, subject=account, reason=", ".join(sorted(after))
            )


def entries_adding(ledger: Ledger, officer: User, row: Row, note: str) -> list[Entry]:
    """The entries that give one more part of an opening balance its cost and owner."""
    assert ledger.account
    stored = (each for each in opening_balances(ledger.account) if each.asset == row.asset)
    preview_costs(ledger.account, [*(earlier for each in stored for earlier in each.rows), row])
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
