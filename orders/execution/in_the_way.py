"""The trader's own orders and plans that lock a position, which its close must cancel first."""

from django.db.models import Q

from orders.lifecycle.selectors import all_orders
from orders.models import Order, Origin, Plan, Side
from orders.models.plans import RUNNING
from orders.models.statuses import UNFINISHED, CancelState
from orders.venues import venue_class


def plans_in_the_way(close: Order) -> list[Plan]:
    running = Plan.objects.filter(status__in=RUNNING, account=close.account, trader=close.trader)
    plans = running.defer("risk").order_by("created_at", "pk")
    return [plan for plan in plans if _locks(plan, close.base)]


def orders_in_the_way(close: Order) -> list[Order]:
    """With the live children of those plans."""
    plans = {plan.pk for plan in plans_in_the_way(close)}
    # Filtering on origin lets the status index serve this, instead of the trader's whole history.
    theirs = Q(account=close.account, origin=Origin.LOCAL, trader=close.trader)
    live = all_orders().filter(theirs, status__in=UNFINISHED).exclude(pk=close.pk).order_by()
    found = (each for each in live if _spends(each, close.base) or each.plan_id in plans)
    return sorted(found, key=lambda each: (each.created_at, each.pk))


def ids_of(orders: list[Order], plans: list[Plan]) -> list[str]:
    """A running plan stands for its children, which it may replace at any moment."""
    running = [plan.pk for plan in plans]
    return [*map(str, running), *(str(each.pk) for each in orders if each.plan_id not in running)]


def why_not_clearable(close: Order, orders: list[Order]) -> str | None:
    if len(orders) > (most := venue_class(close.account.venue).most_cancels_for_a_close):
        return (
            f"{len(orders)} of your orders lock this position, and at this venue a close cancels "
            f"{most} at most. Use “Cancel all mine” first, which keeps your stops."
        )
    for each in orders:
        if not each.can_be_canceled or each.cancel_state == CancelState.SUBMITTING:
            state = "being canceled" if each.can_be_canceled else each.get_status_display().lower()
            return (
                f"Your order {each} is {state}, so it cannot be canceled just now. "
                "To sell the rest, choose Sell and 100% on the ticket."
            )
    return None


def _spends(order: Order | Plan, asset: str) -> bool:
    return (order.base if order.side == Side.SELL else order.quote) == asset


def _locks(plan: Plan, asset: str) -> bool:
    """A bracket's entry that spends the asset is canceled alone, so its exits stay in force."""
    if not plan.has_entry:
        return _spends(plan, asset)
    # By its children, as its own figures follow a moment later.
    return plan.base == asset and any(plan.children.values_list("filled", flat=True))
