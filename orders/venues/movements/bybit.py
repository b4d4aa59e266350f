"""The transaction log of Bybit's unified wallet, read by type so that fills take no pages."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

from orders.venues.ccxt_base import Raw
from orders.venues.movements import rows
from orders.venues.types import Movement

KINDS = {
    "TRANSFER_IN": rows.INTERNAL,
    "TRANSFER_OUT": rows.INTERNAL,
    "AIRDROP": rows.INCOME,
    "FEE_REFUND": rows.INCOME,
}
PAGE_SIZE = 50
WINDOW = timedelta(days=7)


def read(client: Any, since: datetime) -> list[Movement]:
    found = [
        row
        for start, end in rows.windows(since, WINDOW)
        for name in KINDS
        for row in _log(client, {"type": name, "startTime": start, "endTime": end})
    ]
    return rows.readable(found, partial(_movement, client))


def _log(client: Any, query: Raw) -> list[Raw]:
    found: list[Raw] = []
    query = query | {"accountType": "UNIFIED", "limit": PAGE_SIZE}
    for _ in rows.pages():
        result = client.privateGetV5AccountTransactionLog(query)["result"]
        listed = rows.as_list(result["list"])
        found += listed
        if not (listed and result.get("nextPageCursor")):
            break
        query = query | {"cursor": result["nextPageCursor"]}
    return found


def _movement(client: Any, row: Raw) -> Movement:
    asset, at = client.safe_currency_code(row["currency"]), rows.parse_time(row["transactionTime"])
    return rows.movement(row["id"], KINDS[row["type"]], asset, rows.figure(row["change"]), at)
