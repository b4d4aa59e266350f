"""An HTTP connection with one deadline for connecting, and one for the whole of each reply."""

import http.client
import io
import socket
import threading
import time
from concurrent.futures import Future
from typing import Any

from urllib3.connection import HTTPConnection
from urllib3.util.connection import create_connection

# One address gets at least this long, which any round trip fits into.
LEAST_CONNECT_SECONDS = 2

_look_ups: dict[tuple[str, int], Future[Any]] = {}
_look_ups_lock = threading.Lock()


def _look_up(host: str, port: int) -> Future[Any]:
    """The system's look-up has no timeout, so it runs in a thread: at most one for each host."""

    def run(found: Future[Any]) -> None:
        try:
            found.set_result(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except BaseException as error:
            found.set_exception(error)

    with _look_ups_lock:
        if (found := _look_ups.get((host, port))) is None or found.done():
            found = Future()
            threading.Thread(target=run, args=[found], name="look-up", daemon=True).start()
            _look_ups[host, port] = found
    return found


def _time_until(ends_at: float) -> float:
    if (left := ends_at - time.monotonic()) <= 0:
        raise TimeoutError
    return left


class _Deadline(io.RawIOBase):
    """Reads from a socket, with its timeout applied to all the reads together."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket, self._stream = sock, sock.makefile("rb", buffering=0)
        self._ends_at = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(_time_until(self._ends_at))
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Response(http.client.HTTPResponse):
    """A usual timeout starts again with every byte, so a reply that drips would never end."""

    def __init__(self, sock: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        self.fp.close()
        self.fp = io.BufferedReader(_Deadline(sock))


class DeadlineConnection(HTTPConnection):
    response_class = _Response

    def _new_conn(self) -> socket.socket:
        """As urllib3's, but with one timeout for the look-up, all the addresses and then TLS."""
        assert isinstance(self.timeout, int | float)
        ends_at = time.monotonic() + self.timeout
        untried = [found[4][:2] for found in _look_up(self.host, self.port).result(self.timeout)]
        self.check_addresses([address for address, _ in untried])
        while True:
            # Each address gets a share, so that a dead one leaves time for the next.
            left = _time_until(ends_at)
            share = min(max(left / len(untried), LEAST_CONNECT_SECONDS), left)
            try:
                sock = create_connection(untried.pop(0), share, None, self.socket_options)
            except OSError:
                if not untried:
                    raise
            else:
                sock.settimeout(max(ends_at - time.monotonic(), 0.001))
                return sock

    def check_addresses(self, addresses: list[str]) -> None:
        """Raise to refuse them. They are the very ones that it would connect to."""
