"""Kraken's spot REST API, as its documentation describes it, on the lowest tier."""

import base64
import hashlib
import hmac
from decimal import Decimal

from tests.support import exchange as x
from tests.support.exchange import Answer, Exchange, now_ms, wire
from tests.venues.stream_dialects import KrakenStreams

# Older assets have a long name, for balances and some pairs, and a short one.
LONG = {"BTC": "XXBT", "ETH": "XETH", "DOGE": "XXDG"}
SHORT = {"BTC": "XBT", "DOGE": "XDG"}
POINTS = {"AddOrder": 0, "CancelOrder": 0, "CancelOrderBatch": 0, "TradesHistory": 2, "Ledgers": 2}
# What a cancel adds to its pair's counter, if the order is under this many seconds old.
CANCEL_POINTS = [(5, 8), (10, 6), (15, 5), (45, 4), (90, 2), (300, 1)]


def error(*messages, status=200):
    return Answer(status, {"error": list(messages)})


def ok(result):
    return {"error": [], "result": result}


def altname(symbol):
    return "".join(SHORT.get(asset, asset) for asset in symbol.split("/"))


def pair_id(symbol):
    return "XETHXXBT" if symbol == "ETH/BTC" else altname(symbol)


def places(step):
    return -Decimal(step).as_tuple().exponent


def txid(fill):
    return f"T{fill.number:05}-FILLS-KRAKEN"


def refid(move):
    return f"F{move.number:06}-MOVES-KRAKEN"


def ordertype(order):
    if order.trigger:
        return "stop-loss-limit" if order.price else "stop-loss"
    return "limit" if order.price else "market"


def closed_at(order):
    return max([order.at_ms, *(fill.at_ms for fill in order.fills)])


