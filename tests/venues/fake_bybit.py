"""Bybit's v5 REST API for a unified account, as its documentation describes it."""

import hmac
import re
from decimal import Decimal

from tests.support import exchange as x
from tests.support.exchange import DAY_MS, Answer, Exchange, RateLimit, now_ms
from tests.venues.stream_dialects import BybitStreams

WEEK_MS = 7 * DAY_MS


def ok(result):
    return {"retCode": 0, "retMsg": "OK", "result": result, "retExtInfo": {}, "time": now_ms()}


def error(code, message, status=200):
    return Answer(status, {"retCode": code, "retMsg": message, "result": {}, "retExtInfo": {}})


def text(amount):
    return f"{Decimal(amount):f}"


class FakeBybit(Exchange):
    venue = "bybit"
    streams_class = BybitStreams
    routes = [
        ("GET", "/v5/market/instruments-info", x.MARKETS, "instruments"),
        ("GET", "/v5/market/tickers", x.TICKER, "tickers"),
        ("GET", "/v5/market/kline", x.CANDLES, "candles"),
        ("GET", "/v5/market/orderbook", x.BOOK, "order_book"),
        ("GET", "/v5/account/wallet-balance", x.ACCOUNT, "wallet"),
        ("GET", "/v5/account/fee-rate", x.OTHER, "fee_rates"),
        ("GET", "/v5/user/query-api", x.OTHER, "key_information"),
        ("POST", "/v5/order/create", x.CREATE, "create"),
        ("POST", "/v5/order/cancel", x.CANCEL, "cancel"),
        ("GET", "/v5/order/realtime", x.LIST, "realtime"),
        ("GET", "/v5/order/realtime#one", x.READ, "read"),
        ("GET", "/v5/order/history", x.PAST_ORDERS, "history"),
        ("GET", "/v5/execution/list", x.FILLS, "executions"),
        ("GET", "/v5/account/transaction-log", x.MOVEMENTS, "transaction_log"),
    ]
    _always = {"category": "spot", "side": "Buy", "orderLinkId": "CLIENT_ID"}
    limit_request = _always | {
        "symbol": "PEPEUSDT",
        "orderType": "Limit",
        "qty": "50000000",
        "price": "0.00000017",
        "timeInForce": "GTC",
    }
    market_request = _always | {
        "symbol": "DOGEUSDT",
        "orderType": "Market",
        "qty": "200",
        "marketUnit": "baseCoin",
    }
    _limit = _always | {"symbol": "ETHUSDT", "orderType": "Limit", "qty": "1.5", "price": "2400.25"}
    option_requests = {
        "post_only": _limit | {"timeInForce": "PostOnly"},
        "IOC": _limit | {"timeInForce": "IOC"},
        "FOK": _limit | {"timeInForce": "FOK"},
    }
    rejections = {
        "post-only": error(170218, "The LIMIT-MAKER order is rejected due to invalid price."),
        "funds": error(170131, "Insufficient balance."),
        "market's rules": error(170140, "Order value exceeded lower limit."),
        "clock": error(10002, "The request time exceeds the time window range."),
        "key is wrong": error(10003, "API key is invalid."),
        "key is wrong,": Answer(401, b""),
        "permission": error(10005, "Permission denied, please check your API key permissions."),
    }
    movements_denied = rejections["permission"]
    has_funding_wallet = True
    unclear = [
        error(10000, "Server Timeout"),
        error(10016, "Server error."),
        error(170007, "Timeout waiting for response from backend server."),
        error(170146, "Order creation timeout"),
        error(170149, "Create order failed"),
        error(170141, "Duplicate clientOrderId"),
        error(10001, "OrderLinkedID is duplicate"),
        error(170131, "Insufficient balance.", 502),
        error(170139, "Order has been filled."),
        error(170035, "Submitted."),
        error(429, "High server load."),
        Answer(403, b"<html>Forbidden</html>"),
        Answer(body=ok({})),
    ]
    rate_limit = error(10006, "Too many visits.")
    ban, ban_seconds = Answer(403, b"403, access too frequent"), 10 * 60
    rate_limits = (
        RateLimit((*x.PUBLIC, *x.PRIVATE), 600, 5, answer=ban),
        *(RateLimit((kind,), 20, 1) for kind in (x.CREATE, x.CANCEL)),
        RateLimit((x.OTHER,), 10, 1),
        RateLimit((x.MOVEMENTS,), 25, 1),
        RateLimit((x.READ, x.LIST), 50, 1),
        *(RateLimit((kind,), 50, 1) for kind in (x.ACCOUNT, x.PAST_ORDERS, x.FILLS)),
    )
    most_orders_a_page = 50

    def __init__(self):
        super().__init__()
        self.key = {"uta": 1, "readOnly": 0, "permissions": {"Spot": ["SpotTrade"], "Wallet": []}}
        # After a restart, only the history has finished orders.
        self.has_restarted = False
        # By asset, the part of its balance that is borrowed.
        self.borrowed = {}
        # Bybit does not say whether a request for one order's fills obeys its times.
        self.ignores_times_with_an_id = False
        # Fields to change in what is shown of an order, by its id.
        self.order_extras = {}

    def handle(self, request):
        """The list of open orders is also where one order is read."""
        by_id = request.params.keys() & {"orderId", "orderLinkId"}
        if by_id and request.path == "/v5/order/realtime":
            request.path += "#one"
        return super().handle(request)

    def check_key(self, request):
        headers, key, secret = request.headers, request.headers["X-BAPI-API-KEY"], self.keys[1]
        at, window = headers["X-BAPI-TIMESTAMP"], headers["X-BAPI-RECV-WINDOW"]
        signed = f"{at}{key}{window}{request.query or request.text}".encode()
        if not self.knows_key(key):
            return self.rejections["key is wrong"]
        if headers["X-BAPI-SIGN"] != hmac.digest(secret.encode(), signed, "sha256").hex():
            return error(10004, "Error sign, please check your signature generation algorithm.")
        age = now_ms() + self.clock_ahead * 1000 - int(at)
        return None if -1000 < age <= int(window) else self.rejections["clock"]

    def error_saying(self, text):
        return error(10001, text)

    def new_id(self, number):
        return str(1_900_000_000_000_000_000 + number)

    def symbol_in(self, params):
        assert params["category"] == "spot"
        return next((s for s in self.book if s.replace("/", "") == params.get("symbol")), None)

    def instruments(self, params):
        assert params["category"] == "spot"
        return ok({"category": "spot", "list": [self.listing(symbol) for symbol in self.markets]})

    def listing(self, symbol):
        (base, quote), (tick, step, _, _) = symbol.split("/"), self.markets[symbol]
        unchecked = {"minOrderQty": step, "maxOrderQty": "70", "maxOrderAmt": "2000"}
        return {
            "symbol": base + quote,
            "baseCoin": base,
            "quoteCoin": quote,
            "status": "Trading",
            "priceFilter": {"tickSize": tick},
            "lotSizeFilter": {
                "basePrecision": step,
                "quotePrecision": "0.00000001",
                "minOrderAmt": "0.0001" if quote == "BTC" else "5",
                "maxLimitOrderQty": "90000000",
                "maxMarketOrderQty": "1000",
                **unchecked,
            },
        }

    def candles(self, params):
        assert params["category"] == "spot"
        rows = self.candles_of(
            self.symbol_in(params), int(params["interval"]) * 60, params["limit"]
        )
        return ok({"list": [[str(c.start * 1000), *c[1:], "14"] for c in reversed(rows)]})

    def fee_rates(self, params):
        rates = {"makerFeeRate": str(self.maker_fee), "takerFeeRate": str(self.taker_fee)}
        return ok({"list": [{"symbol": params["symbol"], **rates}]})

    def order_book(self, params):
        levels = self.levels_of(self.symbol_in(params), params.get("limit", 1))
        return ok({"s": params["symbol"], "b": levels["bids"], "a": levels["asks"], "ts": now_ms()})

    def tickers(self, params):
        bid, ask = self.book[self.symbol_in(params)]
        prices = {"bid1Price": bid or "", "ask1Price": ask, "lastPrice": ask}
        return ok({"category": "spot", "list": [{"symbol": params["symbol"], **prices}]})

    def wallet(self, params):
        if (params["accountType"], self.key["uta"]) != ("UNIFIED", 1):
            return error(10001, "Request parameter error")
        coins = [
            {"coin": asset, "walletBalance": total, "locked": held, "availableToWithdraw": ""}
            | {"spotBorrow": self.borrowed.get(asset, "0")}
            for asset, (_, held, total) in self.funds().items()
        ]
        return ok({"list": [{"accountType": "UNIFIED", "coin": coins}]})

    def key_information(self, params):
        return ok(self.key | {"apiKey": self.keys[0], "secret": ""})

    def ids(self, order):
        return {"orderId": order.id, "orderLinkId": order.client_id or ""}

    def named(self, order):
        return self.ids(order) | {
            "symbol": order.symbol.replace("/", ""),
            "side": order.side.title(),
            "orderType": "Limit" if order.price else "Market",
        }

    def shown(self, order):
        untouched, touched = {
            "open": ("New", "PartiallyFilled"),
            "canceled": ("Cancelled", "PartiallyFilledCanceled"),
        }.get(order.state, [order.state.title()] * 2)
        time_in_force = "PostOnly" if order.post_only else order.time_in_force
        return self.named(order) | {
            "price": text(order.price or 0),
            "qty": text(order.quantity),
            "marketUnit": "" if order.price else "baseCoin",
            "orderStatus": touched if order.filled else untouched,
            "cumExecQty": text(order.filled),
            "cumExecValue": text(order.cost),
            "leavesQty": text(order.quantity - order.filled if order.state == "open" else 0),
            "timeInForce": time_in_force if order.price else "IOC",
            "triggerPrice": "0.00",
            "createdTime": str(order.at_ms),
            "updatedTime": str(max([order.at_ms, *(fill.at_ms for fill in order.fills)])),
            **self.order_extras.get(order.id, {}),
        }

    def create(self, params):
        if not re.fullmatch(r"[\w-]{1,36}", params["orderLinkId"]):
            return error(10001, "Request parameter error")
        symbol, side, quantity = self.symbol_in(params), params["side"].lower(), params["qty"]
        is_base = self.key["uta"] and params.get("marketUnit") == "baseCoin"
        if (params["orderType"], side) == ("Market", "buy") and not is_base:
            quantity = Decimal(quantity) / Decimal(self.book[symbol][1])
        option = params.get("timeInForce", "GTC").replace("PostOnly", "post_only")
        terms = (symbol, side, quantity, params.get("price"), params["orderLinkId"])
        order = self.place_order(*terms, option=option)
        return ok(self.ids(order))

    def cancel(self, params):
        order = self.find(params["orderId"])
        if order is None or order.state != "open" or order.symbol != self.symbol_in(params):
            return error(170213, "Order does not exist.")
        order.state = "canceled"
        return ok(self.ids(order))

    def page(self, rows, params, time_field, most):
        """The newest rows first. A cursor comes percent-encoded, and also with the last rows."""
        assert params.get("category") == "spot" or params["accountType"] == "UNIFIED"
        limit = int(params.get("limit", 20))
        if limit > most:
            return error(10001, "Request parameter error")
        by = next((name for name in ("orderId", "orderLinkId", "symbol") if name in params), None)
        rows = [row for row in rows if by is None or row[by] == params[by]]
        rows = sorted(rows, key=lambda row: int(row[time_field]))[::-1]
        first = int(params.get("cursor", "row=0&").removeprefix("row=").removesuffix("&"))
        rows = rows[first : first + limit]
        cursor = f"row%3D{first + len(rows)}%26" if rows else ""
        return ok({"category": "spot", "list": rows, "nextPageCursor": cursor})

    def week(self, rows, params, time_field, most):
        end = int(params.get("endTime", now_ms()))
        start = int(params.get("startTime", end - WEEK_MS))
        if not 0 < end - start <= WEEK_MS or start < now_ms() - 730 * DAY_MS:
            return error(10001, "The time range is too long, or too early.")
        rows = [row for row in rows if start <= int(row[time_field]) <= end]
        return self.page(rows, params, time_field, most)

    def realtime(self, params):
        return self.page(map(self.shown, self.open_orders()), params, "createdTime", 50)

    def ended(self):
        return [order for order in self.orders if order.state != "open"]

    def read(self, params):
        known = self.open_orders() + ([] if self.has_restarted else self.ended()[-500:])
        return self.page(map(self.shown, known), params, "createdTime", 50)

    def history(self, params):
        kept = [order for order in self.ended() if order.filled or now_ms() - order.at_ms < DAY_MS]
        return self.week(map(self.shown, kept), params, "createdTime", 50)

    def executions(self, params):
        rows = [
            self.named(fill.order)
            | {"execId": str(21 * 10**17 + fill.number), "execTime": str(fill.at_ms)}
            | {"execPrice": text(fill.price), "execQty": text(fill.quantity), "execType": "Trade"}
            | {"execFee": text(fill.fee), "feeCurrency": fill.fee_asset, "isMaker": True}
            for fill in self.fills
        ]
        is_whole = self.ignores_times_with_an_id and "orderId" in params
        return (self.page if is_whole else self.week)(rows, params, "execTime", 100)

    def transaction_log(self, params):
        rows = [
            {"id": f"log_{move.number}", "currency": move.asset, "transactionTime": str(move.at_ms)}
            | {"type": "TRANSFER_IN" if move.is_deposit else "TRANSFER_OUT"}
            | {"cashFlow": text(move.change), "change": text(move.change), "fee": "0"}
            for move in self.moved_between()
        ]
        rows = [row for row in rows if params.get("type") in (None, row["type"])]
        return self.week(rows, params, "transactionTime", 50)
