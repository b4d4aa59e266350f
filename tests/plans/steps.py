from decimal import Decimal

from sibyl.core.models import Alert

EXITS = {"take_profit": "52000", "stop_loss": "49000"}
TWAP = {"duration_seconds": 60, "slices": 6}
ICEBERG = {"limit_price": "49900", "visible_quantity": "0.01"}


def children(plan, *fields):
    """Each child's role, status and any further fields, oldest first."""
    return [tuple(order[name] for name in ("role", "status", *fields)) for order in plan["orders"]]


def quantities(plan):
    return [Decimal(order["quantity"]) for order in plan["orders"]]


def alerts():
    return list(Alert.objects.order_by("pk").values_list("title", flat=True))


def move_to(venue, bid, symbol="BTC/USDT"):
    venue.book[symbol] = (str(bid), str(bid + 10))
