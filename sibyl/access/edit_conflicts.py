"""Noticing that a row changed while a form for it was open, and merging the two edits.

A page carries a snapshot of the values that it showed. The snapshot is not signed: altering it
gives nothing that reloading the page would not.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

import pydantic
from django import forms
from django.core.exceptions import BadRequest, ValidationError
from django.db.models import Model
from django.http import HttpRequest, QueryDict
from django.utils import timezone

from sibyl.core.amounts import plain

# Each field's value, as the texts that a browser would send. An empty field is left out.
Snapshot = dict[str, list[str]]
SNAPSHOT_INPUT = "opened_with"

_snapshots = pydantic.TypeAdapter(Snapshot)


@dataclass(frozen=True)
class Difference:
    label: str
    was: str
    now: str
    # What the user typed in this field, if saving it would replace the other change.
    typed: str | None = None


def snapshot_of(stored: forms.BaseForm) -> Snapshot:
    """The values that an unbound form shows."""
    return {field.name: texts for field in stored if (texts := as_texts(field.initial))}


def snapshot_context(stored: forms.BaseForm) -> dict[str, Any]:
    """What a template needs to send the snapshot back, in a hidden input or a link."""
    return {SNAPSHOT_INPUT: _snapshots.dump_json(snapshot_of(stored)).decode()}


def snapshot_sent_with(request: HttpRequest) -> Snapshot | None:
    sent = request.POST.get(SNAPSHOT_INPUT, request.GET.get(SNAPSHOT_INPUT))
    try:
        return None if sent is None else _snapshots.validate_json(sent)
    except pydantic.ValidationError:
        raise BadRequest("The form's snapshot cannot be read.") from None


def typed_in(form: forms.BaseForm) -> Snapshot:
    """The values of a bound form, written as they would be stored: 5000.0 is 5000."""
    typed = {}
    for field in form:
        try:
            texts = as_texts(field.field.clean(field.data))
        except ValidationError:
            parts = field.data if isinstance(field.data, list) else [field.data]
            texts = [str(part) for part in parts if part]
        if texts:
            typed[field.name] = texts
    return typed


def as_texts(value: Any) -> list[str]:
    if value is None or value == "":
        return []
    if isinstance(value, Model):
        return [str(value.pk)]
    if isinstance(value, Decimal):
        return [plain(value)]
    if isinstance(value, datetime):
        return f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S}".split()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return sorted(text for item in value for text in as_texts(item))
    return [str(value)]


def differences(
    opened: Snapshot, stored: forms.BaseForm, typed: Snapshot | None = None
) -> list[Difference]:
    """Return the fields that changed in the database since the page was opened.

    Return none if the submitted values already match every change, as after a double click.
    """
    now = snapshot_of(stored)
    changed = [field for field in stored if opened.get(field.name) != now.get(field.name)]
    if typed is not None and all(typed.get(field.name) == now.get(field.name) for field in changed):
        return []
    merged = now if typed is None else merge(opened, stored, typed)
    return [
        Difference(
            str(field.label),
            was=_in_words(field, opened),
            now=_in_words(field, now),
            typed=None
            if merged.get(field.name) == now.get(field.name)
            else _in_words(field, merged),
        )
        for field in changed
    ]


def merge(opened: Snapshot, stored: forms.BaseForm, typed: Snapshot) -> Snapshot:
    """The stored values, with only the user's own edits laid over them."""
    now, merged = snapshot_of(stored), {}
    for name, field in stored.fields.items():
        was, theirs, mine = (values.get(name, []) for values in (opened, now, typed))
        if isinstance(field, forms.ModelMultipleChoiceField):
            added, removed = set(mine) - set(was), set(was) - set(mine)
            texts = sorted((set(theirs) | added) - removed)
        else:
            texts = theirs if mine == was else mine
        if texts:
            merged[name] = texts
    return merged


def filled_in(data: QueryDict, fields: Iterable[forms.BoundField], values: Snapshot) -> QueryDict:
    """A copy of the posted data, in which these fields have these values."""
    filled = data.copy()
    for field in fields:
        texts = values.get(field.name, [])
        if isinstance(widget := field.field.widget, forms.MultiWidget):
            for part in range(len(widget.widgets)):
                filled.setlist(f"{field.name}_{part}", texts[part : part + 1] or [""])
        elif isinstance(field.field, forms.ModelMultipleChoiceField):
            filled.setlist(field.name, texts)
        else:
            filled.setlist(field.name, texts or [""])
    return filled


def _in_words(field: forms.BoundField, values: Snapshot) -> str:
    if not (texts := values.get(field.name)):
        return "empty"
    if isinstance(field.field, forms.BooleanField):
        return "yes" if texts == ["True"] else "no"
    if isinstance(field.field, forms.ModelChoiceField):
        rows = field.field.queryset.model._default_manager.all()  # type: ignore[union-attr]
        names = {str(row.pk): str(row) for row in rows}
        return ", ".join(sorted(names.get(text, "(removed)") for text in texts))
    return " ".join(texts)
