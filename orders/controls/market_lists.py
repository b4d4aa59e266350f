"""Keeping each venue's list of markets current, for the scopes of freezes and limits."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

from django.utils import timezone

from orders.venues import venue_for
from orders.venues.pacing import Caller, calling_as
from riskguard.models import MarketList
from riskguard.policy.coverage import LIST_LIFETIME
from sibyl.access.models import DEMO, EXTERNAL, Account
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work

READ_EVERY, RETRY_AFTER = LIST_LIFETIME / 4, timedelta(minutes=1)


def _find_work() -> list[Work]:
    now = timezone.now()
    current = MarketList.objects.filter(read_at__range=(now - READ_EVERY, now + READ_EVERY))
    accounts = Account.objects.exclude(venue__in=[DEMO, EXTERNAL])
    due = {each.venue: each for each in accounts.exclude(venue__in=current.values("venue"))}
    return [Work(venue, venue, partial(_read, account)) for venue, account in due.items()]


JOB = Job("market lists", _find_work)


def _read(account: Account) -> timedelta:
    """Load the venue's markets, which also stores their names."""
    with suppress(Problem), calling_as(Caller(is_background=True)):
        venue_for(account, None).markets()
    return RETRY_AFTER
