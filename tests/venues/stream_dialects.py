"""Each venue's websocket frames, in the shapes that its documentation gives."""

import base64
import hashlib
import hmac
import json
import secrets
import time
from datetime import UTC, datetime

from tests.support.exchange import now_ms, wire
from tests.support.sockets import EVERY_MARKET, Streams


def joined(symbol):
    return symbol.replace("/", "")


def dashed(symbol):
    return symbol.replace("/", "-")


def iso_now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def by_stage(order, fill, *, new, partly, filled, ended):
    if order.state == "open":
        return partly if fill else new
    return filled if order.state == "filled" else ended


def signed(secret, text, digest="sha256"):
    return hmac.digest(
        secret if isinstance(secret, bytes) else secret.encode(), text.encode(), digest
    )


class WithTokens(Streams):
    """A venue whose streams take a token from its REST API."""

    def __init__(self, venue):
        super().__init__(venue)
        self.tokens = set()

    def new_token(self):
        self.tokens.add(token := f"canary-token-{secrets.token_hex(8)}")
        return token

    def log_in_with(self, connection, token):
        return connection.is_logged_in or self.log_in(
            connection, self.venue.keys[0], token in self.tokens
        )


class BinanceStreams(Streams):
    def answer(self, connection, frame):
        if frame["method"] == "SUBSCRIBE" and connection.path.startswith("/ws/"):
            names = frame["params"]
            connection.quotes |= self.symbols_named(
                names, lambda s: f"{joined(s).lower()}@bookTicker"
            )
            yield {"result": None, "id": frame["id"]}
            return
        assert (connection.path, frame["method"]) == (
            "/ws-api/v3",
            "userDataStream.subscribe.signature",
        )
        params = dict(frame["params"])
        signature, payload = (
            params.pop("signature"),
            "&".join(f"{k}={v}" for k, v in sorted(params.items())),
        )
        if self.log_in(
            connection, params["apiKey"], signature == signed(self.venue.keys[1], payload).hex()
        ):
            connection.orders, connection.has_balances = {EVERY_MARKET}, True
            yield {"id": frame["id"], "status": 200, "result": {"subscriptionId": 0}}
        else:
            error = {
                "code": -2015,
                "msg": f"Invalid API-key, IP, or permissions: {params['apiKey']}",
            }
            yield {"id": frame["id"], "status": 401, "error": error}

    def order_frames(self, order, fill):
        execution = by_stage(
            order, fill, new="NEW", partly="TRADE", filled="TRADE", ended=order.state.upper()
        )
        status = by_stage(
            order, fill, new="NEW", partly="PARTIALLY_FILLED", filled="FILLED", ended=execution
        )
        event = {
            "e": "executionReport",
            "E": now_ms(),
            "s": joined(order.symbol),
            "i": int(order.id),
        }
        event |= {"c": order.client_id, "S": order.side.upper(), "x": execution, "X": status}
        event |= {"q": wire(order.quantity), "z": wire(order.filled), "Z": wire(order.cost)}
        event |= {"t": fill.number if fill else -1, "l": wire(fill.quantity if fill else 0)}
        return [{"subscriptionId": 0, "event": event}]

    def balance_frame(self, asset):
        balances = [{"a": asset, "f": wire(self.venue.balances[asset]), "l": wire(0)}]
        event = {"e": "outboundAccountPosition", "E": now_ms(), "u": now_ms(), "B": balances}
        return {"subscriptionId": 0, "event": event}

    def tick_frame(self, symbol, bid, ask):
        return {
            "u": now_ms(),
            "s": joined(symbol),
            "b": wire(bid),
            "B": "1",
            "a": wire(ask),
            "A": "1",
        }


