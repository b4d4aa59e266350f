"""Kraken's ledger, in which each row changes the balance by its amount less its fee."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from orders.venues.ccxt_base import Raw
from orders.venues.movements import rows
from orders.venues.parsing import milliseconds
from orders.venues.types import Movement
from sibyl.core.amounts import exact

KINDS = {
    "deposit": rows.DEPOSIT,
    "withdrawal": rows.WITHDRAWAL,
    "transfer": rows.INTERNAL,
    "staking": rows.INCOME,
    "dividend": rows.INCOME,
    "reward": rows.INCOME,
    "earn": rows.INTERNAL,
}
# Subtypes of a transfer or of an Earn row.
INCOME_SUBTYPES = ("airdrop", "reward")
# The types among those that a request can ask for.
FILTERS = ("deposit", "withdrawal", "transfer", "staking", "dividend")
PAGE_SIZE = 50
# The lists with transaction ids date a deposit from when Kraken first saw it.
LONGEST_CONFIRMATION = timedelta(days=1)


def asset_named(client: Any, name: str) -> str:
    """Balances that earn rewards automatically, such as "XBT.F", can still be traded."""
    own_name, dot, product = name.removesuffix(".F").partition(".")
    return str(client.common_currency_code(own_name)) + dot + product


def read(client: Any, since: datetime) -> list[Movement]:
    """Read the whole ledger, unless its fills take more requests than one for each type would."""
    start = {"start": milliseconds(since) // 1000 - 1}
    first = client.privatePostLedgers(start)["result"]
    if int(first["count"]) <= PAGE_SIZE * len(FILTERS):
        found = _entries(client, start, first)
    else:
        found = [row for name in FILTERS for row in _entries(client, start | {"type": name})]
    return rows.readable(_without_offsetting(client, found), partial(_movement, client))


def with_transaction_ids(client: Any, movements: Sequence[Movement]) -> list[Movement]:
    lists = {
        rows.DEPOSIT: client.privatePostDepositStatus,
        rows.WITHDRAWAL: client.privatePostWithdrawStatus,
    }
    known: dict[str, str] = {}
    for kind, endpoint in lists.items():
        if times := [each.at for each in movements if each.kind == kind]:
            statuses = _statuses(endpoint, min(times) - LONGEST_CONFIRMATION)
            known.update(rows.readable(statuses, partial(_transaction_id, kind)))
    return [replace(each, transaction_id=known.get(each.id, "")) for each in movements]


def _entries(client: Any, query: Raw, first: Raw | None = None) -> list[Raw]:
    """Newest first, so a new row can make pages repeat a row, but never skip one."""
    found: list[Raw] = []
    offset = 0
    for _ in rows.pages():
        result = first or client.privatePostLedgers(query | {"ofs": offset})["result"]
        first, listed = None, result["ledger"].items()
        found += rows.readable(listed, lambda item: item[1] | {"id": item[0]})
        offset += len(listed)
        if not listed or offset >= int(result["count"]):
            break
    return found


@exact
def _without_offsetting(client: Any, found: list[Raw]) -> list[Raw]:
    """Leave out rows with one reference that together change nothing.

    A canceled withdrawal gets a second row that pays it back, and a move from "XBT" to "XBT.F"
    has two rows in what counts as one balance.
    """

    def terms(row: Raw) -> tuple[Raw, tuple[str, str], Decimal]:
        group = (str(row["refid"] or row["id"]), asset_named(client, row["asset"]))
        return row, group, rows.figure(row["amount"])

    # Pages can repeat a row.
    grouped = rows.readable({row["id"]: row for row in found}.values(), terms)
    totals: defaultdict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for _, group, amount in grouped:
        totals[group] += amount
    return [row for row, group, _ in grouped if totals[group]]


@exact
def _movement(client: Any, row: Raw) -> Movement | None:
    if (kind := KINDS.get(row["type"])) is None:
        return None
    return rows.movement(
        # The lists with transaction ids know a deposit or a withdrawal by its reference.
        row["refid"] if kind in (rows.DEPOSIT, rows.WITHDRAWAL) else row["id"],
        rows.INCOME if row.get("subtype") in INCOME_SUBTYPES else kind,
        asset_named(client, row["asset"]),
        rows.figure(row["amount"]),
        rows.parse_time(int(rows.figure(row["time"]) * 1000)),
        rows.figure(row["fee"]),
    )


def _statuses(endpoint: Any, since: datetime) -> list[Raw]:
    found: list[Raw] = []
    cursor = "true"
    for _ in rows.pages():
        result = endpoint({"start": milliseconds(since) // 1000, "cursor": cursor})["result"]
        if isinstance(result, list):
            return found + result
        # The list's name differs between the two endpoints.
        found += [row for value in result.values() if isinstance(value, list) for row in value]
        if not (cursor := result.get("next_cursor")):
            break
    return found


def _transaction_id(kind: str, row: Raw) -> tuple[str, str]:
    return f"{kind}:{row['refid']}", rows.transaction_id_in(row["txid"])
