"""Reading orders, and who may see which."""

from datetime import datetime
from uuid import UUID

from django.db.models import Count, Q, QuerySet

from orders.models import Fill, Order, Origin
from orders.statuses import DRAFT, UNFINISHED, WORKING, CancelState, Status
from orders.venues.base import VenueOrder
from riskguard.engine.facts import Working
from riskguard.selectors import accounts_sharing_budgets
from sibyl.access.accounts import trading_accounts
from sibyl.access.models import DEMO, Account, User
from sibyl.core.errors import NotFound


def all_orders() -> QuerySet[Order]:
    return Order.objects.select_related("account", "trader")


def reread(order: Order) -> Order:
    return all_orders().get(pk=order.pk)


def traded_orders(user: User) -> QuerySet[Order]:
    """A trader's reach: their accounts' orders, and on Demo their own."""
    if not user.is_trader:
        return Order.objects.none()
    shared = user.accounts.exclude(pk=DEMO)
    return all_orders().filter(Q(account__in=shared) | Q(account=DEMO, trader=user))


def visible_orders(user: User) -> QuerySet[Order]:
    return all_orders() if user.is_officer else traded_orders(user)


def visible_order(user: User, order_id: UUID) -> Order:
    order = visible_orders(user).filter(pk=order_id).first()
    if order is None:
        raise NotFound("not_found", "You have no order with this id.")
    return order


def visible_fills(user: User) -> QuerySet[Fill]:
    fills = Fill.objects.all()
    if user.is_officer:
        return fills
    shared = trading_accounts(user).exclude(pk=DEMO)
    return fills.filter(Q(account__in=shared) | Q(account=DEMO, order__trader=user))


def orders_for_an_officer() -> QuerySet[Order]:
    """Unknown orders, and those that their venue has forgotten or contradicts, oldest first."""
    in_doubt = Q(status=Status.UNKNOWN) | Q(status__in=WORKING, is_in_doubt=True)
    return all_orders().filter(in_doubt).order_by("created_at")


def monitored_orders(
    user: User,
    *,
    exchange: str | None = None,
    connection_id: str | None = None,
    origin: str | None = None,
    status: str | None = None,
    symbol: str | None = None,
    updated_since: datetime | None = None,
) -> QuerySet[Order]:
    """Newest first. Orders that nobody confirmed show only when their status is asked for."""
    filters = {
        "account__venue": exchange,
        "account": connection_id,
        "origin": origin,
        "symbol": symbol,
        "updated_at__gte": updated_since,
    }
    orders = visible_orders(user).filter(**{key: value for key, value in filters.items() if value})
    if not status:
        return orders.exclude(status__in=DRAFT)
    return orders.filter(status__in=UNFINISHED if status == "working" else [status])


def working_orders(account: Account, but_for: UUID | None = None) -> list[Working]:
    """Unfinished orders on every account that shares this one's budgets."""
    return working_orders_on(accounts_sharing_budgets(account), but_for)


def working_orders_on(accounts: QuerySet[Account], but_for: UUID | None = None) -> list[Working]:
    groups = (
        Order.objects.filter(status__in=UNFINISHED, account__in=accounts, origin=Origin.LOCAL)
        .exclude(pk__in=[but_for] if but_for else [])
        .order_by()
        .values_list("trader__username", "account_id", "symbol", "side")
        .annotate(orders=Count("pk"), unknown=Count("pk", filter=Q(status=Status.UNKNOWN)))
    )
    return [Working(*group) for group in groups]


def as_venue_order(order: Order) -> VenueOrder:
    return VenueOrder(
        client_id=order.client_order_id or "",
        venue_id=order.exchange_order_id,
        symbol=order.symbol,
        side=order.side,
        quantity=order.quantity,
        limit_price=order.limit_price,
        trigger_price=order.trigger_price,
        time_in_force=order.time_in_force,
        post_only=order.post_only,
        created_at=order.submitted_at or order.created_at,
        cancel_acknowledged=order.cancel_state in (CancelState.REQUESTED, CancelState.CONFIRMED),
    )
