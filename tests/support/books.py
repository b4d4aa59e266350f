"""Let the worker bring the books up to date, and look at them."""

import io
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

from django.core.management import call_command

from orders.imports import worker
from orders.ledger import marks, pegs, posting, transfers
from orders.reconciliation import compare
from orders.tracking import poller
from tests.support.jobs import run_job

JOBS = (pegs.JOB, marks.JOB, compare.JOB, posting.JOB)
MOST_IMPORT_STEPS = 100


def settle_books(clock, rounds=5, seconds=15):
    for _ in range(rounds):
        clock.advance(seconds)
        run_job(poller.JOB)
        for _ in range(MOST_IMPORT_STEPS):
            if not worker.JOB.find_work():
                break
            run_job(worker.JOB)
        for job in JOBS:
            run_job(job)
        transfers.correct_arrivals()


def set_price(venue, symbol, bid, ask=None):
    """List the market, if it is new. Do that before the venue is connected."""
    venue.markets.setdefault(symbol, ("0.0001", "0.001", bid, ask or bid))
    venue.book[symbol] = (bid, ask or bid)


def exported(*arguments):
    call_command("export", *arguments, stdout=(text := io.StringIO()), stderr=io.StringIO())
    return text.getvalue()


def bean_check(text, folder):
    """What the real `bean-check` complains of."""
    (path := folder / "sibyl.beancount").write_text(text, encoding="utf-8")
    command = [Path(sys.executable).with_name("bean-check"), "--no-cache", path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert bool(done.returncode) == bool(done.stdout + done.stderr)
    return done.stdout + done.stderr


def holdings(desk, *names, query=""):
    """By owner and asset, for what is held or has been."""
    items = desk.get(f"/positions?connection_id={desk.account}{query}")["items"]
    names = names or ("quantity",)
    found = {(item["trader"], item["asset"]): [item[name] for name in names] for item in items}
    return {key: tuple(got) if len(got) > 1 else got[0] for key, got in found.items()}


def totals(desk):
    found = {}
    for (_, asset), quantity in holdings(desk).items():
        found[asset] = found.get(asset, 0) + Decimal(quantity)
    return {asset: total for asset, total in found.items() if total}


def balances(venue):
    return {asset: Decimal(total) for asset, total in venue.balances.items() if Decimal(total)}


def breaks(desk, status="open"):
    items = desk.get(f"/breaks?status={status}")["items"]
    return sorted((item["connection_id"], item["asset"], item["quantity"]) for item in items)


def try_record(officer, kind, account="main", **terms):
    given = {"idempotency_key": str(uuid4()), "note": "Seen at the venue", "connection_id": account}
    return officer.request("POST", "/ledger/entries", given | {"kind": kind} | terms)


def record(*arguments, **terms):
    response = try_record(*arguments, **terms)
    assert response.status_code == 200, response.content
    return response.json()


def try_explain(officer, kind, account="main", **terms):
    [found] = officer.get(f"/breaks?connection_id={account}")["items"]
    body = {"kind": kind, "note": "Seen at the venue"} | terms
    return officer.request("POST", f"/breaks/{found['id']}/explain", body)
