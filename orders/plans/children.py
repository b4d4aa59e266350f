"""Send, cancel and read a plan's children, by the same rules as any other order."""

from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

from orders.execution import market_rules
from orders.execution.cancel import commit_cancel, prepare_to_cancel, send_cancel
from orders.execution.confirmation import REVIEW_LIFETIME
from orders.execution.other_orders import best_resting_against, other_orders
from orders.execution.own_funds import check_owns_funds
from orders.execution.preconditions import check_may_send
from orders.execution.risk_inputs import read_venue, refresh_marks_if_needed, risk_request_for
from orders.execution.submit import Admission, commit_intent, send_admitted, unused_client_id
from orders.lifecycle.selectors import as_venue_order, read_order
from orders.lifecycle.transitions import withdraw
from orders.models import Order, OrderType, Plan, Role, Side
from orders.models.statuses import Status
from orders.plans import transitions
from orders.plans.kinds.prices import ONE, reaching
from orders.plans.kinds.situation import Situation
from orders.plans.kinds.steps import Cancel, Read, Send, Withdraw
from orders.plans.loading import position_of
from orders.tracking.fetch_fills import import_fills
from orders.tracking.fetch_order import refresh_order
from orders.venues import pacing
from orders.venues.base import Venue
from orders.venues.errors import VenueError
from orders.venues.types import Market
from riskguard.engine.facts import Prices
from riskguard.gate import admission
from riskguard.gate.inputs import RiskRequest
from sibyl.core import cache
from sibyl.core.amounts import ZERO, divide_down, divide_up, exact
from sibyl.core.errors import Conflict, Problem
from sibyl.core.locks import write_lock
from sibyl.core.order_types import order_type_of

# All of an account's trailing stops together move this often, so they leave most of the venue's
# limit on orders to the orders that matter more.
MOVE_COST, MOVE_BURST = timedelta(seconds=2), timedelta(seconds=10)


def key_of(plan: Plan, sequence: int) -> str:
    return f"plan:{plan.pk}:{sequence}"


def order_for(plan: Plan, send: Send) -> Order:
    """An unsaved order with the step's terms."""
    return Order(
        trader=plan.trader,
        account=plan.account,
        symbol=plan.symbol,
        side=plan.side if send.role in (Role.ENTRY, Role.SLICE) else Side.SELL,
        order_type=order_type_of(send.limit_price, send.trigger_price),
        quantity=send.quantity,
        limit_price=send.limit_price,
        trigger_price=send.trigger_price,
        time_in_force=send.time_in_force,
        price_step=plan.price_step,
        quantity_step=plan.quantity_step,
    )


def send(situation: Situation, step: Send, venue: Venue) -> None:
    """It raises only if nothing was sent or canceled."""
    plan, market = situation.plan, situation.market()
    order = _new_child(situation, step, market)
    venue.prepare()
    if step.is_move and order.replaces and not plan.account.is_demo:
        _take_turn_to_move(venue, order.replaces)
    prices = _read_prices(venue, order)
    order.reviewed_price = prices.taken_by(order.side)
    if order.order_type == OrderType.MARKET:
        order.reviewed_price = plan.reviewed_price
    elif order.order_type == OrderType.LIMIT and step.role != Role.ENTRY:
        order.limit_price = _within_reach(order, prices, situation.reach, market.price_step)
    market_rules.check_terms(order, market)
    market_rules.check_cost(order, market)
    risk_request = risk_request_for(
        order,
        prices,
        confirmed=True,
        by_person=plan.by_person,
        role=step.role.value,
        is_reviewed_stop=step.role in (Role.STOP, Role.STOP_SALE) and not step.is_move,
        skips_exit_allowance=plan.sells_a_position,
    )
    with write_lock(durable=True), cache.checked_once():
        admitted = _admit(situation, step, order, risk_request, venue, market)
    send_admitted(admitted)


def cancel(situation: Situation, step: Cancel, venue: Venue) -> None:
    prepare_to_cancel(venue)
    with write_lock(durable=True):
        plan = transitions.if_unchanged(situation.plan)
        user, message = plan.canceled_by or plan.trader, f"Its plan asked to cancel it. {step.why}"
        attempt = commit_cancel(read_order(step.child), user, message, by_plan=True)
    send_cancel(venue, attempt)


def read(step: Read) -> None:
    order = read_order(step.child)
    # A failure is recorded on the order.
    with suppress(Problem):
        if step.of_its_fills:
            import_fills(order)
        else:
            refresh_order(order, backs_off=not order.polling.failures)


