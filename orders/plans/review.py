"""Check a plan against its market and the free funds, and put it to the gate as one order."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from orders.execution import market_rules
from orders.execution.other_orders import other_orders
from orders.execution.own_funds import check_owns_funds
from orders.execution.preview import read_for_review
from orders.execution.risk_inputs import risk_request_for
from orders.models import Order, Plan, Side
from orders.models.plans import UNDER_WAY, Kind, PlanStatus
from orders.models.statuses import UNFINISHED
from orders.plans import market_fit
from orders.plans.kinds.prices import reaching
from orders.plans.loading import position_of, reach_of
from orders.plans.terms import TERMS
from orders.venues import venue_for
from riskguard.engine.facts import Prices, Rules
from riskguard.gate import admission
from riskguard.gate.inputs import RiskRequest
from riskguard.usage.queries import OtherOrders
from sibyl.access.accounts import require_active
from sibyl.core.amounts import ZERO, exact, plain
from sibyl.core.errors import Invalid

DEFAULT_LIMIT_PERCENT = Decimal(1)


@dataclass(frozen=True)
class Reviewed:
    plan: Plan
    # The plan as one unsaved order.
    whole: Order
    request: RiskRequest

    def other_orders(self) -> OtherOrders:
        """It also checks that the coins are the trader's, so call it under the lock to admit."""
        plan, others = self.plan, other_orders(self.whole, self.request.prices)
        claimed = claimed_by_other_plans(plan) if plan.side == Side.SELL else ZERO
        if plan.kind == Kind.BRACKET:
            _check_position(plan, claimed)
        check_owns_funds(self.whole)
        return replace(
            others,
            being_sold=others.being_sold + claimed * bool(others.position),
            is_repeated=partial(_repeats, plan),
            has_waiting_duplicate=partial(_has_waiting_duplicate, plan),
        )

    def advice(self) -> dict[str, Any]:
        return admission.advise(self.request, self.other_orders())


def review(plan: Plan, *, by_person: bool, approved: bool = False) -> Reviewed:
    """Read the venue. The first review also fills in what it finds, which later ones keep."""
    require_active(plan.account)
    venue = venue_for(plan.account, plan.trader)
    market_rules.check_may_order(venue)
    market = market_rules.active_market(venue, plan.symbol)
    bid = None
    if plan.reviewed_price is None:
        quote = venue.current_quote(plan.symbol)
        bid, plan.reviewed_price = quote.bid, quote.ask if plan.side == Side.BUY else quote.bid
        if plan.reviewed_price is None:
            raise Invalid("no_reference_price", f"There is no price for {plan.symbol} just now.")
        plan.price_step, plan.quantity_step = market.price_step, market.quantity_step
        plan.stop_type = market_fit.stop_type_at(venue, market) if plan.has_stop else ""
        plan.reach_percent = reach_of(plan)
        if plan.kind == Kind.TWAP and plan.limit_price is None:
            percent = min(DEFAULT_LIMIT_PERCENT, plan.reach_percent)
            plan.limit_price = reaching(plan.side, plan.reviewed_price, percent, market.price_step)
            plan.has_default_limit = True
    market_fit.check_fits(plan, venue, market, bid)
    whole = market_fit.whole_of(plan)
    funds, prices = read_for_review(venue, whole)
    if plan.has_entry:
        market_fit.check_levels(plan, prices.bid)
    is_bracket = plan.kind == Kind.BRACKET
    if is_bracket:
        _check_position(plan, claimed_by_other_plans(plan))
    funds.check(whole, venue)

    ask = partial(risk_request_for, confirmed=True, by_person=by_person, approved=approved)
    request = ask(
        whole,
        prices,
        largest_child=market_fit.largest_child_of(plan),
        valued_at=market_fit.highest_exit_of(plan),
        skips_exit_allowance=is_bracket,
    )
    exits = {
        name: ask(order, _prices_when_sent(plan, order, prices), skips_exit_allowance=True)
        for name, order in market_fit.exits_of(plan).items()
    }
    return Reviewed(plan, whole, replace(request, exits=exits))


def _prices_when_sent(plan: Plan, exit: Order, now: Prices) -> Prices:
    """A watched take-profit is sent at its own price, and a resting exit at the entry's."""
    price = exit.limit_price if not exit.rests else market_fit.entry_price_of(plan)
    # The venue's band will have moved with the price, and a buy's band is not a sell's.
    if plan.has_entry or not exit.rests:
        now = replace(now, lower_circuit=None, upper_circuit=None)
    return replace(now, bid=price, ask=price, levels=())


@exact
def claimed_by_other_plans(plan: Plan) -> Decimal:
    """What the trader's other plans have yet to sell of this asset, beyond their live children."""
    theirs = Plan.objects.filter(UNDER_WAY, account=plan.account, trader=plan.trader)
    same_asset = theirs.filter(symbol__startswith=f"{plan.base}/").exclude(pk=plan.pk)
    claims = dict(same_asset.values_list("pk", "holding"))
    live = Order.objects.filter(plan__in=same_asset, side=Side.SELL, status__in=UNFINISHED)
    for plan_id, quantity, filled in live.values_list("plan", "quantity", "filled"):
        claims[plan_id] = claims.get(plan_id, ZERO) - quantity + (filled or ZERO)
    return sum((max(claim, ZERO) for claim in claims.values()), ZERO)


@exact
def _check_position(plan: Plan, claimed: Decimal) -> None:
    position, being_sold = position_of(plan)
    if plan.has_entry:
        if being_sold > position:
            detail = (
                f"Its exits could not be placed: your other orders sell {plain(being_sold)} "
                f"{plan.base}, which is more than your position, so they would claim what it buys."
            )
            raise Invalid("insufficient_funds", detail)
        return
    if plan.quantity <= (free := max(position - being_sold - claimed, ZERO)):
        return
    detail = f"A bracket protects only your own position, which is {plain(position)} {plan.base}"
    if being_sold + claimed:
        detail += f", and your other orders and plans already sell {plain(being_sold + claimed)}"
    would_pass = f" Up to {plain(free)} {plan.base} would pass." * bool(free)
    raise Invalid("insufficient_funds", f"{detail}.{would_pass}", field="quantity")


def _repeats(plan: Plan, decision_id: UUID) -> bool:
    return Plan.objects.filter(decision=decision_id, kind=plan.kind).exists()


def _has_waiting_duplicate(plan: Plan, rules: Rules) -> bool:
    if plan.status == PlanStatus.AWAITING_APPROVAL:
        return False
    same = {term: getattr(plan, term) for term in TERMS}
    if plan.has_default_limit or rules.duplicates_ignore_price:
        del same["limit_price"]
    theirs = Plan.objects.filter(trader=plan.trader, account=plan.account)
    return theirs.filter(status=PlanStatus.AWAITING_APPROVAL, **same).exists()
