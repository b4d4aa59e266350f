"""What an officer may say about an entry or a break."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from django.utils import timezone

from orders.ledger.opening import is_open
from orders.models import Break, Entry
from orders.reconciliation.permission import require_books
from sibyl.access.accounts import trades_on
from sibyl.access.models import Account, User
from sibyl.core.errors import Conflict, Invalid, required_text

Kind = Entry.Kind
# What can explain a break in which the venue has more than the books, and one in which it has less.
COMING_IN = (Kind.DEPOSIT, Kind.INCOME, Kind.TRANSFER)
GOING_OUT = (Kind.WITHDRAWAL, Kind.EXPENSE, Kind.TRANSFER)
# The kinds that an officer can record, and the optional terms that each takes.
TERMS_OF = {
    Kind.OPENING: {"cost", "trader"},
    Kind.DEPOSIT: {"cost", "trader", "at"},
    Kind.INCOME: {"cost", "trader", "at"},
    Kind.WITHDRAWAL: {"trader", "fee", "at"},
    Kind.EXPENSE: {"trader", "at"},
    Kind.TRANSFER: {"trader", "fee", "other_account", "at"},
    Kind.ASSIGNMENT: {"trader", "from_trader", "at"},
}
EARLIEST = datetime(2001, 1, 1, tzinfo=UTC)
API_NAMES = {"other_account": "to_connection_id"}


@dataclass(frozen=True)
class Adjustment:
    kind: str
    note: str
    # What the coins that come in had cost, in total.
    cost: Decimal | None = None
    # Who gets what comes in, or whose coins leave first. In an assignment, None is the house.
    trader: User | None = None
    from_trader: User | None = None
    # The other end of a transfer.
    other_account: Account | None = None
    # What left the account on top of the quantity.
    fee: Decimal | None = None
    at: datetime | None = None


def kinds_explaining(found: Break) -> list[Entry.Kind]:
    return [*COMING_IN] if found.unexplained > 0 else [*GOING_OUT]


def check_terms(account: Account, terms: Adjustment) -> None:
    require_books(account)
    required_text(terms.note, "note")
    if terms.kind not in TERMS_OF:
        raise Invalid("invalid_input", f"Choose one of: {', '.join(TERMS_OF)}.", field="kind")
    for name, value in vars(terms).items():
        if value is not None and name not in {"kind", "note", *TERMS_OF[Kind(terms.kind)]}:
            detail = f"An entry of the kind {terms.kind} takes no {API_NAMES.get(name, name)}."
            raise Invalid("invalid_input", detail, field=name)
    if terms.at and not EARLIEST <= terms.at <= timezone.now():
        raise Invalid("invalid_input", "Give a time from the year 2001 until now.", field="at")
    receives = terms.kind not in GOING_OUT
    if receives and terms.trader and not trades_on(terms.trader, account):
        raise Invalid(
            "not_a_member", f"{terms.trader} does not trade on {account}.", field="trader"
        )
    if terms.kind == Kind.ASSIGNMENT and terms.trader == terms.from_trader:
        raise Invalid("invalid_input", "Name two different owners.", field="trader")
    if terms.kind == Kind.TRANSFER:
        other = terms.other_account
        if other is None or other == account or other.mode != account.mode:
            detail = f"Name the transfer's other account, which must be a {account.mode} one too."
            raise Invalid("invalid_input", detail, field="other_account")
        require_books(other)
        if not is_open(other, None):
            raise Conflict("books_not_open", f"Sibyl has not yet read the balances of {other}.")


def fingerprint_of(account: Account, asset: str, quantity: Decimal, terms: Adjustment) -> str:
    parts = [account, asset, quantity, *vars(terms).values()]
    return hashlib.sha256(repr([*map(str, parts)]).encode()).hexdigest()[:16]
