"""The hashes that link the audit trail and the ledger."""

import io

import pytest
from django.core.management import CommandError, call_command
from django.db import DatabaseError, models, transaction

from orders.ledger import chain_heads
from orders.models import Entry
from sibyl.core import chain
from sibyl.core.audit import record
from sibyl.core.locks import write_lock
from sibyl.core.models import Alert, AuditEvent, ChainHead
from tests.support.snapshots import without_triggers


@pytest.fixture
def ids(alice):
    alice.place()
    with write_lock():
        return [record("note", actor="test", subject=str(n)).pk for n in range(20)]


def complaints(*arguments):
    text = io.StringIO()
    with pytest.raises(CommandError):
        call_command("verify", *arguments, stdout=text)
    return text.getvalue()


def delete(rows):
    with transaction.atomic(), without_triggers():
        rows._raw_delete(rows.db)


def update(rows, **changes):
    with transaction.atomic(), without_triggers():
        models.QuerySet.update(rows, **changes)


def rehash(model):
    """As a forger would, who can change the database."""
    last = ""
    for row in model.objects.order_by("pk"):
        last = chain.hash_of(row, last)
        update(model.objects.filter(pk=row.pk), hash=last)
    ChainHead.objects.filter(name=model._meta.label).update(hash=last)


@pytest.fixture
def head(ids, settings):
    settings.SIBYL_ALERT_URLS = ["json://127.0.0.1:9"]
    chain_heads.announce_if_due()
    return Alert.objects.get().title.split()[-1]


def test_the_database_refuses_to_change_or_delete_an_entry(ids):
    entries = Entry.objects.all()
    for change in (
        lambda: models.QuerySet.update(entries, note="x"),
        lambda: entries._raw_delete("default"),
    ):
        with pytest.raises(DatabaseError, match="append-only"), transaction.atomic():
            change()


def test_a_gap_is_named(ids):
    delete(AuditEvent.objects.filter(pk__in=ids[2:17]))
    assert f"audit event {ids[2]} to {ids[16]} was removed" in complaints()


def test_a_trail_that_was_cut_short_is_named(ids):
    delete(AuditEvent.objects.filter(pk__in=ids[5:]))
    assert f"what came after audit event {ids[4]} was removed" in complaints()


def test_a_changed_event_and_a_changed_entry_are_named(ids):
    update(AuditEvent.objects.filter(pk=ids[3]), actor="someone else")
    update(Entry.objects.filter(pk=2), note="Changed")

    assert complaints().splitlines() == [
        f"Chain: audit event {ids[3]} was changed.",
        "Chain: ledger entry 2 was changed.",
    ]


def test_the_newest_hash_goes_out_once_a_day(head, clock):
    for hours, sent in ((23, 1), (2, 2)):
        clock.advance(hours=hours)
        chain_heads.announce_if_due()
        assert Alert.objects.count() == sent
    call_command("verify", f"--head={head.upper()}")


def test_only_a_kept_hash_shows_a_trail_that_was_rewritten(ids, head):
    update(AuditEvent.objects.filter(pk=ids[3]), actor="someone else")
    rehash(AuditEvent)

    call_command("verify")
    assert "rewritten or cut short" in complaints(f"--head={head}")


def test_a_kept_hash_vouches_for_the_ledger_too(head):
    update(Entry.objects.filter(pk=2), note="Changed")
    rehash(Entry)

    assert "the ledger no longer leads to" in complaints(f"--head={head}")
