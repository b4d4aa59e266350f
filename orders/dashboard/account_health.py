"""Each account's connection health, from stored data. It makes no request to an exchange."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Max, Min, Q
from django.db.models.functions import Lower
from django.utils import timezone

from orders.controls.kill_worker import unfinished_targets
from orders.dashboard.stream_health import StreamHealth, streams_of
from orders.ledger import marks
from orders.ledger.valuation import valued, visible_positions
from orders.lifecycle.selectors import live_among, visible_orders
from orders.models import Break, Import, Ledger, Mark, RestoreHold
from orders.models.statuses import WORKING, CancelState, Status
from orders.venues.pacing import paused_until
from sibyl.access.accounts import visible_accounts
from sibyl.access.models import DEMO, Account, User

BEHIND_AFTER = timedelta(seconds=30)
DISAGREES_AFTER = timedelta(minutes=5)


@dataclass(frozen=True)
class Health:
    account: Account
    working: int
    # When a working order or a price was last read.
    read_at: datetime | None
    troubles: list[str]
    streams: list[StreamHealth]


def health_of_accounts(user: User) -> list[Health]:
    # Demo's prices cost nothing to read, and may not have been asked for yet.
    marks.refresh(visible_positions(user).filter(account=DEMO))
    accounts = list(visible_accounts(user))
    # Grouped by the bare column, SQLite would walk its index, and so every order.
    working = live_among(visible_orders(user), WORKING)
    figures = working.values(on=Lower("account")).annotate(
        working=Count("pk"),
        unknown=Count("pk", filter=Q(status=Status.UNKNOWN)),
        in_doubt=Count("pk", filter=Q(polling__needs_review=True)),
        failed_cancels=Count("pk", filter=Q(cancel_state=CancelState.UNKNOWN)),
        to_kill=Count("pk", filter=Q(pk__in=unfinished_targets().values("order"))),
        paused=Count("pk", filter=Q(polling__is_enabled=False)),
        # Any one of the errors will do.
        outage=Max("polling__last_error", filter=Q(polling__awaits_venue=True)),
        due_at=Min("polling__next_check_at", filter=Q(polling__is_enabled=True)),
        read_at=Max("observed_at"),
    )
    of_orders = {row["on"]: row for row in figures.order_by()}
    priced_at = dict(Mark.objects.values_list("account").annotate(at=Max("priced_at")))
    unpriced = _unpriced_assets(user)
    to_compare = set(RestoreHold.objects.values_list("account", flat=True))
    failing = Import.objects.filter(failures__gt=0, next_run_at__isnull=False)
    import_errors = dict(failing.values_list("account", "last_error"))
    pauses = {venue: paused_until(venue) for venue in {account.venue for account in accounts}}
    ledgers = {each.account_id: each for each in Ledger.objects.filter(trader=None)}
    breaks = Counter(
        Break.objects.filter(status=Break.Status.OPEN).values_list("ledger__account", flat=True)
    )

    found, streams = [], streams_of(accounts)
    for account in accounts:
        orders: Mapping[str, Any] = of_orders.get(account.pk, {})
        if account.is_archived and not (orders or unpriced[account.pk]):
            continue
        troubles = list(_troubles_of(orders))
        if account.awaits_officer:
            troubles.append("It takes no orders, not even exits, until an officer switches it on.")
        if orders and not account.is_tracked:
            troubles.append("It is inactive, so its working orders are not tracked.")
        if assets := unpriced[account.pk]:
            troubles.append(f"No current price for {', '.join(sorted(assets))}.")
        if account.is_tracked:
            troubles += _troubles_with_books(ledgers.get(account.pk), breaks[account.pk])
        if until := pauses[account.venue]:
            troubles.append(f"The venue limits requests until {until:%H:%M:%S} UTC.")
        if error := import_errors.get(account.pk):
            troubles.append(f"An import fails. {error}")
        if account.pk in to_compare:
            troubles.append("It sends nothing until it is compared with its venue.")
        its_streams = streams.get(account.pk, [])
        troubles += [trouble for stream in its_streams for trouble in stream.troubles]
        times = filter(None, [orders.get("read_at"), priced_at.get(account.pk)])
        read_at = max(times, default=None)
        found.append(Health(account, orders.get("working", 0), read_at, troubles, its_streams))
    return found


def _unpriced_assets(user: User) -> defaultdict[str, set[str]]:
    """The assets whose price is late or failing, by account. Dust and airdrops are no trouble."""
    unpriced = defaultdict(set)
    for each in valued(
        visible_positions(user).filter(is_held=True).exclude(account__assignment=None)
    ):
        if each.counted_value is None:
            unpriced[each.position.account_id].add(each.position.asset)
    return unpriced


def _troubles_with_books(ledger: Ledger | None, breaks: int) -> Iterator[str]:
    if breaks:
        yield f"Open breaks, where the books differed from the venue: {breaks}."
    if ledger and ledger.last_error:
        yield f"Its balances cannot be read. {ledger.last_error}"
    elif ledger and (at := ledger.agreed_at) and (ledger.checked_at or at) - at > DISAGREES_AFTER:
        yield f"Its books last agreed with the venue at {at:%Y-%m-%d %H:%M} UTC."


def _troubles_of(orders: Mapping[str, Any]) -> Iterator[str]:
    if to_kill := orders.get("to_kill"):
        yield f"Orders that a kill has yet to end: {to_kill}."
    if failed_cancels := orders.get("failed_cancels"):
        yield f"Orders whose last cancel failed: {failed_cancels}."
    if outage := orders.get("outage"):
        yield f"Reads fail. {outage}"
    if unknown := orders.get("unknown"):
        yield f"Unknown orders: {unknown}."
    if in_doubt := orders.get("in_doubt"):
        yield f"Orders that need review: {in_doubt}."
    if paused := orders.get("paused"):
        yield f"Paused orders: {paused}. Any fills of theirs are missing from this page."
    if (due_at := orders.get("due_at")) and (lag := timezone.now() - due_at) > BEHIND_AFTER:
        yield f"Checks are {lag // timedelta(seconds=1):,} s behind."
