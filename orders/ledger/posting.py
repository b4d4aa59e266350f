"""Derive positions and postings from a ledger's entries.

A new entry changes the positions at once. If it is dated in the past, that is only an estimate of
owners and costs, until the later entries have been posted again: at once if they are few, and
otherwise in the background.
"""

import time
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from orders.ledger.entries import rules_of
from orders.ledger.holding import NOTHING, Holding, profit_basis, with_change
from orders.ledger.ownership import Effect, Holdings, Owner, Parcel, apply
from orders.models import Entry, Ledger, Position, Posting, Transfer
from riskguard.engine.usage import day_start
from sibyl.core import chain, sql
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import needs_write_lock, write_lock

# How many entries are posted again under one hold of the write lock.
BATCH, BATCHES_IN_A_TURN = 100, 50
Positions = dict[tuple[str, Owner], Position]


@needs_write_lock
def post(ledger: Ledger, entries: Sequence[Entry]) -> set[Owner]:
    """Store new entries and apply them. Return whose holdings they changed."""
    if not entries:
        return set()
    # A replacement brings its coins in before the reversal takes any, so nobody else's are taken.
    entries = sorted(entries, key=lambda e: (e.at, bool(e.reverses_id and e.quantity < 0)))
    latest = sql.latest_entry_at(ledger.pk)
    chain.append(entries)
    is_late = latest is not None and entries[0].at < latest
    is_in_order = not (ledger.repost_at or is_late or any(each.reverses_id for each in entries))
    positions = positions_of(ledger, {asset for entry in entries for asset in entry.changes})
    holdings, today = holdings_in(positions.values()), _today(ledger)
    changed, postings = {}, []
    for entry in entries:
        for key, holding in _apply(holdings, entry).changed.items():
            position = changed[key] = positions.get(key) or _add_position(ledger, positions, key)
            _change(position, holding, today, is_before_today=entry.at < today)
            postings.append(_posting(position, entry, position.figures))
    for position in changed.values():
        _save(position)
    if is_in_order:
        Posting.objects.bulk_create(postings, sql.BATCH_SIZE)
    else:
        _start_repost(ledger, entries[0].at)
    return {owner for _, owner in changed}


def positions_of(ledger: Ledger, assets: Collection[str] | None = None) -> Positions:
    found = sql.positions(Position, ledger.its_positions, assets)
    return {(position.asset, position.trader_id): position for position in found}


def holdings_in(positions: Iterable[Position]) -> Holdings:
    holdings: Holdings = {}
    for each in positions:
        holdings.setdefault(each.asset, {})[each.trader_id] = Holding.from_json(each.figures)
    return holdings


def holdings_before(
    columns: dict[str, Any], at: datetime, up_to_entry: int = 0
) -> dict[int, Holding]:
    """By position id, the holdings just before a time, or after one of the entries at that time."""
    latest = sql.latest_postings(Posting, columns, at, up_to_entry)
    return {posting.position_id: Holding.from_json(posting.figures) for posting in latest}


def opening_of(position: Position, today: datetime) -> Holding:
    """The holding at the start of the day, in the figures that its profit needs."""
    has_changed = position.changed_at >= today
    return Holding.from_json(position.opening_figures if has_changed else position.figures)


def _apply(holdings: Holdings, entry: Entry) -> Effect:
    effect = apply(holdings, entry)
    if entry.kind == Entry.Kind.TRANSFER and entry.quantity < 0 and not entry.reverses_id:
        _note_parcels(entry, effect.parcels)
    return effect


def _note_parcels(departure: Entry, parcels: list[Parcel]) -> None:
    where = {
        "from_account_id": departure.ledger.account_id,
        "to_account_id": departure.other_account,
    }
    transfer, _ = Transfer.objects.get_or_create(departure=departure, defaults=where)
    if [*map(Parcel.from_json, transfer.parcels)] != parcels:
        transfer.parcels, transfer.needs_correction = parcels, transfer.arrival_id is not None
        transfer.save()


def _change(position: Position, holding: Holding, today: datetime, is_before_today: bool) -> None:
    opening = profit_basis(opening_of(position, today))
    if is_before_today:
        opening = with_change(opening, Holding.from_json(position.figures), holding)
    position.figures, position.opening_figures = holding.as_json(), opening.as_json()
    position.is_held, position.changed_at = bool(holding.quantity), timezone.now()


def _save(position: Position) -> None:
    sql.save_fields(position, "figures", "opening_figures", "is_held", "changed_at")


