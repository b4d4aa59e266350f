"""Accounts and open orders for an install that `seed.history` has filled, and its rows' ids."""

from datetime import timedelta
from decimal import Decimal
from itertools import cycle, islice

from django.apps import apps
from django.contrib.admin.utils import quote
from django.db import connection
from django.utils import timezone

from benchmarks.inside import NOT_FOUND
from benchmarks.inside.instant_venue import SYMBOLS
from orders.accounts.manage import add_account
from orders.execution.preview import Terms, preview_order
from orders.execution.submit import confirm_order
from orders.imports.restore_hold import mark_compared
from orders.ledger.entries import ledger_of
from orders.models import BalanceReading, Break, Order, RestoreHold
from orders.reconciliation.breaks import book_differences
from orders.reconciliation.differences import Difference
from riskguard.models import Limit
from riskguard.policy.coverage import record_markets
from sibyl.access.credentials import Credentials
from sibyl.access.models import EXTERNAL, Account, User
from sibyl.access.users import SHELL
from sibyl.core.locks import write_lock
from sibyl.core.models import Install
from tests.support.exchange import API_KEY, API_SECRET


def add_open_orders(accounts: int, count: int) -> int:
    """Each trader in turn gets an account. The orders go round the accounts and the markets."""
    connection.cursor().execute("PRAGMA synchronous=OFF")
    record_markets("instant", SYMBOLS)
    traders = User.objects.filter(username__startswith="trader").order_by("username")
    owners = {"main": traders[0]}
    for number, trader in enumerate(islice(cycle(traders), accounts - Account.objects.count())):
        name, keys = f"desk{number}", Credentials(f"{API_KEY}-{number}", API_SECRET, "")
        terms = {"members": [trader.username], "credentials": keys, "profile": "crypto"}
        add_account(account_id=name, venue="instant", actor=SHELL, **terms)
        owners[name] = trader
    places = zip(range(count), cycle(owners.items()), cycle(SYMBOLS))
    for number, (account, trader), symbol in places:
        price = 30_000 + Decimal(number) / 100
        order = preview_order(
            trader=trader,
            connection_id=account,
            terms=Terms(symbol, "buy", "limit", Decimal("0.0002"), price),
            idempotency_key=f"open-{number}",
        )
        confirm_order(trader=trader, order=order, phrase=order.confirmation)
    return Order.objects.filter(status="open").count()


def add_other_accounts() -> None:
    """One that is gate-only, and one whose cancels fail."""
    if not Account.objects.filter(pk="broker").exists():
        terms = {"members": ["trader"], "profile": "crypto", "actor": SHELL}
        add_account(account_id="broker", venue=EXTERNAL, credentials=None, **terms)
        keys = Credentials(f"{API_KEY}-troubled", API_SECRET, "")
        add_account(account_id="troubled", venue="troubled", credentials=keys, **terms)


def send_a_day_earlier(order_id: str) -> None:
    Order.objects.filter(pk=order_id).update(submitted_at=timezone.now() - timedelta(days=1))


def lose_at_the_venue(order_id: str) -> None:
    with write_lock():
        Order.objects.filter(pk=order_id).update(exchange_order_id=NOT_FOUND)
        Order.objects.get(pk=order_id).polling.change(needs_review=True)


def end_exceptions(symbol: str) -> None:
    Limit.objects.filter(trader__username="trader", symbol=symbol).delete()


def hold_as_restored(account: str) -> None:
    RestoreHold.objects.create(account_id=account, since=timezone.now() - timedelta(days=365))


def add_a_break() -> int:
    """As if the venue had shown coins that the books lack."""
    with write_lock():
        ledger, asset = ledger_of(Account.objects.get(pk="main"), None), f"A{Break.objects.count()}"
        reading = BalanceReading.objects.filter(ledger=ledger).latest("pk")
        book_differences(ledger, [Difference(asset, Decimal(1), reading, reading.asked_at)])
        return Break.objects.get(asset=asset).pk


def end_restore_holds() -> None:
    """Also for the accounts that are connected later."""
    Install.objects.update(restored_at=None, missing_since=None)
    for hold in RestoreHold.objects.all():
        mark_compared(officer=User.objects.get(username="officer"), account=hold.account, note="Ok")


def admin_ids() -> dict[str, str]:
    """For each table that has a row, its path in the admin and the id of one."""
    return {
        model._meta.label_lower.replace(".", "/"): str(quote(row.pk))
        for model in apps.get_models()
        if model._meta.app_label != "benchmarks" and (row := model._default_manager.last())
    }
