from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils import timezone

from orders.execution.cancel import confirm_cancel, review_cancel
from orders.imports.attach import attach_venue_id
from orders.imports.restore_hold import mark_compared
from orders.lifecycle.search import orders_with_id
from orders.models import Cancellation, Fill, Order, RestoreHold
from orders.models.statuses import UNLOCATED, Status
from orders.tracking.fetch_fills import reconcile_order
from orders.tracking.fetch_order import refresh_order
from orders.tracking.manual_resolution import close_order, mark_not_placed
from orders.tracking.pause import set_tracking
from sibyl.access.backoffice import AdminAction, RecordAdmin, actor, admin_url, amount_column
from sibyl.access.models import User
from sibyl.core.errors import Problem
from sibyl.core.templatetags.formats import amount, seconds_left

# Each read is a request to a venue, made while the officer waits.
MAX_READS_AT_ONCE = 20
SHORTEST_ID = 10


def _read(officer: User, order: Order, answer: str) -> str:
    order = refresh_order(order)
    return f"{order} is {order.status}. {order.polling.last_error}"


def _reconcile(officer: User, order: Order, answer: str) -> str:
    result = reconcile_order(order)
    quantity, cost = amount(result.quantity_difference), amount(result.cost_difference)
    return (
        f"Fills: {len(result.fills)}, {result.fills_without_fee} without a fee. "
        f"The order's totals less theirs: quantity {quantity}, cost {cost}."
    )


def _pause(officer: User, order: Order, answer: str) -> str:
    set_tracking(user=officer, order=order, enabled=False)
    return f"Tracking of {order} is paused. The order itself is untouched."


def _resume(officer: User, order: Order, answer: str) -> str:
    set_tracking(user=officer, order=order, enabled=True)
    return f"Tracking of {order} is resumed."


def _review_cancel(officer: User, order: Order, answer: str) -> HttpResponse:
    # The review says so if the read failed and it shows the last observation.
    review = review_cancel(user=officer, order=order, allow_stale=True)
    return redirect(admin_url(review, "act", "confirm"))


def _not_placed(officer: User, order: Order, note: str) -> str:
    order = mark_not_placed(officer=officer, order=order, note=note)
    return f"{_last_event(order)} The budget is given back, and Sibyl keeps looking for a day."


def _attach(officer: User, order: Order, venue_id: str, note: str = "") -> str:
    order = attach_venue_id(officer=officer, order=order, venue_id=venue_id, note=note)
    return f"It matches, and is attached. {order} is {order.status}."


def _close(officer: User, order: Order, note: str) -> str:
    order = close_order(officer=officer, order=order, note=note)
    return f"{_last_event(order)} It keeps its budget, and what was last seen of it."


def _last_event(order: Order) -> str:
    return order.events.latest("id").message


def _has_venue_id(order: Order) -> bool:
    return order.exchange_order_id is not None


def _where_to_look(order: Order) -> str:
    return (
        f"Look on {order.account}, among open and finished orders, for the client id "
        f"{order.client_order_id}, sent at {order.submitted_at:%Y-%m-%d %H:%M:%S} UTC. "
        f"Go on only if it is not there. "
        f"Sibyl's last look: {order.polling.last_error or 'none yet.'}"
    )


