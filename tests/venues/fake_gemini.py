"""Gemini's REST API, as its OpenAPI description has it."""

import base64
import hashlib
import hmac
import json

from tests.support import exchange as x
from tests.support.exchange import Answer, Exchange, RateLimit, now_ms, wire
from tests.venues.stream_dialects import GeminiStreams

OPTIONS = {"maker-or-cancel": "post_only", "immediate-or-cancel": "IOC", "fill-or-kill": "FOK"}


def error(reason, message="", status=400):
    return Answer(status, {"result": "error", "reason": reason, "message": message or reason})


def market_id(symbol):
    return symbol.replace("/", "").lower()


class FakeGemini(Exchange):
    venue = "gemini"
    keys = (f"account-{x.API_KEY}", x.API_SECRET, "")
    streams_class = GeminiStreams
    routes = [
        ("GET", "/v1/symbols/details/all", x.MARKETS, "details"),
        ("GET", r"/v1/pubticker/(?P<symbol>\w+)", x.TICKER, "ticker"),
        ("GET", r"/v2/candles/(?P<symbol>\w+)/5m", x.CANDLES, "candles"),
        ("GET", r"/v1/book/(?P<symbol>\w+)", x.BOOK, "order_book"),
        ("POST", "/v1/balances", x.ACCOUNT, "account"),
        ("POST", "/v1/notionalvolume", x.OTHER, "fee_rates"),
        ("POST", "/v1/order/new", x.CREATE, "create"),
        ("POST", "/v1/order/status", x.READ, "read"),
        ("POST", "/v1/order/cancel", x.CANCEL, "cancel"),
        ("POST", "/v1/orders", x.LIST, "list_open"),
        ("POST", "/v1/orders/history", x.PAST_ORDERS, "past_orders"),
        ("POST", "/v1/mytrades", x.FILLS, "my_trades"),
        ("POST", "/v1/roles", x.OTHER, "key_roles"),
        ("POST", "/v2/transfers", x.MOVEMENTS, "transfers"),
    ]
    # An order with no options is good until canceled.
    limit_request = {
        "symbol": "pepeusdt",
        "side": "buy",
        "type": "exchange limit",
        "amount": "50000000",
        "price": "0.00000017",
        "client_order_id": "CLIENT_ID",
    }
    market_request = None
    _limit = limit_request | {"symbol": "ethusdt", "amount": "1.5", "price": "2400.25"}
    option_requests = {
        "post_only": _limit | {"options": ["maker-or-cancel"]},
        "IOC": _limit | {"options": ["immediate-or-cancel"]},
        "FOK": _limit | {"options": ["fill-or-kill"]},
    }
    cancel_filled_field = "executed_amount"
    rejections = {
        "funds": error("InsufficientFunds", status=406),
        "market's rules": error("InvalidQuantity"),
        "market is closed": error("MarketNotOpen"),
        "nonce was too low": error("InvalidNonce", "Nonce has not increased since your last call."),
        "time-based": error("InvalidNonce", "Nonce '1' is not within 30 seconds of server time"),
        "lacks a permission": error("MissingRole", status=403),
        "key is wrong": error("InvalidSignature"),
    }
    movements_denied = rejections["lacks a permission"]
    unclear = [
        error("System", status=500),
        error("System"),
        error("Maintenance", status=503),
        error("InsufficientFunds", status=502),
        Answer(406, b"InsufficientFunds"),
    ]
    rate_limit = error("RateLimit", status=429)
    # Its steady rates, and the five requests that it queues.
    rate_limits = (RateLimit(x.PUBLIC, 2 + 5, 1), RateLimit(x.PRIVATE, 10 + 5, 1))
    rate_limits += (RateLimit((x.MOVEMENTS,), 1, 5),)
    most_orders_a_page = 500
    fee_assets = ("base", "quote")

    def __init__(self):
        super().__init__()
        self.nonce, self.refused_nonces = 0, []
        # A market's status by its symbol, and how a fill was broken by its number.
        self.statuses, self.breaks = {}, {}
        self.roles = {"isAuditor": False, "isFundManager": False, "isTrader": True}

    def handle(self, request):
        """A private request's fields are in a header. Its body counts for nothing."""
        if payload := request.headers["X-GEMINI-PAYLOAD"]:
            request.params = json.loads(base64.b64decode(payload))
        return super().handle(request)

    def check_key(self, request):
        headers, nonce = request.headers, int(request.params["nonce"])
        payload = headers["X-GEMINI-PAYLOAD"].encode()
        expected = hmac.new(self.keys[1].encode(), payload, hashlib.sha384).hexdigest()
        key = headers["X-GEMINI-APIKEY"]
        if not self.knows_key(key) or headers["X-GEMINI-SIGNATURE"] != expected:
            return self.rejections["key is wrong"]
        if request.params["request"] != request.path:
            return error("EndpointMismatch")
        if not self.takes_nonce(key, nonce):
            self.refused_nonces.append(nonce)
            return self.rejections["nonce was too low"]
        return None

    def error_saying(self, text):
        return error("InvalidQuantity", text)

    def order_fields(self, params):
        return {name: value for name, value in params.items() if name not in ("request", "nonce")}

    def symbol_in(self, params):
        return next(symbol for symbol in self.book if market_id(symbol) == params["symbol"])

    def details(self, params):
        swap = {"symbol": "BTCUSDTPERP", "product_type": "swap", "contract_type": "linear"}
        return [*map(self.listing, self.markets), self.listing("BTC/USDT") | swap]

    def listing(self, symbol):
        (base, quote), (tick, step, _, _) = symbol.split("/"), self.markets[symbol]
        return {
            "symbol": base + quote,
            "base_currency": base,
            "quote_currency": quote,
            # Bare numbers, some with an exponent. The "tick" is the quantity's.
            "tick_size": float(step),
            "quote_increment": float(tick),
            "min_order_size": step,
            "status": self.statuses.get(symbol, "open"),
            "product_type": "spot",
            "contract_type": "vanilla",
            "contract_price_currency": quote,
        }

    def candles(self, params):
        rows = self.candles_of(self.symbol_in(params), 300, 2016)
        return x.bare([[c.start * 1000, *c[1:]] for c in reversed(rows)])

    def fee_rates(self, params):
        own = {
            "api_maker_fee_bps": self.maker_fee * 10_000,
            "api_taker_fee_bps": self.taker_fee * 10_000,
        }
        rates = ", ".join(f'"{name}": {bps}' for name, bps in own.items())
        return Answer(
            body=f'{{"web_maker_fee_bps": 25, "web_taker_fee_bps": 35, {rates}}}'.encode()
        )

    def order_book(self, params):
        def row(price, quantity):
            return {"price": price, "amount": quantity, "timestamp": str(now_ms() // 1000)}

        return {
            side: rows[: int(params.get(f"limit_{side}", 50)) or None]
            for side, rows in self.levels_of(self.symbol_in(params), row=row).items()
        }

    def ticker(self, params):
        bid, ask = (price and wire(price) for price in self.book[self.symbol_in(params)])
        return {"bid": bid, "ask": ask, "last": ask, "volume": {"timestamp": now_ms()}}

    def account(self, params):
        return [
            {"type": "exchange", "currency": asset, "amount": wire(total), "available": wire(free)}
            for asset, (free, _, total) in self.funds().items()
        ]

    def key_roles(self, params):
        return self.roles

    def shown(self, order, with_fills=False):
        row = {
            "order_id": order.id,
            "id": order.id,
            "symbol": market_id(order.symbol),
            "side": order.side,
            "type": "exchange limit" if order.price else "exchange market",
            "timestamp": str(order.at_ms // 1000),
            "timestampms": order.at_ms,
            "is_live": order.state == "open",
            "is_cancelled": order.state in ("canceled", "expired"),
            "avg_execution_price": x.rounded(order.filled and order.cost / order.filled),
            "executed_amount": wire(order.filled),
            "remaining_amount": wire(order.quantity - order.filled),
            "options": [name for name, option in OPTIONS.items() if option == order.option],
        }
        if order.price:
            row |= {"price": wire(order.price), "original_amount": wire(order.quantity)}
        if order.client_id:
            row["client_order_id"] = order.client_id
        if with_fills:
            row["trades"] = [self.shown_fill(fill) for fill in order.fills]
        return row

    def shown_fill(self, fill):
        return {
            "tid": fill.number,
            "order_id": fill.order.id,
            "type": fill.order.side.title(),
            "price": wire(fill.price),
            "amount": wire(fill.quantity),
            "fee_currency": fill.fee_asset,
            "fee_amount": wire(fill.fee),
            "timestamp": fill.at_ms // 1000,
            "timestampms": fill.at_ms,
        } | ({"break": self.breaks[fill.number]} if fill.number in self.breaks else {})

    def create(self, params):
        terms = (params["side"], params["amount"], params["price"], params["client_order_id"])
        [option] = [OPTIONS[name] for name in params.get("options", ())] or [None]
        return self.shown(self.place_order(self.symbol_in(params), *terms, option=option))

    def read(self, params):
        with_fills = params.get("include_trades")
        if client_id := params.get("client_order_id"):
            found = [self.shown(o, with_fills) for o in self.orders if o.client_id == client_id]
        else:
            order = self.find(str(params["order_id"]))
            found = order and self.shown(order, with_fills)
        return found or error("OrderNotFound", status=404)

    def cancel(self, params):
        order = self.find(str(params["order_id"]))
        if order is None:
            return error("OrderNotFound", status=404)
        order.state = "canceled" if order.state == "open" else order.state
        return self.shown(order)

    def list_open(self, params):
        return [self.shown(order) for order in self.open_orders()]

    def page(self, items, params, limit_name):
        """From a time it gives the oldest items; from none, the latest. The newest comes first."""
        limit = min(params.get(limit_name, 50), 500)
        items = sorted(items, key=lambda item: item.at_ms)
        if "timestamp" not in params:
            return items[-limit:][::-1]
        return [item for item in items if item.at_ms >= params["timestamp"]][:limit][::-1]

    def past_orders(self, params):
        finished = [order for order in self.orders if order.state != "open"]
        return [self.shown(order, True) for order in self.page(finished, params, "limit_orders")]

    def my_trades(self, params):
        return [
            self.shown_fill(fill) | {"symbol": market_id(fill.order.symbol).upper()}
            for fill in self.page(self.fills, params, "limit_trades")
        ]

    def transfers(self, params):
        moves = [move for move in self.moves if move.state != "canceled"]
        params = params | {"limit_transfers": min(params.get("limit_transfers", 10), 50)}
        # Only those after the time.
        params["timestamp"] += 1
        return [self.shown_move(move) for move in self.page(moves, params, "limit_transfers")]

    def shown_move(self, move):
        row = {
            "eid": move.number,
            "type": "Deposit" if move.is_deposit else "Withdrawal",
            "status": "Complete" if move.state == "done" else "Pending",
            "currency": move.asset,
            "amount": wire(move.quantity),
            "timestampms": move.at_ms,
        }
        if not move.is_deposit:
            row |= {"feeAmount": wire(move.fee), "feeCurrency": move.asset}
        return row | ({"txHash": move.transaction_id} if move.transaction_id else {})
