"""Setting up the second factor, giving its code, and managing it."""

import base64
import secrets
from typing import Any

import segno
from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods
from django_otp.plugins.otp_totp.models import TOTPDevice

from sibyl.access import second_factor
from sibyl.access.encryption import current_keys, encrypt, unseal
from sibyl.access.middleware import PASSED_DEVICE
from sibyl.access.pages import PageRequest, page
from sibyl.access.repeated_forms import shows_secret
from sibyl.core.errors import Problem, TooMany
from sibyl.core.forms import show_problem

# In the session, so that nobody else with the password is shown the key that will be enrolled.
OFFERED_KEY = "second_factor_offered"


class CodeForm(forms.Form):
    code = forms.CharField(
        max_length=40,
        widget=forms.TextInput(
            {"autocomplete": "one-time-code", "autocapitalize": "none", "spellcheck": "false"}
        ),
    )


@page
@require_http_methods(["GET", "POST"])
def ask(request: PageRequest) -> HttpResponse:
    if not request.owes_second_factor:
        return redirect(_next(request))
    form, refusal = CodeForm(request.POST or None), None
    form.fields["code"].widget.attrs["autofocus"] = True
    if form.is_valid():
        try:
            _let_in(request, second_factor.verify(request.user, form.cleaned_data["code"]))
            return redirect(_next(request))
        except Problem as problem:
            refusal = problem
    return _render(request, "access/ask_code.html", form, refusal)


@page
@require_http_methods(["GET", "POST"])
def enrol(request: PageRequest) -> HttpResponse:
    if second_factor.device_of(request.user):
        return redirect("security")
    key = _offered_key(request)
    form, refusal = CodeForm(request.POST or None), None
    if form.is_valid():
        try:
            device, codes = second_factor.enrol(request.user, key=key, **form.cleaned_data)
            _let_in(request, device)
            return _show_once(request, codes, _next(request))
        except Problem as problem:
            refusal = problem
    qr = segno.make(TOTPDevice(user=request.user, key=key).config_url, micro=False)
    drawing = qr.svg_inline(scale=4, light="#fff", svgclass="qr", title="QR code of the key")
    letters = base64.b32encode(bytes.fromhex(key)).decode()
    in_fours = " ".join(letters[start : start + 4] for start in range(0, len(letters), 4))
    return _render(request, "access/enrol.html", form, refusal, drawing=drawing, key=in_fours)


@page
@require_http_methods(["GET", "POST"])
def overview(request: PageRequest) -> HttpResponse:
    user, form, refusal = request.user, CodeForm(request.POST or None), None
    if form.is_valid():
        try:
            if "remove" not in request.POST:
                codes = second_factor.renew_recovery_codes(user, **form.cleaned_data)
                return _show_once(request, codes, request.path)
            second_factor.remove(user, **form.cleaned_data)
            messages.info(request, "Your second factor is removed.")
            return redirect("security")
        except Problem as problem:
            refusal = problem
    context = {
        "is_enrolled": second_factor.device_of(user) is not None,
        "is_required": second_factor.is_required_of(user),
        "codes_left": user.recovery_codes.count(),
    }
    return _render(request, "access/security.html", form, refusal, **context)


def _offered_key(request: PageRequest) -> str:
    """The key for this session to enrol. Sessions are in the database, so it is encrypted too."""
    key = unseal(request.session.get(OFFERED_KEY, ""), current_keys())
    if key is None:
        key = secrets.token_bytes(20)
        request.session[OFFERED_KEY] = encrypt(key)
    return key.hex()


def _let_in(request: PageRequest, device: TOTPDevice) -> None:
    request.session.cycle_key()
    request.session.pop(OFFERED_KEY, None)
    request.session[PASSED_DEVICE] = device.pk
    request.owes_second_factor = False


def _next(request: PageRequest) -> str:
    wanted = request.GET.get("next", "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours else "/"


def _show_once(request: PageRequest, codes: list[str], then: str) -> HttpResponse:
    context = {"codes": codes, "then": then}
    return shows_secret(render(request, "access/recovery_codes.html", context))


def _render(
    request: PageRequest, template: str, form: CodeForm, refusal: Problem | None, **context: Any
) -> HttpResponse:
    if refusal:
        show_problem(form, refusal)
    status = refusal.status if refusal else 422 if form.errors else 200
    response = render(request, template, {"form": form, **context}, status=status)
    if isinstance(refusal, TooMany):
        response["Retry-After"] = refusal.retry_after_seconds
    return response
