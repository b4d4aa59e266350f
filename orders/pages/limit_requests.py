"""The limit request page: the trader requests an increase on it, and an officer answers."""

from datetime import timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from orders.controls import limit_requests
from orders.controls.limit_increases import increase_needed, refusals_of_limits
from orders.lifecycle.selectors import visible_order
from orders.models import LimitRequest, Order
from riskguard.engine.limit_table import LIMITS, Unit
from riskguard.models import Limit
from riskguard.models.limit_fields import NOT_NEGATIVE
from riskguard.policy.labels import shown, unit_of
from riskguard.policy.selectors import profile_of
from sibyl.access.models import User
from sibyl.access.pages import PageRequest, page
from sibyl.access.users import other_officers
from sibyl.core.errors import Problem
from sibyl.core.locks import write_lock

MINUTES = {15: "15 minutes", 60: "1 hour", 240: "4 hours", 1440: "24 hours", 10080: "7 days"}


class AskForm(forms.Form):
    reason = forms.CharField(max_length=500, widget=forms.TextInput({"autocomplete": "off"}))


class GrantForm(AskForm):
    minutes = forms.TypedChoiceField(label="Ends after", choices=MINUTES, coerce=int, initial=60)

    def __init__(self, data: Any, asked: dict[str, Any], currency: str, reason: str) -> None:
        super().__init__(data, initial=asked | {"reason": reason})
        self.amounts = [name for name in asked if LIMITS[name].unit is not Unit.SWITCH]
        for name in self.amounts:
            label = ", in ".join(filter(None, (LIMITS[name].label, unit_of(name, currency))))
            self.fields[name] = forms.fields_for_model(Limit, [name])[name]
            self.fields[name].label, self.fields[name].required = label, True
            self.fields[name].validators.append(NOT_NEGATIVE)
        self.order_fields([*self.amounts, "minutes"])

    @property
    def is_declined(self) -> bool:
        return "decline" in self.data

    def clean(self) -> None:
        # A decline needs only its reason.
        if self.is_declined:
            for name in [*self.amounts, "minutes"]:
                self.errors.pop(name, None)


@page
@require_http_methods(["GET", "POST"])
def request_page(request: PageRequest, order_id: UUID) -> HttpResponse:
    user, order = request.user, visible_order(request.user, order_id)
    asked = LimitRequest.objects.filter(order=order).first()
    is_own = order.trader == user
    if not (asked or is_own):
        return redirect(order)
    limits = asked.limits if asked else increase_needed(order)
    currency = profile_of(order.account).currency
    form: AskForm | None = None
    if user.is_officer and not (is_own and other_officers(user).exists()):
        reason = f"For my own order: {order}" if is_own else ""
        form = GrantForm(request.POST or None, limits, currency, reason)
    elif asked is None:
        form = AskForm(request.POST or None)
    if form and form.is_valid():
        try:
            _carry_out(user, order, form)
            return redirect(
                "draft" if is_own and isinstance(form, GrantForm) else "limit-request", order.pk
            )
        except Problem as problem:
            form.add_error(None, problem.detail)
            asked = LimitRequest.objects.filter(order=order).first()
    if asked and form:
        try:
            limit_requests.require_waiting(asked)
        except Problem as problem:
            if form.is_bound:
                messages.error(request, f"Your answer was not saved. {problem.detail}")
                return redirect(asked)
            form = None
    context = {
        "order": order,
        "account": order.account,
        "asked": asked,
        "end_reason": asked and limit_requests.end_reason(asked),
        "form": form,
        "may_grant": isinstance(form, GrantForm),
        "refusals": refusals_of_limits(order),
        "lines": [
            (LIMITS[name].label, shown(value), unit_of(name, currency))
            for name, value in limits.items()
        ],
    }
    return render(
        request, "orders/limit_request.html", context, status=422 if form and form.errors else 200
    )


def _carry_out(user: User, order: Order, form: AskForm) -> None:
    given, reason = form.cleaned_data, form.cleaned_data["reason"]
    with write_lock():
        asked = LimitRequest.objects.filter(order=order).first()
        asked = asked or limit_requests.request_increase(trader=user, order=order, reason=reason)
        if not isinstance(form, GrantForm) or _is_second_click(user, asked, form):
            return
        if form.is_declined:
            limit_requests.decline_increase(officer=user, request=asked, reason=reason)
            return
        limit_requests.grant_increase(
            officer=user,
            request=asked,
            reason=reason,
            expires_at=timezone.now() + timedelta(minutes=given["minutes"]),
            instead={name: given[name] for name in form.amounts},
        )


def _is_second_click(user: User, asked: LimitRequest, form: GrantForm) -> bool:
    given = form.cleaned_data
    if (asked.officer, asked.answer) != (user, given["reason"]):
        return False
    if form.is_declined:
        return asked.state == LimitRequest.State.DECLINED
    if asked.expires_at is None:
        return False
    time_left = asked.expires_at - timezone.now()
    has_same_end = abs(timedelta(minutes=given["minutes"]) - time_left) < timedelta(minutes=1)
    return has_same_end and all(Decimal(asked.limits[n]) == given[n] for n in form.amounts)
