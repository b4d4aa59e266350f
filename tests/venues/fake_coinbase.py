"""Coinbase Advanced Trade, as the reference of its brokerage API describes it."""

import base64
import json
import time
import uuid
from datetime import UTC, datetime

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils

from tests.support import exchange as x
from tests.support.exchange import Answer, Exchange, RateLimit, wire
from tests.venues.stream_dialects import CoinbaseStreams

ROOT = "/api/v3/brokerage"
EC_KEY, ED_KEY = ec.generate_private_key(ec.SECP256R1()), ed25519.Ed25519PrivateKey.generate()
PEM = EC_KEY.private_bytes(
    serialization.Encoding.PEM,
    serialization.PrivateFormat.TraditionalOpenSSL,
    serialization.NoEncryption(),
).decode()
ED_PEM = ED_KEY.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
).decode()
ED_SECRET = base64.b64encode(
    ED_KEY.private_bytes_raw() + ED_KEY.public_key().public_bytes_raw()
).decode()
OPTIONS = {"sor_limit_ioc": "IOC", "limit_limit_fok": "FOK"}
UNAUTHORIZED = Answer(401, b"Unauthorized\n", {"Content-Type": "text/plain"})


def error(status, name, message):
    return Answer(status, {"error": name, "error_details": message, "message": message})


def failure(reason, preview="UNKNOWN_PREVIEW_FAILURE_REASON", message=""):
    reasons = {"error": reason, "new_order_failure_reason": reason}
    details = reasons | {"preview_failure_reason": preview, "message": message}
    return Answer(body={"success": False, "error_response": details})


def iso(at_ms):
    return f"{datetime.fromtimestamp(at_ms / 1000, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def is_within(at_ms, start, end):
    start, end = (
        at and round(datetime.fromisoformat(at).timestamp() * 1000) for at in (start, end)
    )
    return (start or 0) <= at_ms and (end is None or at_ms < end)


def product(symbol):
    return symbol.replace("/", "-")


def wallet_id(asset):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, asset))


def eth_request(side, kind, **terms):
    ids = {"client_order_id": "CLIENT_ID", "product_id": "ETH-USDT"}
    return ids | {"side": side, "order_configuration": {kind: {"base_size": "1.5", **terms}}}


def claims_of(token):
    """The header and the claims of a JWT in one dict, or nothing if neither key signed it."""
    header, claims, signature = (base64.urlsafe_b64decode(f"{p}==") for p in token.split("."))
    signed, fields = token.rpartition(".")[0].encode(), json.loads(header) | json.loads(claims)
    try:
        if fields["alg"] == "EdDSA":
            ED_KEY.public_key().verify(signature, signed)
        else:
            halves = int.from_bytes(signature[:32]), int.from_bytes(signature[32:])
            der = utils.encode_dss_signature(*halves)
            EC_KEY.public_key().verify(der, signed, ec.ECDSA(hashes.SHA256()))
    except InvalidSignature:
        return {}
    return fields


