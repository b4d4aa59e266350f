from django import template

from orders.pages.notices import latest_fill, waiting_for

register = template.Library()
register.simple_tag(latest_fill)
register.simple_tag(waiting_for)
