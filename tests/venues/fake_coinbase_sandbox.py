"""Coinbase Exchange's REST API, as its reference describes it."""

import base64
import hmac
import json
import time
import uuid

from tests.support import exchange as x
from tests.support.exchange import Answer, Exchange, wire
from tests.venues.fake_coinbase import is_within, iso, product
from tests.venues.stream_dialects import CoinbaseExchangeStreams

# Token buckets, by the kinds of request that they count: the size, and the tokens gained a second.
BUCKETS = {x.PUBLIC: (15, 10), (x.FILLS,): (20, 10), x.PRIVATE: (30, 15)}


def error(message, status=400):
    return Answer(status, {"message": message})


class FakeCoinbaseSandbox(Exchange):
    venue = "coinbase-sandbox"
    keys = (x.API_KEY, base64.b64encode(x.API_SECRET.encode()).decode(), "canary-phrase-90be")
    streams_class = CoinbaseExchangeStreams
    routes = [
        ("GET", "/products", x.MARKETS, "products"),
        ("GET", "/products/(?P<product_id>[^/]+)/ticker", x.TICKER, "ticker"),
        ("GET", "/products/(?P<product_id>[^/]+)/candles", x.CANDLES, "candles"),
        ("GET", "/products/(?P<product_id>[^/]+)/book", x.BOOK, "order_book"),
        ("GET", "/accounts", x.ACCOUNT, "accounts"),
        ("GET", "/fees", x.OTHER, "fee_rates"),
        ("POST", "/orders", x.CREATE, "create"),
        ("GET", "/orders/client:(?P<client_oid>[^/]+)", x.READ, "read"),
        ("GET", "/orders/(?P<id>[^/]+)", x.READ, "read"),
        ("DELETE", "/orders/(?P<id>[^/]+)", x.CANCEL, "cancel"),
        ("GET", "/orders", x.LIST, "list_orders"),
        ("GET", "/fills", x.FILLS, "list_fills"),
    ]
    limit_request = {
        "type": "limit",
        "side": "buy",
        "product_id": "PEPE-USDT",
        "size": "50000000",
        "price": "0.00000017",
        "time_in_force": "GTC",
        "client_oid": "CLIENT_ID",
    }
    market_request = {
        "type": "market",
        "side": "buy",
        "product_id": "DOGE-USDT",
        "size": "200",
        "client_oid": "CLIENT_ID",
    }
    _limit = {"type": "limit", "side": "buy", "product_id": "ETH-USDT", "size": "1.5"}
    _limit |= {"price": "2400.25", "client_oid": "CLIENT_ID"}
    option_requests = {
        "post_only": _limit | {"post_only": True},
        "IOC": _limit | {"time_in_force": "IOC"},
        "FOK": _limit | {"time_in_force": "FOK"},
    }
    rejections = {
        "funds": error("Insufficient funds"),
        "market's rules": error("size is too small. Minimum size is 0.001"),
        "closed": error("Product not found", 404),
        "clock": error("request timestamp expired"),
        "permission that": error("Forbidden", 403),
        "key is wrong": error("Invalid API Key", 401),
    }
    unclear = [
        error("Insufficient funds", 500),
        error("Insufficient funds", 200),
        error("Duplicate client_oid"),
        error("Something went wrong"),
        Answer(403, b"<html>Forbidden</html>"),
    ]
    rate_limit = error("Private rate limit exceeded", 429)
    most_orders_a_page = 1_000
    fee_assets = ("quote",)

    def __init__(self):
        super().__init__()
        # Fields that replace the usual ones: by symbol and by order id.
        self.overrides = {}
        # By bucket: its tokens, and when they were counted.
        self.tokens = {}

    def check_limits(self, kind, request):
        now = x.now_ms()
        for kinds, (size, rate) in BUCKETS.items():
            if kind in kinds:
                before, counted_at = self.tokens.get(kinds, (size, now))
                # A test can also set the clock back.
                tokens = min(before + abs(now - counted_at) * rate / 1000, size)
                if tokens < 1:
                    is_public = kind in x.PUBLIC
                    return (
                        error("Public rate limit exceeded", 429) if is_public else self.rate_limit
                    )
                self.tokens[kinds] = (tokens - 1, now)
        return None

    def check_key(self, request):
        key, sent_at, signature, passphrase = (
            request.headers[f"CB-ACCESS-{name}"]
            for name in ("KEY", "TIMESTAMP", "SIGN", "PASSPHRASE")
        )
        target = request.path + f"?{request.query}" * bool(request.query)
        signed = f"{sent_at}{request.method}{target}{request.text}".encode()
        expected = hmac.digest(base64.b64decode(self.keys[1]), signed, "sha256")
        if not self.knows_key(key):
            return self.rejections["key is wrong"]
        if passphrase != self.keys[2]:
            return error("Invalid Passphrase", 401)
        if base64.b64decode(signature) != expected:
            return error("invalid signature", 401)
        is_late = abs(time.time() + self.clock_ahead - int(sent_at)) > 30
        return self.rejections["clock"] if is_late else None

    def error_saying(self, text):
        return error(text)

    def new_id(self, number):
        return str(uuid.UUID(int=number, version=4))

    def products(self, params):
        return [
            {
                "id": product(symbol),
                "base_currency": symbol.split("/")[0],
                "quote_currency": symbol.split("/")[1],
                "quote_increment": tick,
                "base_increment": step,
                "min_market_funds": "0.0001" if symbol.endswith("BTC") else "1",
                "status": "online",
                **dict.fromkeys(("trading_disabled", "cancel_only", "limit_only"), False),
            }
            | self.overrides.get(symbol, {})
            for symbol, (tick, step, _, _) in self.markets.items()
        ]

    def candles(self, params):
        symbol = params["product_id"].replace("-", "/")
        rows = self.candles_of(symbol, int(params["granularity"]), 300)
        return x.bare([[c.start, c.low, c.high, c.open, c.close, c.volume] for c in reversed(rows)])

    def fee_rates(self, params):
        return {"maker_fee_rate": str(self.maker_fee), "taker_fee_rate": str(self.taker_fee)}

    def order_book(self, params):
        """A row ends with the number of its orders."""
        most = {"1": 1, "2": None}[params.get("level", "1")]
        levels = self.levels_of(
            params["product_id"].replace("-", "/"), most, lambda *row: [*row, 3]
        )
        return levels | {"sequence": 1, "auction_mode": False, "time": iso(x.now_ms())}

    def ticker(self, params):
        bid, ask = self.book[params["product_id"].replace("-", "/")]
        return {"trade_id": 1, "bid": bid, "ask": ask, "price": ask, "time": iso(x.now_ms())}

    def accounts(self, params):
        return [
            {"currency": asset, "balance": wire(total), "available": wire(free), "hold": wire(held)}
            for asset, (free, held, total) in self.funds().items()
        ]

    def shown(self, order):
        is_done = order.state in ("filled", "canceled")
        fields = {
            "id": order.id,
            "client_oid": order.client_id and str(uuid.UUID(order.client_id)),
            "product_id": product(order.symbol),
            "side": order.side,
            "type": "limit" if order.price else "market",
            "price": order.price and wire(order.price),
            "size": wire(order.quantity),
            "time_in_force": order.time_in_force if order.price else None,
            "post_only": order.post_only,
            "created_at": iso(order.at_ms),
            "filled_size": wire(order.filled),
            "executed_value": wire(order.cost),
            "status": "done" if is_done else order.state,
            "done_reason": order.state if is_done else None,
            "settled": is_done,
        } | self.overrides.get(order.id, {})
        return {name: value for name, value in fields.items() if value is not None}

    def create(self, params):
        client_id = uuid.UUID(params["client_oid"])
        if str(client_id) != params["client_oid"]:
            return error("Invalid client_oid")
        terms = (params["side"], params["size"], params.get("price"), client_id.hex)
        option = "post_only" if params.get("post_only") else params.get("time_in_force")
        order = self.place_order(params["product_id"].replace("-", "/"), *terms, option=option)
        if order.state == "canceled" and not order.fills:
            self.orders.remove(order)
            if order.post_only:
                order.state = "rejected"
                return self.shown(order) | {"reject_reason": "post only"}
        unmatched = {"status": "pending", "filled_size": "0", "executed_value": "0"}
        return self.shown(order) | unmatched | {"done_reason": None, "settled": False}

    def read(self, params):
        client_id = params.get("client_oid", "")
        order = self.find(params.get("id"), "-" in client_id and uuid.UUID(client_id).hex)
        return self.shown(order) if order else error("NotFound", 404)

    def cancel(self, params):
        order = self.find(params["id"])
        if order is None or params.get("product_id") not in (None, product(order.symbol)):
            return error("order not found", 404)
        if order.state != "open":
            return error("Order already done")
        order.state = "canceled"
        if not order.fills:
            self.orders.remove(order)
        return Answer(body=json.dumps(order.id).encode())

    def page(self, rows, params):
        """From new to old. The rows are numbered, and the cursor is the last one's number."""
        if (limit := int(params.get("limit", 100))) > 1000:
            return error("Invalid limit")
        rows = [
            (number, row)
            for number, at_ms, row in reversed(rows)
            if number < int(params.get("after", 10**9))
            and params.get("product_id") in (None, row["product_id"])
            and is_within(at_ms, params.get("start_date"), params.get("end_date"))
        ][:limit]
        cursors = {"cb-before": rows[0][0], "cb-after": rows[-1][0]} if rows else {}
        return Answer(body=[row for _, row in rows], headers=cursors)

    def list_orders(self, params):
        orders = self.orders if params.get("status") == "all" else self.open_orders()
        return self.page([(int(o.id[-12:], 16), o.at_ms, self.shown(o)) for o in orders], params)

    def list_fills(self, params):
        if not params.keys() & {"order_id", "product_id"}:
            return error("Either order_id or product_id is required")
        fills = [fill for fill in self.fills if params.get("order_id") in (None, fill.order.id)]
        return self.page([(fill.number, fill.at_ms, self.traded(fill)) for fill in fills], params)

    def traded(self, fill):
        return {
            "trade_id": fill.number,
            "order_id": fill.order.id,
            "product_id": product(fill.order.symbol),
            "side": fill.order.side,
            "created_at": iso(fill.at_ms),
            "price": wire(fill.price),
            "size": wire(fill.quantity),
            "fee": wire(fill.fee),
            "liquidity": "M",
            "settled": True,
        }
