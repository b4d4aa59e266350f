"""Template tags and filters that look up data for templates shared by many views."""

from django import template

from orders.bots.signals import waiting_drafts
from orders.controls.kill_progress import unfinished_kill_reports
from orders.controls.limit_increases import refusals_of_limits, why_capped
from orders.ledger.valuation import PositionValuation
from orders.models import Order, Plan
from orders.pages.drafts import change_url
from orders.pages.notices import latest_fill, waiting_for
from orders.plans.protection import unprotected_plans
from orders.tracking.heartbeat import tracking_is_late
from orders.venues import venue_class
from sibyl.access.accounts import trades_on
from sibyl.access.models import User
from sibyl.access.users import other_officers
from sibyl.core.order_types import hyphenated
from sibyl.core.symbols import is_cash, is_money

REASONS_IN_WORDS = {
    "otr_band_violation": "Outside the price band",
    "circuit_breached": "Outside the exchange's band",
}

register = template.Library()
register.filter(change_url)
register.filter(hyphenated)
register.filter(why_capped)
register.simple_tag(latest_fill)
register.simple_tag(tracking_is_late)
register.simple_tag(unfinished_kill_reports)
register.simple_tag(unprotected_plans)
register.simple_tag(waiting_drafts)
register.simple_tag(waiting_for)


@register.filter
def could_request_increase(order: Order) -> bool:
    return bool(refusals_of_limits(order))


@register.filter
def is_the_only_officer(user: User) -> bool:
    return user.is_officer and not other_officers(user).exists()


@register.filter
def is_plan(draft: Order | Plan) -> bool:
    return isinstance(draft, Plan)


@register.filter
def is_closable_by(held: PositionValuation, user: User) -> bool:
    """Whether it is the user's own holding of something other than cash, where they can sell it."""
    position, account = held.position, held.position.account
    is_theirs = position.trader_id == user.pk and held.holding.quantity > 0 and not held.going_to
    is_coin = not (is_cash(position.asset, held.currency) or is_money(position.asset))
    takes_orders = bool(
        not account.is_gate_only and venue_class(account.venue).supports.order_types
    )
    return is_theirs and is_coin and takes_orders and trades_on(user, account)


@register.filter
def reason_in_words(reason: str) -> str:
    return REASONS_IN_WORDS.get(reason) or reason.replace("_", " ").capitalize()
