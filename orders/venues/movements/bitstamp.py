"""Bitstamp's user transactions, fills among them, and its separate list of transaction ids."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from orders.venues.ccxt_base import Raw
from orders.venues.movements import rows
from orders.venues.parsing import milliseconds
from orders.venues.types import Movement
from sibyl.core.amounts import exact

KINDS = {
    "0": rows.DEPOSIT,
    "1": rows.WITHDRAWAL,
    # With a sub-account, from and to staking, and with another account.
    **dict.fromkeys(("14", "25", "26", "35"), rows.INTERNAL),
    # Rewards for staking and for referrals.
    **dict.fromkeys(("27", "32"), rows.INCOME),
}
NOT_ASSETS = ("id", "datetime", "type", "fee")
# Pages overlap, in case transactions of the same moment change places between two requests.
PAGE_SIZE, PAGE_STEP = 1000, 900
# How far apart the two lists may date one movement.
LONGEST_CONFIRMATION = timedelta(hours=6)


def read(client: Any, since: datetime) -> list[Movement]:
    found: list[Raw] = []
    query = {"sort": "desc", "limit": PAGE_SIZE, "since_timestamp": milliseconds(since) // 1000}
    for page in rows.pages():
        reply = client.privatePostUserTransactions(query | {"offset": page * PAGE_STEP})
        found += rows.as_list(reply)
        if len(reply) < PAGE_SIZE:
            break
    return rows.readable(found, partial(_movement, client))


def with_transaction_ids(client: Any, movements: Sequence[Movement]) -> list[Movement]:
    """The two lists share no id, so a pair counts only if neither row has another match."""
    on_chain = _on_chain(client, min(each.at for each in movements) - LONGEST_CONFIRMATION)

    def completed(movement: Movement) -> Movement:
        matches = [each for each in on_chain if _is_alike(movement, each)]
        if len(matches) != 1 or sum(_is_alike(each, matches[0]) for each in movements) != 1:
            return movement
        return replace(movement, transaction_id=matches[0].transaction_id)

    return [completed(each) for each in movements]


def _movement(client: Any, row: Raw) -> Movement | None:
    """The asset is the name of the one amount that is not zero. The fee comes on top."""
    if (kind := KINDS.get(str(row["type"]))) is None:
        return None
    names = [name for name in row if name not in NOT_ASSETS and "_" not in name]
    amounts = rows.readable(names, lambda name: (name, rows.figure(row[name])))
    [(name, quantity)] = [(name, amount) for name, amount in amounts if amount]
    asset, at = client.safe_currency_code(name), rows.parse_time(row["datetime"])
    return rows.movement(row["id"], kind, asset, quantity, at, rows.figure(row.get("fee") or 0))


def _on_chain(client: Any, since: datetime) -> list[Movement]:
    found: list[Movement] = []
    query = {"limit": PAGE_SIZE, "since_timestamp": milliseconds(since) // 1000}
    for page in rows.pages():
        reply = client.privatePostCryptoTransactions(query | {"offset": page * PAGE_SIZE})
        lists = {kind: rows.as_list(reply[f"{kind}s"]) for kind in (rows.DEPOSIT, rows.WITHDRAWAL)}
        for kind, listed in lists.items():
            found += rows.readable(listed, partial(_transaction, client, kind))
        if sum(map(len, lists.values())) < PAGE_SIZE:
            break
    return found


@exact
def _transaction(client: Any, kind: str, row: Raw) -> Movement:
    quantity = abs(rows.figure(row["amount"])) * (1 if kind == rows.DEPOSIT else -1)
    asset, at = client.safe_currency_code(row["currency"]), int(row["datetime"]) * 1000
    return rows.movement(0, kind, asset, quantity, rows.parse_time(at), transaction_id=row["txid"])


def _is_alike(one: Movement, other: Movement) -> bool:
    has_same_terms = (
        one.kind == other.kind and one.asset == other.asset and one.quantity == other.quantity
    )
    return has_same_terms and abs(one.at - other.at) <= LONGEST_CONFIRMATION
