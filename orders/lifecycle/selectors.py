"""Reading orders, and who may see which."""

from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cache, partial
from uuid import UUID

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet

from orders.models import Fill, Order, PollingState
from orders.models.statuses import DRAFT, UNDER_REVIEW, UNFINISHED, WORKING, CancelState, Status
from orders.venues.types import VenueOrder
from riskguard.policy.snapshot import policy_of
from riskguard.usage.queries import CountWorking
from sibyl.access.accounts import (
    is_traded_by,
    own_on_demo,
    rows_traded_by,
    rows_visible_to,
    shared_accounts,
)
from sibyl.access.directory import directory
from sibyl.access.models import Account, User
from sibyl.core import sql, usage_sql
from sibyl.core.errors import NotFound


def where_given(**lookups: object) -> Q:
    """A filter in which an empty value means "any"."""
    return Q(**{lookup: value for lookup, value in lookups.items() if value})


def all_orders() -> QuerySet[Order]:
    return Order.objects.select_related("account", "trader", "polling")


def reread(order: Order) -> Order:
    return read_order(order.pk)


def read_order(order_id: UUID) -> Order:
    if (order := order_where(id=order_id)) is None:
        raise Order.DoesNotExist
    return order


def one_by_one(orders: QuerySet[Order]) -> Iterator[Order]:
    """Read each when its turn comes. With few or none, that is quicker than one wide query."""
    # An imported order may be deleted meanwhile, if an officer attaches its id to another.
    return filter(None, (order_where(id=pk) for pk in orders.values_list("pk", flat=True)))


def order_where(**unique_columns: object) -> Order | None:
    """Read one order, with its account, its trader and its polling state."""
    if (found := sql.order_and_polling(Order, PollingState, **unique_columns)) is None:
        return None
    (order, polling), known = found, directory()
    order.polling, order.account = polling, known.account(order.account_id)
    order.trader = known.user(order.trader_id) if order.trader_id else None
    order.remember_values()
    return order


def traded_orders(user: User) -> QuerySet[Order]:
    return all_orders().filter(rows_traded_by(user, trader_field="trader"))


def visible_orders(user: User) -> QuerySet[Order]:
    return all_orders().filter(rows_visible_to(user, trader_field="trader"))


def visible_orders_in_parts(user: User) -> list[QuerySet[Order]]:
    """`visible_orders`, split into queries that an index can each serve newest first."""
    if user.is_officer or not user.is_trader:
        return [visible_orders(user)]
    shared = [all_orders().filter(account=account) for account in shared_accounts(user)]
    return [all_orders().filter(own_on_demo(user, "trader")), *shared]


def live_among(orders: QuerySet[Order], statuses: Collection[str]) -> QuerySet[Order]:
    """Filter `orders` to statuses that few orders are in at once."""
    return _among(orders).filter(status__in=statuses)


def _among(orders: QuerySet[Order]) -> QuerySet[Order]:
    """The same orders, for a further filter that few match.

    Given both conditions together, SQLite would scan the trader's or the account's whole history.
    PostgreSQL may do so if they are apart.
    """
    if connection.vendor == "postgresql":
        return all_orders() & orders
    return all_orders().filter(Exists(orders.filter(pk=OuterRef("pk"))))


def visible_order(user: User, order_id: UUID) -> Order:
    order = order_where(id=order_id)
    if order is None or not (user.is_officer or is_traded_by(order, user)):
        raise NotFound("not_found", "You have no order with this id.")
    return order


def visible_fills(user: User) -> QuerySet[Fill]:
    return Fill.objects.filter(rows_visible_to(user, trader_field="order__trader"))


def visible_fills_in_parts(user: User) -> list[QuerySet[Fill]]:
    """`visible_fills`, split into queries that an index can each serve newest first."""
    if user.is_officer or not user.is_trader:
        return [visible_fills(user)]
    shared = [Fill.objects.filter(account=account) for account in shared_accounts(user)]
    return [Fill.objects.filter(own_on_demo(user, "order__trader")), *shared]


def orders_for_an_officer() -> QuerySet[Order]:
    """Unknown orders and working orders that need review, oldest first."""
    unknown = Order.objects.filter(status=Status.UNKNOWN).order_by().values("pk")
    # With the status in this query too, the database would start from every working order.
    flagged = PollingState.objects.filter(needs_review=True).values("order")
    in_doubt = all_orders().filter(pk__in=unknown.union(flagged))
    return in_doubt.exclude(status__in=set(Status) - WORKING).order_by("created_at")


def monitored(
    orders: QuerySet[Order],
    *,
    exchange: str | None = None,
    connection_id: str | None = None,
    origin: str | None = None,
    status: str | None = None,
    symbol: str | None = None,
    updated_since: datetime | None = None,
    plan_id: UUID | None = None,
) -> QuerySet[Order]:
    """Newest first. Orders that nobody confirmed show only when their status is asked for."""
    wanted = where_given(
        account__venue=exchange,
        account=connection_id,
        origin=origin,
        symbol=symbol,
        updated_at__gte=updated_since,
    )
    orders = _in_status(orders.filter(wanted), status)
    return _among(orders).filter(plan=plan_id) if plan_id else orders


def _in_status(orders: QuerySet[Order], status: str | None) -> QuerySet[Order]:
    if not status:
        return orders.exclude(status__in=DRAFT)
    if status == "working":
        return live_among(orders, UNFINISHED)
    is_passing = status in UNFINISHED | UNDER_REVIEW
    return live_among(orders, [status]) if is_passing else orders.filter(status=status)


def count_of(orders: QuerySet[Order]) -> int:
    # Naming every status lets SQLite count in the status index, instead of reading each row.
    return orders.filter(status__in=Status.values).count()


def working_orders(account: Account, but_for: UUID | None = None) -> CountWorking:
    """Unfinished orders and plans on every account that shares this one's budgets."""
    accounts = policy_of(account).accounts_sharing_budgets
    return cache(partial(usage_sql.count_open_orders, accounts, UNFINISHED, but_for))


def as_venue_order(order: Order) -> VenueOrder:
    return VenueOrder(
        client_id=order.client_order_id or "",
        venue_id=order.exchange_order_id,
        symbol=order.symbol,
        # ccxt ignores a subclass of str, and would send an IOC as an order that rests.
        side=str(order.side),
        quantity=order.quantity,
        limit_price=order.limit_price,
        trigger_price=order.trigger_price,
        time_in_force=str(order.time_in_force),
        post_only=order.post_only,
        created_at=order.submitted_at or order.created_at,
        cancel_acknowledged=order.cancel_state in (CancelState.REQUESTED, CancelState.CONFIRMED),
    )
