"""Binance's spot REST API, as rest-api.md and errors.md in its documentation describe it."""

import hashlib
import hmac
from datetime import UTC, datetime

from tests.support import exchange as x
from tests.support.exchange import Answer, Exchange, RateLimit, now_ms, wire
from tests.venues.stream_dialects import BinanceStreams


def error(code, message, status=400, **headers):
    return Answer(status, {"code": code, "msg": message}, headers)


class FakeBinance(Exchange):
    venue = "binance"
    streams_class = BinanceStreams
    routes = [
        ("GET", "/api/v3/exchangeInfo", x.MARKETS, "exchange_info"),
        ("GET", "/api/v3/ticker/24hr", x.TICKER, "ticker"),
        ("GET", "/api/v3/klines", x.CANDLES, "candles"),
        ("GET", "/api/v3/depth", x.BOOK, "order_book"),
        ("GET", "/api/v3/avgPrice", x.TICKER, "average"),
        ("GET", "/api/v3/referencePrice", x.TICKER, "reference"),
        ("GET", "/api/v3/account", x.ACCOUNT, "account"),
        ("GET", "/sapi/v1/asset/tradeFee", x.OTHER, "fee_rates"),
        ("POST", "/api/v3/order", x.CREATE, "create"),
        ("GET", "/api/v3/order", x.READ, "read"),
        ("DELETE", "/api/v3/order", x.CANCEL, "cancel"),
        ("GET", "/api/v3/openOrders", x.LIST, "list_open"),
        ("GET", "/api/v3/allOrders", x.PAST_ORDERS, "all_orders"),
        ("GET", "/api/v3/myTrades", x.FILLS, "my_trades"),
        ("GET", "/sapi/v1/account/apiRestrictions", x.OTHER, "restrictions"),
        ("GET", "/sapi/v1/capital/deposit/hisrec", x.MOVEMENTS, "deposits"),
        ("GET", "/sapi/v1/capital/withdraw/history", x.MOVEMENTS, "withdrawals"),
        ("GET", "/sapi/v1/asset/transfer", x.MOVEMENTS, "transfers"),
    ]
    limit_request = {
        "symbol": "PEPEUSDT",
        "side": "BUY",
        "type": "LIMIT",
        "quantity": "50000000",
        "price": "0.00000017",
        "timeInForce": "GTC",
        "newClientOrderId": "CLIENT_ID",
    }
    market_request = {
        "symbol": "DOGEUSDT",
        "side": "BUY",
        "type": "MARKET",
        "quantity": "200",
        "newClientOrderId": "CLIENT_ID",
    }
    _eth = {"symbol": "ETHUSDT", "quantity": "1.5", "newClientOrderId": "CLIENT_ID"}
    _limit = _eth | {"side": "BUY", "price": "2400.25"}
    option_requests = {
        "post_only": _limit | {"type": "LIMIT_MAKER"},
        "IOC": _limit | {"type": "LIMIT", "timeInForce": "IOC"},
        "FOK": _limit | {"type": "LIMIT", "timeInForce": "FOK"},
    }
    _buy = _eth | {"side": "BUY", "stopPrice": "2550.5"}
    _sell = _eth | {"side": "SELL", "stopPrice": "2450.5"}
    _stop_limit = {"type": "STOP_LOSS_LIMIT", "timeInForce": "GTC"}
    stop_requests = {
        ("buy", "stop_market"): _buy | {"type": "STOP_LOSS"},
        ("sell", "stop_market"): _sell | {"type": "STOP_LOSS"},
        ("buy", "stop_limit"): _buy | _stop_limit | {"price": "2560.25"},
        ("sell", "stop_limit"): _sell | _stop_limit | {"price": "2440.25"},
    }
    would_take = error(-2010, "Order would immediately match and take.")
    would_trigger = error(-2010, "Order would trigger immediately.")
    cancel_filled_field = "executedQty"
    unfilled_state = "expired"
    rejections = {
        "funds": error(-2010, "Account has insufficient balance for requested action."),
        "market's rules": error(-1013, "Filter failure: PERCENT_PRICE"),
        "clock": error(-1021, "Timestamp for this request is outside of the recvWindow."),
        "key is wrong": error(-2015, "Invalid API-key, IP, or permissions for action.", 401),
    }
    movements_denied = rejections["key is wrong"]
    unclear = [
        Answer(502, b"Filter failure: LOT_SIZE"),
        error(-2010, "Account has insufficient balance for requested action.", 503),
        error(-1007, "Timeout waiting for response from backend server."),
        error(-1000, "An unknown error occurred while processing the request."),
        error(-2010, "Duplicate order sent."),
    ]
    rate_limit = error(-1003, "Too many requests.", 429)
    too_many_orders = error(-1015, "Too many new orders.", 429, Retry_After=10)
    rate_limits = (
        RateLimit((*x.PUBLIC, *x.PRIVATE), 6000, 60, is_weighted=True),
        RateLimit((x.CREATE,), 50, 10, answer=too_many_orders),
    )
    # By kind, and for the open orders of all markets.
    weights = {x.MARKETS: 20, x.ACCOUNT: 20, x.PAST_ORDERS: 20, x.FILLS: 20, x.BOOK: 5}
    weights |= {x.TICKER: 2, x.CANDLES: 2, x.READ: 4, x.LIST: 6, "all markets": 80}
    ban_seconds = 3 * 24 * 60 * 60
    most_orders_a_page = 1_000

    def __init__(self):
        super().__init__()
        self.halted, self.more_filters = set(), []
        self.reference_prices = {}
        # Transfers between wallets, as Binance would send them.
        self.wallet_transfers = []
        # Fields to change in what is shown of an order, by its id.
        self.order_extras = {}
        self.key = {"enableSpotAndMarginTrading": True, "enableWithdrawals": False}

    @property
    def ban(self):
        left = -((now_ms() - self.banned_until_ms) // 1000)
        return error(-1003, f"IP banned until {self.banned_until_ms}.", 418, Retry_After=left)

    def weight_of(self, kind, request):
        is_for_all = kind == x.LIST and "symbol" not in request.params
        return self.weights.get("all markets" if is_for_all else kind, 1)

    def exceeded(self, limit):
        """A client that does not back off is banned."""
        if limit.is_weighted and len(self.over_limit) >= 10:
            self.start_ban(120)
            return self.ban
        return super().exceeded(limit)

    def check_key(self, request):
        signed, _, signature = (request.query or request.text).rpartition("&signature=")
        expected = hmac.new(self.keys[1].encode(), signed.encode(), hashlib.sha256).hexdigest()
        if not self.knows_key(request.headers["X-MBX-APIKEY"]) or signature != expected:
            return self.rejections["key is wrong"]
        return self.rejections["clock"] if self.clock_ahead > 5 else None

    def error_saying(self, text):
        return error(-2010, text)

    def order_fields(self, params):
        signing = ("timestamp", "signature", "recvWindow", "newOrderRespType")
        return {name: value for name, value in params.items() if name not in signing}

    def symbol_in(self, params):
        return next((s for s in self.book if s.replace("/", "") == params.get("symbol")), None)

    def exchange_info(self, params):
        return {"timezone": "UTC", "symbols": [self.listing(symbol) for symbol in self.markets]}

    def listing(self, symbol):
        (base, quote), (tick, step, _, _) = symbol.split("/"), self.markets[symbol]
        sizes = {"minQty": wire(step), "maxQty": wire(90_000_000), "stepSize": wire(step)}
        prices = {"minPrice": wire(tick), "maxPrice": wire(9_000_000), "tickSize": wire(tick)}
        return {
            "symbol": base + quote,
            "status": "HALT" if symbol in self.halted else "TRADING",
            "baseAsset": base,
            "quoteAsset": quote,
            "baseAssetPrecision": 8,
            "quotePrecision": 8,
            "orderTypes": ["LIMIT", "LIMIT_MAKER", "STOP_LOSS_LIMIT"]
            + ["MARKET", "STOP_LOSS"] * (base != "PEPE"),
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

    def candles(self, params):
        seconds = {"5m": 300, "1h": 3600}[params["interval"]]
        rows = self.candles_of(self.symbol_in(params), seconds, params.get("limit", 500))
        return [[c.start * 1000, *c[1:], (c.start + seconds) * 1000 - 1] for c in rows]

    def fee_rates(self, params):
        rates = {"makerCommission": str(self.maker_fee), "takerCommission": str(self.taker_fee)}
        return [{"symbol": params["symbol"], **rates}]

    def order_book(self, params):
        levels = self.levels_of(self.symbol_in(params), params.get("limit", 100))
        return {"lastUpdateId": 1, **levels}

    def ticker(self, params):
        bid, ask = self.book[self.symbol_in(params)]
        sides = {
            name: wire(price) for name, price in [("bidPrice", bid), ("askPrice", ask)] if price
        }
        return {"symbol": params["symbol"], "lastPrice": wire(ask), "closeTime": now_ms(), **sides}

    def average(self, params):
        return {"mins": 5, "price": wire(40_000)}

    def reference(self, params):
        if (symbol := self.symbol_in(params)) not in self.reference_prices:
            return error(-2043, "No reference price.")
        return {"symbol": params["symbol"], "referencePrice": self.reference_prices[symbol]}

    def account(self, params):
        rows = [
            {"asset": a, "free": wire(free), "locked": wire(held)}
            for a, (free, held, _) in self.funds().items()
        ]
        return {"canTrade": True, "accountType": "SPOT", "balances": rows}

    def restrictions(self, params):
        return self.key

    def history(self, params, is_deposit):
        start, end = int(params["startTime"]), int(params["endTime"])
        limit = int(params.get("limit", 1000))
        if end - start >= 90 * x.DAY_MS or limit > 1000:
            raise x.Refusal(error(-1127, "The interval or the limit is too large."))
        moves = [move for move in self.moves_between(start, end) if move.is_deposit == is_deposit]
        return moves[int(params.get("offset", 0)) :][:limit]

    def shown_move(self, move):
        terms = {"coin": move.asset, "amount": wire(move.quantity), "txId": move.transaction_id}
        return terms | {"id": str(move.number), "walletType": 0}

    def deposits(self, params):
        statuses = {"done": 1, "pending": 0, "canceled": 2}
        return [
            self.shown_move(move) | {"status": statuses[move.state], "insertTime": move.at_ms}
            for move in self.history(params, is_deposit=True)
        ]

    def withdrawals(self, params):
        statuses = {"done": 6, "pending": 4, "canceled": 1}
        return [
            self.shown_move(move)
            | {"status": statuses[move.state], "transactionFee": wire(move.fee)}
            | {"applyTime": f"{datetime.fromtimestamp(move.at_ms // 1000, UTC):%Y-%m-%d %H:%M:%S}"}
            for move in self.history(params, is_deposit=False)
        ]

    def transfers(self, params):
        rows = [row for row in self.wallet_transfers if row["type"] == params["type"]]
        size = min(int(params.get("size", 10)), 100)
        page = rows[(int(params.get("current", 1)) - 1) * size :][:size]
        return {"total": len(rows)} | ({"rows": page} if page else {})

    def shown(self, order):
        working = "PARTIALLY_FILLED" if order.filled else "NEW"
        kind = "LIMIT_MAKER" if order.post_only else "LIMIT" if order.price else "MARKET"
        if order.trigger:
            kind = "STOP_LOSS_LIMIT" if order.price else "STOP_LOSS"
        return {
            "symbol": order.symbol.replace("/", ""),
            "orderId": int(order.id),
            "orderListId": -1,
            "clientOrderId": order.client_id or f"web_{order.id}",
            "price": wire(order.price or 0),
            "origQty": wire(order.quantity),
            "executedQty": wire(order.filled),
            "cummulativeQuoteQty": wire(order.cost),
            "status": working if order.state == "open" else order.state.upper(),
            "timeInForce": order.time_in_force,
            "type": kind,
            "stopPrice": wire(order.trigger or 0),
            "isWorking": bool(order.fired_at or not order.trigger),
            "side": order.side.upper(),
            "time": order.at_ms,
        } | self.order_extras.get(order.id, {})

    def priced(self, fill):
        fee = {"commission": wire(fill.fee), "commissionAsset": fill.fee_asset}
        return {"price": wire(fill.price), "qty": wire(fill.quantity), **fee}

    def create(self, params):
        symbol, side, price = self.symbol_in(params), params["side"].lower(), params.get("price")
        if "timeInForce" in params and params["type"] not in ("LIMIT", "STOP_LOSS_LIMIT"):
            return error(-1106, "Parameter 'timeInForce' sent when not required.")
        option = "post_only" if params["type"] == "LIMIT_MAKER" else params.get("timeInForce")
        more = {"trigger": params.get("stopPrice"), "option": option}
        if refusal := self.refusal_of(symbol, side, price, **more):
            return refusal
        terms = (symbol, side, params["quantity"], price, params["newClientOrderId"])
        order = self.place_order(*terms, **more)
        fills = [self.priced(fill) | {"tradeId": fill.number} for fill in order.fills]
        reply = self.shown(order) | {"transactTime": now_ms(), "fills": fills}
        del reply["time"], reply["isWorking"]
        return reply

    def order_in(self, params):
        order = self.find(params.get("orderId"), params.get("origClientOrderId"))
        return order if order and order.symbol == self.symbol_in(params) else None

    def read(self, params):
        order = self.order_in(params)
        return self.shown(order) if order else error(-2013, "Order does not exist.")

    def cancel(self, params):
        order = self.order_in(params)
        if order is None or order.state != "open":
            return error(-2011, "Unknown order sent.")
        order.state = "canceled"
        return self.shown(order) | {
            "origClientOrderId": order.client_id,
            "clientOrderId": "cancel-1",
        }

    def list_open(self, params):
        return [self.shown(order) for order in self.open_orders(self.symbol_in(params))]

    def page(self, rows, params, id_field, id_param):
        """From an id or a start time it gives the oldest rows; from neither, the latest."""
        if "symbol" not in params:
            return error(-1102, "Mandatory parameter 'symbol' was not sent.")
        if id_param in params and "startTime" in params:
            return error(-1128, "Combination of optional parameters invalid.")
        first_id, start = int(params.get(id_param, 0)), int(params.get("startTime", 0))
        rows = [r for r in rows if r["symbol"] == params["symbol"] and r[id_field] >= first_id]
        rows, limit = [row for row in rows if row["time"] >= start], int(params.get("limit", 500))
        return rows[:limit] if id_param in params or start else rows[-limit:]

    def all_orders(self, params):
        return self.page(map(self.shown, self.orders), params, "orderId", "orderId")

    def my_trades(self, params):
        rows = [
            self.priced(fill)
            | {"symbol": fill.order.symbol.replace("/", ""), "id": fill.number, "time": fill.at_ms}
            | {"orderId": int(fill.order.id), "isBuyer": fill.order.side == "buy", "isMaker": True}
            for fill in self.fills
            if params.get("orderId") in (None, fill.order.id)
        ]
        return self.page(rows, params, "id", "fromId")


class FakeBinanceUs(FakeBinance):
    venue = "binanceus"
    routes = [
        route
        for route in FakeBinance.routes
        if route[3] not in ("reference", "transfers", "fee_rates")
    ]
    routes += [("GET", "/sapi/v1/asset/query/trading-fee", x.OTHER, "fee_rates")]
    rate_limits = (
        RateLimit((*x.PUBLIC, *x.PRIVATE), 1200, 60, is_weighted=True),
        RateLimit((x.CREATE,), 100, 10, answer=FakeBinance.too_many_orders),
    )
    weights = {x.MARKETS: 10, x.ACCOUNT: 10, x.PAST_ORDERS: 10, x.FILLS: 10}
    weights |= {x.READ: 2, x.LIST: 3, "all markets": 40}

    def shown_move(self, move):
        absent = ("walletType", "id") if move.is_deposit else ("walletType",)
        return {k: v for k, v in super().shown_move(move).items() if k not in absent}


class FakeBinanceTestnet(FakeBinance):
    venue = "binance-testnet"
    routes = [
        route for route in FakeBinance.routes if route[2] != x.MOVEMENTS and route[3] != "fee_rates"
    ]
