"""A Binance on loopback that checks signatures, remembers its orders and can misbehave."""

import hashlib
import hmac
import json
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

API_KEY = "canary-key-7f3a91"
API_SECRET = "canary-secret-c24d08"

CREATE = "POST /api/v3/order"
READ = "GET /api/v3/order"
CANCEL = "DELETE /api/v3/order"
LIST = "GET /api/v3/openOrders"
TICKER = "GET /api/v3/ticker/24hr"
ACCOUNT = "GET /api/v3/account"
AVERAGE = "GET /api/v3/avgPrice"
MARKETS = "GET /api/v3/exchangeInfo"

# Base, quote, price step, quantity step, bid, ask.
LISTED = [
    ("BTC", "USDT", "0.01", "0.00001", "49990", "50000"),
    ("ETH", "USDT", "0.25", "0.0001", "2499.75", "2500"),
    ("SOL", "USDT", "0.01", "0.001", "99.99", "100"),
    ("DOGE", "USDT", "0.00001", "1", "0.09999", "0.1"),
    ("PEPE", "USDT", "0.00000001", "1", "0.00000017", "0.00000018"),
    ("ETH", "BTC", "0.00001", "0.0001", "0.04999", "0.05"),
    ("BTC", "TRY", "1", "0.00001", "1999000", "2000000"),
    ("USDT", "TRY", "0.01", "1", "40", "40.01"),
    ("BTC", "BRL", "1", "0.00001", "249000", "250000"),
]


def wire(amount):
    return f"{Decimal(amount):.8f}"


@dataclass
class Answer:
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


def error(code, message, status=400, **headers):
    return Answer(status, {"code": code, "msg": message}, headers)


HANG_UP = Answer(0)


