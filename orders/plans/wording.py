"""A plan in plain words, and the figures of its review."""

from dataclasses import dataclass
from decimal import Decimal

from orders.models import OrderType, Plan, Side
from orders.models.plans import Kind
from orders.plans.kinds import twap
from orders.plans.kinds.prices import stop_level
from orders.plans.market_fit import entry_price_of, first_stop_of
from riskguard.engine.valuation import MARKET_MARGIN
from sibyl.core.amounts import exact, readable


@dataclass(frozen=True)
class Figures:
    """In the quote asset, before fees. Each is None where it does not apply."""

    most_spent: Decimal | None
    loss_at_stop: Decimal | None
    gain_at_target: Decimal | None


@exact
def figures_of(plan: Plan) -> Figures:
    assert plan.reviewed_price
    most = plan.quantity * (plan.limit_price or plan.reviewed_price * MARKET_MARGIN)
    entry, stop = entry_price_of(plan), first_stop_of(plan)
    return Figures(
        most if plan.side == Side.BUY else None,
        plan.quantity * (entry - stop) if stop else None,
        plan.quantity * (plan.take_profit - entry) if plan.take_profit else None,
    )


def stop_price_of(plan: Plan) -> Decimal | None:
    """Where the stop is to be now. The one at the venue follows it in steps."""
    assert plan.price_step
    return stop_level(plan, plan.highest_bid, plan.price_step) or first_stop_of(plan)


def summary_of(plan: Plan) -> list[str]:
    """What will happen, one sentence for each part."""
    if plan.kind == Kind.BRACKET:
        return [_entry(plan), *filter(None, (_stop(plan), _take_profit(plan)))]
    whole = f"{plan.side.capitalize()} {_amount(plan, plan.quantity)}"
    limit = f"{_price(plan, plan.limit_price)} or {'less' if plan.side == Side.BUY else 'more'}"
    if plan.kind == Kind.ICEBERG:
        return [
            f"{whole} at {limit}, showing {_amount(plan, plan.visible_quantity)} at a time.",
            "The next slice is placed once the last has filled.",
        ]
    size, seconds = _amount(plan, twap.reviewed_size(plan)), twap.interval_of(plan).total_seconds()
    return [
        f"{whole} over {_duration(plan.duration_seconds or 0)}, at {limit}.",
        f"It sends {plan.slices:,} IOC slices of about {size}, one about every "
        f"{_duration(round(seconds))}.",
        "What a slice misses is spread over the rest, up to twice that size. It ends on time, "
        "even if some is left unfilled.",
    ]


def needs_sibyl(plan: Plan) -> str:
    """Which parts work only while Sibyl runs."""
    if plan.kind != Kind.BRACKET:
        return "Slices are sent only while Sibyl runs."
    parts = ["placing the exits once the entry fills"] * plan.has_entry
    if plan.has_stop and not plan.stop_type:
        parts.append("the stop")
    elif plan.trail_percent:
        parts.append("moving the stop")
    if plan.has_stop and plan.take_profit:
        parts.append("the take-profit")
    if plan.account.is_demo:
        return "Demo's prices and orders move only while Sibyl runs."
    rests = "the stop" if plan.stop_type else "" if plan.has_stop else "the take-profit"
    at_the_venue = f"Once placed, {rests} rests at the venue, and works while Sibyl is down."
    only = f"These work only while Sibyl runs: {'; '.join(parts)}."
    return " ".join([at_the_venue] * bool(rests) + [only] * bool(parts))


def _entry(plan: Plan) -> str:
    amount = _amount(plan, plan.quantity)
    if not plan.has_entry:
        return f"Protect {amount} of the position."
    price = f"{_price(plan, plan.limit_price)} or less" if plan.limit_price else "the market price"
    return f"Buy {amount} at {price}. The exits cover what has filled."


def _stop(plan: Plan) -> str | None:
    if not plan.has_stop:
        return None
    when = f"falls to {_price(plan, first_stop_of(plan))}"
    if plan.trail_percent:
        when = (
            f"falls {readable(plan.trail_percent)}% below the highest bid (the first stop is "
            f"about {_price(plan, first_stop_of(plan))})"
        )
    how = f"with limits {readable(plan.reach_percent)}% below the bid, until all is sold"
    if plan.stop_type == OrderType.STOP_MARKET:
        how = "at the market price, which can be far lower"
    elif plan.stop_type:
        how = f"with a limit {readable(plan.reach_percent)}% lower"
    return f"If the price {when}, sell {how}."


def _take_profit(plan: Plan) -> str | None:
    if not plan.take_profit:
        return None
    price = _price(plan, plan.take_profit)
    if not plan.has_stop:
        return f"Sell at {price} or more. There is no stop."
    return f"If the bid rises to {price}, drop the stop and sell at that price or more."


def _amount(plan: Plan, quantity: Decimal | None) -> str:
    return f"{readable(quantity or 0)} {plan.base}"


def _price(plan: Plan, price: Decimal | None) -> str:
    return f"{readable(price or 0)} {plan.quote}"


def _duration(seconds: int) -> str:
    hours, rest = divmod(seconds, 3600)
    parts = zip((hours, *divmod(rest, 60)), ("h", "min", "s"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count)
