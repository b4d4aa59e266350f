"""Whether every child that a plan may send fits its market. Nothing is ever rounded to fit."""

from decimal import Decimal

from orders.execution import market_rules
from orders.models import Order, OrderType, Plan, Role, TimeInForce
from orders.models.plans import Kind
from orders.plans.children import order_for
from orders.plans.kinds import twap
from orders.plans.kinds.prices import (
    in_steps,
    limit_of_stop,
    reaching,
    smallest_order,
    stop_level,
)
from orders.plans.kinds.steps import Send
from orders.plans.terms import MAX_SLICES
from orders.venues.base import Venue
from orders.venues.types import Market
from sibyl.core.amounts import divide_up, exact, readable
from sibyl.core.errors import Invalid


def stop_type_at(venue: Venue, market: Market) -> str:
    """Empty if Sibyl has to watch the stop."""
    offered = set(venue.supports.order_types) & set(market.order_types)
    return next(
        (each for each in (OrderType.STOP_MARKET, OrderType.STOP_LIMIT) if each in offered), ""
    )


def entry_price_of(plan: Plan) -> Decimal:
    """The price that a bracket's exits are measured from: its entry's, or else the bid."""
    assert plan.reviewed_price
    market: Decimal = plan.reviewed_price
    return min(plan.limit_price or market, market)


def first_stop_of(plan: Plan) -> Decimal | None:
    assert plan.price_step
    return stop_level(plan, entry_price_of(plan), plan.price_step)


def exits_of(plan: Plan) -> dict[str, Order]:
    """A bracket's exits by name, as they would be with its whole quantity."""
    assert plan.price_step
    exits = {}
    if trigger := first_stop_of(plan):
        limit = limit_of_stop(plan, trigger, plan.reach_percent, plan.price_step)
        exits["stop"] = order_for(plan, Send(Role.STOP, plan.quantity, limit, trigger))
    if plan.take_profit:
        time_in_force = TimeInForce.IOC if plan.has_stop else TimeInForce.GTC
        send = Send(Role.TAKE_PROFIT, plan.quantity, plan.take_profit, None, time_in_force)
        exits["take-profit"] = order_for(plan, send)
    return exits


def whole_of(plan: Plan) -> Order:
    """The one order that the gate takes the plan for."""
    if plan.kind == Kind.BRACKET and not plan.has_entry:
        order = next(iter(exits_of(plan).values()))
    else:
        time_in_force = TimeInForce.IOC if plan.kind == Kind.TWAP else TimeInForce.GTC
        order = order_for(
            plan, Send(Role.SLICE, plan.quantity, plan.limit_price, None, time_in_force)
        )
    order.reviewed_price = plan.reviewed_price
    return order


def highest_exit_of(plan: Plan) -> Decimal | None:
    """A bracket on a holding is worth what its best exit sells for, however low its stop is."""
    if plan.kind != Kind.BRACKET or plan.has_entry:
        return None
    highest: Decimal | None = plan.take_profit or (plan.trail_percent and plan.reviewed_price)
    return highest


@exact
def largest_child_of(plan: Plan) -> Decimal | None:
    if plan.kind == Kind.TWAP:
        return twap.reviewed_size(plan)
    visible: Decimal | None = plan.visible_quantity
    if visible:
        rest: Decimal = plan.quantity % visible
        return visible + rest if rest < (plan.min_quantity or 0) else visible
    return None


@exact
def check_fits(plan: Plan, venue: Venue, market: Market, bid: Decimal | None) -> None:
    """It also fills in the plan's `min_quantity`."""
    market_rules.check_step("quantity", plan.quantity, market.quantity_step)
    for term in ("limit_price", "take_profit", "stop_loss"):
        if price := getattr(plan, term):
            market_rules.check_step(term, price, market.price_step)
    if plan.kind == Kind.BRACKET:
        check_levels(plan, bid)
        _check_bracket(plan, venue, market)
        return
    assert plan.limit_price
    assert plan.reviewed_price
    lowest = min(plan.limit_price, plan.reviewed_price) if plan.side == "buy" else plan.limit_price
    plan.min_quantity = smallest_order(market, lowest)
    (_check_twap if plan.kind == Kind.TWAP else _check_iceberg)(plan, market, plan.min_quantity)
    child = whole_of(plan)
    child.quantity = largest_child_of(plan)
    _check_order(child, venue, market)


