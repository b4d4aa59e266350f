"""Bearer tokens: issuing them, and what each lets a request do."""

import hashlib
import secrets
from collections.abc import Collection

from django.http import HttpRequest
from django.utils import timezone
from ninja.security import HttpBearer
from pydantic import BaseModel

from sibyl.access.models import Token, User
from sibyl.core.audit import record
from sibyl.core.errors import Forbidden, Invalid
from sibyl.core.locks import write_lock

ROLE_FOR_SCOPE = {
    "read": "trader or officer",
    "preview": "trader",
    "confirm": "trader",
    "risk": "officer",
}


class ApiRequest(HttpRequest):
    auth: Token


def scopes_within_roles(user: User) -> set[str]:
    scopes = {"read", "preview", "confirm"} if user.is_trader else set()
    return scopes | {"read", "risk"} if user.is_officer else scopes


def issue_token(user: User, scopes: Collection[str], *, actor: object) -> str:
    """Return the new token. Only its digest is kept."""
    if not scopes or not set(scopes) <= ROLE_FOR_SCOPE.keys():
        raise Invalid("unknown_scope", f"Choose scopes among {', '.join(ROLE_FOR_SCOPE)}.")
    for scope in sorted(set(scopes) - scopes_within_roles(user)):
        detail = f"The scope {scope} needs the role {ROLE_FOR_SCOPE[scope]}, which {user} lacks."
        raise Forbidden("role_required", detail)
    secret = f"sibyl_{secrets.token_urlsafe(32)}"
    with write_lock():
        token = Token.objects.create(user=user, digest=_digest(secret), scopes=sorted(set(scopes)))
        record("token_issued", actor=actor, subject=token, after={"scopes": token.scopes})
    return secret


def revoke_token(token: Token, *, actor: object) -> None:
    with write_lock():
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
            record("token_revoked", actor=actor, subject=token)


def caller(request: ApiRequest, *any_of: str, query: BaseModel | None = None) -> User:
    """The token's owner, if it has one of these scopes and their roles still allow it.

    It also refuses any parameter that the query lacks: a misspelt filter must not pass for none.
    """
    token = request.auth
    if scopes_within_roles(token.user).intersection(token.scopes, any_of):
        if unknown := sorted(set(request.GET) - set(type(query).model_fields if query else ())):
            raise Invalid("invalid_input", f"{unknown[0][:50]}: There is no such parameter.")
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
        usable = Token.objects.filter(revoked_at=None, user__is_active=True)
        return usable.select_related("user").filter(digest=_digest(token)).first()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
