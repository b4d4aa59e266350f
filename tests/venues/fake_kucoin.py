"""KuCoin's classic spot REST API, as its reference and its SDK describe it."""

import base64
import hmac
import math

from tests.support import exchange as x
from tests.support.exchange import DAY_MS, Answer, Exchange, now_ms, wire
from tests.venues.stream_dialects import KucoinStreams

# Each pool's quota on the lowest tier. It is renewed 30 s after the first request that uses it.
QUOTAS, PERIOD_MS = {"public": 2000, "management": 2000, "spot": 4000}, 30_000
# A request's pool and weight, by its path or else its kind. The rest cost the spot pool 2.
COSTS = {
    "/api/v1/user/api-key": ("management", 20),
    "/api/ua/v2/account/mode": ("management", 30),
    "/api/v1/hf/accounts/opened": ("spot", 30),
    "/api/v1/fills": ("spot", 10),
    "/api/v1/trade-fees": ("spot", 3),
    "/api/v1/accounts/ledgers": ("management", 2),
    "/api/v1/bullet-private": ("spot", 10),
    x.PUBLIC_TOKEN: ("public", 10),
    x.MARKETS: ("public", 4),
    x.CANDLES: ("public", 3),
    x.TICKER: ("public", 2),
    x.BOOK: ("public", 2),
    x.ACCOUNT: ("management", 5),
    x.CREATE: ("spot", 1),
    x.CANCEL: ("spot", 1),
}


def error(code, message, status=200):
    return Answer(status, {"code": code, "msg": message})


def success(data):
    return {"code": "200000", "data": data}


def market_id(symbol):
    return symbol.replace("/", "-")


