"""Admin forms that save under the write lock, and keep both concurrent edits and typed input."""

from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from typing import Any, TypeVar

from django import forms
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.admin.options import get_content_type_for_model
from django.contrib.admin.utils import unquote
from django.db.models import Model
from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import reverse
from django.utils import timezone

from sibyl.access import edit_conflicts as conflicts
from sibyl.access.edit_conflicts import Snapshot
from sibyl.core.errors import Problem
from sibyl.core.locks import write_lock

M = TypeVar("M", bound=Model)

# An identical new row from the same user within this time is treated as a double click.
REPEAT_WINDOW = timedelta(minutes=1)


def lock_if_posted(request: HttpRequest) -> AbstractContextManager[None]:
    return write_lock() if request.method == "POST" else nullcontext()


class RefusedData(QueryDict):
    """Posted values that the form shows again, and must not save."""

    problem: Problem | None = None


class RefusableForm(forms.BaseForm):
    def is_valid(self) -> bool:
        if not isinstance(self.data, RefusedData):
            return super().is_valid()
        if problem := self.data.problem:
            if problem.field in self.fields:
                self.add_error(problem.field, problem.detail)
            else:
                self.add_error(None, f"Nothing was saved. {problem.detail}")
        return False


class LockingAdmin(admin.ModelAdmin[M]):
    """Checks for edit conflicts and saves the row, both under one write lock.

    A change therefore never lands in the middle of an admission, or silently overwrites another.
    """

    change_form_template = "admin/locking_change_form.html"
    delete_confirmation_template = "admin/locking_delete_confirmation.html"

    def stored_form(self, request: HttpRequest, row: M | None) -> forms.BaseForm:
        """An unbound form with the stored values that a page for this row depends on."""
        if row is None:
            return forms.Form()
        form = self.get_form(request)(instance=row)
        # A field that starts empty at every edit, such as its reason, shows no stored value.
        form.fields = {name: field for name, field in form.fields.items() if name in form.initial}
        return form

    def get_form(self, *args: Any, **kwargs: Any) -> type[forms.ModelForm[M]]:
        form = super().get_form(*args, **kwargs)
        return type(form.__name__, (RefusableForm, form), {})

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: dict[str, Any] | None = None,
    ) -> HttpResponse:
        with lock_if_posted(request):
            row = self.get_object(request, unquote(object_id)) if object_id else None
            # Read before the form's own values, so it is never newer than what the page shows.
            stored = self.stored_form(request, row)
            context = (extra_context or {}) | conflicts.snapshot_context(stored)
            opened = conflicts.snapshot_sent_with(request) if request.method == "POST" else None
            if opened is not None:
                if row:
                    context["differences"] = self._refuse_if_changed(request, row, opened, stored)
                elif object_id and self.has_add_permission(request):
                    return self._offer_to_add_again(request, opened, context)
                elif added := self._just_added(request):
                    return self.response_add(request, added)
                elif changes := conflicts.differences(opened, stored):
                    context["differences"] = changes
                    _refuse(request, request.POST)
            try:
                return super().changeform_view(request, object_id, form_url, context)
            except Problem as problem:
                _refuse(request, request.POST, problem)
                return super().changeform_view(request, object_id, form_url, context)

    def delete_view(
        self, request: HttpRequest, object_id: str, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        with lock_if_posted(request):
            context = extra_context or {}
            if row := self.get_object(request, unquote(object_id)):
                context = context | self.changes_since_opened(request, row)
            if context.get("differences"):
                # With nothing posted, Django asks for the confirmation again.
                _refuse(request, QueryDict())
            return super().delete_view(request, object_id, context)

    def changes_since_opened(self, request: HttpRequest, row: M) -> dict[str, Any]:
        """The context of a page that acts on a whole row, such as one that removes it."""
        stored, opened = self.stored_form(request, row), conflicts.snapshot_sent_with(request)
        changes = [] if opened is None else conflicts.differences(opened, stored)
        return conflicts.snapshot_context(stored) | {"differences": changes}

    def _refuse_if_changed(
        self, request: HttpRequest, row: M, opened: Snapshot, stored: forms.BaseForm
    ) -> list[conflicts.Difference]:
        form = self.get_form(request, row)(request.POST)
        # A browser sends nothing for a read-only field, which is not the same as emptying it.
        read_only = {name: texts for name, texts in opened.items() if name not in form.fields}
        typed = read_only | conflicts.typed_in(form)
        if changes := conflicts.differences(opened, stored, typed):
            merged = conflicts.merge(opened, stored, typed)
            _refuse(request, conflicts.filled_in(request.POST, stored, merged))
        return changes

    def _offer_to_add_again(
        self, request: HttpRequest, opened: Snapshot, context: dict[str, Any]
    ) -> HttpResponse:
        read_only = [
            field
            for field in self.get_form(request)()
            if field.field.widget.value_omitted_from_data(request.POST, request.FILES, field.name)
        ]
        _refuse(request, conflicts.filled_in(request.POST, read_only, opened))
        add_url = reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_add")
        return super().changeform_view(request, None, add_url, context | {"was_removed": True})

    def _just_added(self, request: HttpRequest) -> M | None:
        """The row that this user has just added with these values, if it still has them."""
        entries = LogEntry.objects.filter(
            user=request.user.pk,
            content_type=get_content_type_for_model(self.model),
            action_time__gt=timezone.now() - REPEAT_WINDOW,
        )
        entry = entries.order_by("pk").last()
        if not (entry and entry.is_addition()):
            return None
        row = self.get_object(request, entry.object_id or "")
        # Skip read-only rows, which are records: a lifted freeze must not count as the new one.
        if row is None or not self.has_change_permission(request, row):
            return None
        stored = self.stored_form(request, row)
        values = conflicts.snapshot_of(stored)
        typed = conflicts.typed_in(self.get_form(request)(request.POST))
        is_same = all(typed.get(name) == values.get(name) for name in stored.fields)
        return row if is_same else None


def _refuse(request: HttpRequest, data: QueryDict, problem: Problem | None = None) -> None:
    """Mark the POST data as refused, so that Django's view shows the form again without saving."""
    refused = RefusedData(mutable=True)
    for name, values in data.lists():
        refused.setlist(name, values)
    refused.problem = problem
    request.POST = refused  # type: ignore[assignment]
