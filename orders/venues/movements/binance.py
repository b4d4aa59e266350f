"""Binance has no ledger for its spot wallet, so each kind has a list of its own."""

import hashlib
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from orders.venues.ccxt_base import Raw
from orders.venues.movements import rows
from orders.venues.parsing import milliseconds
from orders.venues.types import Movement
from sibyl.core.amounts import exact

PAGE_SIZE, TRANSFERS_A_PAGE = 1000, 100
# A success, and a deposit that is credited but cannot be withdrawn yet.
CREDITED = (1, 6)
# Awaiting an email, awaiting approval, processing and completed.
DEBITED = (0, 2, 4, 6)
SPOT_WALLET = 0
# Deposits are listed by when Binance first saw them, which can be days before it credits them.
LONGEST_CONFIRMATION = timedelta(days=30)
DIRECTIONS = {"FUNDING_MAIN": 1, "MAIN_FUNDING": -1}


def deposits(client: Any, since: datetime) -> list[Movement]:
    found = _history(client.sapiGetCapitalDepositHisrec, since - LONGEST_CONFIRMATION)
    return rows.readable(found, partial(_deposit, client))


def withdrawals(client: Any, since: datetime, take_turn: Callable[[], Any]) -> list[Movement]:
    def read(query: Raw) -> Any:
        take_turn()
        return client.sapiGetCapitalWithdrawHistory(query)

    # Binance keeps their times in whole seconds.
    found = _history(read, since.replace(microsecond=0))
    return rows.readable(found, partial(_withdrawal, client))


def funding_transfers(client: Any, since: datetime) -> list[Movement]:
    found = []
    for direction in DIRECTIONS:
        query = {"type": direction, "startTime": milliseconds(since), "size": TRANSFERS_A_PAGE}
        for page in rows.pages():
            reply = client.sapiGetAssetTransfer(query | {"current": page + 1})
            # An empty list has only its total.
            listed = rows.as_list(reply["rows"]) if reply["total"] else []
            found += listed
            if not listed or (page + 1) * TRANSFERS_A_PAGE >= reply["total"]:
                break
    return rows.readable(found, partial(_transfer, client))


def _history(read: Callable[[Raw], Any], since: datetime) -> list[Raw]:
    found: list[Raw] = []
    for start, end in rows.windows(since, timedelta(days=89)):
        query = {"startTime": start, "endTime": end, "limit": PAGE_SIZE}
        for page in rows.pages():
            listed = rows.as_list(read(query | {"offset": page * PAGE_SIZE}))
            found += listed
            if len(listed) < PAGE_SIZE:
                break
    return found


def _is_spot(row: Raw) -> bool:
    return int(row.get("walletType", SPOT_WALLET)) == SPOT_WALLET


def _deposit(client: Any, row: Raw) -> Movement | None:
    if int(row["status"]) not in CREDITED or not _is_spot(row):
        return None
    return rows.movement(
        row.get("id") or _id_from_terms(row),
        rows.DEPOSIT,
        client.safe_currency_code(row["coin"]),
        rows.figure(row["amount"]),
        rows.parse_time(row.get("completeTime") or row["insertTime"]),
        transaction_id=row.get("txId"),
    )


def _id_from_terms(row: Raw) -> str:
    """Binance.US can list a deposit without an id."""
    terms = [row[name] for name in ("coin", "amount", "txId", "insertTime")]
    return hashlib.sha256(" ".join(map(str, terms)).encode()).hexdigest()[:32]


@exact
def _withdrawal(client: Any, row: Raw) -> Movement | None:
    """The amount is what arrives, and the fee comes on top."""
    if int(row["status"]) not in DEBITED or not _is_spot(row):
        return None
    return rows.movement(
        row["id"],
        rows.WITHDRAWAL,
        client.safe_currency_code(row["coin"]),
        -rows.figure(row["amount"]),
        rows.parse_time(row["applyTime"]),
        rows.figure(row["transactionFee"]),
        row.get("txId"),
    )


@exact
def _transfer(client: Any, row: Raw) -> Movement | None:
    if row["status"] != "CONFIRMED":
        return None
    asset, at = client.safe_currency_code(row["asset"]), rows.parse_time(row["timestamp"])
    quantity = DIRECTIONS[row["type"]] * rows.figure(row["amount"])
    return rows.movement(row["tranId"], rows.INTERNAL, asset, quantity, at)
