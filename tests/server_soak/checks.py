"""What must hold when the soak ends. Each check yields what is wrong."""

import re
from collections import Counter
from decimal import Decimal
from statistics import median
from typing import NamedTuple

# The most that each may grow by, from the middle fifth of the run to the last.
GROWTH = {"megabytes": 1.05, "heap_megabytes": 1.02, "descriptors": 1.25, "threads": 1.25}
PASSED_ON = '"message": "(Bad Gateway|Service Unavailable): '
NEVER_AT_A_VENUE = ("rejected", "withdrawn", "blocked", "lapsed")


class Sample(NamedTuple):
    # PSS, which also rises as the web process and the worker each get their own copy of a page
    # that they shared at the fork, and moves with what other programs share.
    megabytes: float
    # Each process's anonymous memory, shared or not.
    heap_megabytes: float
    descriptors: int
    threads: int


def by_fifths(samples):
    size = len(samples) // 5
    parts = (samples[start : start + size] for start in range(0, 5 * size, size))
    return [Sample(*map(median, zip(*part, strict=True))) for part in parts]


def growth(samples):
    fifths = by_fifths(samples)
    for name, most in GROWTH.items():
        middle, last = getattr(fifths[2], name), getattr(fifths[4], name)
        if last > middle * most:
            yield f"The server's {name} grew from {middle:.0f} to {last:.0f}."


def logged_errors(log):
    """Django logs a 502 or a 503 as an error, but a venue's fault may well cause those."""
    lines = (line for line in log.splitlines() if not re.search(PASSED_ON, line))
    return [line for line in lines if '"level": "error"' in line or "Traceback" in line]


def disagreements(desk, venue):
    here = f"connection_id={desk.account}"
    sent = Counter(order.client_id for order in venue.orders)
    yield from (f"{name} was placed {times} times." for name, times in sent.items() if times > 1)

    theirs = {order.id: (order.state, order.filled) for order in venue.orders}
    ours = {
        order["exchange_order_id"] or order["id"]: (order["status"], Decimal(order["filled"] or 0))
        for order in everything(desk, f"/exchange-orders/monitor?{here}")
        if order["status"] not in NEVER_AT_A_VENUE
    }
    yield from _differences("The order", ours, theirs)

    booked, filled = len(everything(desk, f"/fills?{here}")), len(venue.fills)
    if booked != filled:
        yield f"{booked} fills are booked, and the venue has {filled}."

    held = Counter()
    for position in everything(desk, f"/positions?{here}"):
        held[position["asset"]] += Decimal(position["quantity"])
    balances = {asset: Decimal(total) for asset, total in venue.balances.items()}
    yield from _differences("The balance of", held, balances)
    for each in everything(desk, f"/breaks?{here}&status=open"):
        yield f"A break of {each['quantity']} {each['asset']} is open."


def missed_events(desk, follower):
    if sorted(follower.fills) != sorted(fill["id"] for fill in everything(desk, "/fills?")):
        yield "The events do not show each fill once."


def everything(desk, path):
    items = []
    while page := desk.get(f"{path}&limit=100&offset={len(items)}")["items"]:
        items += page
    return items


def _differences(what, ours, theirs):
    for name in sorted(ours.keys() | theirs.keys()):
        if ours.get(name) != theirs.get(name):
            yield f"{what} {name} is {ours.get(name)} here, and {theirs.get(name)} at the venue."
