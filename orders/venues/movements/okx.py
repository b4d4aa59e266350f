"""The bills of OKX's trading account. Deposits and withdrawals pass through its funding account."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.utils import timezone

from orders.venues.ccxt_base import Raw
from orders.venues.movements import rows
from orders.venues.parsing import milliseconds
from orders.venues.types import Movement

TRANSFER = "1"
PAGE_SIZE = 100
# The list of recent bills reaches back a day more than this. Older ones are archived.
RECENT = timedelta(days=6)


def read(client: Any, since: datetime) -> list[Movement]:
    is_recent = timezone.now() - since <= RECENT
    endpoint = client.privateGetAccountBills if is_recent else client.privateGetAccountBillsArchive
    found: list[Raw] = []
    query = {"type": TRANSFER, "begin": milliseconds(since) - 1, "limit": PAGE_SIZE}
    for _ in rows.pages():
        listed = rows.as_list(endpoint(query)["data"])
        found += listed
        if len(listed) < PAGE_SIZE:
            break
        query = query | {"after": listed[-1]["billId"]}
    return rows.readable(found, partial(_movement, client))


def _movement(client: Any, row: Raw) -> Movement | None:
    if row["type"] != TRANSFER:
        return None
    asset, at = client.safe_currency_code(row["ccy"]), rows.parse_time(row["ts"])
    return rows.movement(row["billId"], rows.INTERNAL, asset, rows.figure(row["balChg"]), at)
