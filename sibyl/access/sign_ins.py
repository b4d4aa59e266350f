"""Sign-ins in the audit trail."""

from typing import Any

from django.contrib.auth import user_logged_in, user_logged_out, user_login_failed
from django.dispatch import receiver
from django.http import HttpRequest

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
    # A name that is nobody's may be a password typed in the wrong field.
    user = User.objects.filter(username=credentials.get("username", "").strip().lower()).first()
    _record("sign_in_failed", user or "(nobody)", request)


def _record(kind: str, who: object, request: HttpRequest | None) -> None:
    address = request.META.get("REMOTE_ADDR") if request else None
    with write_lock():
        record(kind, actor=who, subject=f"{who} from {address or 'an unknown address'}")
