from typing import Any

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRefresh

from sibyl.access import second_factor
from sibyl.access.pages import PageRequest
from sibyl.environment import is_loopback

# Session key for the id of the TOTP device that the session verified. After a new device is
# enrolled, every other session must enter a code again.
PASSED_DEVICE = "second_factor"
# These paths do not authenticate by session.
SESSIONLESS = ("/api/", "/binance/", "/signals/", "/healthz")
BEFORE_THE_CODE = ("sign-in", "sign-out", "set-password")


class SecondFactorGuard(MiddlewareMixin):
    """Enforces the second factor before every view, so no new page or sign-in method skips it."""

    def process_view(self, request: PageRequest, *args: Any) -> HttpResponse | None:
        if request.path_info.startswith(SESSIONLESS) or not request.user.is_authenticated:
            return None
        step = _step_owed(request)
        request.owes_second_factor = step is not None
        here = request.resolver_match and request.resolver_match.view_name
        if step is None or here in (step, *BEFORE_THE_CODE):
            return None
        if request.htmx:
            return HttpResponseClientRefresh()
        # Return to the same URL only after a GET: a form's URL may accept only POST.
        return redirect_to_login(request.get_full_path() if request.method == "GET" else "/", step)


def _step_owed(request: PageRequest) -> str | None:
    if device := second_factor.device_of(request.user):
        return None if request.session.get(PASSED_DEVICE) == device.pk else "ask-code"
    return "enrol" if second_factor.is_required_of(request.user) else None


class ReportDroppedForm(MiddlewareMixin):
    """Says that a form was not carried out, when it leads to the sign-in page instead."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        target = response.get("Location", "")
        if request.method == "POST" and "?" in target:
            doors = map(reverse, ("sign-in", "admin:login", "ask-code", "enrol"))
            here = request.resolver_match and request.resolver_match.view_name
            if target.partition("?")[0] in doors and here not in (*BEFORE_THE_CODE, "ask-code"):
                detail = "Nothing was done, as you must sign in first. Then send the form again."
                messages.warning(request, detail)
        return response


class PlainOnLoopback(MiddlewareMixin):
    """Exempts loopback requests from the HTTPS redirect, which Django can waive only by path.

    They are marked secure until the redirect is decided, and unmarked before the CSRF check.
    """

    HEADER = "HTTP_X_FORWARDED_PROTO"
    MARK = "https, loopback"

    def process_request(self, request: HttpRequest) -> None:
        host, _ = split_domain_port(request.META.get("HTTP_HOST", ""))
        if is_loopback(host.strip("[]")):
            request.META.setdefault(self.HEADER, self.MARK)

    def process_view(self, request: HttpRequest, *args: Any) -> None:
        if request.META.get(self.HEADER) == self.MARK:
            del request.META[self.HEADER]
