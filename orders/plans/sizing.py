"""A plan's quantity, from a size that is given as an amount of money or as a percentage."""

from decimal import Decimal

from orders.execution.funds import funds_for
from orders.execution.market_rules import active_market
from orders.execution.own_funds import own_position
from orders.execution.preview import Terms, new_order
from orders.execution.sizing import quantity_of
from orders.models import Plan, Side
from orders.plans.kinds.prices import reaching
from orders.plans.review import DEFAULT_LIMIT_PERCENT, claimed_by_other_plans
from orders.plans.terms import PlanTerms
from orders.venues import venue_for
from sibyl.access.models import Account, User
from sibyl.core.amounts import ZERO, Funds, exact
from sibyl.core.order_types import order_type_of


@exact
def quantity_of_plan(
    trader: User,
    account: Account,
    plan: PlanTerms,
    quote_amount: Decimal | None,
    percent: Decimal | None,
) -> Decimal:
    """It is sized as one order would be."""
    venue = venue_for(account, trader)
    market, limit = active_market(venue, plan.symbol), plan.limit_price
    quote = venue.current_quote(plan.symbol)
    # The funds must cover the most that it can spend, which is beyond the ask.
    if percent and plan.side == Side.BUY and quote.ask and not limit:
        limit = reaching(Side.BUY, quote.ask, DEFAULT_LIMIT_PERCENT, market.price_step)
    terms = Terms(
        plan.symbol,
        plan.side,
        order_type_of(limit, None),
        ZERO,
        limit,
        quote_amount=quote_amount,
        percent=percent,
    )
    whole = new_order(trader, account.id, terms, "")
    whole.quantity_step = market.quantity_step
    funds = dict(funds_for(whole, venue).by_asset) if percent else {}
    if percent and plan.side == Side.SELL:
        position, being_sold = own_position(whole)
        claimed = claimed_by_other_plans(Plan(trader=trader, account=account, symbol=plan.symbol))
        free = min(funds.get(market.base, Funds()).free, position - being_sold - claimed)
        funds[market.base] = Funds(free)
    return quantity_of(whole, quote, funds, venue.buy_margin)