def _posting(position: Position, entry: Entry, figures: dict[str, Any]) -> Posting:
    return Posting(position_id=position.pk, entry_id=entry.pk, at=entry.at, figures=figures)


def _add_position(ledger: Ledger, positions: Positions, key: tuple[str, Owner]) -> Position:
    asset, owner = key
    terms: dict[str, Any] = {"account_id": ledger.account_id, "trader_id": owner, "asset": asset}
    positions[key] = Position.objects.create(**terms)
    return positions[key]


def _today(ledger: Ledger) -> datetime:
    return day_start(timezone.now(), rules_of(ledger))


def _start_repost(ledger: Ledger, since: datetime) -> None:
    was_reposting = ledger.repost_at is not None
    if ledger.repost_at is None or since <= ledger.repost_at:
        ledger.repost_at, ledger.repost_after = since, 0
        sql.save_fields(ledger, "repost_at", "repost_after")
    later = ledger.entries.filter(at__gte=since).order_by("at", "id")
    if not (was_reposting or later[BATCH - 1 :].exists()):
        repost_batch(ledger)


@needs_write_lock
def repost_batch(ledger: Ledger, size: int = BATCH) -> None:
    """Post the next entries again. After the last, the positions take the result."""
    if (at := ledger.repost_at) is None:
        return
    later = ledger.entries.filter(Q(at__gt=at) | Q(pk__gt=ledger.repost_after), at__gte=at)
    is_reversed = Exists(Entry.objects.filter(reverses=OuterRef("pk")))
    entries = list(later.annotate(is_reversed=is_reversed).order_by("at", "id")[:size])
    positions, postings = positions_of(ledger), []
    so_far = holdings_before(ledger.its_positions, at, ledger.repost_after)
    holdings: Holdings = {}
    for (asset, owner), position in positions.items():
        holdings.setdefault(asset, {})[owner] = so_far.get(position.pk, NOTHING)
    for entry in entries:
        if not (entry.is_reversed or entry.reverses_id):
            for key, holding in _apply(holdings, entry).changed.items():
                position = positions.get(key) or _add_position(ledger, positions, key)
                postings.append(_posting(position, entry, holding.as_json()))
    if entries:
        ours = Position.objects.filter(**ledger.its_positions)
        stale = Posting.objects.filter(position__in=ours, at__range=(at, entries[-1].at))
        stale.filter(entry__in=entries).delete()
        Posting.objects.bulk_create(postings, sql.BATCH_SIZE)
    if len(entries) == size:
        ledger.repost_at, ledger.repost_after = entries[-1].at, entries[-1].pk
    else:
        _finish_repost(ledger, positions, holdings)
    sql.save_fields(ledger, "repost_at", "repost_after")


def _finish_repost(ledger: Ledger, positions: Positions, holdings: Holdings) -> None:
    today = _today(ledger)
    openings = holdings_before(ledger.its_positions, today)
    for (asset, owner), position in positions.items():
        holding, opening = holdings[asset][owner], openings.get(position.pk, NOTHING)
        was = (Holding.from_json(position.figures), opening_of(position, today))
        if holding != was[0] or profit_basis(opening) != profit_basis(was[1]):
            position.opening_figures, position.changed_at = opening.as_json(), timezone.now()
            _change(position, holding, today, is_before_today=False)
            _save(position)
    ledger.repost_at, ledger.repost_after = None, 0


def repost_all() -> None:
    """Finish every repost now, in large batches. For a process that takes no orders."""
    while ledger_id := _reposting().values_list("pk", flat=True).first():
        _repost_once(ledger_id, 20 * BATCH)


def _repost_once(ledger_id: int, size: int = BATCH) -> bool:
    with write_lock():
        if ledger := _reposting().filter(pk=ledger_id).first():
            repost_batch(ledger, size)
    return bool(ledger and ledger.repost_at)


def _reposting() -> QuerySet[Ledger]:
    return Ledger.objects.filter(repost_at__isnull=False, account__isnull=False)


def _repost_for_a_while(ledger_id: int) -> None:
    """Leave the lock free for as long as each batch held it, so that orders do not queue."""
    for _ in range(BATCHES_IN_A_TURN):
        started = time.monotonic()
        if not _repost_once(ledger_id):
            return
        time.sleep(time.monotonic() - started)


def _find_work() -> list[Work]:
    due = _reposting().values_list("pk", flat=True)
    return [Work(str(pk), "all", partial(_repost_for_a_while, pk)) for pk in due]


JOB = Job("reposting", _find_work)
