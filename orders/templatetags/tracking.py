from django import template

from orders.heartbeat import tracking_is_late

register = template.Library()
register.simple_tag(tracking_is_late)
