"""Adding users, and resetting how they sign in.

Whoever holds a user's password link can become that user. So every invitation, reset and change of
role raises an alert, and shows on the officers' home page.
"""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.tokens import default_token_generator
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from sibyl.access.lockouts import clear_lockout, stored_name
from sibyl.access.models import User
from sibyl.access.second_factor import clear_second_factor
from sibyl.access.tokens import revoke_if_no_longer_officer, revoke_token
from sibyl.core.audit import record, record_change, stored_values
from sibyl.core.errors import Conflict, Forbidden, Invalid
from sibyl.core.locks import needs_write_lock, write_lock
from sibyl.core.models import Alert, AuditEvent

ROLES = ("trader", "officer")
SHELL = "(shell)"
POWERS = ("is_active", "is_trader", "is_officer", "is_superuser")
USER_EVENTS = ("user_invited", "user_changed", "password_reset", "second_factor_removed")
LINK_EVENTS = ("user_invited", "password_reset")
SHOW_CHANGES_FOR = timedelta(days=14)


def user_named(name: str) -> User:
    try:
        return User.objects.get_by_natural_key(name)
    except User.DoesNotExist:
        raise Invalid("unknown_user", f"There is no user named “{name}”.") from None


def other_officers(user: User) -> QuerySet[User]:
    return User.objects.filter(is_officer=True, is_active=True).exclude(pk=user.pk)


def require_superuser(user: User) -> User:
    """Ask the database, so that two superusers cannot each remove the other at the same time."""
    if not User.objects.filter(pk=user.pk, is_active=True, is_superuser=True).exists():
        raise Forbidden("role_required", "Only a superuser can manage users.")
    return user


def add_user(name: str, roles: Collection[str], *, superuser: bool = False) -> User:
    """Create or reset a user. Without roles, a new user is a trader and others keep their roles."""
    name = stored_name(name)
    with write_lock():
        user = User.objects.filter(username=name).first() or User(username=name, is_trader=True)
        before = stored_values(user)
        if roles:
            user.is_trader, user.is_officer = "trader" in roles, "officer" in roles
        user.is_superuser |= superuser
        user.is_active = True
        user.set_unusable_password()
        user.full_clean()
        user.save()
        record_user_change(user, actor=SHELL, before=before)
        _clear_password(user, actor=SHELL)
        clear_second_factor(user, actor=SHELL)
    return user


def invite_user(*, name: str, roles: Collection[str], superuser: User) -> User:
    """Create a user who has no password yet. `roles` may include "superuser"."""
    user = User(username=stored_name(name), **{f"is_{role}": True for role in roles})
    user.set_unusable_password()
    with write_lock():
        require_superuser(superuser)
        if User.objects.filter(username=user.username).exists():
            raise Conflict("user_exists", f"The user {user} exists already.", field="name")
        user.full_clean()
        user.save()
        alert = f"{superuser} invited {user} as {user.roles_in_words}"
        record(
            "user_invited", actor=superuser, subject=user, after=stored_values(user), alert=alert
        )
    return user


def reset_password(*, user: User, superuser: User) -> None:
    """Clear the password, and keep the second factor. `password_path` then gives a new link."""
    with write_lock():
        _require_resettable(user, superuser)
        _clear_password(user, actor=superuser, alert=f"{superuser} reset the password of {user}")


def reset_second_factor(*, user: User, superuser: User) -> None:
    with write_lock():
        _require_resettable(user, superuser)
        alert = f"{superuser} reset the second factor of {user}"
        if not clear_second_factor(user, actor=superuser, alert=alert):
            raise Conflict("not_enrolled", f"{user} has no second factor.")
        # Otherwise a session that is waiting for a code, or is on the lost phone, would be in.
        _end_sessions(user)


def unlock(*, user: User, superuser: User) -> None:
    with write_lock():
        _require_resettable(user, superuser)
        clear_lockout(user, actor=superuser)


@needs_write_lock
def record_user_change(user: User, *, actor: object, before: dict[str, Any]) -> None:
    """Audit a saved user, and end whatever access the change takes away."""
    changed = {name for name in POWERS if before and before[name] != getattr(user, name)}
    alert = None
    if changed and isinstance(actor, User):
        alert = f"{actor} made {user} {user.roles_in_words if user.is_active else 'inactive'}"
    record_change("user_changed", user, actor=actor, before=before, alert=alert)
    revoke_if_no_longer_officer(user, actor=actor)
    if changed:
        # It was issued for other powers.
        _end_link(user)
    if changed and before["is_superuser"] and not (user.is_active and user.is_superuser):
        _end_links_issued_by(user)
    # On reactivation too, as earlier releases left an inactive user's tokens unrevoked.
    if "is_active" in changed:
        for token in user.tokens.filter(revoked_at=None):
            revoke_token(token, actor=actor)
        _end_sessions(user)


def recent_user_changes() -> QuerySet[Alert]:
    """What superusers have lately done to other people's access, for every officer to see."""
    alerts = Alert.objects.filter(
        event__at__gte=timezone.now() - SHOW_CHANGES_FOR, event__kind__in=USER_EVENTS
    )
    return alerts.select_related("event").order_by("-pk")


def owner_awaiting_password() -> User | None:
    """Return the owner if they have yet to set a password. Create them if there are no users."""
    with write_lock():
        if not User.objects.exists():
            return add_user("owner", ROLES, superuser=True)
    owner = User.objects.filter(username="owner", is_active=True, last_login=None).first()
    return owner if owner and not owner.has_usable_password() else None


def password_path(user: User) -> str:
    """Return the path of a single-use link for setting a password, valid for a day."""
    user_id = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("set-password", args=[user_id, default_token_generator.make_token(user)])


def _require_resettable(user: User, superuser: User) -> None:
    require_superuser(superuser)
    user.refresh_from_db()
    # A stolen session must not get around the current password or code.
    if user == superuser:
        raise Forbidden("not_yours", "Change your own password and second factor under Security.")
    if not user.is_active:
        raise Conflict("user_inactive", f"{user} is inactive. Make them active first.")


def _clear_password(user: User, *, actor: object, alert: str | None = None) -> None:
    # A new password hash ends the user's sessions and earlier links.
    user.set_unusable_password()
    user.save(update_fields=["password"])
    record("password_reset", actor=actor, subject=user, alert=alert)
    clear_lockout(user, actor=actor)


def _end_link(user: User) -> None:
    """End the user's link with a new hash. A user who has a password has no link."""
    if not user.has_usable_password():
        user.set_unusable_password()
        user.save(update_fields=["password"])


def _end_links_issued_by(issuer: User) -> None:
    """The issuer has seen those links, and could otherwise still become those users."""
    # Twice a link's life, as a link is made a moment after its event.
    since = timezone.now() - 2 * timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT)
    events = AuditEvent.objects.filter(at__gte=since, kind__in=LINK_EVENTS).order_by("pk")
    # Only a user's latest link works.
    latest_issuers = dict(events.values_list("subject", "actor"))
    names = [name for name, actor in latest_issuers.items() if actor == issuer.username]
    for user in User.objects.filter(username__in=names):
        _end_link(user)


def _end_sessions(user: User) -> None:
    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()
