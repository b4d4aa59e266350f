"""The page where people issue and revoke tokens."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import F, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from sibyl.access.models import Token, User
from sibyl.access.pages import PageRequest, page
from sibyl.access.repeated_forms import shows_secret
from sibyl.access.tokens import DEFAULT_DAYS, MAX_DAYS, issue_token, revoke_token
from sibyl.core.errors import Problem
from sibyl.core.forms import show_problem

PAGE_SIZE = 25
SCOPES = {
    "read": "read: look",
    "preview": "preview: draft orders",
    "confirm": "confirm: send and cancel",
    "risk": "risk: an officer's work",
}


class TokenForm(forms.Form):
    name = forms.CharField(max_length=60, widget=forms.TextInput({"placeholder": "What it is for"}))
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True), label="Acts as", empty_label=None
    )
    scopes = forms.MultipleChoiceField(
        choices=SCOPES, initial=["read"], widget=forms.CheckboxSelectMultiple({"class": "ticks"})
    )
    days = forms.IntegerField(
        label="Days until it expires", initial=DEFAULT_DAYS, min_value=1, max_value=MAX_DAYS
    )

    def __init__(self, issuer: User, data: Any) -> None:
        super().__init__(data, initial={"user": issuer})
        if not issuer.is_officer:
            del self.fields["user"]
            offered = [(scope, SCOPES[scope]) for scope in ("read", "preview")]
            self.fields["scopes"].widget.choices = offered


@page
@require_http_methods(["GET", "POST"])
def tokens(request: PageRequest) -> HttpResponse:
    form, secret = TokenForm(request.user, request.POST or None), None
    status = 422 if form.errors else 200
    if form.is_valid():
        terms: dict[str, Any] = {"user": request.user} | form.cleaned_data
        try:
            # Show the secret in this response, since a redirect would require storing it.
            secret = issue_token(**terms, actor=request.user)
            form = TokenForm(request.user, None)
        except Problem as problem:
            show_problem(form, problem)
            status = problem.status
    rows = _tokens_of(request.user).order_by(F("revoked_at").desc(nulls_first=True), "-expires_at")
    listed = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"form": form, "secret": secret, "tokens": listed}
    response = render(request, "access/tokens.html", context, status=status)
    return shows_secret(response) if secret else response


@page
@require_POST
def revoke(request: PageRequest, token_id: int) -> HttpResponse:
    revoke_token(get_object_or_404(_tokens_of(request.user), pk=token_id), actor=request.user)
    messages.info(request, "The token no longer works.")
    return redirect("tokens")


def _tokens_of(user: User) -> QuerySet[Token]:
    """Return the user's own tokens, and those they issued as an officer. The admin lists all."""
    issued = Q(issued_by=user.username) if user.is_officer else Q()
    return Token.objects.filter(Q(user=user) | issued).select_related("user")
