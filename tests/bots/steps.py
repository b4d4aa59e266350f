from urllib.parse import urlencode

from django.test import Client
from django.utils import timezone

from orders.accounts.manage import set_binance_endpoint
from sibyl.access.models import Account

BUY = {"symbol": "BTCUSDT", "side": "BUY", "type": "LIMIT", "quantity": "0.01", "price": "49000"}


class Bot:
    """Requests as Binance's clients make them."""

    def __init__(self, desk):
        self.base = f"/binance/{desk.account}/api/v3"
        self.client = Client(enforce_csrf_checks=True, headers={"X-MBX-APIKEY": desk.token})

    def call(self, method, endpoint, **parameters):
        signed = {"timestamp": int(timezone.now().timestamp() * 1000), "signature": "any"}
        given = {name: value for name, value in (signed | parameters).items() if value is not None}
        return self.client.generic(method, f"{self.base}/{endpoint}?{urlencode(given)}")

    def ok(self, method, endpoint, **parameters):
        response = self.call(method, endpoint, **parameters)
        assert response.status_code == 200, response.content
        return response.json()

    def try_order(self, **changes):
        return self.call("POST", "order", **BUY | changes)

    def order(self, **changes):
        return self.ok("POST", "order", **BUY | changes)

    def status(self, order):
        return self.ok("GET", "order", **named(order))["status"]

    def try_cancel(self, order):
        return self.call("DELETE", "order", **named(order))

    def open_ids(self):
        return [order["orderId"] for order in self.ok("GET", "openOrders")]


def named(order):
    return {"symbol": order["symbol"], "orderId": order["orderId"]}


def error(response):
    return response.status_code, response.json()["code"]


def let_bots_in(desk, officer):
    account = Account.objects.get(pk=desk.account)
    set_binance_endpoint(account=account, officer=officer.user, enabled=True)
    officer.limit(desk.status()["profile"], trader=desk.user.username, require_confirmation=False)
    return Bot(desk)
