"""A Beancount file of quantities, with balance assertions and each day's closing prices."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import TextIO

from dateutil.rrule import MONTHLY, rrule
from django.utils import timezone

from orders.models import DailyPrice, Entry, Ledger
from orders.reports.exports.extract import Extract, describe
from orders.reports.statements import DAY, FIRST_DAY
from riskguard.engine.usage import date_of
from sibyl.core.amounts import plain
from sibyl.core.errors import Conflict

# The Beancount account for the other side of each leg.
COUNTERPARTS = {
    "opening": "Equity:Opening-Balances",
    "trading": "Equity:Trading",
    "outside": "Equity:Deposits-And-Withdrawals",
    "unexplained": "Equity:Unexplained",
    "in_transit": "Assets:In-Transit",
    "income": "Income:Rewards",
    "expenses": "Expenses:Other",
    "fees": "Expenses:Fees",
}


def write(extracts: Sequence[Extract], to: TextIO) -> None:
    for each in extracts:
        if each.ledger.repost_at:
            detail = f"The books of {each.ledger} are being posted again. Try again in a minute."
            raise Conflict("reposting", detail)
    to.write('option "title" "Sibyl"\n')
    for currency in sorted({each.rules.currency for each in extracts}):
        to.write(f'option "operating_currency" "{_commodity(currency)}"\n')
    accounts = [*COUNTERPARTS.values(), *(_account(each.ledger) for each in extracts)]
    to.write("\n" + "".join(f"{FIRST_DAY - DAY} open {name}\n" for name in accounts))
    for each in extracts:
        to.writelines(_directives(each))
    to.write("\n")
    to.writelines(sorted({line for each in extracts for line in _prices(each)}))


def _directives(extract: Extract) -> Iterator[str]:
    account, began = _account(extract.ledger), None
    if carried := {a: q for a, q in extract.balances_before(extract.first).items() if q}:
        began = extract.first
        yield f'\n{began - DAY} * "Balances brought forward"\n'
        for asset, quantity in carried.items():
            yield _posting(account, quantity, asset)
            yield _posting(COUNTERPARTS["opening"], quantity.copy_negate(), asset)
    for entry in extract.entries():
        day = date_of(entry.at, extract.rules)
        began = began or day
        yield _transaction(entry, day, account)
    if began:
        yield "\n"
        yield from _assertions(extract, account, began)


def _transaction(entry: Entry, day: date, account: str) -> str:
    words = describe(entry).replace("\\", "\\\\").replace('"', '\\"')
    lines = [f'\n{day} * "{words}"\n  entry: {entry.pk}\n  time: "{entry.at.isoformat()}"\n']
    for book, asset, quantity in entry.legs:
        lines.append(_posting(COUNTERPARTS.get(book, account), quantity, asset))
    return "".join(lines)


def _posting(account: str, quantity: Decimal, asset: str) -> str:
    return f"  {account}  {plain(quantity)} {_commodity(asset)}\n"


def _assertions(extract: Extract, account: str, began: date) -> Iterator[str]:
    """At the start of each month, and after the last day. `~ 0` allows no difference at all."""
    end = min(extract.last, date_of(timezone.now(), extract.rules)) + timedelta(days=1)
    months = (each.date() for each in rrule(MONTHLY, began, bymonthday=1, until=end))
    for day in sorted({*months, max(end, began)}):
        for asset, quantity in extract.balances_before(day).items():
            yield f"{day} balance {account}  {plain(quantity)} ~ 0 {_commodity(asset)}\n"


def _prices(extract: Extract) -> Iterator[str]:
    currency, days = extract.rules.currency, (extract.first, extract.last)
    prices = DailyPrice.objects.filter(account=extract.ledger.account_id, day__range=days)
    for day, asset, price in prices.exclude(asset=currency).values_list("day", "asset", "closing"):
        yield f"{day} price {_commodity(asset)}  {plain(price)} {_commodity(currency)}\n"


def _account(ledger: Ledger) -> str:
    """Characters that Beancount does not allow there are written as their code points."""
    name = re.sub("^-|[^a-z0-9-]", _code_point, str(ledger.trader or ledger.account_id))
    return f"Assets:{'Demo' if ledger.trader else 'Accounts'}:{name[0].upper()}{name[1:]}"


@lru_cache(maxsize=10_000)
def _commodity(asset: str) -> str:
    """A name that Beancount does not allow, such as 1INCH, gets a prefix."""
    if re.fullmatch("[A-Z][A-Z0-9]+", asset) and asset not in ("TRUE", "FALSE", "NULL"):
        return asset
    return "C-" + re.sub("[^A-Z0-9]", lambda match: f"-{_code_point(match)}", asset)


def _code_point(match: re.Match[str]) -> str:
    return f"U{ord(match[0]):05X}"
