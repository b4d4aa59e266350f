"""Carry out a form once, however often the browser posts it.

Django masks the CSRF token anew on every page, so two posts with the same address and body come
from one page: a double click or a reload. The repeat gets the first post's response, with its
cookies, since the browser has usually dropped that response.

Only a redirect, or a page marked by `shows_secret`, counts as done. After any other response, such
as a form with errors, the same post runs again.
"""

import base64
import json
import threading
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib import messages
from django.db import DatabaseError
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.crypto import salted_hmac

from sibyl.access.models import FormSubmission
from sibyl.core.connections import release_connection
from sibyl.core.locks import quick_write
from sibyl.core.middleware import Handler

# How long a response is given again. It is short, as its message may soon be out of date.
REPEAT_WINDOW = timedelta(seconds=10)
# How long a form that showed a secret is refused. Its session has ended long before.
REMEMBER_FOR = timedelta(days=30)
# A repeat holds a thread while it waits for the first post, so few may wait, and not for long.
MAX_WAITING, WAIT_SECONDS, POLL_SECONDS = 4, 5, 0.05
# A post that has not finished by now has died, so it may be made again.
ABANDONED_AFTER = timedelta(minutes=2)
# Freezing again is harmless, and must work even if the first freeze was lifted a moment ago.
FREEZE_FORMS = ("/admin/", "/admin/riskguard/freeze/add/")
LOCK = "forms"

_waiting = threading.BoundedSemaphore(MAX_WAITING)


def shows_secret(response: HttpResponse) -> HttpResponse:
    """Mark a page that shows a new secret, so that reloading it never makes another."""
    response.shows_secret = True  # type: ignore[attr-defined]
    return response


class OncePerForm:
    """It must come before the session middleware, to see the cookies that a response sets."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if not _is_page_form(request):
            return self.get_response(request)
        submission = Submission(request)
        try:
            earlier = submission.claim()
            if earlier and not earlier.finished_at:
                submission.wait()
                earlier = submission.claim()
        except DatabaseError:
            # Never stand between a person and a cancel. The view reports its own failure to write.
            return self.get_response(request)
        if earlier and earlier.sealed_response and (repeated := submission.response_of(earlier)):
            return repeated
        if earlier:
            request.earlier_submission = earlier  # type: ignore[attr-defined]
            return self.get_response(request)
        response = self.get_response(request)
        with suppress(DatabaseError):
            submission.finish(response)
        return response

    def process_view(self, request: HttpRequest, *args: Any) -> HttpResponse | None:
        """Stop a repeat that has no response to get. By now it has a session and messages."""
        earlier = getattr(request, "earlier_submission", None)
        if earlier is None:
            return None
        if earlier.finished_at is None:
            return render(request, "access/still_working.html", status=409)
        messages.info(request, "You sent this form already, so nothing was done again.")
        return redirect(request.path)


class Submission:
    def __init__(self, request: HttpRequest) -> None:
        posted = request.get_full_path().encode() + b"\n" + request.body
        self.digest = _keyed("digest", posted).hex()
        self.browser = _keyed("browser", request.COOKIES[settings.CSRF_COOKIE_NAME]).hex()
        self.cipher = Fernet(base64.urlsafe_b64encode(_keyed("response", posted)))
        self.cookies = [request.COOKIES.get(name, "") for name in _own_cookies()]
        self.row = FormSubmission.objects.filter(pk=self.digest)

    def claim(self) -> FormSubmission | None:
        """Return the earlier submission of this form, or else record this as the first."""
        rows = FormSubmission.objects.all()
        with quick_write(LOCK):
            now = timezone.now()
            died = Q(finished_at=None, started_at__lt=now - ABANDONED_AFTER)
            rows.filter(died | Q(started_at__lt=now - REMEMBER_FOR)).delete()
            _drop_responses(
                rows.exclude(finished_at__range=(now - REPEAT_WINDOW, now + REPEAT_WINDOW))
            )
            if earlier := self.row.first():
                return earlier
            # This form may undo the browser's last one, as a lift undoes a freeze.
            _drop_responses(rows.filter(browser=self.browser))
            rows.create(digest=self.digest, browser=self.browser)
        return None

    def wait(self) -> None:
        if not _waiting.acquire(blocking=False):
            return
        try:
            deadline = time.monotonic() + WAIT_SECONDS
            while self.row.filter(finished_at=None).exists() and time.monotonic() < deadline:
                release_connection()
                time.sleep(POLL_SECONDS)
        finally:
            _waiting.release()

    def finish(self, response: HttpResponse) -> None:
        showed_secret = getattr(response, "shows_secret", False)
        with quick_write(LOCK):
            if showed_secret or response.has_header("Location"):
                self.row.update(
                    finished_at=timezone.now(),
                    sealed_response=self._sealed(response),
                    showed_secret=showed_secret,
                )
            else:
                self.row.delete()

    def response_of(self, earlier: FormSubmission) -> HttpResponse | None:
        """None for another browser: this one has the cookies of before or after that response."""
        sealed = json.loads(self.cipher.decrypt(earlier.sealed_response))
        status, headers, cookies, text, before = sealed
        given = {name: value for name, value, _ in cookies}
        after = [given.get(name, old) for name, old in zip(_own_cookies(), before, strict=True)]
        if self.cookies not in (before, after):
            return None
        response = HttpResponse(text, status=status, headers=headers)
        if "Location" in headers:
            response = HttpResponseRedirect(headers["Location"], status=status, headers=headers)
        for name, value, attributes in cookies:
            response.cookies[name] = value
            response.cookies[name].update(attributes)
        return response

    def _sealed(self, response: HttpResponse) -> str:
        cookies = [(name, each.value, dict(each)) for name, each in response.cookies.items()]
        parts = [response.status_code, dict(response.headers), cookies, response.content.decode()]
        return self.cipher.encrypt(json.dumps([*parts, self.cookies]).encode()).decode()


def _own_cookies() -> tuple[str, str]:
    return settings.CSRF_COOKIE_NAME, settings.SESSION_COOKIE_NAME


def _is_page_form(request: HttpRequest) -> bool:
    return (
        request.method == "POST"
        and request.path not in FREEZE_FORMS
        and request.content_type == "application/x-www-form-urlencoded"
        and settings.CSRF_COOKIE_NAME in request.COOKIES
        # Refresh and Pause, which HTMX posts without leaving the page, are meant to be repeated.
        and "HX-Request" not in request.headers
        # A script that copies the token from the cookie sends the same one with every post.
        and len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH
    )


def _drop_responses(rows: QuerySet[FormSubmission]) -> None:
    finished = rows.exclude(finished_at=None)
    finished.filter(showed_secret=False).delete()
    finished.exclude(sealed_response="").update(sealed_response="")


def _keyed(purpose: str, value: str | bytes) -> bytes:
    return salted_hmac(f"{__name__}.{purpose}", value, algorithm="sha256").digest()