class FakeCoinbase(Exchange):
    venue = "coinbase"
    keys = (f"organizations/sibyl/apiKeys/{x.API_KEY}", PEM, "")
    claims_of = staticmethod(claims_of)
    streams_class = CoinbaseStreams
    routes = [
        ("GET", f"{ROOT}/market/products", x.MARKETS, "products"),
        ("GET", f"{ROOT}/market/products/(?P<product_id>[^/]+)/ticker", x.TICKER, "ticker"),
        ("GET", f"{ROOT}/market/products/(?P<product_id>[^/]+)/candles", x.CANDLES, "candles"),
        ("GET", f"{ROOT}/market/product_book", x.BOOK, "order_book"),
        ("GET", f"{ROOT}/accounts", x.ACCOUNT, "accounts"),
        ("GET", f"{ROOT}/transaction_summary", x.OTHER, "fee_rates"),
        ("POST", f"{ROOT}/orders", x.CREATE, "create"),
        ("POST", f"{ROOT}/orders/batch_cancel", x.CANCEL, "cancel"),
        ("GET", f"{ROOT}/orders/historical/batch", x.LIST, "list_orders"),
        ("GET", f"{ROOT}/orders/historical/fills", x.FILLS, "list_fills"),
        ("GET", f"{ROOT}/orders/historical/(?P<order_id>[^/]+)", x.READ, "read"),
        ("GET", f"{ROOT}/key_permissions", x.OTHER, "permissions"),
        ("GET", "/v2/accounts/(?P<wallet>[^/]+)/transactions", x.MOVEMENTS, "transactions"),
    ]
    limit_request = {
        "client_order_id": "CLIENT_ID",
        "product_id": "PEPE-USDT",
        "side": "BUY",
        "order_configuration": {
            "limit_limit_gtc": {"base_size": "50000000", "limit_price": "0.00000017"}
        },
    }
    market_request = limit_request | {
        "product_id": "DOGE-USDT",
        "order_configuration": {"market_market_ioc": {"base_size": "200"}},
    }
    option_requests = {
        "post_only": eth_request("BUY", "limit_limit_gtc", limit_price="2400.25", post_only=True),
        "IOC": eth_request("BUY", "sor_limit_ioc", limit_price="2400.25"),
        "FOK": eth_request("BUY", "limit_limit_fok", limit_price="2400.25"),
    }
    stop_requests = {
        ("buy", "stop_limit"): eth_request(
            "BUY",
            "stop_limit_stop_limit_gtc",
            limit_price="2560.25",
            stop_price="2550.5",
            stop_direction="STOP_DIRECTION_STOP_UP",
        ),
        ("sell", "stop_limit"): eth_request(
            "SELL",
            "stop_limit_stop_limit_gtc",
            limit_price="2440.25",
            stop_price="2450.5",
            stop_direction="STOP_DIRECTION_STOP_DOWN",
        ),
    }
    would_take = failure("INVALID_LIMIT_PRICE_POST_ONLY", "PREVIEW_INVALID_LIMIT_PRICE_POST_ONLY")
    would_trigger = failure("UNKNOWN_FAILURE_REASON", "PREVIEW_STOP_PRICE_ABOVE_LAST_TRADE_PRICE")
    rejections = {
        "too little": failure("INVALID_NO_LIQUIDITY"),
        "funds": failure("INSUFFICIENT_FUND", "PREVIEW_INSUFFICIENT_FUND"),
        "market's rules": failure("UNKNOWN_FAILURE_REASON", "PREVIEW_INVALID_BASE_SIZE_TOO_SMALL"),
        "closed": failure("ORDER_ENTRY_DISABLED"),
        "does not know": error(400, "INVALID_ARGUMENT", "account is not available"),
        "permission that": error(403, "PERMISSION_DENIED", "Missing required scopes"),
        "key is wrong": UNAUTHORIZED,
    }
    movements_denied = Answer(403, {"errors": [{"id": "invalid_scope", "message": "No scope"}]})
    unclear = [
        failure("UNKNOWN_FAILURE_REASON"),
        failure("COMMANDER_REJECTED_NEW_ORDER"),
        failure("DUPLICATE_CLIENT_ORDER_ID"),
        error(400, "INVALID_ARGUMENT", "Duplicate client_order_id"),
        error(500, "INTERNAL", "INSUFFICIENT_FUND"),
        error(429, "resource_exhausted", "Too many requests"),
        Answer(body={"success": True}),
        Answer(body={"success": False, "success_response": {"order_id": "1"}}),
    ]
    rate_limit = Answer(429, {"errors": [{"id": "rate_limit_exceeded", "message": "Slow down"}]})
    rate_limits = (RateLimit(x.PUBLIC, 10, 1), RateLimit(x.PRIVATE, 30, 1))
    most_orders_a_page = 250
    fee_assets = ("quote",)

    def __init__(self):
        super().__init__()
        self.key = {"can_view": True, "can_trade": True, "can_transfer": False}
        # Fields that replace the usual ones: by symbol, by order id and by fill number.
        self.overrides = {}

    def check_key(self, request):
        claims = claims_of(request.headers["Authorization"].removeprefix("Bearer "))
        if claims.get("kid") != claims.get("sub") or not self.knows_key(claims.get("kid")):
            return UNAUTHORIZED
        [uri] = claims.get("uris") or [claims["uri"]]
        is_current = claims["nbf"] <= time.time() + self.clock_ahead < claims["exp"]
        is_for_this = uri == f"{request.method} {self.url}{request.path}"
        return None if is_current and is_for_this else UNAUTHORIZED

    def error_saying(self, text):
        return error(400, "INVALID_ARGUMENT", text)

    def new_id(self, number):
        return str(uuid.UUID(int=number, version=4))

    def products(self, params):
        rows = [self.listing(symbol) for symbol in self.markets]
        return {"products": rows, "num_products": len(rows)}

    def listing(self, symbol):
        (base, quote), (tick, step, _, _) = symbol.split("/"), self.markets[symbol]
        return {
            "product_id": product(symbol),
            "product_type": "SPOT",
            "base_currency_id": base,
            "quote_currency_id": quote,
            "base_increment": step,
            "quote_increment": tick,
            "price_increment": tick,
            "base_min_size": step,
            "base_max_size": "90000000",
            "quote_min_size": "0.0001" if quote == "BTC" else "1",
            "quote_max_size": "50000000",
            "status": "online",
            "alias": "",
            **dict.fromkeys(("trading_disabled", "cancel_only", "limit_only", "post_only"), False),
        } | self.overrides.get(symbol, {})

    def candles(self, params):
        seconds = {"FIVE_MINUTE": 300}[params["granularity"]]
        most = (int(params["end"]) - int(params["start"])) // seconds
        rows = self.candles_of(params["product_id"].replace("-", "/"), seconds, most)
        return {"candles": [c._asdict() | {"start": str(c.start)} for c in reversed(rows)]}

    def fee_rates(self, params):
        rates = {"maker_fee_rate": str(self.maker_fee), "taker_fee_rate": str(self.taker_fee)}
        return {
            "total_volume": 0,
            "total_fees": 0,
            "fee_tier": {"pricing_tier": "Intro 1", **rates},
        }

    def order_book(self, params):
        name, most = params["product_id"], params.get("limit")
        levels = self.levels_of(name.replace("-", "/"), most, lambda p, q: {"price": p, "size": q})
        return {"pricebook": {"product_id": name, **levels, "time": iso(x.now_ms())}}

    def ticker(self, params):
        bid, ask = self.book[params["product_id"].replace("-", "/")]
        trade = {"product_id": params["product_id"], "price": ask, "time": iso(x.now_ms())}
        return {"trades": [trade | {"bid": "", "ask": ""}], "best_bid": bid or "", "best_ask": ask}

    def page(self, name, rows, params, usual, most):
        """From new to old. The rows are numbered, and the cursor is the last one's number."""
        rows = [row for row in rows if row[0] < int(params.get("cursor", 10**9))][::-1]
        limit = int(params.get("limit", usual))
        if limit > most:
            return error(400, "INVALID_ARGUMENT", "limit is too large")
        has_next = len(rows) > limit
        reply = {
            name: [row for _, row in rows[:limit]],
            "cursor": str(rows[limit - 1][0]) if has_next else "",
        }
        return reply if name == "fills" else reply | {"has_next": has_next}

    def accounts(self, params):
        rows = [
            {
                "uuid": wallet_id(asset),
                "updated_at": iso(self.changed_at(asset)),
                "currency": asset,
                "type": "ACCOUNT_TYPE_CRYPTO",
                "available_balance": {"value": wire(free), "currency": asset},
                "hold": {"value": wire(held), "currency": asset},
            }
            for asset, (free, held, _) in self.funds().items()
        ]
        return self.page("accounts", enumerate(rows), params, 49, 250)

    def changed_at(self, asset):
        times = [move.at_ms for move in self.moves if move.asset == asset]
        times += [fill.at_ms for fill in self.fills if asset in fill.order.symbol.split("/")]
        return max(times, default=1)

    def shown_move(self, move):
        """The amount includes the fee."""
        network = {"hash": move.transaction_id} if move.transaction_id else {}
        if not move.is_deposit:
            network["transaction_fee"] = {"amount": wire(move.fee), "currency": move.asset}
        return {
            "id": self.new_id(10**6 + move.number),
            "type": "send",
            "status": "completed" if move.state == "done" else move.state,
            "amount": {"amount": wire(move.change), "currency": move.asset},
            "created_at": iso(move.at_ms),
            "network": network,
        }

    def transactions(self, params):
        rows = [self.shown_move(move) for move in self.moves] + [
            {"id": self.new_id(fill.number), "type": "advanced_trade_fill", "status": "completed"}
            | {"amount": {"amount": wire(amount), "currency": fill.order.symbol.split("/")[0]}}
            | {"created_at": iso(fill.at_ms)}
            for fill in self.fills
            for amount in [fill.quantity if fill.order.side == "buy" else -fill.quantity]
        ]
        rows = [row for row in rows if wallet_id(row["amount"]["currency"]) == params["wallet"]]
        rows = sorted(rows, key=lambda row: row["created_at"])[::-1]
        if after := params.get("starting_after"):
            rows = rows[[row["id"] for row in rows].index(after) + 1 :]
        limit = min(int(params.get("limit", 25)), 100)
        more = f"?starting_after={rows[limit - 1]['id']}" if len(rows) > limit else None
        return {"pagination": {"next_uri": more}, "data": rows[:limit]}

    def permissions(self, params):
        return self.key

    def named(self, order):
        return {
            "order_id": order.id,
            "product_id": product(order.symbol),
            "side": order.side.upper(),
            "client_order_id": order.client_id or f"web-{order.id}",
        }

    def shown(self, order):
        kind, terms = "market_market_ioc", {"base_size": wire(order.quantity)}
        order_type, trigger_status = "MARKET", "INVALID_ORDER_TYPE"
        if order.price:
            order_type, terms["limit_price"] = "LIMIT", wire(order.price)
        if order.trigger:
            kind, order_type = "stop_limit_stop_limit_gtc", "STOP_LIMIT"
            direction = "STOP_DIRECTION_STOP_" + ("UP" if order.side == "buy" else "DOWN")
            terms |= {"stop_price": wire(order.trigger), "stop_direction": direction}
            trigger_status = "STOP_TRIGGERED" if order.fired_at else "STOP_PENDING"
        elif order.time_in_force != "GTC":
            [kind] = [name for name, option in OPTIONS.items() if option == order.option]
        elif order.price:
            kind, terms["post_only"] = "limit_limit_gtc", order.post_only
        return {
            **self.named(order),
            "order_configuration": {kind: terms},
            "order_type": order_type,
            "trigger_status": trigger_status,
            "product_type": "SPOT",
            "status": "CANCELLED" if order.state == "canceled" else order.state.upper(),
            "created_time": iso(order.at_ms),
            "filled_size": wire(order.filled),
            "filled_value": wire(order.cost),
            "fee": "",
        } | self.overrides.get(order.id, {})

    def create(self, params):
        [(kind, terms)] = params["order_configuration"].items()
        symbol, side = params["product_id"].replace("-", "/"), params["side"].lower()
        option = "post_only" if terms.get("post_only") else OPTIONS.get(kind)
        more = {"trigger": terms.get("stop_price"), "option": option}
        price = terms.get("limit_price")
        if refusal := self.refusal_of(symbol, side, price, **more):
            return refusal
        order = self.find(client_id=params["client_order_id"]) or self.place_order(
            symbol, side, terms["base_size"], price, params["client_order_id"], **more
        )
        return {"success": True, "success_response": self.named(order)}

    def read(self, params):
        if order := self.find(params["order_id"]):
            return {"order": self.shown(order)}
        return error(404, "NOT_FOUND", "order with this orderID was not found")

    def cancel(self, params):
        assert len(params["order_ids"]) <= 100
        return {"results": [self.cancel_one(order_id) for order_id in params["order_ids"]]}

    def cancel_one(self, order_id):
        order = self.find(order_id)
        if success := bool(order and order.state == "open"):
            order.state = "canceled"
        reason = "UNKNOWN_CANCEL_FAILURE_REASON" if success else "UNKNOWN_CANCEL_ORDER"
        return {"success": success, "failure_reason": reason, "order_id": order_id}

    def list_orders(self, params):
        status, dates = params.get("order_status"), map(params.get, ("start_date", "end_date"))
        start, end = (None, None) if status == "OPEN" else dates
        rows = [
            (number, row)
            for number, order in enumerate(self.orders)
            if status in (None, (row := self.shown(order))["status"])
            and params.get("product_ids") in (None, row["product_id"])
            and is_within(order.at_ms, start, end)
        ]
        return self.page("orders", rows, params, 1000, 1000)

    def list_fills(self, params):
        dates = [params.get(f"{edge}_sequence_timestamp") for edge in ("start", "end")]
        rows = [
            (fill.number, self.traded(fill))
            for fill in self.fills
            if params.get("order_ids") in (None, fill.order.id) and is_within(fill.at_ms, *dates)
        ]
        return self.page("fills", rows, params, 100, 250)

    def traded(self, fill):
        return {
            "entry_id": f"{fill.number:064x}",
            "trade_id": self.new_id(fill.number),
            "order_id": fill.order.id,
            "product_id": product(fill.order.symbol),
            "side": fill.order.side.upper(),
            "trade_type": "FILL",
            "trade_time": iso(fill.at_ms),
            "sequence_timestamp": iso(fill.at_ms),
            "price": wire(fill.price),
            "size": wire(fill.quantity),
            "size_in_quote": False,
            "commission": wire(fill.fee),
        } | self.overrides.get(fill.number, {})
