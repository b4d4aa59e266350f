"""Hooks for django-axes, which locks a username out after repeated wrong passwords.

The browsers in which a user has signed in have a count of their own, so that a stranger cannot
lock them out. They share that count, so a stolen cookie buys only one more set of guesses.
"""

from datetime import timedelta
from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.deprecation import MiddlewareMixin

from sibyl.access.middleware import BEFORE_THE_CODE
from sibyl.access.models import User
from sibyl.access.pages import PageRequest
from sibyl.core.audit import record

REMEMBER_BROWSER_FOR = timedelta(days=365)


class RememberBrowser(MiddlewareMixin):
    """Gives a cookie to a browser whose user has passed every step of the sign-in."""

    def process_response(self, request: PageRequest, response: HttpResponse) -> HttpResponse:
        # The guard judged the user who made the request. These pages can sign in another.
        if request.resolver_match and request.resolver_match.view_name in BEFORE_THE_CODE:
            return response
        is_in = not getattr(request, "owes_second_factor", True) and request.user.is_authenticated
        if is_in and not _is_known_browser(request, request.user):
            response.set_cookie(
                *_cookie_of(request.user),
                max_age=REMEMBER_BROWSER_FOR,
                secure=settings.SESSION_COOKIE_SECURE,
                httponly=True,
                samesite="Lax",
            )
        return response


def stored_name(typed: str) -> str:
    """Normalise a typed username to the form in which it is stored."""
    return User.normalize_username(typed).strip().lower()


def name_tried(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    name = stored_name((credentials or request.POST).get("username") or "")
    user = User.objects.filter(username=name).first()
    return _counted_as(name, is_known_browser=bool(user and _is_known_browser(request, user)))


def locked_out_page(request: HttpRequest, response: object, credentials: object) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    page = render(request, "access/locked_out.html", {"minutes": seconds // 60}, status=429)
    page["Retry-After"] = seconds
    return page


def clear_lockout(user: User, *, actor: object) -> None:
    counts = [_counted_as(user.username, is_known_browser=known) for known in (False, True)]
    deleted, _ = AccessAttempt.objects.filter(username__in=counts).delete()
    if deleted:
        record("lockout_cleared", actor=actor, subject=user)


def _cookie_of(user: User) -> tuple[str, str]:
    """The cookie's name and value. A new password makes every earlier value worthless."""
    proof = salted_hmac(f"{__name__}.cookie", f"{user.pk}:{user.password}", algorithm="sha256")
    return f"sibyl_browser_{user.pk}", proof.hexdigest()


def _is_known_browser(request: HttpRequest, user: User) -> bool:
    name, value = _cookie_of(user)
    return constant_time_compare(request.COOKIES.get(name, ""), value)


def _counted_as(name: str, *, is_known_browser: bool) -> str:
    """Hash the typed username, which may be a password entered in the wrong field.

    Unknown usernames are locked out too, or a lockout would reveal which ones exist.
    """
    digest = salted_hmac(__name__, name, algorithm="sha256").hexdigest()
    return f"{digest}:known" if is_known_browser else digest
