"""Issuing and revoking API tokens."""

import hashlib
import secrets
from collections.abc import Collection
from datetime import timedelta

from django.utils import timezone

from sibyl.access import webhooks
from sibyl.access.models import Token, User, Webhook
from sibyl.access.roles import ROLE_FOR_SCOPE, scopes_within_roles
from sibyl.core.audit import record
from sibyl.core.errors import Conflict, Forbidden, Invalid
from sibyl.core.locks import write_lock

DEFAULT_DAYS = 90
MAX_DAYS = 365


def issue_token(
    user: User, scopes: Collection[str], *, actor: object, name: str = "", days: int = DEFAULT_DAYS
) -> str:
    """Return the new token; only its digest is stored. A non-User `actor` means the shell."""
    if isinstance(actor, User):
        _check_issuer(actor, user, scopes)
    if not user.is_active:
        raise Conflict("user_inactive", f"{user} is inactive, so a token would not work.")
    if not 1 <= days <= MAX_DAYS:
        raise Invalid("invalid_input", f"A token lasts from 1 to {MAX_DAYS} days.", field="days")
    if not scopes or not set(scopes) <= ROLE_FOR_SCOPE.keys():
        raise Invalid("unknown_scope", f"Choose scopes among {', '.join(ROLE_FOR_SCOPE)}.")
    for scope in sorted(set(scopes) - scopes_within_roles(user)):
        detail = f"The scope {scope} needs the role {ROLE_FOR_SCOPE[scope]}, which {user} lacks."
        raise Forbidden("role_required", detail)
    secret = f"sibyl_{secrets.token_urlsafe(32)}"
    expires_at = timezone.now() + timedelta(days=days)
    terms = {"name": name.strip(), "scopes": sorted(set(scopes)), "expires_at": expires_at}
    token = Token(user=user, digest=digest_of(secret), issued_by=str(actor), **terms)
    token.clean_fields()
    # Raise an alert, because such a token lets the issuer act under another user's name.
    is_for_another = isinstance(actor, User) and actor != user
    alert = f"{actor} issued a token for {user}" if is_for_another else None
    with write_lock():
        token.save()
        record("token_issued", actor=actor, subject=token, after=terms, alert=alert)
    return secret


def _check_issuer(issuer: User, owner: User, scopes: Collection[str]) -> None:
    if not issuer.is_officer and (issuer != owner or "confirm" in scopes):
        detail = "Only a risk officer can issue the scope confirm, or a token for someone else."
        raise Forbidden("role_required", detail)
    # With another officer's risk token, one officer could do what requires two.
    if issuer != owner and "risk" in scopes:
        raise Forbidden("not_yours", "Only its own user can issue a token with the scope risk.")


def revoke_token(token: Token, *, actor: object) -> None:
    with write_lock():
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
            record("token_revoked", actor=actor, subject=token)


def revoke_if_no_longer_officer(issuer: User, *, actor: object) -> None:
    """Revoke the tokens and switch off the webhooks that a former officer made for other users.

    The issuer could otherwise go on acting as those users, or seeing their orders.
    """
    if not (issuer.is_active and issuer.is_officer):
        for token in Token.objects.filter(issued_by=issuer.username).exclude(user=issuer):
            revoke_token(token, actor=actor)
        for webhook in Webhook.objects.filter(enabled_by=issuer.username).exclude(user=issuer):
            webhooks.switch_off(webhook, f"{issuer} is no longer an officer.", actor=actor)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
