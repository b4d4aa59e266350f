"""The websockets of a loopback exchange, on the same port as its REST API.

A subclass for each venue speaks that venue's dialect. Every change to an order is announced.
"""

import json
import socket
import threading
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import LocalProtocolError

EVERY_MARKET = "*"


class Connection:
    def __init__(self, handler):
        url = urlsplit(handler.path)
        self.path, self.query, self.headers = url.path, dict(parse_qsl(url.query)), handler.headers
        # The markets whose orders, and whose quotes, it has subscribed to.
        self.orders, self.quotes = set(), set()
        self.is_logged_in = self.has_balances = False
        # A silent connection still answers requests and pings.
        self.is_silent = False
        self._socket, self._lock = handler.connection, threading.Lock()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._protocol = WSConnection(ConnectionType.SERVER)
        headers = [(name.encode(), value.encode()) for name, value in handler.headers.items()]
        self._protocol.initiate_upgrade_connection(headers, handler.path)
        list(self._protocol.events())

    def send(self, frame):
        self.send_event(events.TextMessage(frame if isinstance(frame, str) else json.dumps(frame)))

    def send_event(self, event):
        with self._lock, suppress(OSError, LocalProtocolError):
            self._socket.sendall(self._protocol.send(event))

    def drop(self):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def frames(self):
        text = ""
        with suppress(OSError):
            while received := self._socket.recv(65536):
                self._protocol.receive_data(received)
                for event in self._protocol.events():
                    if isinstance(event, events.TextMessage):
                        text += event.data
                        if event.message_finished:
                            yield json.loads(text) if text.startswith("{") else text
                            text = ""
                    elif isinstance(event, events.Ping | events.CloseConnection):
                        self.send_event(event.response())
                        if isinstance(event, events.CloseConnection):
                            return


class Streams:
    def __init__(self, venue):
        self.venue, self.connections = venue, []
        # Whether each login was accepted, and the path of every connection.
        self.logins, self.paths = [], []
        self.refuses_logins = False
        # Set it to answer every handshake with a redirect.
        self.redirect_to = None

    # The dialect.

    def refusal_of(self, connection):
        """The status and the body that refuse a handshake, if it is refused."""

    def greet(self, connection):
        pass

    def answer(self, connection, frame):
        """Yield the replies to a frame."""
        raise NotImplementedError

    def order_frames(self, order, fill):
        """For a new order if it is open and there is no fill, and otherwise for that change."""
        raise NotImplementedError

    def balance_frame(self, asset):
        raise NotImplementedError

    def tick_frame(self, symbol, bid, ask):
        raise NotImplementedError

    # What the dialects share.

    def log_in(self, connection, key, is_signed):
        accepted = self.venue.knows_key(key) and is_signed and not self.refuses_logins
        self.logins.append(accepted)
        connection.is_logged_in = accepted
        return accepted

    def symbols_named(self, names, name_of):
        return {symbol for symbol in self.venue.book if name_of(symbol) in names}

    def serve(self, handler):
        connection = Connection(handler)
        self.paths.append(connection.path)
        if self.redirect_to:
            headers = [(b"location", self.redirect_to.encode() + connection.path.encode())]
            return connection.send_event(events.RejectConnection(307, headers))
        if refusal := self.refusal_of(connection):
            connection.send_event(events.RejectConnection(refusal[0], has_body=True))
            return connection.send_event(events.RejectData(json.dumps(refusal[1]).encode()))
        connection.send_event(events.AcceptConnection())
        self.connections.append(connection)
        self.greet(connection)
        for frame in connection.frames():
            for reply in self.answer(connection, frame):
                connection.send(reply)
        self.connections.remove(connection)
        return None

    # What the exchange and the tests do.

    @property
    def private(self):
        return [each for each in [*self.connections] if each.orders]

    @property
    def quoted(self):
        return {symbol for each in [*self.connections] for symbol in each.quotes}

    def announce_order(self, order, fill=None):
        for each in self._speaking():
            if each.orders & {order.symbol, EVERY_MARKET}:
                for frame in self.order_frames(order, fill):
                    each.send(frame)

    def announce_balance(self, asset):
        for each in self._speaking():
            if each.has_balances and asset in self.venue.balances:
                each.send(self.balance_frame(asset))

    def tick(self, symbol, bid=None, ask=None):
        """Send the market's best prices, after moving them if new ones are given."""
        if bid:
            self.venue.book[symbol] = (bid, ask)
        for each in self._speaking():
            if symbol in each.quotes:
                each.send(self.tick_frame(symbol, *self.venue.book[symbol]))

    def go_silent(self):
        for each in [*self.connections]:
            each.is_silent = True

    def drop(self):
        for each in [*self.connections]:
            each.drop()

    def _speaking(self):
        return [each for each in [*self.connections] if not each.is_silent]
