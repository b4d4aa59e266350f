"""Every user, account and membership, kept in memory until one of them changes."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field

from sibyl.access.models import Account, User
from sibyl.core.cache import cached_until_changed


@dataclass(frozen=True)
class Directory:
    """All threads share it, so it hands out copies."""

    _users: Mapping[int, User]
    _accounts: Mapping[str, Account]
    _memberships: frozenset[tuple[int, str]]
    _reach: dict[int, tuple[bool, dict[str, str]]] = field(default_factory=dict)

    def user(self, user_id: int) -> User:
        return copy(self._users[user_id])

    def find_user(self, user_id: int) -> User | None:
        return copy(self._users.get(user_id))

    def account(self, account_id: str) -> Account:
        return copy(self._accounts[account_id])

    def find_account(self, account_id: str) -> Account | None:
        return copy(self._accounts.get(account_id))

    def accounts(self) -> list[Account]:
        return [copy(account) for account in self._accounts.values()]

    def accounts_at(self, venue: str) -> list[str]:
        return [pk for pk, account in self._accounts.items() if account.venue == venue]

    def members_of(self, account: Account) -> list[int]:
        return [user_id for user_id, account_id in self._memberships if account_id == account.pk]

    def reach_of(self, user_id: int) -> tuple[bool, dict[str, str]]:
        """Whether the user may act as an officer, and the mode of each account they trade on."""
        if user_id not in self._reach:
            user = self._users[user_id]
            theirs = {
                pk: account.mode
                for pk, account in self._accounts.items()
                if user.is_active and self.trades_on(user, account)
            }
            self._reach[user_id] = (user.is_active and user.is_officer, theirs)
        return self._reach[user_id]

    def trades_on(self, user: User, account: Account) -> bool:
        return user.is_trader and (account.is_demo or (user.pk, account.pk) in self._memberships)


@cached_until_changed
def directory() -> Directory:
    memberships = Account.members.through.objects.values_list("user", "account")
    return Directory(User.objects.in_bulk(), Account.objects.in_bulk(), frozenset(memberships))