class OkxStreams(Streams):
    def answer(self, connection, frame):
        if frame == "ping":
            yield "pong"
        elif frame["op"] == "login":
            [given], (_, secret, passphrase) = frame["args"], self.venue.keys
            expected = base64.b64encode(
                signed(secret, f"{given['timestamp']}GET/users/self/verify")
            )
            is_signed = (given["sign"], given["passphrase"]) == (expected.decode(), passphrase)
            if self.log_in(connection, given["apiKey"], is_signed):
                yield {"event": "login", "code": "0", "msg": "", "connId": "a4d3ae55"}
            else:
                yield {
                    "event": "error",
                    "code": "60009",
                    "msg": "Login failed.",
                    "connId": "a4d3ae55",
                }
        else:
            yield from (self.subscribe(connection, arg) for arg in frame["args"])

    def subscribe(self, connection, arg):
        if connection.path == "/ws/v5/public" and arg["channel"] == "bbo-tbt":
            if not (symbols := self.symbols_named([arg["instId"]], dashed)):
                why = f"Wrong URL or channel:bbo-tbt,instId:{arg['instId']} doesn't exist."
                return {"event": "error", "code": "60018", "msg": why}
            connection.quotes |= symbols
        elif not connection.is_logged_in:
            return {"event": "error", "code": "60011", "msg": "Please log in."}
        elif arg == {"channel": "orders", "instType": "SPOT"}:
            connection.orders = {EVERY_MARKET}
        else:
            assert (arg["channel"], json.loads(arg["extraParams"])) == (
                "account",
                {"updateInterval": "0"},
            )
            connection.has_balances = True
        return {"event": "subscribe", "arg": arg, "connId": "a4d3ae55"}

    def order_frames(self, order, fill):
        state = by_stage(
            order, fill, new="live", partly="partially_filled", filled="filled", ended="canceled"
        )
        row = {
            "instType": "SPOT",
            "instId": dashed(order.symbol),
            "ordId": order.id,
            "state": state,
        }
        row |= {"clOrdId": order.client_id or "", "accFillSz": f"{order.filled:f}"}
        row |= {"tradeId": str(fill.number) if fill else ""}
        return [{"arg": {"channel": "orders", "instType": "SPOT", "uid": "77"}, "data": [row]}]

    def balance_frame(self, asset):
        details = [{"ccy": asset, "cashBal": self.venue.balances[asset]}]
        arg = {"channel": "account", "uid": "77"}
        return {"arg": arg, "eventType": "event_update", "data": [{"details": details}]}

    def tick_frame(self, symbol, bid, ask):
        book = {"asks": [[ask, "1", "0", "2"]], "bids": [[bid, "1", "0", "2"]], "ts": str(now_ms())}
        return {"arg": {"channel": "bbo-tbt", "instId": dashed(symbol)}, "data": [book]}


class BybitStreams(Streams):
    def answer(self, connection, frame):
        reply = {"op": frame["op"], "conn_id": "cejreaspqfh3sjdnldmg", "ret_msg": ""}
        if frame["op"] == "ping":
            yield reply | (
                {"op": "pong"} if connection.is_logged_in else {"success": True, "ret_msg": "pong"}
            )
        elif frame["op"] == "auth":
            key, expires, signature = frame["args"]
            is_signed = signature == signed(self.venue.keys[1], f"GET/realtime{expires}").hex()
            yield reply | {
                "success": self.log_in(connection, key, is_signed and int(expires) > now_ms())
            }
        elif connection.path == "/v5/public/spot":
            if is_accepted := len(frame["args"]) <= 10:
                connection.quotes |= self.symbols_named(
                    frame["args"], lambda s: f"orderbook.1.{joined(s)}"
                )
            yield reply | {"success": is_accepted, "req_id": frame["req_id"]}
        else:
            if connection.is_logged_in and "order.spot" in frame["args"]:
                connection.orders, connection.has_balances = (
                    {EVERY_MARKET},
                    "wallet" in frame["args"],
                )
            yield reply | {"success": connection.is_logged_in, "req_id": frame["req_id"]}

    def order_frames(self, order, fill):
        status = by_stage(
            order, fill, new="New", partly="PartiallyFilled", filled="Filled", ended="Cancelled"
        )
        row = {"category": "spot", "symbol": joined(order.symbol), "orderId": order.id}
        row |= {
            "orderLinkId": order.client_id or "",
            "orderStatus": status,
            "cumExecQty": f"{order.filled:f}",
        }
        return [
            {
                "id": secrets.token_hex(),
                "topic": "order.spot",
                "creationTime": now_ms(),
                "data": [row],
            }
        ]

    def balance_frame(self, asset):
        wallet = {
            "accountType": "UNIFIED",
            "coin": [{"coin": asset, "walletBalance": self.venue.balances[asset]}],
        }
        return {
            "id": secrets.token_hex(),
            "topic": "wallet",
            "creationTime": now_ms(),
            "data": [wallet],
        }

    def tick_frame(self, symbol, bid, ask):
        book = {"s": joined(symbol), "b": [[bid, "1"]], "a": [[ask, "1"]], "u": 1, "seq": now_ms()}
        return {
            "topic": f"orderbook.1.{joined(symbol)}",
            "type": "snapshot",
            "ts": now_ms(),
            "data": book,
        }


