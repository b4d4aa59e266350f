from collections.abc import Collection

from django.contrib.auth.tokens import default_token_generator
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from sibyl.access.lockouts import clear_lockout, stored_name
from sibyl.access.models import User
from sibyl.access.second_factor import clear_second_factor
from sibyl.access.tokens import revoke_if_no_longer_officer
from sibyl.core.audit import record, record_change, stored_values
from sibyl.core.errors import Invalid
from sibyl.core.locks import write_lock

ROLES = ("trader", "officer")
SHELL = "(shell)"


def user_named(name: str) -> User:
    try:
        return User.objects.get_by_natural_key(name)
    except User.DoesNotExist:
        raise Invalid("unknown_user", f"There is no user named “{name}”.") from None


def other_officers(user: User) -> QuerySet[User]:
    return User.objects.filter(is_officer=True, is_active=True).exclude(pk=user.pk)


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
        # A new password hash ends the user's sessions and earlier links.
        user.set_unusable_password()
        user.full_clean()
        user.save()
        record_change("user_changed", user, actor=SHELL, before=before)
        revoke_if_no_longer_officer(user, actor=SHELL)
        record("password_reset", actor=SHELL, subject=user)
        clear_second_factor(user, actor=SHELL)
        clear_lockout(user, actor=SHELL)
    return user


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
