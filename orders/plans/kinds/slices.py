"""What a TWAP and an iceberg share: the size of the next slice, and how they end."""

from decimal import Decimal

from orders.models import Role, Side
from orders.models.plans import PlanStatus
from orders.plans.kinds.in_flight import LATER_GAP
from orders.plans.kinds.prices import in_steps, reaching, smallest_order
from orders.plans.kinds.situation import Situation
from orders.plans.kinds.steps import End, Pause, Send, Step
from sibyl.core.amounts import exact, readable


@exact
def next_slice(situation: Situation, wanted: Decimal, most: Decimal, time_in_force: str) -> Step:
    """A slice of about the wanted size that leaves no remainder below the market's minimum."""
    plan, market, quote = situation.plan, situation.market(), situation.quote()
    assert plan.limit_price
    price = value = plan.limit_price
    if plan.side == Side.BUY and quote.ask:
        price = value = min(
            price, reaching(plan.side, quote.ask, situation.reach, market.price_step)
        )
    elif plan.side == Side.SELL and quote.bid:
        value = max(price, quote.bid)
    left, least = in_steps(situation.left, market), smallest_order(market, price)
    if left < least:
        return finished(situation)
    if (allowed := situation.largest_at(value)) is not None:
        most = min(most, allowed)
    if (most := in_steps(most, market)) < least:
        smallest = situation.in_words(least)
        return Pause(f"The market's smallest order, {smallest}, is more than one slice may be.")
    size = min(max(wanted, least), most, left)
    if 0 < left - size < least:
        size = left if left <= most else max(left - least, least)
    if (size := min(size, in_steps(situation.sendable, market))) < least:
        return situation.wait("Its trader's other orders are selling the position.", LATER_GAP)
    return situation.unless_too_soon(Send(Role.SLICE, size, plan.limit_price, None, time_in_force))


@exact
def progress(situation: Situation) -> str:
    plan = situation.plan
    filled = sum(child.filled for child in situation.children)
    words = f"Filled {readable(filled)} of {situation.in_words(plan.quantity)}."
    if plan.shrunk_by:
        words += f" {situation.in_words(plan.shrunk_by)} left the position in another way."
    return words


def finished(situation: Situation) -> End:
    why = progress(situation)
    if situation.left:
        why += f" The last {situation.in_words(situation.left)} is below the market's minimum."
    return End(PlanStatus.COMPLETED, why)
