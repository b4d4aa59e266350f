"""Read an account's balances again once its stream has told of a change."""

from datetime import timedelta
from functools import partial

from orders.ledger.stored_funds import read_and_store
from orders.models import StoredFunds
from orders.venues import dialect_of, venue_class
from orders.venues.pacing import Caller, calling_as
from sibyl.access.models import Account
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work

# The pause between two readings, in gaps between the tracker's requests.
GAPS = 3
AFTER_A_FAILURE = timedelta(minutes=1)


def _find_work() -> list[Work]:
    changed = StoredFunds.objects.filter(changed_at__isnull=False).select_related("account")
    accounts = (row.account for row in changed.defer("funds"))
    return [
        Work(each.pk, each.venue, partial(_read, each)) for each in accounts if dialect_of(each)
    ]


JOB = Job("balances", _find_work, threads_per_group=3, shared_threads=2)


def _read(account: Account) -> timedelta:
    try:
        with calling_as(Caller(is_background=True)):
            read_and_store(account, None)
    except Problem:
        return AFTER_A_FAILURE  # The comparison shows the error.
    return GAPS * venue_class(account.venue).request_gap
