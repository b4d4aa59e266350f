"""An exchange on loopback that keeps the truth and can misbehave.

A subclass for each venue speaks that venue's documented dialect over these books.
"""

import itertools
import json
import re
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

API_KEY = "canary-key-7f3a91"
API_SECRET = "canary-secret-c24d08"
DAY_MS = 86_400_000
# The quantity at the best price, unless a test sets the levels.
AMPLE = "1000000000000"

# The kinds of request. READ is for one order, by either id.
MARKETS, TICKER, ACCOUNT, CREATE, READ, CANCEL = (
    "markets",
    "ticker",
    "account",
    "create",
    "read",
    "cancel",
)
LIST, PAST_ORDERS, FILLS, CANDLES, OTHER = "list", "past orders", "fills", "candles", "other"
BOOK, MOVEMENTS, PUBLIC_TOKEN = "book", "movements", "public token"
PUBLIC = (MARKETS, TICKER, CANDLES, BOOK, PUBLIC_TOKEN)
PRIVATE = (ACCOUNT, CREATE, READ, CANCEL, LIST, PAST_ORDERS, FILLS, MOVEMENTS, OTHER)

# The price step, the quantity step, the bid and the ask.
LISTED = {
    "BTC/USDT": ("0.01", "0.00001", "49990", "50000"),
    "ETH/USDT": ("0.25", "0.0001", "2499.75", "2500"),
    "SOL/USDT": ("0.01", "0.001", "99.99", "100"),
    "DOGE/USDT": ("0.00001", "1", "0.09999", "0.1"),
    "PEPE/USDT": ("0.00000001", "1", "0.00000017", "0.00000018"),
    "ETH/BTC": ("0.00001", "0.0001", "0.04999", "0.05"),
}


def now_ms():
    return time.time_ns() // 1_000_000


def wire(amount):
    """At least eight places, and every digit."""
    amount = Decimal(amount)
    return rounded(amount) if Decimal(rounded(amount)) == amount else f"{amount:f}"


def rounded(amount):
    return f"{Decimal(amount):.8f}"


def bare(rows):
    """Rows of figures as JSON numbers, with every digit."""
    return Answer(body=json.dumps(rows).replace('"', "").encode())


@dataclass
class Answer:
    status: int = 200
    # JSON, or bytes to send as they are.
    body: object = None
    headers: dict = field(default_factory=dict)


HANG_UP = Answer(0)


@dataclass
class Request:
    method: str
    path: str
    query: str
    text: str
    headers: object
    # From the query, the body and the named groups of the route. A body that is a list is "rows".
    params: dict


@dataclass
class Order:
    id: str
    client_id: str | None
    symbol: str
    side: str
    quantity: Decimal
    # None for a market order.
    price: Decimal | None
    at_ms: int
    # "open", "filled", "canceled" or "expired"; anything else is the venue's own word.
    state: str = "open"
    fills: list = field(default_factory=list)
    trigger: Decimal | None = None
    # The price of the trade that fired a stop.
    fired_at: Decimal | None = None
    # "post_only", "IOC" or "FOK". Anything else is good till canceled.
    option: str | None = None
    # The exchange's, once it has booked the order.
    streams: object = field(default=None, repr=False, compare=False)

    def __setattr__(self, name, value):
        has_ended = name == "state" and self.state == "open" and value not in ("open", "filled")
        super().__setattr__(name, value)
        if has_ended and self.streams:
            self.streams.announce_order(self)

    @property
    def time_in_force(self):
        return self.option if self.option in ("IOC", "FOK") else "GTC"

    @property
    def post_only(self):
        return self.option == "post_only"

    @property
    def filled(self):
        return sum((fill.quantity for fill in self.fills), Decimal(0))

    @property
    def cost(self):
        return sum((fill.quantity * fill.price for fill in self.fills), Decimal(0))


@dataclass
class Fill:
    # Numbered in order from 1.
    number: int
    order: Order = field(repr=False)
    quantity: Decimal
    price: Decimal
    fee: Decimal
    fee_asset: str
    at_ms: int


