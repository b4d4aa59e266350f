"""The web server: granian, with one child process that exits with this one."""

import multiprocessing
import os
import socket
import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from ipaddress import ip_address
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels
from granian.server import MPServer

from sibyl.core.connections import close_connections
from sibyl.core.memory import collect_garbage_little_and_often
from sibyl.core.open_files import allow_open_files
from sibyl.server.idle_connections import IdleConnections

# The most connections that clients may have open, and the files that the server needs beside them.
MAX_CONNECTIONS, OWN_FILES = 4096, 140
# Long enough for a confirmation in flight to record its answer.
SHUTDOWN_SECONDS = 25


class WebServer(MPServer):
    def __init__(self, address: str, port: int, once_forked: Callable[[], None]) -> None:
        super().__init__(
            "sibyl",
            address=address,
            port=port,
            interface=Interfaces.ASGINL,
            http=HTTPModes.http1,
            websockets=False,
            backpressure=_connections_allowed(),
            workers_kill_timeout=SHUTDOWN_SECONDS,
            log_level=LogLevels.error,
        )
        self._once_forked = once_forked
        # Granian stops only once every response has ended, so the child must end those that wait.
        self._stopping = multiprocessing.RawValue("b", False)

    def run(self, host_names: list[str]) -> None:
        """Serve until SIGINT or SIGTERM."""
        # A connection must not cross a fork.
        close_connections()
        load = partial(_load_in_child, self.bind_addr, self.bind_port, host_names, self._stopping)
        self.serve(target_loader=load, wrap_loader=False)

    def startup(self, spawn_target: Any, target_loader: Any) -> None:
        super().startup(spawn_target, target_loader)  # type: ignore[no-untyped-call]
        try:
            self._once_forked()
        except BaseException:
            # Stop the child, which is already running and would take orders that nothing tracks.
            self.shutdown()
            raise

    def shutdown(self, exit_code: int = 0) -> None:
        self._stopping.value = True
        super().shutdown(exit_code)  # type: ignore[no-untyped-call]

    def signal_handler_reload(self, *args: Any, **kwargs: Any) -> None:
        """Stop on SIGHUP (a closed terminal). Granian's reload would fork a threaded process."""
        self.signal_handler_interrupt()  # type: ignore[no-untyped-call]


def free_address(host: str, port: int) -> str:
    """The host's IP address. Raises OSError if the port is taken, which granian would share."""
    family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    socket.create_server(address[:2], family=family).close()
    return str(address[0])


def _connections_allowed() -> int:
    return max(allow_open_files(MAX_CONNECTIONS + OWN_FILES) - OWN_FILES, 16)


def _load_in_child(address: str, port: int, host_names: list[str], stopping: Any) -> Any:
    # Set here, as a child that is spawned and not forked inherits no settings.
    settings.ALLOWED_HOSTS += host_names
    settings.SIBYL_EXPOSED |= not ip_address(address).is_loopback
    # Start a new session so that only the parent gets Ctrl-C. Signalled twice, the child can hang.
    os.setsid()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    application = get_wsgi_application()
    # Import the views now. Django would wait for the first request, too late to exempt them below.
    import_module(settings.ROOT_URLCONF)
    from orders.controls.fallback_worker import fallback_worker
    from sibyl.server.bridge import Bridge

    # Resume any kill that an earlier process left unfinished.
    fallback_worker.start()
    collect_garbage_little_and_often()
    allowed = _connections_allowed()
    idle = IdleConnections(port, allowed)
    idle.start()
    return Bridge(application, allowed // 3, idle.while_serving, lambda: bool(stopping.value))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
