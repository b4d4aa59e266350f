"""Append-only tables in which each row carries a hash of its content and of the row before it."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from django.db import models

from sibyl.core import sql
from sibyl.core.locks import needs_write_lock
from sibyl.core.models import Chained, ChainHead, PlainEncoder


@needs_write_lock
def append(rows: Sequence[Chained]) -> None:
    """Store new rows of one model, in this order."""
    model = type(rows[0])
    head = _head_of(model)
    for row in rows:
        head.hash = row.hash = hash_of(row, head.hash)
    if len(rows) == 1:
        sql.add(rows[0])
    else:
        model._default_manager.bulk_create(rows, sql.BATCH_SIZE)
    sql.save_fields(head, "hash")


def newest_hash(model: type[Chained]) -> str:
    return _head_of(model).hash


def hash_of(row: models.Model, previous: str) -> str:
    """Stored hashes depend on this, so it can never change.

    Empty values are left out, so that a new column changes no old row's hash.
    """
    content = {}
    for field in row._meta.fields:
        value = getattr(row, field.attname)
        if field.name not in ("id", "hash") and value is not False and value not in (None, "", {}):
            content[field.attname] = _as_stored(value)
    text = json.dumps([previous, content], cls=PlainEncoder, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def faults_in(model: type[Chained]) -> Iterator[str]:
    """A sentence for each place where rows were changed or removed, oldest first."""
    noun = str(model._meta.verbose_name)
    last_id, last_hash = 0, ""
    for row in model._default_manager.order_by("pk").iterator():
        if row.hash != hash_of(row, last_hash):
            if row.pk == last_id + 1:
                yield f"Chain: {noun} {row.pk} was changed."
            else:
                gap = f"{last_id + 1}" + f" to {row.pk - 1}" * (row.pk - last_id > 2)
                yield f"Chain: {noun} {gap} was removed, or {row.pk} was changed."
        last_id, last_hash = row.pk, row.hash
    if last_hash != newest_hash(model):
        yield f"Chain: what came after {noun} {last_id} was removed."


def _head_of(model: type[Chained]) -> ChainHead:
    name = model._meta.label
    return sql.row_where(ChainHead, name=name) or ChainHead(name=name)


def _as_stored(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    return json.loads(json.dumps(value, cls=PlainEncoder)) if isinstance(value, dict) else value
