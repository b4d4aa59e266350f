"""Adding and revoking a trader's secret URLs for alerts, and the drafts that wait from them."""

import secrets
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from orders.execution.drafts import NOT_TAKEN
from orders.execution.market_rules import check_may_order
from orders.models import Order, Plan, Signal, SignalDelivery
from orders.models.plans import TAKEN
from orders.venues import venue_for
from sibyl.access.accounts import trading_account
from sibyl.access.models import User
from sibyl.access.tokens import digest_of
from sibyl.core.audit import record
from sibyl.core.errors import Conflict
from sibyl.core.locks import write_lock

# How long a draft waits in the inbox.
LIFETIME = timedelta(minutes=15)
MAX_SIGNALS = 20


def add_signal(*, trader: User, connection_id: str, name: str) -> str:
    """Return the new secret. Only its digest is stored."""
    account, secret = trading_account(trader, connection_id), secrets.token_urlsafe(32)
    check_may_order(venue_for(account, trader))
    with write_lock():
        if Signal.objects.filter(trader=trader, revoked_at=None).count() >= MAX_SIGNALS:
            raise Conflict("too_many_signals", f"You have {MAX_SIGNALS} URLs. Revoke one first.")
        terms = {"trader": trader, "account": account, "name": name}
        signal = Signal.objects.create(digest=digest_of(secret), **terms)
        record("signal_added", actor=trader, subject=signal, after={"name": name})
    return secret


def revoke_signal(signal: Signal, *, actor: User) -> None:
    with write_lock():
        if Signal.objects.filter(pk=signal.pk, revoked_at=None).update(revoked_at=timezone.now()):
            record("signal_revoked", actor=actor, subject=signal)


def waiting_drafts(trader: User) -> QuerySet[SignalDelivery]:
    """The deliveries whose draft has not lapsed, and which the trader has not dealt with."""
    family = Q(pk=OuterRef("draft")) | Q(first_draft=OuterRef("draft"))
    return SignalDelivery.objects.filter(
        ~Exists(Order.objects.filter(family).exclude(status__in=NOT_TAKEN)),
        ~Exists(Plan.objects.filter(TAKEN, trader=trader, order_draft=OuterRef("draft"))),
        signal__trader=trader,
        signal__revoked_at=None,
        at__gt=timezone.now() - LIFETIME,
        draft__isnull=False,
        is_dismissed=False,
    )
