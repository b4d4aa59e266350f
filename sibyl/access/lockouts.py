"""Hooks for django-axes, which locks a username out after repeated wrong passwords."""

from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.crypto import salted_hmac

from sibyl.access.models import User
from sibyl.core.audit import record


def stored_name(typed: str) -> str:
    """Normalise a typed username to the form in which it is stored."""
    return User.normalize_username(typed).strip().lower()


def name_tried(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    return _counted_as((credentials or request.POST).get("username") or "")


def locked_out_page(request: HttpRequest, response: object, credentials: object) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    page = render(request, "access/locked_out.html", {"minutes": seconds // 60}, status=429)
    page["Retry-After"] = seconds
    return page


def clear_lockout(user: User, *, actor: object) -> None:
    deleted, _ = AccessAttempt.objects.filter(username=_counted_as(user.username)).delete()
    if deleted:
        record("lockout_cleared", actor=actor, subject=user)


def _counted_as(typed: str) -> str:
    """Hash the typed username, which may be a password entered in the wrong field.

    Unknown usernames are locked out too, or a lockout would reveal which ones exist.
    """
    return salted_hmac(__name__, stored_name(typed), algorithm="sha256").hexdigest()
