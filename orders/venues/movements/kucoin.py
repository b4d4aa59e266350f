"""The trading wallet's rows in KuCoin's ledger, which is read one day at a time."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from orders.venues.ccxt_base import Raw
from orders.venues.movements import rows
from orders.venues.replies import parse_json
from orders.venues.types import Movement
from sibyl.core.amounts import exact

# By the letters of a row's type, which KuCoin spells in several ways.
KINDS = {
    **dict.fromkeys(("deposit", "fiatdeposit"), rows.DEPOSIT),
    **dict.fromkeys(("withdraw", "withdrawal", "fiatwithdrawal"), rows.WITHDRAWAL),
    **dict.fromkeys(("transfer", "subtransfer", "subaccounttransfer"), rows.INTERNAL),
    **dict.fromkeys(("kucoinbonus", "referralbonus", "rewards", "otherrewards"), rows.INCOME),
    **dict.fromkeys(("distribution", "airdropfork", "feerebate"), rows.INCOME),
}
PAGE_SIZE, HIGH_FREQUENCY_PAGE_SIZE = 500, 200
WINDOW = timedelta(days=1)


def read(client: Any, since: datetime, wallet: str) -> list[Movement]:
    ledger = _high_frequency_ledger if wallet == "trade_hf" else _ledger
    found = [
        row
        for start, end in rows.windows(since, WINDOW)
        for row in ledger(client, {"startAt": start, "endAt": end})
    ]
    return rows.readable(found, partial(_movement, client, wallet))


def _ledger(client: Any, day: Raw) -> list[Raw]:
    found: list[Raw] = []
    for page in rows.pages():
        query = day | {"currentPage": page + 1, "pageSize": PAGE_SIZE}
        data = client.privateGetAccountsLedgers(query)["data"]
        listed = rows.as_list(data["items"])
        found += listed
        if not listed or page + 1 >= data["totalPage"]:
            break
    return found


def _high_frequency_ledger(client: Any, day: Raw) -> list[Raw]:
    found: list[Raw] = []
    query = day | {"limit": HIGH_FREQUENCY_PAGE_SIZE}
    for _ in rows.pages():
        data = client.privateGetHfAccountsLedgers(query)["data"]
        listed = [] if data is None else rows.as_list(data)
        found += listed
        if len(listed) < HIGH_FREQUENCY_PAGE_SIZE:
            break
        query = query | {"lastId": listed[-1]["id"]}
    return found


@exact
def _movement(client: Any, wallet: str, row: Raw) -> Movement | None:
    """The amount is the whole change to the wallet, so it includes the fee."""
    kind = KINDS.get(re.sub("[^a-z]", "", row["bizType"].lower()))
    if kind is None or row["accountType"].lower() != wallet:
        return None
    change = {"in": 1, "out": -1}[row["direction"]] * rows.figure(row["amount"])
    fee = rows.figure(row.get("fee") or 0)
    asset, at = client.safe_currency_code(row["currency"]), rows.parse_time(row["createdAt"])
    return rows.movement(row["id"], kind, asset, change + fee, at, fee, _transaction_id(row))


def _transaction_id(row: Raw) -> str:
    """KuCoin adds its own details after an "@"."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        return str(parse_json(row["context"])["txId"].partition("@")[0])
    return ""
