"""OKX's v5 REST API, as its documentation describes it."""

import base64
import hmac
import re
from datetime import datetime
from decimal import Context

from tests.support import exchange as x
from tests.support.exchange import DAY_MS, Answer, Exchange, RateLimit, now_ms
from tests.venues.stream_dialects import OkxStreams

OPTIONS = {"post_only": "post_only", "ioc": "IOC", "fok": "FOK"}
# The archives have lower limits than the recent lists.
OLD_ORDERS, OLD_FILLS = "/api/v5/trade/orders-history-archive", "/api/v5/trade/fills-history"
OLD_BILLS = "/api/v5/account/bills-archive"
CANCEL_BATCH = "/api/v5/trade/cancel-batch-orders"


def ok(*rows):
    return {"code": "0", "msg": "", "data": list(rows)}


def error(code, message, status=200):
    return Answer(status, {"code": code, "msg": message, "data": []})


def order_error(code, message, status=200):
    row = {"ordId": "", "clOrdId": "", "sCode": code, "sMsg": message}
    return Answer(status, {"code": "1", "msg": "All operations failed", "data": [row]})


def text(amount):
    return "" if amount is None else f"{amount:f}"


class FakeOkx(Exchange):
    venue = "okx"
    keys = (x.API_KEY, x.API_SECRET, "canary-passphrase-51be")
    streams_class = OkxStreams
    routes = [
        ("GET", "/api/v5/public/instruments", x.MARKETS, "instruments"),
        ("GET", "/api/v5/market/ticker", x.TICKER, "ticker"),
        ("GET", "/api/v5/market/candles", x.CANDLES, "candles"),
        ("GET", "/api/v5/market/books", x.BOOK, "order_book"),
        ("GET", "/api/v5/account/balance", x.ACCOUNT, "balance"),
        ("GET", "/api/v5/account/trade-fee", x.OTHER, "fee_rates"),
        ("GET", "/api/v5/account/config", x.OTHER, "configuration"),
        ("POST", "/api/v5/trade/order", x.CREATE, "create"),
        ("GET", "/api/v5/trade/order", x.READ, "read"),
        ("POST", "/api/v5/trade/cancel-order", x.CANCEL, "cancel"),
        ("POST", CANCEL_BATCH, x.CANCEL, "cancel_batch"),
        ("GET", "/api/v5/trade/orders-pending", x.LIST, "pending"),
        ("GET", "/api/v5/trade/orders-history(?P<archive>-archive)?", x.PAST_ORDERS, "history"),
        ("GET", "/api/v5/trade/fills(?P<archive>-history)?", x.FILLS, "transactions"),
        ("GET", "/api/v5/account/bills(?P<archive>-archive)?", x.MOVEMENTS, "bills"),
    ]
    _always = {"tdMode": "cash", "side": "buy", "tgtCcy": "base_ccy", "clOrdId": "CLIENT_ID"}
    # A `limit` order is good till canceled: the other durations are types of their own.
    limit_request = _always | {
        "instId": "PEPE-USDT",
        "ordType": "limit",
        "sz": "50000000",
        "px": "0.00000017",
    }
    market_request = _always | {
        "instId": "DOGE-USDT",
        "ordType": "market",
        "sz": "200",
        "banAmend": True,
    }
    _limit = _always | {"instId": "ETH-USDT", "sz": "1.5", "px": "2400.25"}
    option_requests = {
        "post_only": _limit | {"ordType": "post_only"},
        "IOC": _limit | {"ordType": "ioc"},
        "FOK": _limit | {"ordType": "fok"},
    }
    rejections = {
        "funds": order_error("51008", "Order failed. Insufficient USDT balance in account."),
        "too low": order_error("51008_1000", "Order failed. Insufficient USDT balance."),
        "market's rules": order_error("51006", "Order price is not within the price limit."),
        "clock": error("50102", "Timestamp request expired.", 401),
        "key is wrong": error("50111", "Invalid OK-ACCESS-KEY.", 401),
        "permission": error("50120", "This API key doesn't have permission to use this function"),
    }
    movements_denied = rejections["permission"]
    has_funding_wallet = True
    unclear = [
        error("50004", "API endpoint request timeout.", 400),
        error("50013", "Systems are busy. Please try again later.", 429),
        error("50026", "System error. Try again later", 500),
        order_error("51149", "Order timed out.", 500),
        order_error("51149", "Order timed out."),
        order_error("51016", "Duplicated clOrdId."),
        order_error("50071", "clOrdId already exists"),
        order_error("51008", "Order failed. Insufficient USDT balance in account.", 503),
        error("1", "Operation failed."),
        Answer(body=ok()),
    ]
    rate_limit = error("50011", "Rate limit reached.")
    # Each endpoint has a limit of its own. OKX counts CREATE, CANCEL and READ for each market, so
    # this is stricter.
    rate_limits = tuple(
        RateLimit((kind,), most, 2)
        for most, kinds in {
            5: [x.OTHER, OLD_BILLS],
            10: [x.ACCOUNT, OLD_FILLS, x.MOVEMENTS],
            20: [x.MARKETS, x.TICKER, OLD_ORDERS],
            40: [x.BOOK, x.CANDLES, x.PAST_ORDERS],
            60: [x.CREATE, x.CANCEL, x.READ, x.LIST, x.FILLS],
        }.items()
        for kind in kinds
    )
    rate_limits += (RateLimit((CANCEL_BATCH,), 300, 2, is_weighted=True),)
    fee_assets = ("base", "quote")

    def __init__(self):
        super().__init__()
        self.config = {"acctLv": "1", "perm": "read_only,trade"}
        # Fields to change in what is shown of an order or its fills, by the order's id.
        self.order_extras, self.fill_extras = {}, {}

    def check_limits(self, kind, request):
        has_its_own = request.path in (OLD_ORDERS, OLD_FILLS, OLD_BILLS, CANCEL_BATCH)
        return super().check_limits(request.path if has_its_own else kind, request)

    def weight_of(self, kind, request):
        return len(request.params["rows"])

    def check_key(self, request):
        headers, (_, secret, passphrase) = request.headers, self.keys
        at, query = headers["OK-ACCESS-TIMESTAMP"], request.query and f"?{request.query}"
        signed = f"{at}{request.method}{request.path}{query}{request.text}"
        expected = base64.b64encode(hmac.digest(secret.encode(), signed.encode(), "sha256"))
        if not self.knows_key(headers["OK-ACCESS-KEY"]):
            return self.rejections["key is wrong"]
        if headers["OK-ACCESS-PASSPHRASE"] != passphrase:
            return error("50105", 'Request header "OK-ACCESS-PASSPHRASE" incorrect.', 401)
        if headers["OK-ACCESS-SIGN"] != expected.decode():
            return error("50113", "Invalid signature.", 401)
        age = now_ms() / 1000 + self.clock_ahead - datetime.fromisoformat(at).timestamp()
        return self.rejections["clock"] if abs(age) > 30 else None

    def error_saying(self, text):
        return order_error("51000", text)

    def new_id(self, number):
        return str(680_000_000_000_000_000 + number)

    def instruments(self, params):
        assert params["instType"] == "SPOT"
        return ok(*map(self.listing, self.markets))

    def listing(self, symbol):
        (base, quote), (tick, step, _, _) = symbol.split("/"), self.markets[symbol]
        return {
            "instType": "SPOT",
            "instId": f"{base}-{quote}",
            "baseCcy": base,
            "quoteCcy": quote,
            "tradeQuoteCcyList": ["USD", "USDC"] if quote == "USDC" else [quote],
            "settleCcy": "",
            "tickSz": tick,
            "lotSz": step,
            "minSz": step,
            "maxLmtSz": "9999999999",
            "maxMktSz": "1000000",
            "state": "live",
        }

    def candles(self, params):
        seconds = {"5m": 300}[params["bar"]]
        rows = self.candles_of(params["instId"].replace("-", "/"), seconds, params["limit"])
        return ok(*([str(c.start * 1000), *c[1:], "14", "14", "1"] for c in reversed(rows)))

    def fee_rates(self, params):
        """A charge is below zero, and a rebate above it."""
        rates = {"maker": str(-self.maker_fee), "taker": str(-self.taker_fee)}
        return ok({"instType": params["instType"], "level": "Lv1", **rates})

    def order_book(self, params):
        """A row ends with a field that is always "0", and the number of its orders."""
        symbol, most = params["instId"].replace("-", "/"), params.get("sz", 1)
        return ok(
            self.levels_of(symbol, most, lambda *row: [*row, "0", "3"]) | {"ts": str(now_ms())}
        )

    def ticker(self, params):
        bid, ask = self.book[params["instId"].replace("-", "/")]
        prices = {"bidPx": bid or "", "askPx": ask, "last": ask}
        return ok({"instType": "SPOT", "instId": params["instId"], "ts": str(now_ms()), **prices})

    def balance(self, params):
        details = [
            {"ccy": asset, "eq": total, "cashBal": total, "availBal": free, "frozenBal": held}
            for asset, (free, held, total) in self.funds().items()
        ]
        return ok({"uTime": str(now_ms()), "details": details})

    def configuration(self, params):
        return ok(self.config)

    def named(self, order):
        return {
            "instType": "SPOT",
            "instId": order.symbol.replace("/", "-"),
            "ordId": order.id,
            "clOrdId": order.client_id or "",
            "side": order.side,
        }

    def shown(self, order):
        working = "partially_filled" if order.filled else "live"
        average = Context(prec=16).divide(order.cost, order.filled) if order.filled else None
        return self.named(order) | {
            "algoId": "",
            "tdMode": "cash",
            "ordType": (order.option or "limit").lower() if order.price else "market",
            "tgtCcy": "" if order.price else "base_ccy",
            "px": text(order.price),
            "sz": text(order.quantity),
            "accFillSz": text(order.filled),
            "avgPx": text(average),
            "state": working if order.state == "open" else order.state,
            "cTime": str(order.at_ms),
            **self.order_extras.get(order.id, {}),
        }

    def acknowledged(self, order):
        return ok({"ordId": order.id, "clOrdId": order.client_id or "", "sCode": "0", "sMsg": ""})

    def create(self, params):
        if not re.fullmatch("[A-Za-z0-9]{1,32}", params["clOrdId"]):
            return order_error("51000", "Parameter clOrdId error")
        if self.config["acctLv"] in ("3", "4") and params["tdMode"] == "cash":
            return order_error("51000", "Parameter tdMode error")
        terms = (params["instId"].replace("-", "/"), params["side"], params["sz"], params.get("px"))
        option = OPTIONS.get(params["ordType"])
        return self.acknowledged(self.place_order(*terms, params["clOrdId"], option=option))

    def order_in(self, params):
        order = self.find(params.get("ordId"), params.get("clOrdId"))
        return order if order and order.symbol == params["instId"].replace("-", "/") else None

    def read(self, params):
        order = self.order_in(params)
        return ok(self.shown(order)) if order else error("51603", "Order does not exist")

    def cancel(self, params):
        order = self.order_in(params)
        if order is None or order.state != "open":
            return order_error("51400", "The order has been filled, canceled or does not exist.")
        order.state = "canceled"
        return self.acknowledged(order)

    def cancel_batch(self, params):
        """The general code is 0 if all succeed, 1 if none does, and otherwise 2."""
        if len(params["rows"]) > 20:
            return error("51025", "Order count exceeds the limit.", 400)
        rows = []
        for asked in params["rows"]:
            answer = self.cancel(asked)
            [row] = (answer.body if isinstance(answer, Answer) else answer)["data"]
            rows.append(row | {"ordId": asked["ordId"]})
        done = sum(row["sCode"] == "0" for row in rows)
        return ok(*rows) | {"code": "0" if done == len(rows) else "2" if done else "1"}

    def page(self, rows, params, id_field, time_field, days=None):
        """The newest rows first. `after` leaves out its own id."""
        limit = int(params.get("limit", 100))
        if limit > 100 or (days and "instType" not in params):
            return error("51000", "Parameter error", 400)
        begin = max(int(params.get("begin", 0)), now_ms() - days * DAY_MS if days else 0)
        rows = [
            row
            for row in rows
            if all(params.get(name) in (None, row[name]) for name in ("instId", "ordId"))
            and begin <= int(row[time_field]) <= int(params.get("end", now_ms()))
            and int(row[id_field]) < int(params.get("after", 10**19))
        ]
        return ok(*sorted(rows, key=lambda row: -int(row[id_field]))[:limit])

    def pending(self, params):
        return self.page(map(self.shown, self.open_orders()), params, "ordId", "cTime")

    def history(self, params):
        ended = [order for order in self.orders if order.state != "open"]
        if params["archive"]:
            ended = [order for order in ended if order.filled]
        days = 90 if params["archive"] else 7
        return self.page(map(self.shown, ended), params, "ordId", "cTime", days)

    def transactions(self, params):
        rows = [
            self.named(fill.order)
            | {"tradeId": str(fill.number), "billId": str(7 * 10**17 + fill.number)}
            | {"fillPx": text(fill.price), "fillSz": text(fill.quantity), "ts": str(fill.at_ms)}
            | {"fee": text(-fill.fee), "feeCcy": fill.fee_asset, "execType": "M"}
            | self.fill_extras.get(fill.order.id, {})
            for fill in self.fills
        ]
        return self.page(rows, params, "billId", "ts", 90 if params["archive"] else 3)

    def bills(self, params):
        rows = [
            {"billId": str(8 * 10**17 + move.number), "ccy": move.asset, "ts": str(move.at_ms)}
            | {"type": "1", "subType": "11" if move.is_deposit else "12", "instId": "", "ordId": ""}
            | {"balChg": text(move.change), "fee": "0"}
            for move in self.moved_between(now_ms() - (90 if params["archive"] else 7) * DAY_MS)
        ]
        return self.page(rows, params, "billId", "ts")
