"""When the server has no room for another client, close the connections that ask for nothing.

Granian accepts no more once it is full, and gives each client 30 s to send a request's headers.
"""

import os
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

Peer = tuple[str, int]

# A connection is closed if it has had no request from one sweep to the next.
SWEEP_SECONDS = 0.25


class IdleConnections:
    def __init__(self, port: int, most: int) -> None:
        self._port, self._most = port, most
        self._lock = threading.Lock()
        self._requests: Counter[Peer] = Counter()
        self._idle: set[Peer] = set()

    def start(self) -> None:
        threading.Thread(target=self._run, name="idle connections", daemon=True).start()

    @contextmanager
    def while_serving(self, peer: Peer) -> Iterator[None]:
        with self._lock:
            self._requests[peer] += 1
            self._idle.discard(peer)
        try:
            yield
        finally:
            with self._lock:
                self._requests[peer] -= 1
                if not self._requests[peer]:
                    del self._requests[peer]

    def _run(self) -> None:
        while True:
            time.sleep(SWEEP_SECONDS)
            with suppress(OSError):
                self._sweep()

    def _sweep(self) -> None:
        files = [int(name) for name in os.listdir("/dev/fd")]
        peers = {fd: self._peer_at(fd) for fd in files} if len(files) >= self._most else {}
        clients = {fd: peer for fd, peer in peers.items() if peer}
        with self._lock:
            was_idle, self._idle = self._idle, set()
            if len(clients) >= self._most:
                self._idle = {*clients.values()} - {*self._requests}
                for fd, peer in clients.items():
                    if peer in was_idle:
                        self._peer_at(fd, shut_if=peer)

    def _peer_at(self, fd: int, shut_if: Peer | None = None) -> Peer | None:
        """The client that this file is a connection from, if it is one."""
        # Borrowed and not duplicated: closing a copy of SQLite's file would drop its locks.
        with suppress(OSError):
            borrowed = socket.socket(fileno=fd)
            try:
                if borrowed.family != socket.AF_UNIX and borrowed.getsockname()[1] == self._port:
                    if (peer := borrowed.getpeername()[:2]) == shut_if:
                        # Not the sending side, which may still be delivering a response.
                        borrowed.shutdown(socket.SHUT_RD)
                    return peer[0], peer[1]
            finally:
                borrowed.detach()
        return None
