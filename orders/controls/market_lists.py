"""Keeping each venue's list of markets current, for the scopes of freezes and limits."""

import logging
from concurrent.futures import Executor
from contextlib import suppress
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from orders.venues import venue_for
from orders.venues.pacing import Caller, calling_as
from riskguard.models import MarketList
from riskguard.policy.coverage import LIST_LIFETIME
from sibyl.access.models import DEMO, EXTERNAL, Account
from sibyl.core.errors import Problem
from sibyl.core.jobs import as_job
from sibyl.core.locks import quick_write

logger = logging.getLogger(__name__)

READ_EVERY, RETRY_AFTER = LIST_LIFETIME / 4, timedelta(minutes=1)


def tick(threads: Executor) -> None:
    now = timezone.now()
    not_due = MarketList.objects.filter(
        Q(read_at__range=(now - READ_EVERY, now + READ_EVERY))
        | Q(tried_at__range=(now - RETRY_AFTER, now + RETRY_AFTER))
    )
    accounts = Account.objects.exclude(venue__in=[DEMO, EXTERNAL])
    due = {each.venue: each for each in accounts.exclude(venue__in=not_due.values("venue"))}
    for venue, account in due.items():
        with quick_write():
            MarketList.objects.update_or_create(venue=venue, defaults={"tried_at": now})
        threads.submit(_read, account)


@as_job(logger, "Reading a venue's markets")
def _read(account: Account) -> None:
    """Load the venue's markets, which also stores their names."""
    with suppress(Problem), calling_as(Caller(is_background=True)):
        venue_for(account, None).markets()
