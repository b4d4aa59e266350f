"""Unmodified ccxt and python-binance, with the manual's settings, against a real server."""

import json
import re
from contextlib import closing
from decimal import Decimal

import ccxt
import pytest
import requests
from binance import Client
from binance.exceptions import BinanceAPIException

from tests.bots.served import serve_kraken, start
from tests.support.desk import eventually
from tests.support.install import ROOT
from tests.venues.fake_kraken import FakeKraken


class Served:
    def __init__(self, install, kraken):
        self.kraken = kraken
        self.desk, self.base = start(install, "main" if kraken else "demo")

    def set_up(self, heading):
        """Run the manual's settings, and return what they define."""
        manual = (ROOT / "docs" / "bots.md").read_text()
        names = {"TOKEN": self.desk.token, "BASE": self.base}
        exec(re.search(f"## {heading}\n\n```python\n(.*?)```", manual, re.DOTALL)[1], names)
        return names

    def fill_the_last_order(self):
        if self.kraken:
            self.kraken.fill()
        else:
            self.desk.pin("48900", "48910")


@pytest.fixture(params=["demo", "kraken"])
def served(request, install):
    install.add_owner()
    if request.param == "demo":
        yield Served(install, None)
        return
    with closing(FakeKraken()) as kraken:
        serve_kraken(install, kraken)
        yield Served(install, kraken)


def test_ccxt_places_lists_changes_cancels_and_fills(served):
    exchange, symbol = served.set_up("ccxt")["exchange"], "BTC/USDT"
    assert all(url.startswith(served.base) for url in exchange.urls["api"].values())
    assert exchange.fetch_ticker(symbol)["ask"] == 50_000
    assert exchange.fetch_order_book(symbol, 5)["bids"][0][0] == 49_990
    assert len(exchange.fetch_ohlcv(symbol, "5m", limit=10)) == 10

    first = exchange.create_order(symbol, "limit", "buy", 0.01, 49_000)
    second = exchange.edit_order(first["id"], symbol, "limit", "buy", 0.02, 49_100)
    assert [order["id"] for order in exchange.fetch_open_orders(symbol)] == [second["id"]]
    assert exchange.cancel_order(second["id"], symbol)["status"] == "canceled"
    third = exchange.create_order(symbol, "limit", "buy", 0.03, 49_200, {"postOnly": True})
    served.fill_the_last_order()

    [trade] = eventually(lambda: exchange.fetch_my_trades(symbol))
    assert (trade["order"], trade["amount"], trade["price"]) == (third["id"], 0.03, 49_200)
    statuses = [order["status"] for order in exchange.fetch_orders(symbol)]
    assert statuses == ["canceled", "canceled", "closed"]
    assert exchange.fetch_balance()["BTC"]["free"] == (10.03 if served.kraken else 0.87)

    with pytest.raises(ccxt.OrderNotFound):
        exchange.cancel_order(third["id"], symbol)
    with pytest.raises(ccxt.InsufficientFunds):
        exchange.create_order(symbol, "limit", "buy", 500, 48_000)
    with pytest.raises(ccxt.InvalidOrder, match="order_value_limit"):
        exchange.create_order(symbol, "limit", "buy", 0.2, 48_000)
    exchange.apiKey = "sibyl_wrong"
    with pytest.raises((ccxt.AuthenticationError, ccxt.DDoSProtection), match="token_required"):
        exchange.fetch_balance()


def test_python_binance_places_lists_changes_cancels_and_fills(served, monkeypatch):
    for name in dir(Client):
        if name.endswith("_URL"):
            monkeypatch.setattr(Client, name, getattr(Client, name))
    client, market = served.set_up("python-binance")["client"], {"symbol": "BTCUSDT"}
    assert client.get_symbol_info("BTCUSDT")["baseAsset"] == "BTC"
    assert client.get_orderbook_ticker(**market)["askPrice"] == "50000"
    assert len(client.get_historical_klines("BTCUSDT", "5m", "1 hour ago UTC")) in (12, 13)

    first = client.order_limit_buy(**market, quantity=0.01, price="49000")
    changed = {"side": "BUY", "type": "LIMIT", "quantity": 0.02, "price": "49100"}
    second = client.cancel_replace_order(
        **market, **changed, cancelReplaceMode="STOP_ON_FAILURE", cancelOrderId=first["orderId"]
    )["newOrderResponse"]
    assert [order["orderId"] for order in client.get_open_orders()] == [second["orderId"]]
    assert client.cancel_order(**market, orderId=second["orderId"])["status"] == "CANCELED"

    # The reply is lost on its way back, so the bot asks again under the same client id.
    def lose(response, **options):
        raise requests.ConnectionError

    client.session.hooks["response"].append(lose)
    with pytest.raises(requests.ConnectionError):
        client.order_market_buy(**market, quoteOrderQty=500, newClientOrderId="a:1")
    client.session.hooks["response"].clear()
    client.order_market_buy(**market, quoteOrderQty=500, newClientOrderId="a:1")

    [trade] = eventually(lambda: client.get_my_trades(**market))
    assert Decimal(trade["qty"]) == Decimal("0.01")
    assert client.get_order(**market, origClientOrderId="a:1")["status"] == "FILLED"
    assert len(client.get_all_orders(**market)) == 3
    with pytest.raises(BinanceAPIException, match=r"code=-2010\): order_value_limit"):
        client.order_limit_buy(**market, quantity=0.2, price="48000")


def test_the_settings_for_freqtrade_replace_every_url():
    settings = json.loads((ROOT / "examples" / "freqtrade.json").read_text())
    urls = settings["exchange"]["ccxt_config"]["urls"]["api"]

    assert urls.keys() == ccxt.binance().urls["api"].keys()
    assert all(url.startswith("http://127.0.0.1:8000/binance/demo/") for url in urls.values())
