"""Who an API request comes from, and what their token lets it do."""

from contextlib import suppress
from datetime import timedelta

from django.db import DatabaseError
from django.http import HttpRequest
from django.utils import timezone
from ninja.security import HttpBearer
from pydantic import BaseModel

from sibyl.access.directory import directory
from sibyl.access.models import Token, User
from sibyl.access.roles import ROLE_FOR_SCOPE, scopes_within_roles
from sibyl.access.tokens import digest_of
from sibyl.core import sql
from sibyl.core.errors import Forbidden, Invalid
from sibyl.core.locks import quick_write

LAST_USE_PRECISION = timedelta(minutes=5)


class ApiRequest(HttpRequest):
    auth: Token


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
