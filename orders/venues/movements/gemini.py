"""Gemini's list of past transfers."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from orders.venues.ccxt_base import Raw
from orders.venues.errors import VenueError
from orders.venues.movements import rows
from orders.venues.parsing import milliseconds
from orders.venues.types import Movement
from sibyl.core.amounts import ZERO, exact

KINDS = {"Deposit": rows.DEPOSIT, "Withdrawal": rows.WITHDRAWAL, "Reward": rows.INCOME}
# An advanced deposit can be traded before it settles.
CREDITED = ("Complete", "Advanced")
DEBITED = (*CREDITED, "Pending")
PAGE_SIZE = 50


def read(client: Any, since: datetime, take_turn: Callable[[], Any]) -> list[Movement]:
    """Oldest first. Each page rereads the last millisecond of the one before, which may go on."""
    found: list[Raw] = []
    start = milliseconds(since)
    for _ in rows.pages():
        take_turn()
        # Gemini documents this both as "after" and as "on or after".
        query = {"timestamp": start - 1, "limit_transfers": PAGE_SIZE}
        listed = rows.as_list(client.privatePostV2Transfers(query))
        found += listed
        if len(listed) < PAGE_SIZE:
            break
        latest = max(rows.readable(listed, lambda row: int(row["timestampms"])))
        if latest <= start:
            raise VenueError("too_many_pages", "Gemini has over a page of movements at one time.")
        start = latest
    return rows.readable(found, partial(_movement, client))


@exact
def _movement(client: Any, row: Raw) -> Movement | None:
    """A withdrawal's fee comes on top of its amount, and can be in another asset."""
    kind = KINDS.get(row["type"])
    goes_out = kind == rows.WITHDRAWAL
    if kind is None or row["status"] not in (DEBITED if goes_out else CREDITED):
        return None
    is_paid = goes_out and row.get("feeCurrency", row["currency"]) == row["currency"]
    return rows.movement(
        # A deposit that settles an advance was credited with that advance.
        row.get("advanceEid") or row["eid"],
        kind,
        client.safe_currency_code(row["currency"]),
        rows.figure(row["amount"]) * (-1 if goes_out else 1),
        rows.parse_time(row["timestampms"]),
        rows.figure(row.get("feeAmount") or 0) if is_paid else ZERO,
        row.get("txHash"),
    )
