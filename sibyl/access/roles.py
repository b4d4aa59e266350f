"""What each role allows."""

from sibyl.access.models import User
from sibyl.core.errors import Forbidden

ROLE_FOR_SCOPE = {
    "read": "trader or officer",
    "preview": "trader",
    "confirm": "trader",
    "risk": "officer",
}


def scopes_within_roles(user: User) -> set[str]:
    scopes = {"read", "preview", "confirm"} if user.is_trader else set()
    return scopes | {"read", "risk"} if user.is_officer else scopes


def require_officer(user: User) -> User:
    if not user.is_officer:
        raise Forbidden("role_required", "Only a risk officer can do this.")
    return user
