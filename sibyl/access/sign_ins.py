"""Sign-ins, lockouts and new passwords in the audit trail."""

from typing import Any

from axes.signals import user_locked_out
from django.contrib.auth import user_logged_in, user_logged_out, user_login_failed
from django.dispatch import receiver
from django.http import HttpRequest

from sibyl.access.lockouts import stored_name
from sibyl.access.models import User
from sibyl.core.audit import record
from sibyl.core.locks import write_lock


@receiver(user_logged_in)
def signed_in(request: HttpRequest, user: User, **kwargs: Any) -> None:
    _record("signed_in", user, request)


@receiver(user_logged_out)
def signed_out(request: HttpRequest, user: User | None, **kwargs: Any) -> None:
    if user:
        _record("signed_out", user, request)


@receiver(user_login_failed)
def sign_in_failed(request: HttpRequest, credentials: dict[str, str], **kwargs: Any) -> None:
    if not _was_locked_out_already(request):
        # Do not record an unknown username: it may be a password typed in the wrong field.
        user = _user_named(credentials.get("username", ""))
        _record("sign_in_failed", user or "(nobody)", request)


@receiver(user_locked_out)
def locked_out(request: HttpRequest, **kwargs: Any) -> None:
    if _was_locked_out_already(request):
        return
    credentials = getattr(request, "axes_credentials", None) or {}
    if user := _user_named(credentials.get("username", "")):
        _record("locked_out", user, request, alert=f"{user} is locked out after wrong passwords")


class PasswordAudit:
    """Audits password changes. It is a validator because Django notifies those of every change."""

    def validate(self, password: str, user: User | None = None) -> None:
        """Accept every password."""

    def get_help_text(self) -> str:
        return "The audit trail notes that your password changed."

    def password_changed(self, password: str, user: User) -> None:
        with write_lock():
            record("password_set", actor=user, subject=user)


def _was_locked_out_already(request: HttpRequest) -> bool:
    """Detect an attempt during a lockout. Auditing those would let anyone fill the disk."""
    was_counted = getattr(request, "axes_failures_since_start", None)
    return getattr(request, "axes_locked_out", False) and not was_counted


def _user_named(typed: str) -> User | None:
    return User.objects.filter(username=stored_name(typed)).first()


def _record(kind: str, who: object, request: HttpRequest | None, alert: str | None = None) -> None:
    address = request.META.get("REMOTE_ADDR") if request else None
    with write_lock():
        record(
            kind, actor=who, subject=f"{who} from {address or 'an unknown address'}", alert=alert
        )