@admin.register(Order)
class OrderAdmin(RecordAdmin[Order]):
    terms = ["side", amount_column("quantity"), "symbol", amount_column("limit_price")]
    list_display = ["created_at", "trader", "account", *terms, "status", amount_column("filled")]
    list_filter = [
        "status",
        "polling__needs_review",
        "origin",
        "account",
        "side",
        "order_type",
        "polling__is_enabled",
        "created_at",
    ]
    list_select_related = ["trader", "account", "polling"]
    search_fields = ["id", "trader__username", "symbol", "client_order_id", "exchange_order_id"]
    details = [
        "order_type",
        amount_column("trigger_price"),
        "time_in_force",
        "post_only",
        "replaces",
        "plan",
        amount_column("average_price"),
        "cancel_state",
        "last_error",
        "tracking",
        "observed_at",
        "client_order_id",
        "exchange_order_id",
        "decision",
        "timeline",
    ]
    view_on_site = False
    actions = ["refresh", "pause", "resume"]
    row_actions = [
        AdminAction("refresh", "Refresh", _read, _has_venue_id),
        AdminAction("recover", "Recover", _read, lambda order: order.status in UNLOCATED),
        AdminAction("reconcile", "Reconcile", _reconcile, _has_venue_id),
        AdminAction(
            "pause",
            "Pause",
            _pause,
            lambda order: order.polling.is_enabled and bool(order.polling.next_check_at),
        ),
        AdminAction("resume", "Resume", _resume, lambda order: not order.polling.is_enabled),
        AdminAction("cancel", "Review cancel", _review_cancel, lambda order: order.can_be_canceled),
        AdminAction(
            "attach",
            "Attach a venue id",
            _attach,
            applies=lambda order: order.status in (Status.UNKNOWN, Status.NOT_PLACED),
            asks=lambda order: "Sibyl reads that order, and attaches it if every term matches.",
            answer_label="The order's id at the venue",
            note_label="If its client id has changed there: why you are sure that it is this order",
        ),
        AdminAction(
            "close",
            "Close",
            _close,
            applies=lambda order: order.polling.needs_review and order.is_working,
            asks=lambda order: (
                f"{order.polling.last_error} Close it only if it is not live at the venue."
            ),
            answer_label="What you saw",
        ),
        AdminAction(
            "not-placed",
            "Mark not placed",
            _not_placed,
            applies=lambda order: order.status == Status.UNKNOWN,
            asks=_where_to_look,
            answer_label="What you saw",
        ),
    ]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Order], search_term: str
    ) -> tuple[QuerySet[Order], bool]:
        """Indexes find a whole id. Any other search reads every order."""
        # A short word can be a program's own key, and yet be meant as a trader or a market.
        if len(typed := search_term.strip()) >= SHORTEST_ID and (ids := orders_with_id(typed)):
            return queryset.filter(pk__in=ids), False
        return super().get_search_results(request, queryset, search_term)

    def last_error(self, order: Order) -> str:
        return order.polling.last_error

    @admin.display(boolean=True)
    def tracking(self, order: Order) -> bool:
        return order.polling.is_enabled

    def timeline(self, order: Order) -> str:
        events = order.events.select_related("actor")
        return render_to_string("orders/_timeline.html", {"events": events})

    @admin.action(description="Refresh or recover the selected orders", permissions=["view"])
    def refresh(self, request: HttpRequest, orders: QuerySet[Order]) -> None:
        if orders.count() > MAX_READS_AT_ONCE:
            messages.error(request, f"Select {MAX_READS_AT_ONCE} orders at most.")
        else:
            self._for_each(request, orders, _read)

    @admin.action(description="Pause tracking of the selected orders", permissions=["view"])
    def pause(self, request: HttpRequest, orders: QuerySet[Order]) -> None:
        self._for_each(request, orders.filter(polling__next_check_at__isnull=False), _pause)

    @admin.action(description="Resume tracking of the selected orders", permissions=["view"])
    def resume(self, request: HttpRequest, orders: QuerySet[Order]) -> None:
        self._for_each(request, orders.filter(polling__is_enabled=False), _resume)

    def _for_each(self, request: HttpRequest, orders: QuerySet[Order], run: Any) -> None:
        if not orders:
            messages.info(request, "None of these orders needs that.")
        for order in orders:
            try:
                messages.info(request, run(actor(request), order, ""))
            except Problem as problem:
                messages.error(request, f"{order}: {problem.detail}")


def _cancel_question(review: Cancellation) -> str:
    order = review.order
    stale = "STALE: the venue could not be read, so this is the last observation. "
    return (
        f"{stale if review.is_stale else ''}"
        f"Order {review.exchange_order_id} on {order.account} ({order.account.mode.upper()}): "
        f"{amount(review.filled)} {order.base} filled, {amount(review.remaining)} remaining. "
        f"Within {seconds_left(review.expires_at)} s, type: {review.confirmation}"
    )


def _confirm_cancel(officer: User, review: Cancellation, phrase: str) -> str:
    order = confirm_cancel(user=officer, order=review.order, cancel_id=review.pk, phrase=phrase)
    return f"{order} is {order.status}. The cancel's state is: {order.cancel_state}."


@admin.register(Cancellation)
class CancellationAdmin(RecordAdmin[Cancellation]):
    list_display = ["created_at", "order", "reviewer", "state", "is_stale"]
    list_filter = ["state", "order__account", "created_at"]
    list_select_related = ["order", "reviewer"]
    search_fields = ["order__id", "order__symbol", "exchange_order_id", "reviewer__username"]
    details = [
        "exchange_order_id",
        amount_column("filled"),
        amount_column("remaining"),
        "observed_at",
        "expires_at",
        "submitted_at",
    ]
    row_actions = [
        AdminAction(
            "confirm",
            "Confirm cancel",
            _confirm_cancel,
            applies=lambda review: not review.state and timezone.now() < review.expires_at,
            asks=_cancel_question,
            answer_label="Phrase",
        )
    ]


@admin.register(Fill)
class FillAdmin(RecordAdmin[Fill]):
    amounts = [amount_column("quantity"), amount_column("price"), amount_column("fee")]
    list_display = ["executed_at", "account", "side", "symbol", *amounts, "fee_asset"]
    list_filter = ["account", "side", "executed_at"]
    list_select_related = ["account"]
    search_fields = ["symbol", "exchange_order_id", "exchange_fill_id", "order__trader__username"]
    details = ["order", "exchange_order_id", "exchange_fill_id"]


def _compared(officer: User, waiting: RestoreHold, note: str) -> str:
    mark_compared(officer=officer, account=waiting.account, note=note)
    return f"{waiting.account} can send orders again, once no freeze stops them."


@admin.register(RestoreHold)
class RestoreHoldAdmin(RecordAdmin[RestoreHold]):
    list_display = ["account", "since"]
    row_actions = [
        AdminAction(
            "compared",
            "Mark compared",
            _compared,
            asks=lambda waiting: (
                f"Look at the venue for every order since {waiting.since:%Y-%m-%d %H:%M} UTC. "
                "If one is missing here, a program that repeats its request will send it again."
            ),
            answer_label="What you saw",
        )
    ]