class FakeKucoin(Exchange):
    venue = "kucoin"
    keys = (x.API_KEY, x.API_SECRET, "canary-passphrase-5be1")
    streams_class = KucoinStreams
    routes = [
        ("POST", "/api/v1/bullet-private", x.OTHER, "private_token"),
        ("POST", "/api/v1/bullet-public", x.PUBLIC_TOKEN, "public_token"),
        ("GET", "/api/v2/symbols", x.MARKETS, "symbols"),
        ("GET", "/api/v1/market/orderbook/level1", x.TICKER, "ticker"),
        ("GET", "/api/v1/market/candles", x.CANDLES, "candles"),
        ("GET", "/api/v1/market/orderbook/level2_(?P<size>20|100)", x.BOOK, "order_book"),
        ("GET", "/api/v1/accounts", x.ACCOUNT, "accounts"),
        ("GET", "/api/v1/trade-fees", x.OTHER, "fee_rates"),
        ("GET", "/api/v1/hf/accounts/opened", x.OTHER, "account_type"),
        ("GET", "/api/ua/v2/account/mode", x.OTHER, "account_mode"),
        ("GET", "/api/v1/user/api-key", x.OTHER, "key_info"),
        ("POST", "/api/v1/hf/orders", x.CREATE, "create"),
        ("GET", "/api/v1/hf/orders/active/symbols", x.LIST, "symbols_in_use"),
        ("GET", "/api/v1/hf/orders/active/page", x.LIST, "list_open"),
        ("GET", "/api/v1/hf/orders/done", x.PAST_ORDERS, "list_done"),
        ("GET", r"/api/v1/hf/orders/client-order/(?P<clientOid>[\w-]+)", x.READ, "read"),
        ("GET", r"/api/v1/hf/orders/(?P<orderId>\w+)", x.READ, "read"),
        ("DELETE", r"/api/v1/hf/orders/(?P<orderId>\w+)", x.CANCEL, "cancel"),
        ("GET", "/api/v1/hf/fills", x.FILLS, "recent_fills"),
        ("GET", "/api/v1/fills", x.FILLS, "old_fills"),
        ("GET", "/api/v1/accounts/ledgers", x.MOVEMENTS, "ledger"),
        ("GET", "/api/v1/hf/accounts/ledgers", x.MOVEMENTS, "high_frequency_ledger"),
    ]
    limit_request = {
        "clientOid": "CLIENT_ID",
        "symbol": "PEPE-USDT",
        "side": "buy",
        "type": "limit",
        "size": "50000000",
        "price": "0.00000017",
        "timeInForce": "GTC",
    }
    market_request = {
        "clientOid": "CLIENT_ID",
        "symbol": "DOGE-USDT",
        "side": "buy",
        "type": "market",
        "size": "200",
    }
    _limit = {"clientOid": "CLIENT_ID", "symbol": "ETH-USDT", "side": "buy", "type": "limit"}
    _limit |= {"size": "1.5", "price": "2400.25"}
    option_requests = {
        "post_only": _limit | {"postOnly": True},
        "IOC": _limit | {"timeInForce": "IOC"},
        "FOK": _limit | {"timeInForce": "FOK"},
    }
    rejections = {
        "funds": error("200004", "Balance insufficient!"),
        "too low": error("400100", "account.available.amount"),
        "market's rules": error("400100", "Order size increment invalid.", 400),
        "market is closed": error("200001", "Order creation for this pair suspended"),
        "clock": error("400002", "Invalid KC-API-TIMESTAMP.", 400),
        "key is wrong": error("400005", "Invalid KC-API-SIGN.", 401),
        "permission that": error("400007", "Access denied, requires more permission.", 403),
    }
    movements_denied = rejections["permission that"]
    has_funding_wallet = True
    unclear = [
        error("500000", "Internal Server Error"),
        error("230005", "The system is busy, please try again later"),
        error("200004", "Balance insufficient!", 503),
        error("102426", "Duplicate user-defined unique order ID"),
        error("400100", "clientOid duplicate"),
        Answer(403, b"<html>Forbidden</html>"),
        Answer(body=success(None)),
    ]
    rate_limit = error("429000", "Too Many Requests", 429)

    def __init__(self):
        super().__init__()
        self.mode, self.permissions = "CLASSIC", "General,Spot,InnerTransfer"
        self.is_high_frequency = False
        # KuCoin's documentation gives both 3 and 7.
        self.days_of_recent_fills = 7
        # Funds outside the trading wallet, by the wallet's type.
        self.wallets = {"main": {"SOL": "500"}}
        # By pool: when its period began, and the weight used since.
        self.pools = {}
        # Further rows of the ledger, as KuCoin would send them.
        self.other_entries = []

    def check_limits(self, kind, request):
        pool, weight = COSTS.get(request.path) or COSTS.get(kind, ("spot", 2))
        now = now_ms()
        began, used = self.pools.get(pool, (now, 0))
        if not 0 <= now - began < PERIOD_MS:
            began, used = now, 0
        if used + weight > QUOTAS[pool]:
            reset = {"gw-ratelimit-reset": began + PERIOD_MS - now}
            return Answer(429, self.rate_limit.body, reset)
        self.pools[pool] = (began, used + weight)
        return None

    def signature(self, text):
        digest = hmac.digest(self.keys[1].encode(), text.encode(), "sha256")
        return base64.b64encode(digest).decode()

    def check_key(self, request):
        headers, query = request.headers, request.query and f"?{request.query}"
        if not self.knows_key(headers["KC-API-KEY"]):
            return error("400003", "KC-API-KEY does not exist.", 401)
        if headers["KC-API-PASSPHRASE"] != self.signature(self.keys[2]):
            return error("400004", "Invalid KC-API-PASSPHRASE.", 401)
        signed = headers["KC-API-TIMESTAMP"] + request.method + request.path + query + request.text
        if headers["KC-API-SIGN"] != self.signature(signed):
            return self.rejections["key is wrong"]
        return self.rejections["clock"] if abs(self.clock_ahead) > 5 else None

    def error_saying(self, text):
        return error("400100", text)

    def new_id(self, number):
        return f"67ab{number:020x}"

    def symbol_in(self, params):
        return params["symbol"].replace("-", "/")

    def symbols(self, params):
        return success([self.listing(symbol) for symbol in self.markets])

    def listing(self, symbol):
        (base, quote), (tick, step, _, _) = symbol.split("/"), self.markets[symbol]
        return {
            "symbol": market_id(symbol),
            "baseCurrency": base,
            "quoteCurrency": quote,
            "baseMinSize": step,
            "baseMaxSize": "10000000000",
            "baseIncrement": step,
            "quoteMinSize": "0.00001",
            "quoteMaxSize": "99999999",
            "priceIncrement": tick,
            "minFunds": "0.0001" if quote == "BTC" else "5",
            "enableTrading": True,
        }

    def candles(self, params):
        seconds = {"5min": 300}[params["type"]]
        most = (int(params["endAt"]) - int(params["startAt"])) // seconds
        rows = reversed(self.candles_of(self.symbol_in(params), seconds, most))
        return success(
            [[str(c.start), c.open, c.close, c.high, c.low, c.volume, "14"] for c in rows]
        )

    def fee_rates(self, params):
        rates = {"makerFeeRate": str(self.maker_fee), "takerFeeRate": str(self.taker_fee)}
        return success([{"symbol": params["symbols"], **rates}])

    def order_book(self, params):
        levels = self.levels_of(self.symbol_in(params), params["size"])
        return success({"time": now_ms(), "sequence": "1", **levels})

    def ticker(self, params):
        bid, ask = self.book[self.symbol_in(params)]
        return success({"time": now_ms(), "price": ask, "bestBid": bid, "bestAsk": ask})

    def accounts(self, params):
        others = {
            kind: {asset: (total, "0", total) for asset, total in wallet.items()}
            for kind, wallet in self.wallets.items()
        }
        rows = [
            {"currency": asset, "type": kind, "balance": total, "available": free, "holds": held}
            for kind, wallet in ({"trade": self.funds()} | others).items()
            for asset, (free, held, total) in wallet.items()
        ]
        return success(rows)

    def account_type(self, params):
        return success(self.is_high_frequency)

    def account_mode(self, params):
        return success({"selfAccountMode": self.mode})

    def private_token(self, params):
        return self.with_servers(self.streams.new_token())

    def public_token(self, params):
        return self.with_servers(self.streams.PUBLIC_TOKEN)

    def with_servers(self, token):
        server = {"endpoint": "wss://ws-api-spot.kucoin.com/", "protocol": "websocket"}
        server |= {"encrypt": True, "pingInterval": 18000, "pingTimeout": 10000}
        return success({"token": token, "instanceServers": [server]})

    def key_info(self, params):
        return success({"apiKey": self.keys[0], "apiVersion": 3, "permission": self.permissions})

    def shown(self, order):
        return {
            "id": order.id,
            "clientOid": order.client_id,
            "symbol": market_id(order.symbol),
            "type": "limit" if order.price else "market",
            "side": order.side,
            "price": wire(order.price or 0),
            "size": wire(order.quantity),
            "dealSize": wire(order.filled),
            "dealFunds": wire(order.cost),
            "timeInForce": order.time_in_force,
            "postOnly": order.post_only,
            "active": order.state == "open",
            "cancelExist": order.state == "canceled",
            "tradeType": "TRADE",
            "createdAt": order.at_ms,
        }

    def shown_fill(self, fill):
        return {
            "symbol": market_id(fill.order.symbol),
            "tradeId": 11_000_000_000_000_000 + fill.number,
            "orderId": fill.order.id,
            "side": fill.order.side,
            "price": wire(fill.price),
            "size": wire(fill.quantity),
            "funds": wire(fill.quantity * fill.price),
            "fee": wire(fill.fee),
            "feeCurrency": fill.fee_asset,
            "tradeType": "TRADE",
            "createdAt": fill.at_ms,
        }

    def create(self, params):
        terms = (params["side"], params["size"], params.get("price"), params["clientOid"])
        option = "post_only" if params.get("postOnly") else params.get("timeInForce")
        order = self.place_order(self.symbol_in(params), *terms, option=option)
        return success({"orderId": order.id, "clientOid": order.client_id})

    def order_in(self, params):
        order = self.find(params.get("orderId"), params.get("clientOid"))
        return order if order and order.symbol == self.symbol_in(params) else None

    def read(self, params):
        if order := self.order_in(params):
            return success(self.shown(order))
        return success(None) if "clientOid" in params else error("400100", "order not exist.")

    def cancel(self, params):
        order = self.order_in(params)
        if order is None or order.state != "open":
            return error("400100", "order_not_exist_or_not_allow_to_cancel")
        order.state = "canceled"
        return success({"orderId": order.id})

    def symbols_in_use(self, params):
        return success({"symbols": sorted({market_id(o.symbol) for o in self.open_orders()})})

    def numbered_page(self, rows, page, size, most):
        page, size = int(page), int(size)
        if size > most:
            return error("400100", f"pageSize should not greater than {most}", 400)
        totals = {"totalNum": len(rows), "totalPage": math.ceil(len(rows) / size)}
        items = rows[::-1][(page - 1) * size : page * size]
        return success({"currentPage": page, "pageSize": size, **totals, "items": items})

    def page_before_id(self, rows, params):
        """The rows come with their positions. Only the last week's are kept."""
        limit, last = int(params.get("limit", 20)), int(params.get("lastId", 10**18))
        if limit > 100:
            return error("400100", "limit is too large", 400)
        start = max(int(params.get("startAt", 0)), now_ms() - 7 * DAY_MS)
        end = int(params.get("endAt", now_ms()))
        rows = [(n, row) for n, row in rows if n < last and start <= row["createdAt"] <= end]
        rows = rows[::-1][:limit]
        return success({"lastId": rows[-1][0] if rows else 0, "items": [row for _, row in rows]})

    def list_open(self, params):
        rows = [self.shown(order) for order in self.open_orders(self.symbol_in(params))]
        return self.numbered_page(rows, params.get("pageNum", 1), params.get("pageSize", 20), 50)

    def list_done(self, params):
        done = [o for o in self.orders if o.state != "open" and o.symbol == self.symbol_in(params)]
        return self.page_before_id(enumerate(map(self.shown, done), 1), params)

    def fills_in(self, params):
        fills = [fill for fill in self.fills if fill.order.symbol == self.symbol_in(params)]
        return [fill for fill in fills if params.get("orderId") in (None, fill.order.id)]

    def recent_fills(self, params):
        oldest = now_ms() - self.days_of_recent_fills * DAY_MS
        kept = [fill for fill in self.fills_in(params) if fill.at_ms >= oldest]
        rows = [(fill.number, self.shown_fill(fill) | {"id": fill.number}) for fill in kept]
        return self.page_before_id(rows, params)

    def old_fills(self, params):
        start, end = int(params["startAt"]), int(params["endAt"])
        if end - start > 7 * DAY_MS:
            return error("400100", "The time range exceeds a week.", 400)
        rows = [self.shown_fill(f) for f in self.fills_in(params) if start <= f.at_ms < end]
        rows = [row | {"tradeId": str(row["tradeId"])} for row in rows]
        page, size = params.get("currentPage", 1), params.get("pageSize", 50)
        return self.numbered_page(rows, page, size, 500)

    def entries_of_day(self, params):
        """Oldest first. A transfer has a row in each of its two wallets."""
        start, end = int(params["startAt"]), int(params["endAt"])
        if end - start > DAY_MS:
            raise x.Refusal(error("400100", "The time range exceeds a day.", 400))
        trading = "TRADE_HF" if self.is_high_frequency else "TRADE"
        rows = [
            {"id": str(2 * move.number + (wallet == "MAIN")), "accountType": wallet}
            | {"currency": move.asset, "amount": wire(abs(move.change)), "fee": "0"}
            | {"direction": "in" if move.is_deposit == (wallet == trading) else "out"}
            | {"bizType": "Transfer", "createdAt": move.at_ms, "context": ""}
            for move in self.moved_between()[::-1]
            for wallet in (trading, "MAIN")
        ]
        return [row for row in rows + self.other_entries if start <= row["createdAt"] < end]

    def ledger(self, params):
        rows = [row for row in self.entries_of_day(params) if row["accountType"] != "TRADE_HF"]
        page, size = params.get("currentPage", 1), params.get("pageSize", 50)
        return self.numbered_page(rows, page, size, 500)

    def high_frequency_ledger(self, params):
        rows = [
            row | {"bizType": row["bizType"].upper(), "createdAt": str(row["createdAt"])}
            for row in self.entries_of_day(params)[::-1]
            if row["accountType"] == "TRADE_HF"
            and int(row["id"]) < int(params.get("lastId", 2**62))
        ]
        return success(rows[: min(int(params.get("limit", 100)), 200)])