@dataclass
class Move:
    """A deposit or a withdrawal. At a venue with a funding wallet, a transfer from or to that."""

    # Numbered in order from 1.
    number: int
    asset: str
    is_deposit: bool
    # What arrives.
    quantity: Decimal
    fee: Decimal
    transaction_id: str
    at_ms: int
    # "done", "pending" or "canceled". A pending withdrawal is debited; a pending deposit is not
    # credited.
    state: str = "done"

    @property
    def signed(self):
        return self.quantity if self.is_deposit else -self.quantity

    @property
    def change(self):
        return self.signed - self.fee

    @property
    def has_moved(self):
        return self.state == "done" or (self.state == "pending" and not self.is_deposit)


class RateLimit(NamedTuple):
    """At most this weight of these kinds of request, in any span of this many seconds."""

    kinds: tuple
    most: int
    seconds: int
    # Whether it counts a request's weight, or each request as one.
    is_weighted: bool = False
    # The refusal, if it is not the venue's usual one.
    answer: Answer | None = None


class Refusal(Exception):
    """Ends a request with this answer."""


class Candle(NamedTuple):
    # In seconds.
    start: int
    open: str
    high: str
    low: str
    close: str
    volume: str


class Exchange:
    # Sibyl's id of the venue, and keys that `is_signed` accepts.
    venue: str
    keys = (API_KEY, API_SECRET, "")
    # The method, a pattern for the path, the kind of request and the name of its handler.
    routes: list
    # Its subclass of `tests.support.sockets.Streams`.
    streams_class: type | None = None

    # What the contract suite needs of each dialect. These are the exact fields of a request to
    # buy 50,000,000 PEPE at 0.00000017, and 200 DOGE at market, with CLIENT_ID for the client id.
    limit_request: dict
    market_request: dict | None
    # The same for each limit option, on a buy of 1.5 ETH at 2400.25; and for each side and type of
    # stop, on 1.5 ETH: a buy triggers at 2550.5 with the limit 2560.25, a sell at 2450.5, 2440.25.
    option_requests: dict
    stop_requests: dict = {}
    # Its refusals of a post-only order that would take, and of a stop that would fire at once.
    # With none, it accepts the order, and cancels the one or fires the other.
    would_take = would_trigger = None
    # The state of an IOC or FOK order that did not fill in full.
    unfilled_state = "canceled"
    # The field of its reply to a cancel that has the filled quantity.
    cancel_filled_field = None
    # Answers that prove a rejection, by the words that Sibyl must then use.
    rejections: dict
    # The venue's own errors that prove nothing.
    unclear: list
    # Its documented refusal of a request over its limits, and those limits.
    rate_limit: Answer
    rate_limits = ()
    # Its answer to a banned address or key, and the seconds that Sibyl must then wait.
    ban, ban_seconds = None, 0
    # The most past orders that it sends in one reply.
    most_orders_a_page = 100
    # The assets that it can take a fee in: "base", "quote" and "third".
    fee_assets = ("base", "quote", "third")
    # Whether deposits and withdrawals show only as transfers, with no fee or transaction id.
    has_funding_wallet = False
    # Without the permission, a key gets `movements_denied` from the lists of movements.
    may_list_movements = True
    movements_denied: Answer

    def __init__(self):
        self.markets = dict(LISTED)
        self.book = {symbol: market[2:] for symbol, market in self.markets.items()}
        # By market, the bids and the asks as (price, quantity), sent in the order given.
        # Without an entry, the order book follows `book`. Fills take no account of these.
        self.levels = {}
        # Totals, with what open orders hold. Fills move them.
        self.balances = {"USDT": "1000000", "BTC": "10", "ETH": "50"}
        self.orders, self.fills, self.requests = [], [], []
        self.moves = []
        # The last nonce of each key but the usual one.
        self.other_nonces = {}
        self.clock_ahead = 0
        # The kinds of the requests that it has refused for a rate limit or a ban.
        self.over_limit = []
        self.banned_until_ms = 0
        self._counted = defaultdict(deque)
        # By market, oldest first. The last is of the candle that still runs.
        self.closes = defaultdict(list)
        # The account's own, as shares.
        self.maker_fee, self.taker_fee = Decimal("0.0008"), Decimal("0.00125")
        # How much an IOC or FOK order finds at the best price.
        self.depth = Decimal("Infinity")
        self._numbers = itertools.count(1000)
        self._faults = defaultdict(deque)
        self._lock = threading.RLock()
        self.streams = self.streams_class and self.streams_class(self)
        self._server = Server(("127.0.0.1", 0), Handler)
        self._server.venue = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        if self.streams:
            self.streams.drop()
        self._server.server_close()

    def keys_for(self, account):
        """Keys for a further account. They reach the same orders and balances."""
        return (f"{self.keys[0]}-{account}", *self.keys[1:])

    def knows_key(self, key):
        return key == self.keys[0] or str(key).startswith(f"{self.keys[0]}-")

    def takes_nonce(self, key, nonce):
        """For a venue whose nonces must rise. `self.nonce` is the usual key's last."""
        is_usual = key == self.keys[0]
        if nonce <= (self.nonce if is_usual else self.other_nonces.get(key, 0)):
            return False
        if is_usual:
            self.nonce = nonce
        else:
            self.other_nonces[key] = nonce
        return True

    # The dialect.

    def check_key(self, request):
        """The venue's refusal of a private request with a wrong key, signature or nonce."""
        raise NotImplementedError

    def error_saying(self, text):
        """One of the venue's errors, with this as its message."""
        raise NotImplementedError

    def new_id(self, number):
        return str(number)

    def order_fields(self, params):
        """A create request's fields, without those that only sign it."""
        return params

    def weight_of(self, kind, request):
        return 1

    # Rate limits.

    def check_limits(self, kind, request):
        if self.is_banned(kind):
            return self.ban
        for limit in self.rate_limits:
            if kind in limit.kinds:
                counted, now = self._counted[id(limit)], now_ms()
                # A test can also set the clock back.
                while counted and not 0 <= now - counted[0] < limit.seconds * 1000:
                    counted.popleft()
                weight = self.weight_of(kind, request) if limit.is_weighted else 1
                if len(counted) + weight > limit.most:
                    return self.exceeded(limit)
                counted.extend([now] * weight)
        return None

    def exceeded(self, limit):
        if limit.answer and limit.answer is self.ban:
            self.start_ban()
        return limit.answer or self.rate_limit

    def start_ban(self, seconds=None):
        self.banned_until_ms = now_ms() + (seconds or self.ban_seconds) * 1000

    def is_banned(self, kind):
        return now_ms() < self.banned_until_ms

    # The books.

    def funds(self):
        """By asset: the free, the held and the total amount, as text."""
        held = defaultdict(Decimal)
        for order in self.open_orders():
            left, price = order.quantity - order.filled, order.price or order.trigger
            asset, amount = self.needed_for(order.symbol, order.side, left, price)
            held[asset] += amount
        funds = {}
        for asset, text in self.balances.items():
            # A test can add orders and fills that the balance does not cover.
            used = min(held[asset], total := Decimal(text))
            funds[asset] = [f"{amount:f}" for amount in (total - used, used, total)]
        return funds

    def needed_for(self, symbol, side, quantity, price):
        base, _, quote = symbol.partition("/")
        if side == "sell":
            return base, Decimal(quantity)
        return quote, Decimal(quantity) * Decimal(price or self.book[symbol][1])

    def credit(self, asset, amount):
        """Move a balance up or down, and list it nowhere. It stops at zero."""
        total = Decimal(self.balances.get(asset, 0)) + Decimal(amount)
        if total > 0 or asset in self.balances:
            self.balances[asset] = f"{max(total, Decimal(0)):f}"
            if self.streams:
                self.streams.announce_balance(asset)

    def deposit(self, asset, quantity, transaction_id="", state="done"):
        return self._move(asset, True, quantity, "0", transaction_id, state)

    def withdraw(self, asset, quantity, fee="0", transaction_id="", state="done"):
        """`quantity` is what arrives. The balance falls by that and the fee."""
        assert Decimal(quantity) + Decimal(fee) <= Decimal(self.balances[asset])
        return self._move(asset, False, quantity, fee, transaction_id, state)

    def settle(self, move, state):
        """Complete or cancel a pending deposit or withdrawal."""
        with self._lock:
            had_moved, move.state = move.has_moved, state
            self.credit(move.asset, move.change * (move.has_moved - had_moved))

    def _move(self, asset, is_deposit, quantity, fee, transaction_id, state):
        with self._lock:
            terms = (asset, is_deposit, Decimal(quantity), Decimal(fee), transaction_id, now_ms())
            self.moves.append(move := Move(len(self.moves) + 1, *terms, state))
            self.credit(asset, move.change * move.has_moved)
            return move

    def moves_between(self, start_ms=0, end_ms=None):
        """Newest first, with both ends included."""
        end_ms = int(end_ms or now_ms())
        return [move for move in self.moves[::-1] if int(start_ms) <= move.at_ms <= end_ms]

    def moved_between(self, start_ms=0, end_ms=None):
        """Those that have changed the balance, as a venue's ledger shows them."""
        return [move for move in self.moves_between(start_ms, end_ms) if move.has_moved]

    def place_order(self, symbol, side, quantity, price, client_id, trigger=None, option=None):
        """Book an order that came in a request, if the free funds cover it."""
        asset, amount = self.needed_for(symbol, side, quantity, price or trigger)
        if amount > Decimal(self.funds().get(asset, ["0"])[0]):
            raise Refusal(self.rejections["funds"])
        return self.add_order(symbol, side, quantity, price, client_id, None, trigger, option)

    def add_order(
        self, symbol, side, quantity, price, client_id=None, at_ms=None, trigger=None, option=None
    ):
        """Book an order. One with neither a price nor a trigger fills at once."""
        terms = (symbol, side, Decimal(quantity), price and Decimal(price), at_ms or now_ms())
        order = Order(self.new_id(next(self._numbers)), client_id, *terms)
        order.trigger, order.option = trigger and Decimal(trigger), option
        self.orders.append(order)
        if self.streams:
            order.streams = self.streams
            self.streams.announce_order(order)
        if order.trigger:
            if self.would_fire(symbol, side, order.trigger):
                self.fire()
        elif not price:
            self.add_fill(order, quantity, self.book[symbol][side == "buy"])
        elif order.post_only and self.crosses(symbol, side, price):
            order.state = "canceled"
        elif order.time_in_force != "GTC":
            self.match_at_once(order)
        return order

    def crosses(self, symbol, side, price):
        bid, ask = map(Decimal, self.book[symbol])
        return Decimal(price) >= ask if side == "buy" else Decimal(price) <= bid

    def would_fire(self, symbol, side, trigger):
        last = Decimal(self.book[symbol][1])
        return last >= Decimal(trigger) if side == "buy" else last <= Decimal(trigger)

    def refusal_of(self, symbol, side, price, trigger=None, option=None):
        if trigger and self.would_fire(symbol, side, trigger):
            return self.would_trigger
        if option == "post_only" and self.crosses(symbol, side, price):
            return self.would_take
        return None

    def match_at_once(self, order):
        order.state = self.unfilled_state
        found = min(order.quantity, Decimal(self.depth))
        is_enough = found == order.quantity or order.option == "IOC"
        if found and is_enough and self.crosses(order.symbol, order.side, order.price):
            self.add_fill(order, found, self.book[order.symbol][order.side == "buy"])

    def fire(self, index=-1):
        """A trade one step past a stop's trigger. A stop-market fills there; a stop-limit rests."""
        order = self.orders[index]
        step = Decimal(self.markets[order.symbol][0])
        order.fired_at = order.trigger + (step if order.side == "buy" else -step)
        if not order.price:
            self.add_fill(order, order.quantity, order.fired_at)

    def add_fill(self, order, quantity, price=None, fee="0.0075", fee_asset=None, at_ms=None):
        fee_asset = fee_asset or order.symbol.split("/")[1]
        terms = (Decimal(quantity), Decimal(price or order.price), Decimal(fee), fee_asset)
        fill = Fill(len(self.fills) + 1, order, *terms, at_ms or now_ms())
        order.fills.append(fill)
        self.fills.append(fill)
        if order.filled == order.quantity:
            order.state = "filled"
        if self.streams:
            self.streams.announce_order(order, fill)
        (base, _, quote), sign = order.symbol.partition("/"), 1 if order.side == "buy" else -1
        self.credit(base, sign * fill.quantity)
        self.credit(quote, -sign * fill.quantity * fill.price)
        self.credit(fee_asset, -fill.fee)

    def fill(self, quantity=None, state=None, index=-1):
        """Bring an order's filled quantity up to this; by default, to all of it."""
        order = self.orders[index]
        with self._lock:
            if more := Decimal(quantity or order.quantity) - order.filled:
                self.add_fill(order, more)
            order.state = state or order.state

    def candles_of(self, symbol, seconds, most):
        """The latest, oldest first."""
        running, closes = now_ms() // 1000 // seconds * seconds, self.closes[symbol][-int(most) :]
        return [
            Candle(running + back * seconds, "2", "999999999999", "0.00000001", close, "7")
            for back, close in enumerate(closes, 1 - len(closes))
        ]

    def levels_of(self, symbol, most=None, row=lambda price, quantity: [price, quantity]):
        """The bids and the asks, with each level in the shape that `row` gives it."""
        best = [[(price, AMPLE)] if Decimal(price or 0) else [] for price in self.book[symbol]]
        bids, asks = (side[: most and int(most)] for side in self.levels.get(symbol, best))
        return {"bids": [row(*level) for level in bids], "asks": [row(*level) for level in asks]}

    def find(self, order_id=None, client_id=None):
        for order in self.orders:
            if order.id == order_id or (client_id and order.client_id == client_id):
                return order
        return None

    def open_orders(self, symbol=None):
        return [o for o in self.orders if o.state == "open" and symbol in (None, o.symbol)]

    # Misbehaving.

    def calls(self, kind):
        return [request.params for called, request in self.requests if called == kind]

    def script(self, kind, fault, times=1):
        """Answer the next calls with `fault(act)`, where `act()` does the real thing."""
        self._faults[kind].extend([fault] * times)

    def behave(self):
        self._faults.clear()

    def answer(self, kind, answer, times=1):
        """Answer without acting."""
        self.script(kind, lambda act: answer, times)

    def act_then(self, kind, answer):
        self.script(kind, lambda act: act() and answer)

    def amend(self, kind, **fields):
        """Act, and change fields of the reply. None leaves one out."""

        def amended(act):
            return Answer(body={k: v for k, v in (act().body | fields).items() if v is not None})

        self.script(kind, amended)

    def hold(self, kind):
        """Act, then keep the reply back. Returns the events `arrived` and `release`."""
        arrived, release = threading.Event(), threading.Event()

        def held(act):
            answer = act()
            arrived.set()
            release.wait(60)
            return answer

        self.script(kind, held)
        return arrived, release

    def handle(self, request):
        for method, pattern, kind, handler in self.routes:  # noqa: B007
            if method == request.method and (match := re.fullmatch(pattern, request.path)):
                request.params |= match.groupdict()
                break
        else:
            self.requests.append(("no such route", request))
            return Answer(404, b"No such route")

        def act():
            with self._lock:
                if refusal := self.check_limits(kind, request):
                    self.over_limit.append(kind)
                    return refusal
                refusal = None if kind in PUBLIC else self.check_key(request)
                if kind == MOVEMENTS and not (refusal or self.may_list_movements):
                    refusal = self.movements_denied
                try:
                    result = refusal or getattr(self, handler)(request.params)
                except Refusal as refused:
                    [result] = refused.args
                return result if isinstance(result, Answer) else Answer(body=result)

        with self._lock:
            self.requests.append((kind, request))
            fault = self._faults[kind].popleft() if self._faults[kind] else None
        return fault(act) if fault else act()


class Server(ThreadingHTTPServer):
    # With the default of 5, a busy machine drops some of many simultaneous connections.
    request_queue_size = 256


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        if self.headers["Upgrade"] and self.server.venue.streams:
            self.server.venue.streams.serve(self)
            return
        url = urlsplit(self.path)
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        is_json = text.startswith(("{", "["))
        sent = json.loads(text, parse_float=Decimal) if is_json else dict(parse_qsl(text))
        params = dict(parse_qsl(url.query)) | ({"rows": sent} if isinstance(sent, list) else sent)
        request = Request(self.command, url.path, url.query, text, self.headers, params)
        answer = self.server.venue.handle(request)
        if answer is HANG_UP:
            return
        content = (
            answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        )
        headers = {"Content-Type": "application/json", "Content-Length": len(content)}
        try:
            self.send_response(answer.status)
            for name, value in (headers | answer.headers).items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(content)
        except ConnectionError:
            pass  # The test has killed the caller.

    do_GET = do_POST = do_DELETE = respond

    def date_time_string(self, timestamp=None):
        return super().date_time_string(time.time() + self.server.venue.clock_ahead)

    def log_message(self, *args):
        pass
