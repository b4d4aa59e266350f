"""Each account's latest balances, stored so that a page or an order need not read them again."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal

from django.db import DatabaseError
from django.utils import timezone

from orders.models import Order, StoredFunds, Stream
from orders.venues import venue_for
from sibyl.access.models import Account, User
from sibyl.core import sql
from sibyl.core.amounts import Funds
from sibyl.core.locks import quick_write

# How long a reading is used for under a live stream, and without one. On Kraken, a page that read
# the balances at every poll would use most of the key's rate limit.
WITH_A_STREAM, WITHOUT_ONE = timedelta(minutes=2), timedelta(seconds=30)
# How old it may be once the stream has told of a change, while the worker reads them again.
AFTER_A_CHANGE = timedelta(seconds=10)
LATEST_ORDERS = 20


def read_and_store(account: Account, trader: User | None) -> tuple[datetime, Mapping[str, Funds]]:
    """When the venue was asked for its balances, and what it said."""
    venue = venue_for(account, trader)
    venue.prepare()
    asked_at, funds = timezone.now(), venue.funds()
    if not account.is_demo:
        with suppress(DatabaseError), quick_write(_lock_of(account)):
            row = sql.row_where(StoredFunds, account_id=account.pk) or StoredFunds(account=account)
            # Of two readings at once, the one that was asked for later stays.
            if not (row.asked_at and asked_at < row.asked_at <= timezone.now()):
                row.funds = {asset: [f.free, f.used, f.total] for asset, f in funds.items()}
                row.asked_at, row.keys_used = asked_at, account.keys_digest
                if row.changed_at and not asked_at < row.changed_at <= timezone.now():
                    row.changed_at = None
                row.save()
    return asked_at, funds


def note_change(account: Account) -> None:
    """Have the worker read the balances again."""
    with quick_write(_lock_of(account)):
        defaults = {"changed_at": timezone.now()}
        StoredFunds.objects.update_or_create(account=account, defaults=defaults)


def under_a_live_stream(account: Account) -> tuple[datetime, Mapping[str, Funds]] | None:
    """The last reading and its time, if the stream was live throughout. It may be a little old."""
    stream = sql.row_where(Stream, key=Stream.key_of_orders(account.pk))
    if not (stream and stream.is_live and stream.live_since):
        return None
    row = _stored(account, WITH_A_STREAM)
    if not (row and row.asked_at and row.asked_at >= stream.live_since):
        return None
    is_behind = row.changed_at and timezone.now() - row.asked_at >= AFTER_A_CHANGE
    return None if is_behind else (row.asked_at, _funds_in(row))


def funds_to_show(account: Account, trader: User | None) -> Mapping[str, Funds]:
    """For pages that refresh. They are read again once an order or the stream tells of a change."""
    if not account.is_demo and (row := _stored(account, WITHOUT_ONE)) and not row.changed_at:
        changes = Order.objects.filter(account=account).values_list("updated_at", flat=True)
        if all(row.asked_at and at <= row.asked_at for at in changes[:LATEST_ORDERS]):
            return _funds_in(row)
    return read_and_store(account, trader)[1]


def _stored(account: Account, lifetime: timedelta) -> StoredFunds | None:
    row = sql.row_where(StoredFunds, account_id=account.pk, keys_used=account.keys_digest)
    return row if row and row.asked_at and abs(timezone.now() - row.asked_at) < lifetime else None


def _funds_in(row: StoredFunds) -> dict[str, Funds]:
    return {asset: Funds(*map(Decimal, amounts)) for asset, amounts in row.funds.items()}


def _lock_of(account: Account) -> str:
    return f"funds:{account.pk}"
