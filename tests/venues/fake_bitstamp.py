"""Bitstamp's HTTP API v2, as its reference describes it."""

import hmac
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tests.support import exchange as x
from tests.support.exchange import DAY_MS, Answer, Exchange, RateLimit, now_ms, wire
from tests.venues.stream_dialects import BitstampStreams

STATUSES = {"open": "Open", "filled": "Finished", "canceled": "Canceled", "expired": "Expired"}
OPTIONS = {"moc_order": "post_only", "ioc_order": "IOC", "fok_order": "FOK"}


def error(reason, status=200, **codes):
    return Answer(status, {"status": "error", "reason": reason, **codes})


def pair_of(symbol):
    return symbol.replace("/", "").lower()


def stamp(at_ms):
    at = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=at_ms)
    return at.strftime("%Y-%m-%d %H:%M:%S.%f")


class FakeBitstamp(Exchange):
    venue = "bitstamp"
    streams_class = BitstampStreams
    routes = [
        ("POST", "/api/v2/websockets_token/", x.OTHER, "stream_token"),
        ("GET", "/api/v2/markets/", x.MARKETS, "list_markets"),
        ("GET", r"/api/v2/ticker/(?P<pair>\w+)/", x.TICKER, "ticker"),
        ("GET", r"/api/v2/ohlc/(?P<pair>\w+)/", x.CANDLES, "candles"),
        ("GET", r"/api/v2/order_book/(?P<pair>\w+)/", x.BOOK, "order_book"),
        ("POST", "/api/v2/account_balances/", x.ACCOUNT, "account"),
        ("POST", "/api/v2/fees/trading/", x.OTHER, "fee_rates"),
        ("POST", r"/api/v2/(?P<route>(buy|sell)(/market)?)/(?P<pair>\w+)/", x.CREATE, "create"),
        ("POST", "/api/v2/order_status/", x.READ, "read"),
        ("POST", "/api/v2/cancel_order/", x.CANCEL, "cancel"),
        ("POST", "/api/v2/open_orders/", x.LIST, "list_open"),
        ("POST", "/api/v2/user_transactions/", x.FILLS, "transactions"),
        ("POST", "/api/v2/crypto-transactions/", x.MOVEMENTS, "crypto_transactions"),
    ]
    limit_request = {
        "route": "buy",
        "pair": "pepeusdt",
        "amount": "50000000",
        "price": "0.00000017",
        "client_order_id": "CLIENT_ID",
    }
    market_request = {
        "route": "buy/market",
        "pair": "dogeusdt",
        "amount": "200",
        "client_order_id": "CLIENT_ID",
    }
    _limit = limit_request | {"pair": "ethusdt", "amount": "1.5", "price": "2400.25"}
    option_requests = {
        "post_only": _limit | {"moc_order": "True"},
        "IOC": _limit | {"ioc_order": "True"},
        "FOK": _limit | {"fok_order": "True"},
    }
    unfilled_state = "expired"
    rejections = {
        "funds": error(
            {"__all__": ["You can only buy 0.001 BTC. Check your account balance for details."]}
        ),
        "too low": error("Insufficient balance.", 400, response_code="400.009"),
        "market's rules": error({"__all__": ["Price is more than 20% above market price."]}),
        "clock": error("X-Auth-Timestamp header is out of boundaries", 403, code="API0017"),
        "key is wrong": error("Invalid signature", 403, code="API0005"),
        "permission that": error("No permission found", 403, code="API0003"),
    }
    movements_denied = rejections["permission that"]
    unclear = [
        error({"__all__": ["Order could not be placed."]}),
        error("Provided client_order_id already exists.", 400, response_code="400.019"),
        error("Your request timed out.", 400, response_code="500.016", order_id="1234"),
        error("Check your account balance for details.", 400, response_code="500.003"),
        error("Insufficient balance.", 502, response_code="400.009"),
    ]
    rate_limit = error("Request rejected due to exceeded rate limit.", 400, response_code="400.002")
    rate_limits = (
        RateLimit((*x.PUBLIC, *x.PRIVATE), 400, 1),
        RateLimit((*x.PUBLIC, *x.PRIVATE), 10_000, 600),
    )
    fee_assets = ("quote",)

    def __init__(self):
        super().__init__()
        self.nonces, self.limit_only = set(), set()
        # Deposits and the like, and the open orders of perpetuals, as Bitstamp would send them.
        self.other_transactions, self.other_orders = [], []

    def check_key(self, request):
        headers = request.headers
        if not self.knows_key(headers["X-Auth"].partition("BITSTAMP ")[2]):
            return error("API key not found", 403, code="API0001")
        names = ("Content-Type", "X-Auth-Nonce", "X-Auth-Timestamp", "X-Auth-Version")
        # ccxt takes only "https://" off the address that it signs.
        parts = [headers["X-Auth"], request.method, self.url, request.path]
        signed = "".join([*parts, *(headers[name] for name in names), request.text])
        expected = hmac.digest(self.keys[1].encode(), signed.encode(), "sha256").hex()
        if headers["X-Auth-Signature"] != expected:
            return self.rejections["key is wrong"]
        if headers["X-Auth-Nonce"] in self.nonces:
            return error("Invalid nonce", 403, code="API0004")
        self.nonces.add(headers["X-Auth-Nonce"])
        return self.rejections["clock"] if abs(self.clock_ahead) > 150 else None

    def error_saying(self, text):
        return error({"__all__": [text]})

    def new_id(self, number):
        return str(1_900_000_000_000_000 + number)

    def symbol_in(self, params):
        return next(symbol for symbol in self.book if pair_of(symbol) == params["pair"])

    def stream_token(self, params):
        return {"token": self.streams.new_token(), "valid_sec": 60, "user_id": self.streams.USER_ID}

    def list_markets(self, params):
        perpetual = self.listing("BTC/USDT") | {
            "name": "BTC/USDT-PERP",
            "market_symbol": "btcusdt-perp",
            "market_type": "PERPETUAL",
        }
        return [*map(self.listing, self.markets), perpetual]

    def listing(self, symbol):
        (base, quote), (tick, step, _, _) = symbol.split("/"), self.markets[symbol]
        return {
            "name": symbol,
            "market_symbol": pair_of(symbol),
            "base_currency": base,
            "base_decimals": -Decimal(step).as_tuple().exponent,
            "counter_currency": quote,
            "counter_decimals": -Decimal(tick).as_tuple().exponent,
            "minimum_order_value": "0.0002" if quote == "BTC" else "5",
            "trading": "Enabled",
            "instant_and_market_orders": "Disabled" if symbol in self.limit_only else "Enabled",
            "market_type": "SPOT",
        }

    def candles(self, params):
        symbol = self.symbol_in(params)
        rows = self.candles_of(symbol, int(params["step"]), params["limit"])
        names = ("timestamp", *x.Candle._fields[1:])
        ohlc = [dict(zip(names, map(str, row), strict=True)) for row in rows]
        return {"data": {"pair": symbol, "ohlc": ohlc}}

    def fee_rates(self, params):
        fees = {"maker": f"{self.maker_fee * 100:.5f}", "taker": f"{self.taker_fee * 100:.5f}"}
        pairs = (symbol.replace("/", "").lower() for symbol in self.markets)
        return [{"currency_pair": pair, "market": pair, "fees": fees} for pair in pairs]

    def order_book(self, params):
        times = {"timestamp": str(now_ms() // 1000), "microtimestamp": str(now_ms() * 1000)}
        return times | self.levels_of(self.symbol_in(params))

    def ticker(self, params):
        bid, ask = self.book[self.symbol_in(params)]
        return {"timestamp": str(now_ms() // 1000), "bid": bid, "ask": ask, "last": ask}

    def account(self, params):
        return [
            {"currency": asset.lower(), "total": total, "available": free, "reserved": held}
            for asset, (free, held, total) in self.funds().items()
        ]

    def shown(self, order):
        return {
            "id": order.id,
            "datetime": stamp(order.at_ms),
            "type": "0" if order.side == "buy" else "1",
            "market": order.symbol,
            **({"client_order_id": order.client_id} if order.client_id else {}),
        }

    def create(self, params):
        if self.find(client_id=params["client_order_id"]):
            return self.unclear[1]
        terms = (params["route"].split("/")[0], params["amount"], params.get("price"))
        [option] = [OPTIONS[flag] for flag in OPTIONS if params.get(flag) == "True"] or [None]
        order = self.place_order(
            self.symbol_in(params), *terms, params["client_order_id"], option=option
        )
        price = order.price or order.fills[0].price
        return self.shown(order) | {"price": wire(price), "amount": wire(order.quantity)}

    def traded(self, fill, sign=None):
        """With a sign, what came in is positive and what went out is negative."""
        base, quote = fill.order.symbol.lower().split("/")
        return {
            base: wire(fill.quantity * (sign or 1)),
            quote: wire(fill.quantity * fill.price * (-sign if sign else 1)),
            "fee": wire(fill.fee),
            "datetime": stamp(fill.at_ms),
        }

    def read(self, params):
        order = self.find(params.get("id"), params.get("client_order_id"))
        if order is None:
            return error("Order not found.", response_code="404.002")
        return self.shown(order) | {
            "id": int(order.id),
            "status": STATUSES.get(order.state, order.state),
            "amount_remaining": wire(order.quantity - order.filled),
            "transactions": [
                self.traded(fill) | {"tid": fill.number, "price": wire(fill.price), "type": 2}
                for fill in order.fills
            ],
        }

    def cancel(self, params):
        order = self.find(params["id"])
        if order is None or order.state != "open":
            return {"error": "Order not found"}
        order.state = "canceled"
        left = {"amount": wire(order.quantity - order.filled), "price": wire(order.price)}
        return {"id": int(order.id), "type": int(order.side == "sell"), **left}

    def list_open(self, params):
        return self.other_orders + [
            self.shown(order)
            | {"price": wire(order.price), "amount": wire(order.quantity - order.filled)}
            | {"amount_at_create": wire(order.quantity), "currency_pair": order.symbol}
            for order in self.open_orders()
        ]

    def transaction(self, fill):
        # The price is a bare JSON number.
        price = {fill.order.symbol.lower().replace("/", "_"): float(fill.price)}
        ids = {"id": fill.number, "order_id": int(fill.order.id), "type": "2"}
        traded = self.traded(fill, 1 if fill.order.side == "buy" else -1)
        return {"usd": 0, "btc": 0, "eur": 0} | traded | price | ids | {"self_trade": False}

    def shown_move(self, move):
        row = {"id": 10**6 + move.number, "type": "0" if move.is_deposit else "1"}
        row |= {"usd": "0.0", "btc": 0, "eur": 0, "btc_usd": "0.00", "datetime": stamp(move.at_ms)}
        return row | {move.asset.lower(): wire(move.signed), "fee": wire(move.fee)}

    def crypto_transactions(self, params):
        moves = self.moved_between(int(params.get("since_timestamp", 0)) * 1000)
        moves = [move for move in moves if move.transaction_id][int(params.get("offset", 0)) :]
        lists = {"deposits": [], "withdrawals": []}
        for move in moves[: min(int(params.get("limit", 100)), 1000)]:
            row = {"currency": move.asset, "amount": float(move.quantity)}
            row |= {"txid": move.transaction_id, "datetime": move.at_ms // 1000}
            lists["deposits" if move.is_deposit else "withdrawals"].append(row)
        return lists

    def transactions(self, params):
        """Fills and movements share this list, and so its permission."""
        if not self.may_list_movements:
            return self.movements_denied
        offset, limit = int(params.get("offset", 0)), int(params.get("limit", 100))
        since_ms = int(params.get("since_timestamp", 0)) * 1000
        if offset > 200_000 or limit > 1000:
            return error("Invalid offset." if offset > 200_000 else "Limit too large.")
        if 0 < since_ms < now_ms() - 30 * DAY_MS:
            return error("since_timestamp parameter must be higher than 30 days ago.")
        rows = [*map(self.transaction, self.fills), *self.other_transactions]
        rows += map(self.shown_move, self.moved_between())
        rows = [row for row in rows if row["datetime"] >= stamp(since_ms)]
        rows.sort(key=lambda row: row["datetime"], reverse=params.get("sort") != "asc")
        return rows[offset : offset + limit]
