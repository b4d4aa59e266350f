"""Webhooks, and the outcome of each delivery."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from sibyl.access import webhooks
from sibyl.access.backoffice import (
    AdminAction,
    RecordAdmin,
    admin_page,
    admin_url,
    is_officer,
    officer_of,
)
from sibyl.access.models import User, Webhook, WebhookDelivery
from sibyl.access.repeated_forms import shows_secret
from sibyl.core.errors import Problem
from sibyl.core.forms import show_problem
from sibyl.core.models import EventType

TEMPLATE = "admin/add_webhook.html"


class WebhookForm(forms.Form):
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"),
        help_text="The webhook gets the events that this user may see.",
    )
    url = forms.CharField(
        label="URL",
        max_length=500,
        widget=forms.TextInput({"class": "vLargeTextField", "placeholder": "https://"}),
    )
    types = forms.MultipleChoiceField(
        choices=EventType.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked, it gets every type.",
    )


def _switch_on(officer: User, webhook: Webhook, answer: str) -> str:
    if webhooks.switch_on(webhook, officer=officer):
        return "The webhook goes on from where it stopped."
    return "The events that it missed have been dropped, so the webhook goes on from now."


def _switch_off(officer: User, webhook: Webhook, answer: str) -> str:
    webhooks.switch_off(webhook, f"{officer} switched it off.", actor=officer)
    return "The webhook is switched off."


def _failing_delivery(webhook: Webhook) -> WebhookDelivery | None:
    return webhook.deliveries.filter(event_id__gt=webhook.cursor, is_delivered=False).last()


@admin.register(Webhook)
class WebhookAdmin(RecordAdmin[Webhook]):
    list_display = ["id", "user", "url", "event_types", "state"]
    details = ["enabled_by", "created_at"]
    row_actions = [
        AdminAction("off", "Switch off", _switch_off, applies=lambda webhook: webhook.is_on),
        AdminAction("on", "Switch on", _switch_on, applies=lambda webhook: not webhook.is_on),
        AdminAction(
            "retry",
            "Retry now",
            _switch_on,
            applies=lambda webhook: webhook.is_on and bool(_failing_delivery(webhook)),
        ),
    ]

    def event_types(self, webhook: Webhook) -> str:
        return ", ".join(webhook.types) or "All"

    def state(self, webhook: Webhook) -> str:
        if not webhook.is_on:
            return f"Off. {webhook.why_off}"
        if failing := _failing_delivery(webhook):
            return f"Failing. {failing.outcome} Next try: {webhook.next_attempt_at:%H:%M:%S} UTC."
        return "On"

    def links(self, row: Webhook) -> list[tuple[str, str]]:
        query = {"webhook__id__exact": row.pk}
        return [("Deliveries", reverse("admin:access_webhookdelivery_changelist", query=query))]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return is_officer(request)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        officer = officer_of(request)
        form = WebhookForm(request.POST if request.method == "POST" else None)
        if form.is_valid():
            try:
                webhook, secret = webhooks.add_webhook(officer=officer, **form.cleaned_data)
            except Problem as problem:
                show_problem(form, problem)
            else:
                shown = {"webhook": webhook, "secret": secret, "its_page": admin_url(webhook)}
                return shows_secret(admin_page(request, TEMPLATE, "Webhook added", **shown))
        return admin_page(request, TEMPLATE, "Add webhook", form=form)


@admin.register(WebhookDelivery)
class DeliveryAdmin(RecordAdmin[WebhookDelivery]):
    list_display = [
        "tried_at",
        "webhook",
        "event_id",
        "type",
        "is_delivered",
        "attempts",
        "outcome",
    ]
    list_filter = ["is_delivered", "webhook"]
    list_select_related = ["webhook__user"]
    ordering = ["-id"]