class FakeBinance:
    def __init__(self):
        self.markets = {base + quote: (base, quote, *rest) for base, quote, *rest in LISTED}
        self.book = {symbol: market[4:] for symbol, market in self.markets.items()}
        self.balances = {"USDT": "1000000", "BTC": "10", "ETH": "50", "TRY": "1e7", "BRL": "1e6"}
        self.halted = set()
        self.more_filters = []
        self.orders = []
        self.requests = []
        self._faults = defaultdict(deque)
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.venue = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def calls(self, route):
        return [params for called, params in self.requests if called == route]

    def script(self, route, fault, times=1):
        """Answer the next calls with `fault(act)`, where `act()` does the real thing."""
        self._faults[route].extend([fault] * times)

    def answer(self, route, answer, times=1):
        """Answer without acting."""
        self.script(route, lambda act: answer, times)

    def act_then(self, route, answer):
        self.script(route, lambda act: act() and answer)

    def amend(self, route, **fields):
        """Act, and change fields of the reply. None leaves one out."""

        def amended(act):
            return Answer(body={k: v for k, v in (act().body | fields).items() if v is not None})

        self.script(route, amended)

    def hold(self, route):
        """Act, then keep the reply back. Returns the events `arrived` and `release`."""
        arrived, release = threading.Event(), threading.Event()

        def held(act):
            answer = act()
            arrived.set()
            release.wait(60)
            return answer

        self.script(route, held)
        return arrived, release

    def fill(self, quantity=None, status=None, index=-1):
        """Bring an order's filled quantity to this; by default, to all of it."""
        order = self.orders[index]
        filled = Decimal(quantity or order["origQty"])
        is_whole = filled == Decimal(order["origQty"])
        order["executedQty"] = wire(filled)
        order["cummulativeQuoteQty"] = wire(filled * Decimal(order["price"]))
        order["status"] = status or ("FILLED" if is_whole else "PARTIALLY_FILLED")

    def handle(self, method, path, text, api_key):
        route, params = f"{method} {path}", dict(parse_qsl(text))

        def act():
            with self._lock:
                if route not in (MARKETS, TICKER, AVERAGE) and not self._is_signed(text, api_key):
                    return error(-2015, "Invalid API-key, IP, or permissions for action.", 401)
                result = self._routes()[route](params)
                return result if isinstance(result, Answer) else Answer(body=result)

        with self._lock:
            self.requests.append((route, params))
            fault = self._faults[route].popleft() if self._faults[route] else None
        return fault(act) if fault else act()

    def _routes(self):
        return {
            MARKETS: self._exchange_info,
            TICKER: self._ticker,
            AVERAGE: lambda params: {"mins": 5, "price": wire(40_000)},
            ACCOUNT: self._account,
            CREATE: self._create,
            READ: lambda params: self._find(params) or error(-2013, "Order does not exist."),
            CANCEL: self._cancel,
            LIST: self._open_orders,
        }

    def _is_signed(self, text, api_key):
        signed, _, signature = text.rpartition("&signature=")
        expected = hmac.new(API_SECRET.encode(), signed.encode(), hashlib.sha256).hexdigest()
        return api_key == API_KEY and signature == expected

    def _exchange_info(self, params):
        return {"timezone": "UTC", "symbols": [self._listing(symbol) for symbol in self.markets]}

    def _listing(self, symbol):
        base, quote, tick, step, _, _ = self.markets[symbol]
        sizes = {"minQty": wire(step), "maxQty": wire(90_000_000), "stepSize": wire(step)}
        prices = {"minPrice": wire(tick), "maxPrice": wire(9_000_000), "tickSize": wire(tick)}
        return {
            "symbol": symbol,
            "status": "HALT" if symbol in self.halted else "TRADING",
            "baseAsset": base,
            "quoteAsset": quote,
            "baseAssetPrecision": 8,
            "quotePrecision": 8,
            "orderTypes": ["LIMIT", "LIMIT_MAKER"] + ["MARKET"] * (base != "PEPE"),
            "isSpotTradingAllowed": True,
            "permissions": [],
            "filters": [
                {"filterType": "PRICE_FILTER", **prices},
                {"filterType": "LOT_SIZE", **sizes},
                {"filterType": "MARKET_LOT_SIZE", "minQty": wire(0), "maxQty": wire(1000)},
                {"filterType": "NOTIONAL", "minNotional": wire("0.0001" if quote == "BTC" else 5)},
                *self.more_filters,
            ],
        }

    def _ticker(self, params):
        bid, ask = self.book[params["symbol"]]
        sides = {"bidPrice": bid and wire(bid), "askPrice": ask and wire(ask)}
        return {"symbol": params["symbol"], "lastPrice": wire(ask or 1), "closeTime": now_ms()} | {
            side: price for side, price in sides.items() if price
        }

    def _account(self, params):
        rows = [
            {"asset": asset, "free": wire(free), "locked": wire(0)}
            for asset, free in self.balances.items()
        ]
        return {"canTrade": True, "accountType": "SPOT", "balances": rows}

    def _create(self, params):
        order = {
            "symbol": params["symbol"],
            "orderId": 1000 + len(self.orders),
            "orderListId": -1,
            "clientOrderId": params["newClientOrderId"],
            "price": wire(params.get("price", 0)),
            "origQty": wire(params["quantity"]),
            "executedQty": wire(0),
            "cummulativeQuoteQty": wire(0),
            "status": "NEW",
            "timeInForce": "GTC",
            "type": params["type"],
            "side": params["side"],
        }
        fills = []
        if params["type"] == "MARKET":
            price = Decimal(self.book[params["symbol"]][params["side"] == "BUY"])
            cost = wire(price * Decimal(params["quantity"]))
            order |= {"status": "FILLED", "executedQty": order["origQty"]}
            order["cummulativeQuoteQty"] = cost
            fee = {"commission": wire("0.0075"), "commissionAsset": "BNB"}
            fills = [{"price": wire(price), "qty": order["origQty"], "tradeId": 77, **fee}]
        self.orders.append(order | {"time": now_ms()})
        return order | {"transactTime": now_ms(), "fills": fills}

    def _find(self, params):
        for order in self.orders:
            by_id = str(order["orderId"]) == params.get("orderId")
            by_client_id = order["clientOrderId"] == params.get("origClientOrderId")
            if order["symbol"] == params["symbol"] and (by_id or by_client_id):
                return order
        return None

    def _cancel(self, params):
        order = self._find(params)
        if order is None or order["status"] not in ("NEW", "PARTIALLY_FILLED"):
            return error(-2011, "Unknown order sent.")
        order["status"] = "CANCELED"
        return order | {"origClientOrderId": order["clientOrderId"], "clientOrderId": "cancel-1"}

    def _open_orders(self, params):
        return [
            order
            for order in self.orders
            if order["status"] in ("NEW", "PARTIALLY_FILLED")
            and params.get("symbol") in (None, order["symbol"])
        ]


def now_ms():
    return time.time_ns() // 1_000_000


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        key = self.headers.get("X-MBX-APIKEY")
        answer = self.server.venue.handle(self.command, url.path, url.query or body, key)
        if answer is HANG_UP:
            return
        content = (
            answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        )
        headers = {"Content-Type": "application/json", "Content-Length": len(content)}
        try:
            self.send_response(answer.status)
            for name, value in (headers | answer.headers).items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(content)
        except ConnectionError:
            pass  # The test has killed the caller.

    do_GET = do_POST = do_DELETE = respond

    def log_message(self, *args):
        pass