def check_levels(plan: Plan, bid: Decimal | None) -> None:
    entry, name = entry_price_of(plan), "entry" if plan.has_entry else "bid"
    if plan.take_profit and plan.take_profit <= entry:
        detail = f"The take-profit must be above the {name}, which is {readable(entry)}."
        raise Invalid("invalid_input", detail, field="take_profit")
    if bid and bid < entry:
        entry, name = bid, "bid"
    if (stop := first_stop_of(plan)) and stop >= entry:
        field = "stop_loss" if plan.stop_loss else "trail_percent"
        detail = (
            f"A stop at {readable(stop)} would fire at once: the {name} is {readable(entry)}. "
            + ("Put it below that." if plan.stop_loss else "Make the trail wider.")
        )
        raise Invalid("trigger_would_fire", detail, field=field)


def _check_bracket(plan: Plan, venue: Venue, market: Market) -> None:
    if plan.has_entry:
        _check_order(whole_of(plan), venue, market)
    exits, stop = exits_of(plan), first_stop_of(plan)
    lowest = stop and reaching("sell", stop, plan.reach_percent, market.price_step)
    plan.min_quantity = smallest_order(market, lowest or plan.take_profit or Decimal(1))
    # The entry's fee may be taken from what it buys.
    least = divide_up(
        plan.min_quantity, 1 - venue.buy_margin * plan.has_entry, market.quantity_step
    )
    if plan.quantity < least:
        detail = (
            f"Its exit would be below the market's minimum. Use {readable(least)} "
            f"{plan.base} or more."
        )
        raise Invalid("below_minimum", detail, field="quantity")
    if stop:
        sale = Send(Role.STOP_SALE, plan.quantity, lowest, None, TimeInForce.IOC)
        exits["sale at the stop"] = order_for(plan, sale)
    for name, order in exits.items():
        try:
            if name != "stop" or plan.stop_type:
                _check_order(order, venue, market)
        except Invalid as problem:
            raise Invalid(
                problem.code, f"Its {name} could not be placed. {problem.detail}"
            ) from None


def _check_twap(plan: Plan, market: Market, least: Decimal) -> None:
    assert plan.slices
    if plan.quantity >= least * plan.slices:
        return
    more = f"a quantity of {readable(least * plan.slices)} {plan.base} or more"
    most = int(plan.quantity // least)
    detail = (
        f"A slice would be below the market's minimum of {readable(least)} {plan.base}. Use "
        + (f"{most:,} slices or fewer, or {more}." if most >= 2 else f"{more}.")
    )
    raise Invalid("below_minimum", detail, field="slices")


def _check_iceberg(plan: Plan, market: Market, least: Decimal) -> None:
    assert plan.visible_quantity
    market_rules.check_step("visible_quantity", plan.visible_quantity, market.quantity_step)
    by_count = divide_up(plan.quantity, Decimal(MAX_SLICES), market.quantity_step)
    if plan.quantity < 2 * least:
        detail = (
            f"It cannot be sliced above the market's minimum of {readable(least)} {plan.base}. "
            f"Use a quantity of {readable(2 * least)} or more."
        )
        raise Invalid("below_minimum", detail, field="quantity")
    if plan.visible_quantity < (smallest := max(least, by_count)):
        why = (
            "be below the market's minimum" if least >= by_count else f"number over {MAX_SLICES:,}"
        )
        detail = f"Its slices would {why}. Show {readable(smallest)} {plan.base} or more."
        raise Invalid("below_minimum", detail, field="visible_quantity")
    if plan.visible_quantity > (most := in_steps(plan.quantity - least, market)):
        detail = (
            f"Its second slice would be below the market's minimum. "
            f"Show {readable(most)} {plan.base} or less."
        )
        raise Invalid("below_minimum", detail, field="visible_quantity")


def _check_order(order: Order, venue: Venue, market: Market) -> None:
    market_rules.check_type(order, venue)
    market_rules.check_terms(order, market)
    market_rules.check_cost(order, market)
