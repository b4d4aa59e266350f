"""Who may change which books."""

from collections.abc import Collection

from orders.ledger.ownership import Owner
from sibyl.access.models import Account, User
from sibyl.access.users import other_officers
from sibyl.core.errors import Forbidden, Invalid


def require_books(account: Account) -> None:
    if account.is_demo or account.is_gate_only:
        what = (
            "Only orders change a Demo wallet." if account.is_demo else f"{account} has no books."
        )
        raise Invalid("not_supported", what)


def refuse_own_position(officer: User, owners: Collection[Owner]) -> None:
    """Call this in the transaction that made the change, which it then rolls back."""
    if officer.pk in owners and other_officers(officer).exists():
        detail = "This changes your own position, so another risk officer must do it."
        raise Forbidden("own_position", detail)