def give_up(step: Withdraw) -> None:
    with write_lock():
        if (order := read_order(step.child)).status == Status.AWAITING_CANCEL:
            withdraw(order, "The new order was not sent, as its plan could not wait any longer.")


@exact
def _new_child(situation: Situation, step: Send, market: Market) -> Order:
    plan, order = situation.plan, order_for(situation.plan, step)
    order.plan, order.role, order.sequence = plan, step.role, len(situation.children) + 1
    order.idempotency_key = key_of(plan, order.sequence)
    order.price_step, order.quantity_step = market.price_step, market.quantity_step
    order.is_confirmed, order.by_person, order.filled = True, plan.by_person, ZERO
    if step.replaces:
        order.replaces = read_order(step.replaces)
        order.total_quantity = step.quantity + (order.replaces.filled or ZERO)
    return order


def _take_turn_to_move(venue: Venue, stop: Order) -> None:
    """A move leaves the holding without a stop for as long as the venue holds up its requests."""
    limit = pacing.Limit(f"moves:{stop.account_id}", MOVE_COST, MOVE_BURST)
    wait = pacing.wait_for(limit) or venue.wait_before_cancel(as_venue_order(stop))
    if wait or pacing.paused_until(stop.account.venue):
        raise VenueError("venue_rate_limit", "The stop moves once the venue's limits allow it.")
    pacing.take_turn(limit, venue.name)


def _read_prices(venue: Venue, order: Order) -> Prices:
    refresh_marks_if_needed(order, admission.limits_set(order.author, order.account, order.symbol))
    # Left to the venue, a lack of funds would show only once the old order is gone.
    grows = order.replaces is not None and order.quantity > (order.replaces.remaining or ZERO)
    funds, prices = read_venue(venue, order, needs_funds=grows)
    if grows:
        funds.check(order, venue)
    return prices


@exact
def _within_reach(order: Order, prices: Prices, reach: Decimal, step: Decimal) -> Decimal:
    """Bring a limit no further beyond the market than the gate and the venue allow."""
    assert order.limit_price
    market = prices.taken_by(order.side)
    bounds = [reaching(order.side, market, reach, step)] if market else []
    if order.role != Role.STOP_SALE or not bounds:
        bounds.append(order.limit_price)
    if order.side == Side.BUY:
        if prices.upper_circuit:
            bounds.append(divide_down(prices.upper_circuit, ONE, step))
        return min(bounds)
    if prices.lower_circuit:
        bounds.append(divide_up(prices.lower_circuit, ONE, step))
    # A stop must not be refused for a bid of the firm's that it need not reach.
    own_bid, own_order = (
        best_resting_against(order, prices) if order.role == Role.STOP_SALE else (None, "")
    )
    if own_bid and market and own_bid >= market:
        named = f" ({own_order})" if own_order else ""
        detail = f"The best bid is the firm's own order{named}. Cancel that to let it sell."
        raise Conflict("self_trade", detail)
    if own_bid:
        bounds.append(own_bid + step)
    return max(bounds)


@exact
def _check_position(plan: Plan, order: Order) -> None:
    position, being_sold = position_of(plan, [order.replaces] if order.replaces else [])
    if order.quantity > position - being_sold:
        raise Conflict("position_changed", "The trader's position has just changed.")


def _admit(
    situation: Situation,
    step: Send,
    order: Order,
    request: RiskRequest,
    venue: Venue,
    market: Market,
) -> Admission:
    """The revision shows that no other worker has sent this child, and that it is still wanted."""
    plan = transitions.if_unchanged(situation.plan)
    assert plan.decision
    check_may_send(order)
    if plan.sells_a_position and order.side == Side.SELL:
        _check_position(plan, order)
    check_owns_funds(order)
    order.client_order_id = unused_client_id(order)
    order.decision = admission.admit_child(
        request, other_orders(order, request.prices), plan.decision
    )
    if not order.decision.allowed:
        raise Conflict(order.decision.reason, order.decision.message)
    order.risk, order.created_at = order.decision.summary, order.decision.at
    if step.not_after and order.created_at >= step.not_after:
        raise transitions.Outdated
    order.expires_at = order.created_at + REVIEW_LIFETIME
    plan.failures.pop(step.attempt, None)
    if order.replaces and plan.has_stop:
        plan.unprotected_since = plan.unprotected_since or order.created_at
    transitions.save(plan, is_news=False)
    message = f"Placed by its plan as its {step.role.label.lower()}, and admitted by the gate."
    return Admission(order, venue, market, commit_intent(order, message, None))
