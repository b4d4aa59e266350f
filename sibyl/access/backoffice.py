"""Base classes for the officers' admin pages, and action buttons that call use cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, TypeVar, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import quote, unquote
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path, reverse

from sibyl.access.locking_admin import LockingAdmin, lock_if_posted
from sibyl.access.models import User
from sibyl.core.errors import Problem
from sibyl.core.templatetags.formats import amount

M = TypeVar("M", bound=Model)

FEW_ROWS = 1_000


def actor(request: HttpRequest) -> User:
    return cast(User, request.user)


def is_officer(request: HttpRequest) -> bool:
    return getattr(request.user, "is_officer", False)


def officer_of(request: HttpRequest) -> User:
    if not is_officer(request):
        raise PermissionDenied
    return actor(request)


def admin_url(instance: Model, view: str = "change", *args: str) -> str:
    meta = instance._meta
    return reverse(
        f"admin:{meta.app_label}_{meta.model_name}_{view}", args=[quote(instance.pk), *args]
    )


def admin_page(
    request: HttpRequest, template: str | Sequence[str], title: str, **context: Any
) -> HttpResponse:
    return render(request, template, admin.site.each_context(request) | {"title": title} | context)


def amount_column(field: str) -> Any:
    """Shows an amount with no exponent. It has no sort order, as SQLite would sort it as text."""

    @admin.display(description=field.replace("_", " "))
    def column(instance: Model) -> str:
        return amount(getattr(instance, field))

    column.__name__ = f"{field}_amount"
    return column


@dataclass(frozen=True)
class AdminAction(Generic[M]):
    """A button on a row's page that runs a use case.

    `run` gets the officer, the row and the answer to the question, if `asks` gives one; and
    with a `note_label`, an optional `note`. It returns a message to show, or a response.
    """

    name: str
    label: str
    run: Callable[Concatenate[User, M, str, ...], str | HttpResponse]
    applies: Callable[[M], bool] = lambda row: True
    asks: Callable[[M], str] | None = None
    answer_label: str = "Reason"
    note_label: str | None = None

    @property
    def has_question(self) -> bool:
        """For templates, which would call `asks` if they tested it directly."""
        return self.asks is not None


class AnswerForm(forms.Form):
    answer = forms.CharField(
        max_length=500,
        widget=forms.TextInput({"class": "vTextField", "autofocus": True, "autocomplete": "off"}),
    )
    note = forms.CharField(
        max_length=500, required=False, widget=forms.TextInput({"class": "vTextField"})
    )


class OfficerAdmin(admin.ModelAdmin[M]):
    """For officers only. Rows change through actions, and are never deleted directly."""

    row_actions: Sequence[AdminAction[M]] = ()
    change_form_template = "admin/change_form_with_actions.html"
    show_full_result_count = False

    def has_module_permission(self, request: HttpRequest) -> bool:
        return is_officer(request)

    def has_view_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return is_officer(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        # Actions need their own view: the change view runs in a transaction, and nothing may be
        # sent to a venue inside one.
        view = self.admin_site.admin_view(self.act_view)
        name = f"{self.opts.app_label}_{self.opts.model_name}_act"
        return [path("<path:object_id>/act/<slug:name>/", view, name=name), *super().get_urls()]

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        row = context["original"]
        context["row_actions"] = [
            (action, admin_url(row, "act", action.name))
            for action in self.row_actions
            if row and action.applies(row)
        ]
        context["links"] = self.links(row) if row else []
        return super().render_change_form(request, context, *args, **kwargs)

    def links(self, row: M) -> list[tuple[str, str]]:
        """The label and address of each link beside the row's actions."""
        return []

    def act_view(self, request: HttpRequest, object_id: str, name: str) -> HttpResponse:
        officer_of(request)
        row = self.get_object(request, unquote(object_id))
        action = next((action for action in self.row_actions if action.name == name), None)
        if action is None:
            raise Http404
        return (
            self.run_action(request, action, row)
            if row
            else self.run_action_on_missing_row(request)
        )

    def run_action_on_missing_row(self, request: HttpRequest) -> HttpResponse:
        raise Http404

    def run_action(
        self, request: HttpRequest, action: AdminAction[M], row: M, **context: Any
    ) -> HttpResponse:
        if not action.applies(row):
            messages.error(request, f"“{action.label}” does not apply to this any more.")
            return redirect(admin_url(row))
        if action.asks is None:
            if request.method != "POST":
                return redirect(admin_url(row))
            return self._run(request, action, row, "") or redirect(admin_url(row))
        form = AnswerForm(request.POST if request.method == "POST" else None)
        if form.is_valid():
            note = {"note": form.cleaned_data["note"]} if action.note_label else {}
            if done := self._run(request, action, row, form.cleaned_data["answer"], **note):
                return done
        return self._ask(request, action, row, form, **context)

    def _ask(
        self, request: HttpRequest, action: AdminAction[M], row: M, form: AnswerForm, **context: Any
    ) -> HttpResponse:
        question = action.asks(row) if action.asks else ""
        own_template = (
            f"admin/{self.opts.app_label}/{self.opts.model_name}/action_{action.name}.html"
        )
        context |= {"action": action, "question": question, "row": row, "back": admin_url(row)}
        return admin_page(
            request, [own_template, "admin/action.html"], action.label, form=form, **context
        )

    def _run(
        self, request: HttpRequest, action: AdminAction[M], row: M, answer: str, **note: str
    ) -> HttpResponse | None:
        try:
            result = action.run(actor(request), row, answer, **note)
        except Problem as problem:
            messages.error(request, problem.detail)
            return None
        if isinstance(result, HttpResponse):
            return result
        messages.info(request, result)
        if self.get_queryset(request).filter(pk=row.pk).exists():
            return redirect(admin_url(row))
        return self._to_the_list()

    def _to_the_list(self) -> HttpResponse:
        return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")


class RecordAdmin(OfficerAdmin[M]):
    """Rows that nobody, not even a superuser, can add, edit or delete."""

    # What a row's page shows after the list's columns.
    details: Sequence[Any] = ()

    def get_fields(self, request: HttpRequest, obj: M | None = None) -> list[Any]:
        return [*self.list_display, *self.details]

    get_readonly_fields = get_fields

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[M], search_term: str
    ) -> tuple[QuerySet[M], bool]:
        """Keep the ids of a few results, so that the count and the page do not search again."""
        found, may_repeat = super().get_search_results(request, queryset, search_term)
        if not search_term:
            return found, may_repeat
        ids = list(found.order_by().values_list("pk", flat=True)[:FEW_ROWS])
        return (queryset.filter(pk__in=ids), False) if len(ids) < FEW_ROWS else (found, may_repeat)


class EditableAdmin(OfficerAdmin[M], LockingAdmin[M]):
    """Rows that officers add and edit. Actions hold the write lock, so must not call a venue."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return is_officer(request)

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return is_officer(request)

    def act_view(self, request: HttpRequest, object_id: str, name: str) -> HttpResponse:
        with lock_if_posted(request):
            return super().act_view(request, object_id, name)

    def run_action_on_missing_row(self, request: HttpRequest) -> HttpResponse:
        messages.info(request, f"This {self.opts.verbose_name} has been removed already.")
        return self._to_the_list()

    def run_action(
        self, request: HttpRequest, action: AdminAction[M], row: M, **context: Any
    ) -> HttpResponse:
        context |= self.changes_since_opened(request, row)
        if context["differences"]:
            form = AnswerForm(initial={"answer": request.POST.get("answer")})
            return self._ask(request, action, row, form, **context)
        return super().run_action(request, action, row, **context)