class KucoinStreams(WithTokens):
    PUBLIC_TOKEN = "a-public-token"

    def greet(self, connection):
        token = connection.query.get("token")
        if token == self.PUBLIC_TOKEN or self.log_in_with(connection, token):
            connection.send({"id": connection.query["connectId"], "type": "welcome"})
        else:
            connection.send({"id": "1", "type": "error", "code": 401, "data": "token is invalid"})

    def answer(self, connection, frame):
        if frame["type"] == "ping":
            yield {"id": frame["id"], "type": "pong"}
            return
        topic, _, names = frame["topic"].partition(":")
        if topic == "/spotMarket/level1":
            connection.quotes |= self.symbols_named(names.split(","), dashed)
        elif not (connection.is_logged_in and frame["privateChannel"]):
            yield {"id": frame["id"], "type": "error", "code": 403, "data": "login is required"}
            return
        elif topic == "/spotMarket/tradeOrders":
            connection.orders = {EVERY_MARKET}
        else:
            connection.has_balances = topic == "/account/balance"
        yield {"id": frame["id"], "type": "ack"}

    def order_frames(self, order, fill):
        kinds = by_stage(
            order,
            fill,
            new=["open"],
            partly=["match"],
            filled=["match", "filled"],
            ended=["canceled"],
        )
        row = {"symbol": dashed(order.symbol), "orderId": order.id, "clientOid": order.client_id}
        row |= {"filledSize": f"{order.filled:f}", "ts": time.time_ns()}
        frame = {"type": "message", "topic": "/spotMarket/tradeOrders", "subject": "orderChange"}
        return [frame | {"channelType": "private", "data": row | {"type": kind}} for kind in kinds]

    def balance_frame(self, asset):
        frame = {"type": "message", "topic": "/account/balance", "subject": "account.balance"}
        return frame | {"data": {"currency": asset, "total": self.venue.balances[asset]}}

    def tick_frame(self, symbol, bid, ask):
        frame = {
            "type": "message",
            "topic": f"/spotMarket/level1:{dashed(symbol)}",
            "subject": "level1",
        }
        return frame | {"data": {"asks": [ask, "1"], "bids": [bid, "1"], "timestamp": now_ms()}}


class KrakenStreams(WithTokens):
    def greet(self, connection):
        status = {"api_version": "v2", "connection_id": 1, "system": "online", "version": "2.0.9"}
        connection.send({"channel": "status", "type": "update", "data": [status]})

    def answer(self, connection, frame):
        if frame["method"] == "ping":
            yield {"method": "pong", "time_in": iso_now(), "time_out": iso_now()}
            return
        params, reply = frame["params"], {"method": "subscribe", "req_id": frame["req_id"]}
        accepted = reply | {"success": True, "result": {"channel": params["channel"]}}
        if params["channel"] == "ticker":
            assert params["event_trigger"] == "bbo"
            connection.quotes |= self.symbols_named(params["symbol"], str)
            yield from (accepted for _ in params["symbol"])
        elif not self.log_in_with(connection, params["token"]):
            yield reply | {"success": False, "error": "ESession:Invalid session"}
        else:
            if params["channel"] == "executions":
                connection.orders = {EVERY_MARKET}
            connection.has_balances |= params["channel"] == "balances"
            yield accepted

    def order_frames(self, order, fill):
        """The row of an order's end comes behind its trade's, and has no symbol."""
        kinds = by_stage(
            order,
            fill,
            new=["pending_new", "new"],
            partly=["trade"],
            filled=["trade", "filled"],
            ended=[order.state],
        )
        rows = [{"order_id": order.id, "exec_type": kind, "timestamp": iso_now()} for kind in kinds]
        return [{"channel": "executions", "type": "update", "data": rows, "sequence": now_ms()}]

    def balance_frame(self, asset):
        return {
            "channel": "balances",
            "type": "update",
            "data": [{"asset": asset, "type": "trade"}],
        }

    def tick_frame(self, symbol, bid, ask):
        """Its prices are bare numbers."""
        row = f'{{"symbol": "{symbol}", "bid": {bid}, "ask": {ask}, "timestamp": "{iso_now()}"}}'
        return f'{{"channel": "ticker", "type": "update", "data": [{row}]}}'


class CoinbaseStreams(Streams):
    def answer(self, connection, frame):
        if frame["channel"] == "user":
            claims = self.venue.claims_of(frame["jwt"])
            if not self.log_in(connection, claims.get("sub"), time.time() < claims.get("exp", 0)):
                yield {"type": "error", "message": "authentication failure"}
                return
            connection.orders = {EVERY_MARKET}
            yield self.message("user", {"type": "snapshot", "orders": []})
        elif frame["channel"] == "ticker":
            connection.quotes |= self.symbols_named(frame["product_ids"], dashed)
        subscriptions = {frame["channel"]: frame["product_ids"]}
        yield self.message("subscriptions", {"subscriptions": subscriptions})

    def message(self, channel, event):
        return {
            "channel": channel,
            "client_id": "",
            "timestamp": iso_now(),
            "sequence_num": 0,
            "events": [event],
        }

    def order_frames(self, order, fill):
        status = by_stage(
            order, fill, new="OPEN", partly="OPEN", filled="FILLED", ended="CANCELLED"
        )
        row = {"order_id": order.id, "product_id": dashed(order.symbol), "status": status}
        row |= {"client_order_id": order.client_id, "cumulative_quantity": f"{order.filled:f}"}
        return [self.message("user", {"type": "update", "orders": [row]})]

    def tick_frame(self, symbol, bid, ask):
        row = {
            "type": "ticker",
            "product_id": dashed(symbol),
            "price": ask,
            "best_bid": bid,
            "best_ask": ask,
        }
        return self.message("ticker", {"type": "update", "tickers": [row]})


