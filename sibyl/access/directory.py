"""Every user, account and membership, kept in memory until one of them changes."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass

from sibyl.access.models import Account, User
from sibyl.core.cache import cached_until_changed


@dataclass(frozen=True)
class Directory:
    """All threads share it, so it hands out copies."""

    _users: Mapping[int, User]
    _accounts: Mapping[str, Account]
    _memberships: frozenset[tuple[int, str]]

    def user(self, user_id: int) -> User:
        return copy(self._users[user_id])

    def account(self, account_id: str) -> Account:
        return copy(self._accounts[account_id])

    def accounts_at(self, venue: str) -> list[str]:
        return [pk for pk, account in self._accounts.items() if account.venue == venue]

    def members_of(self, account: Account) -> list[int]:
        return [user_id for user_id, account_id in self._memberships if account_id == account.pk]

    def is_member(self, user: User, account: Account) -> bool:
        return (user.pk, account.pk) in self._memberships


@cached_until_changed
def directory() -> Directory:
    memberships = Account.members.through.objects.values_list("user", "account")
    return Directory(User.objects.in_bulk(), Account.objects.in_bulk(), frozenset(memberships))
