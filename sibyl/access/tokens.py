"""Bearer tokens: issuing them, and what each lets a request do."""

import hashlib
import secrets
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta

from django.db import DatabaseError
from django.http import HttpRequest
from django.utils import timezone
from ninja.security import HttpBearer
from pydantic import BaseModel

from sibyl.access import webhooks
from sibyl.access.directory import directory
from sibyl.access.models import Token, User, Webhook
from sibyl.core import sql
from sibyl.core.audit import record
from sibyl.core.errors import Conflict, Forbidden, Invalid
from sibyl.core.locks import quick_write, write_lock

ROLE_FOR_SCOPE = {
    "read": "trader or officer",
    "preview": "trader",
    "confirm": "trader",
    "risk": "officer",
}
DEFAULT_DAYS = 90
MAX_DAYS = 365
LAST_USE_PRECISION = timedelta(minutes=5)


class ApiRequest(HttpRequest):
    auth: Token


def scopes_within_roles(user: User) -> set[str]:
    scopes = {"read", "preview", "confirm"} if user.is_trader else set()
    return scopes | {"read", "risk"} if user.is_officer else scopes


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


def caller(request: ApiRequest, *any_of: str, query: BaseModel | None = None) -> User:
    """Return the token's owner, if the token has one of these scopes and their roles allow it.

    Also refuse parameters that `query` does not define, so a misspelt filter is not ignored.
    """
    user = require_scope(request.auth, *any_of)
    fields = type(query).model_fields if query else {}
    if unknown := sorted(set(request.GET) - {f.alias or name for name, f in fields.items()}):
        raise Invalid("invalid_input", f"{unknown[0][:50]}: There is no such parameter.")
    return user


def require_scope(token: Token, *any_of: str) -> User:
    if scopes_within_roles(token.user).intersection(token.scopes, any_of):
        return token.user
    if set(any_of).isdisjoint(token.scopes):
        raise Forbidden("scope_required", f"This needs a token with the scope {any_of[0]}.")
    raise Forbidden("role_required", f"This needs the role {ROLE_FOR_SCOPE[any_of[0]]}.")


def require_officer(user: User) -> User:
    if not user.is_officer:
        raise Forbidden("role_required", "Only a risk officer can do this.")
    return user


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        if found := _working_token(digest=digest_of(token)):
            _note_use(found)
        return found


def may_still_read(token_id: int) -> bool:
    """For a request that stays open, whose token or user may have lost its rights since."""
    token = _working_token(id=token_id)
    return token is not None and "read" in scopes_within_roles(token.user)


def _working_token(**unique_columns: object) -> Token | None:
    found = sql.row_where(Token, **unique_columns)
    if found is None or not found.works:
        return None
    found.user = directory().user(found.user_id)
    return found if found.user.is_active else None


def _note_use(token: Token) -> None:
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at >= LAST_USE_PRECISION:
        # Ignore a failed write, so that reads still work when the disk is full.
        with suppress(DatabaseError), quick_write(f"token:{token.pk}"):
            Token.objects.filter(pk=token.pk).update(last_used_at=now)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
