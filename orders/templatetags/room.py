from django import template

from orders.models import Order
from orders.room import refusals_of_limits
from sibyl.access.models import User
from sibyl.access.users import other_officers

register = template.Library()


@register.filter
def could_use_room(order: Order) -> bool:
    return bool(refusals_of_limits(order))


@register.filter
def is_the_only_officer(user: User) -> bool:
    return user.is_officer and not other_officers(user).exists()
