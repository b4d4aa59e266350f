"""Time limits and the phrase, shared by the reviews of orders, plans and cancels."""

from datetime import datetime, timedelta
from decimal import Decimal

from django.db.models import Q
from django.utils import timezone

from sibyl.access.models import Account
from sibyl.core.amounts import plain
from sibyl.core.clock import MAX_SKEW
from sibyl.core.errors import WrongPhrase

REVIEW_LIFETIME = timedelta(seconds=60)
APPROVAL_LIFETIME = timedelta(minutes=15)
# The longest time allowed between the commit and sending the request.
SEND_WINDOW = timedelta(seconds=10)


def has_expired(started_at: datetime, expires_at: datetime) -> bool:
    """A review that starts in the future was made while the clock was wrong, and has expired."""
    return not started_at - MAX_SKEW <= timezone.now() < expires_at


def expired_reviews() -> Q:
    """Match the orders or plans for which `has_expired(updated_at, expires_at)` is true."""
    now = timezone.now()
    return Q(expires_at__lte=now) | Q(updated_at__gt=now + MAX_SKEW)


def phrase_for(verb: str, quantity: Decimal, asset: str, account: Account) -> str:
    where = f" ON {account.pk}" if account.is_live else ""
    return f"{verb} {plain(quantity)} {asset}{where}".upper()


def cancel_phrase_for(symbol: str) -> str:
    return f"CANCEL {symbol}"


def check_phrase(typed: str, phrase: str) -> None:
    if typed.upper().split() != phrase.upper().split():
        raise WrongPhrase("wrong_phrase", f"That is not the phrase. Type: {phrase}")