class FakeKraken(Exchange):
    venue = "kraken"
    keys = (x.API_KEY, base64.b64encode(x.API_SECRET.encode()).decode(), "")
    streams_class = KrakenStreams
    routes = [
        ("POST", "/0/private/GetWebSocketsToken", x.OTHER, "stream_token"),
        ("GET", "/0/public/AssetPairs", x.MARKETS, "asset_pairs"),
        ("GET", "/0/public/Assets", x.MARKETS, "assets"),
        ("GET", "/0/public/Ticker", x.TICKER, "ticker"),
        ("GET", "/0/public/OHLC", x.CANDLES, "candles"),
        ("GET", "/0/public/Depth", x.BOOK, "order_book"),
        ("POST", "/0/private/BalanceEx", x.ACCOUNT, "balance"),
        ("POST", "/0/private/TradeVolume", x.OTHER, "fee_rates"),
        ("POST", "/0/private/AddOrder", x.CREATE, "create"),
        ("POST", "/0/private/QueryOrders", x.READ, "read"),
        ("POST", "/0/private/CancelOrder", x.CANCEL, "cancel"),
        ("POST", "/0/private/CancelOrderBatch", x.CANCEL, "cancel_batch"),
        ("POST", "/0/private/OpenOrders", x.LIST, "list_open"),
        ("POST", "/0/private/ClosedOrders", x.PAST_ORDERS, "list_closed"),
        ("POST", "/0/private/QueryTrades", x.FILLS, "query_trades"),
        ("POST", "/0/private/TradesHistory", x.FILLS, "trades_history"),
        ("POST", "/0/private/GetApiKeyInfo", x.OTHER, "key_info"),
        ("POST", "/0/private/Ledgers", x.MOVEMENTS, "ledgers"),
        ("POST", "/0/private/(?P<way>Deposit|Withdraw)Status", x.MOVEMENTS, "move_statuses"),
    ]
    limit_request = {
        "pair": "PEPEUSDT",
        "type": "buy",
        "ordertype": "limit",
        "volume": "50000000",
        "price": "0.00000017",
        "timeinforce": "GTC",
        "cl_ord_id": "CLIENT_ID",
        "oflags": "fciq",
    }
    market_request = {
        "pair": "XDGUSDT",
        "type": "buy",
        "ordertype": "market",
        "volume": "200",
        "cl_ord_id": "CLIENT_ID",
        "oflags": "fciq",
    }
    _eth = {"pair": "ETHUSDT", "volume": "1.5", "cl_ord_id": "CLIENT_ID", "oflags": "fciq"}
    _limit = _eth | {"type": "buy", "ordertype": "limit", "price": "2400.25"}
    option_requests = {
        "post_only": _limit | {"oflags": "fciq,post"},
        "IOC": _limit | {"timeinforce": "IOC"},
        "FOK": _limit | {"timeinforce": "FOK"},
    }
    _buy = _eth | {"type": "buy", "price": "2550.5"}
    _sell = _eth | {"type": "sell", "price": "2450.5"}
    _stop_limit = {"ordertype": "stop-loss-limit", "timeinforce": "GTC"}
    stop_requests = {
        ("buy", "stop_market"): _buy | {"ordertype": "stop-loss"},
        ("sell", "stop_market"): _sell | {"ordertype": "stop-loss"},
        ("buy", "stop_limit"): _buy | _stop_limit | {"price2": "2560.25"},
        ("sell", "stop_limit"): _sell | _stop_limit | {"price2": "2440.25"},
    }
    rejections = {
        "post-only": error("EOrder:Post only order"),
        "funds": error("EOrder:Insufficient funds"),
        "market's rules": error("EGeneral:Invalid arguments:volume minimum not met"),
        "market is closed": error("EService:Market in cancel_only mode"),
        "nonce": error("EAPI:Invalid nonce"),
        "lacks a permission": error("EGeneral:Permission denied"),
        "key is wrong": error("EAPI:Invalid key"),
    }
    movements_denied = rejections["lacks a permission"]
    unclear = [
        error("EService:Unavailable"),
        error("EService:Deadline elapsed"),
        error("EGeneral:Internal error"),
        error("EGeneral:Invalid arguments:cl_ord_id not unique"),
        error("EOrder:Insufficient funds", "EService:Busy"),
        error("EOrder:Insufficient funds", status=520),
        error(),
        Answer(body=ok({"descr": {"order": "buy 0.01 XBTUSDT @ limit 49000"}})),
    ]
    rate_limit = error("EAPI:Rate limit exceeded")
    pair_limit = error("EOrder:Rate limit exceeded")
    ban, ban_seconds = error("EGeneral:Temporary lockout"), 15 * 60
    most_orders_a_page = 50
    fee_assets = ("quote",)

    def __init__(self):
        super().__init__()
        self.nonce, self.refused_nonces = 0, []
        self.points, self.counted_at = 0, 0
        # By symbol, the points on its counter and when they were counted.
        self.pair_counters = {}
        # By symbol, and by Kraken's name of an asset.
        self.statuses, self.decimals = {}, {}
        # Further rows of the ledger by their ids, as Kraken would send them.
        self.other_entries = {}
        # Fields to lay over an order's, its description's or its fills' own, by the order's id.
        self.order_extras, self.descr_extras, self.fill_extras = {}, {}, {}
        self.permissions = ["query-funds", "query-open-trades", "query-closed-trades"]
        self.permissions += ["modify-trades", "close-trades", "create-ws-token"]

    def check_key(self, request):
        nonce = request.params["nonce"]
        signed = request.path.encode() + hashlib.sha256((nonce + request.text).encode()).digest()
        signature = hmac.digest(base64.b64decode(self.keys[1]), signed, "sha512")
        if not self.knows_key(request.headers["API-Key"]):
            return self.rejections["key is wrong"]
        if base64.b64decode(request.headers["API-Sign"]) != signature:
            return error("EAPI:Invalid signature")
        if not self.takes_nonce(request.headers["API-Key"], int(nonce)):
            self.refused_nonces.append(nonce)
            return self.rejections["nonce"]
        return self.count(POINTS.get(request.path.rpartition("/")[2], 1))

    def count(self, points):
        decay = (now_ms() - self.counted_at) * 0.00033
        self.points, self.counted_at = max(self.points - decay, 0) + points, now_ms()
        if points and self.points > 15:
            self.over_limit.append(x.READ)
            return self.rate_limit
        return None

    def count_on_pair(self, kind, symbol, points, in_a_batch=False):
        """A batch of cancels is never refused, and takes the counter to its top at most."""
        before, counted_at = self.pair_counters.get(symbol, (0, 0))
        after = max(before - abs(now_ms() - counted_at) / 1000, 0) + points
        if after > 60 and not in_a_batch:
            self.over_limit.append(kind)
            raise x.Refusal(self.pair_limit)
        self.pair_counters[symbol] = (min(after, 60), now_ms())

    def is_banned(self, kind):
        return kind not in x.PUBLIC and super().is_banned(kind)

    def error_saying(self, text):
        return error(f"EGeneral:Invalid arguments:{text}")

    def new_id(self, number):
        return f"O{number:05}-ORDER-KRAKEN"

    def order_fields(self, params):
        return {name: value for name, value in params.items() if name != "nonce"}

    def symbol_in(self, params):
        return next(s for s in self.book if params["pair"] in (pair_id(s), altname(s)))

    def assets(self, params):
        names = {LONG.get(asset, asset) for symbol in self.markets for asset in symbol.split("/")}
        return ok({name: {"decimals": self.decimals.get(name, 10)} for name in names})

    def asset_pairs(self, params):
        return ok({pair_id(symbol): self.listing(symbol) for symbol in self.markets})

    def listing(self, symbol):
        (base, quote), (tick, step, _, _) = symbol.split("/"), self.markets[symbol]
        return {
            "altname": altname(symbol),
            "wsname": f"{SHORT.get(base, base)}/{SHORT.get(quote, quote)}",
            "base": LONG.get(base, base),
            "quote": LONG.get(quote, quote),
            "pair_decimals": places(tick),
            "lot_decimals": places(step),
            "ordermin": step,
            "costmin": "0.00002" if quote == "BTC" else "0.5",
            "tick_size": tick,
            "status": self.statuses.get(symbol, "online"),
        }

    def candles(self, params):
        symbol = self.symbol_in(params)
        rows = self.candles_of(symbol, int(params["interval"]) * 60, 720)
        return ok({pair_id(symbol): [[*c[:5], "3", c.volume, 1] for c in rows], "last": 0})

    def fee_rates(self, params):
        taker, maker = (
            {params["pair"]: {"fee": f"{rate * 100:.4f}"}}
            for rate in (self.taker_fee, self.maker_fee)
        )
        return ok({"currency": "ZUSD", "volume": "0.0000", "fees": taker, "fees_maker": maker})

    def order_book(self, params):
        symbol, most = self.symbol_in(params), params.get("count", 100)
        levels = self.levels_of(symbol, most, lambda *row: [*row, now_ms() // 1000])
        return ok({pair_id(symbol): levels})

    def ticker(self, params):
        symbol = self.symbol_in(params)
        bid, ask = (wire(price or 0) for price in self.book[symbol])
        sides = {"a": [ask, "1", "1.000"], "b": [bid, "1", "1.000"], "c": [ask, "0.1"]}
        return ok({pair_id(symbol): sides})

    def balance(self, params):
        return ok(
            {
                LONG.get(a, a): {"balance": wire(total), "hold_trade": wire(held)}
                for a, (_, held, total) in self.funds().items()
            }
        )

    def stream_token(self, params):
        if "create-ws-token" not in self.permissions:
            return error("EGeneral:Permission denied")
        return ok({"token": self.streams.new_token(), "expires": 900})

    def key_info(self, params):
        return ok({"apiKey": self.keys[0], "nonceWindow": 0, "permissions": self.permissions})

    def described(self, order):
        kind = f"limit {wire(order.price)}" if order.price else "market"
        if order.trigger:
            kind = f"stop loss {wire(order.trigger)}" + f" -> {kind}" * bool(order.price)
        return f"{order.side} {wire(order.quantity)} {altname(order.symbol)} @ {kind}"

    def shown(self, order, params):
        prices = [wire(price) for price in (order.trigger, order.price) if price] + ["0", "0"]
        descr = {
            "pair": altname(order.symbol),
            "type": order.side,
            "ordertype": ordertype(order),
            "price": prices[0],
            "price2": prices[1],
            "leverage": "none",
            "order": self.described(order),
        }
        row = {
            "userref": 0,
            "status": "closed" if order.state == "filled" else order.state,
            "opentm": order.at_ms / 1000,
            "descr": descr | self.descr_extras.get(order.id, {}),
            "vol": wire(order.quantity),
            "vol_exec": wire(order.filled),
            "cost": wire(order.cost),
            "fee": wire(sum(fill.fee for fill in order.fills)),
            "price": x.rounded(order.filled and order.cost / order.filled),
            "stopprice": wire(order.fired_at or 0),
            "limitprice": wire((order.fired_at and order.price) or 0),
            "misc": "stopped" if order.fired_at else "",
            "oflags": "post,fciq" if order.post_only else "fciq",
        }
        if order.client_id:
            row["cl_ord_id"] = order.client_id
        if order.fills and params.get("trades") == "true":
            row["trades"] = [txid(fill) for fill in order.fills]
        return row | self.order_extras.get(order.id, {})

    def shown_fill(self, fill):
        return {
            "ordertxid": fill.order.id,
            "postxid": "TSAME0-FORALL-TRADES",
            "pair": pair_id(fill.order.symbol),
            "time": fill.at_ms / 1000,
            "type": fill.order.side,
            "ordertype": ordertype(fill.order),
            "price": wire(fill.price),
            "cost": wire(fill.price * fill.quantity),
            "fee": wire(fill.fee),
            "vol": wire(fill.quantity),
            "margin": "0.00000",
            "misc": "",
            "trade_id": fill.number,
        } | self.fill_extras.get(fill.order.id, {})

    def create(self, params):
        self.count_on_pair(x.CREATE, self.symbol_in(params), 1)
        price, trigger = params.get("price"), None
        if params["ordertype"].startswith("stop-loss"):
            price, trigger = params.get("price2"), price
        option = "post_only" if "post" in params["oflags"].split(",") else params.get("timeinforce")
        terms = (params["type"], params["volume"], price, params["cl_ord_id"])
        order = self.place_order(self.symbol_in(params), *terms, trigger=trigger, option=option)
        return ok({"descr": {"order": self.described(order)}, "txid": [order.id]})

    def read(self, params):
        order = self.find(params["txid"])
        return ok({order.id: self.shown(order, params)} if order else {})

    def cancel(self, params):
        order = self.find(params["txid"])
        if order is None or order.state != "open":
            return error("EOrder:Unknown order")
        self.cancel_open(order)
        return ok({"count": 1})

    def cancel_batch(self, params):
        if len(params["orders"]) > 50:
            return error("EGeneral:Invalid arguments:orders")
        orders = [order for order in self.open_orders() if order.id in params["orders"]]
        for order in orders:
            self.cancel_open(order, in_a_batch=True)
        return ok({"count": len(orders)})

    def cancel_open(self, order, in_a_batch=False):
        age = (now_ms() - order.at_ms) / 1000
        points = max((points for under, points in CANCEL_POINTS if age < under), default=0)
        self.count_on_pair(x.CANCEL, order.symbol, points, in_a_batch)
        order.state = "canceled"

    def wanted(self, params):
        return [o for o in self.orders if params.get("cl_ord_id") in (None, o.client_id)]

    def list_open(self, params):
        orders = [order for order in self.wanted(params) if order.state == "open"]
        return ok({"open": {order.id: self.shown(order, params) for order in orders}})

    def page(self, items, params, time_of):
        """The newest first, 50 from the offset, after the start and up to the end."""
        start, end = (int(params.get(*edge)) * 1000 for edge in [("start", 0), ("end", 2**40)])
        items = sorted((item for item in items if start < time_of(item) <= end), key=time_of)
        return items[::-1][int(params.get("ofs", 0)) :][:50], len(items)

    def list_closed(self, params):
        finished = [order for order in self.wanted(params) if order.state != "open"]
        orders, count = self.page(finished, params, closed_at)
        return ok({"closed": {o.id: self.shown(o, params) for o in orders}, "count": count})

    def query_trades(self, params):
        ids = params.get("txid", "").split(",")
        if len(ids) > 20 or not all(ids):
            return error("EGeneral:Invalid arguments")
        return ok({txid(fill): self.shown_fill(fill) for fill in self.fills if txid(fill) in ids})

    def trades_history(self, params):
        fills, count = self.page(self.fills, params, lambda fill: fill.at_ms)
        return ok({"trades": {txid(fill): self.shown_fill(fill) for fill in fills}, "count": count})

    def ledger_entries(self):
        """A canceled withdrawal has a second row, which pays it back."""
        yield from self.other_entries.items()
        for fill in self.fills:
            row = {"type": "trade", "refid": txid(fill), "time": fill.at_ms / 1000}
            (base, quote), sign = fill.order.symbol.split("/"), (-1, 1)[fill.order.side == "buy"]
            legs = [(base, fill.quantity, 0), (quote, -fill.quantity * fill.price, fill.fee)]
            for asset, amount, fee in legs:
                figures = {"amount": wire(sign * amount), "fee": wire(fee)}
                yield (
                    f"L{fill.number:05}-{asset}",
                    row | figures | {"asset": LONG.get(asset, asset)},
                )
        for move in self.moves:
            row = {"type": "deposit" if move.is_deposit else "withdrawal", "subtype": ""}
            row |= {"refid": refid(move), "time": move.at_ms / 1000}
            row["asset"] = LONG.get(move.asset, move.asset)
            for sign in [1] if move.has_moved else [] if move.is_deposit else [1, -1]:
                figures = {"amount": wire(sign * move.signed), "fee": wire(sign * move.fee)}
                yield f"L{move.number:05}-MOVES-{sign + 1}", row | figures

    def ledgers(self, params):
        wanted = params.get("type", "all")
        entries = [each for each in self.ledger_entries() if wanted in ("all", each[1]["type"])]
        entries, count = self.page(entries, params, lambda each: each[1]["time"] * 1000)
        return ok({"ledger": dict(entries), "count": count})

    def move_statuses(self, params):
        is_deposit = params["way"] == "Deposit"
        statuses = {"done": "Success", "pending": "Pending", "canceled": "Failure"}
        rows = [
            {"refid": refid(move), "txid": move.transaction_id or None}
            | {"status": statuses[move.state], "time": move.at_ms // 1000}
            for move in self.moves_between(int(params["start"]) * 1000)
            if move.is_deposit == is_deposit
        ]
        first = 0 if params["cursor"] == "true" else int(params["cursor"])
        more = {"next_cursor": str(first + 25)} if first + 25 < len(rows) else {}
        return ok({"deposits" if is_deposit else "withdrawals": rows[first:][:25], **more})
