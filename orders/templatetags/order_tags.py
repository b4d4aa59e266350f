"""Template tags and filters that look up data for templates shared by many views."""

from django import template

from orders.bots.signals import waiting_drafts
from orders.controls.kill_progress import unfinished_kill_reports
from orders.controls.limit_requests import refusals_of_limits, why_capped
from orders.models import Order
from orders.pages.drafts import change_url
from orders.pages.notices import latest_fill, waiting_for
from orders.plans.protection import unprotected_plans
from orders.tracking.heartbeat import tracking_is_late
from sibyl.access.models import User
from sibyl.access.users import other_officers

register = template.Library()
register.filter(change_url)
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