class CoinbaseExchangeStreams(Streams):
    def answer(self, connection, frame):
        symbols, (_, secret, passphrase) = (
            self.symbols_named(frame["product_ids"], dashed),
            self.venue.keys,
        )
        if frame["channels"] == ["user"]:
            expected = signed(
                base64.b64decode(secret), f"{frame['timestamp']}GET/users/self/verify"
            )
            is_signed = (base64.b64decode(frame["signature"]), frame["passphrase"]) == (
                expected,
                passphrase,
            )
            if not self.log_in(connection, frame["key"], is_signed):
                yield {
                    "type": "error",
                    "message": "Authentication Failed",
                    "reason": "invalid signature",
                }
                return
        (connection.orders if connection.is_logged_in else connection.quotes).update(symbols)
        channels = [
            {"name": name, "product_ids": frame["product_ids"]} for name in frame["channels"]
        ]
        yield {"type": "subscriptions", "channels": channels}

    def order_frames(self, order, fill):
        kinds = by_stage(
            order,
            fill,
            new=["received", "open"],
            partly=["match"],
            filled=["match", "done"],
            ended=["done"],
        )
        frame = {"product_id": dashed(order.symbol), "time": iso_now(), "user_id": "77"}
        match = {"maker_order_id": order.id, "maker_user_id": "77", "taker_order_id": "a-strangers"}
        return [
            frame | {"type": kind} | (match if kind == "match" else {"order_id": order.id})
            for kind in kinds
        ]

    def tick_frame(self, symbol, bid, ask):
        frame = {"type": "ticker", "product_id": dashed(symbol), "price": ask, "time": iso_now()}
        return frame | {"best_bid": bid, "best_ask": ask}


class BitstampStreams(WithTokens):
    USER_ID = 77

    def channel_of(self, symbol):
        return f"private-my_orders_{joined(symbol).lower()}-{self.USER_ID}"

    def answer(self, connection, frame):
        channel = frame["data"]["channel"]
        if self.log_in_with(connection, frame["data"]["auth"]):
            connection.orders |= self.symbols_named([channel], self.channel_of)
            yield {"event": "bts:subscription_succeeded", "channel": channel, "data": {}}
        else:
            error = {"code": 4009, "message": "Connection is unauthorized."}
            yield {"event": "bts:error", "channel": "", "data": error}

    def order_frames(self, order, fill):
        """`amount_traded` is of this event only."""
        event = by_stage(
            order,
            fill,
            new="order_created",
            partly="order_changed",
            filled="order_deleted",
            ended="order_deleted",
        )
        row = {
            "id": int(order.id),
            "id_str": order.id,
            "amount_traded": wire(fill.quantity if fill else 0),
        }
        return [{"event": event, "channel": self.channel_of(order.symbol), "data": row}]


class GeminiStreams(Streams):
    def refusal_of(self, connection):
        key, payload, signature = (
            connection.headers[f"X-GEMINI-{name}"] for name in ("APIKEY", "PAYLOAD", "SIGNATURE")
        )
        fields = json.loads(base64.b64decode(payload))
        is_signed = signature == signed(self.venue.keys[1], payload, hashlib.sha384).hex()
        is_valid = is_signed and fields["request"] == connection.path == "/v1/order/events"
        if is_valid and not self.venue.takes_nonce(key, int(fields["nonce"])):
            self.venue.refused_nonces.append(fields["nonce"])
            return 400, {"result": "error", "reason": "InvalidNonce"}
        if not self.log_in(connection, key, is_valid):
            return 400, {"result": "error", "reason": "InvalidSignature"}
        return None

    def greet(self, connection):
        connection.orders = {EVERY_MARKET}
        connection.send(
            {"type": "subscription_ack", "accountId": 77, "subscriptionId": "ws-order-events-77"}
        )
        if resting := self.venue.open_orders():
            connection.send([self.row(order, "initial") for order in resting])

    def row(self, order, kind):
        row = {"type": kind, "order_id": order.id, "symbol": joined(order.symbol).lower()}
        return row | {"is_live": order.state == "open", "executed_amount": f"{order.filled:f}"}

    def order_frames(self, order, fill):
        kinds = by_stage(
            order,
            fill,
            new=["accepted", "booked"],
            partly=["fill"],
            filled=["fill"],
            ended=["cancelled"],
        )
        return [[self.row(order, kind)] for kind in kinds]
