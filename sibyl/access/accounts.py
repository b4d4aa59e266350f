"""Who may reach which account."""

from typing import Protocol

from django.db.models import Q, QuerySet

from sibyl.access.directory import directory
from sibyl.access.models import DEMO, Account, User
from sibyl.core.errors import Conflict, NotFound

NO_SUCH_ACCOUNT = "You have no account with this id."


class TradersRow(Protocol):
    @property
    def account(self) -> Account: ...

    @property
    def trader_id(self) -> int | None: ...


def trading_accounts(user: User) -> QuerySet[Account]:
    if not user.is_trader:
        return Account.objects.none()
    return Account.objects.filter(Q(venue=DEMO) | Q(pk__in=user.accounts.all()))


def trades_on(user: User, account: Account) -> bool:
    return directory().trades_on(user, account)


def visible_accounts(user: User) -> QuerySet[Account]:
    return Account.objects.all() if user.is_officer else trading_accounts(user)


def tracked_accounts() -> QuerySet[Account]:
    """The accounts whose orders, prices and imports the worker reads."""
    return Account.objects.filter(Q(is_active=True) | Q(awaits_officer=True))


def rows_traded_by(user: User, *, trader_field: str) -> Q:
    """Match every row on the trader's accounts, but on Demo only the trader's own rows."""
    if not user.is_trader:
        return Q(pk__in=[])
    return Q(account__in=shared_accounts(user)) | own_on_demo(user, trader_field)


def is_traded_by(row: TradersRow, user: User) -> bool:
    """As `rows_traded_by`, for one order or plan."""
    return trades_on(user, row.account) and (row.trader_id == user.pk or not row.account.is_demo)


def shared_accounts(trader: User) -> QuerySet[Account]:
    return trader.accounts.exclude(pk=DEMO)


def own_on_demo(trader: User, trader_field: str) -> Q:
    return Q(account=DEMO, **{trader_field: trader})


def rows_visible_to(user: User, *, trader_field: str) -> Q:
    return Q() if user.is_officer else rows_traded_by(user, trader_field=trader_field)


def account_among(accounts: QuerySet[Account], connection_id: str) -> Account:
    account = accounts.filter(pk=connection_id.strip().lower()).first()
    if account is None:
        raise NotFound("not_found", NO_SUCH_ACCOUNT)
    return account


def trading_account(user: User, connection_id: str) -> Account:
    """As `account_among(trading_accounts(user), …)`, from memory."""
    account = directory().find_account(connection_id.strip().lower())
    if account is None or not trades_on(user, account):
        raise NotFound("not_found", NO_SUCH_ACCOUNT)
    return account


def require_active(account: Account) -> None:
    if account.is_archived:
        raise Conflict("account_inactive", f"The account {account} is archived.")
    if not account.is_active:
        detail = f"The account {account} is inactive. A risk officer can switch it on."
        raise Conflict("account_inactive", detail)
