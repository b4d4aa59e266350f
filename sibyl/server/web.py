"""The web server: granian, with one child process that exits with this one."""

import gc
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
from django.db import connections
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels
from granian.server import MPServer

# More than may wait on venues at once, so a hung venue leaves some for a freeze.
THREADS = 32
# Long enough for a confirmation in flight to record its answer.
SHUTDOWN_SECONDS = 25


class WebServer(MPServer):
    def __init__(self, address: str, port: int, once_forked: Callable[[], None]) -> None:
        super().__init__(
            "sibyl",
            address=address,
            port=port,
            interface=Interfaces.WSGI,
            http=HTTPModes.http1,
            websockets=False,
            blocking_threads=THREADS,
            workers_kill_timeout=SHUTDOWN_SECONDS,
            log_level=LogLevels.error,
        )
        self._once_forked = once_forked

    def run(self, host_names: list[str]) -> None:
        """Serve until SIGINT or SIGTERM."""
        # A connection must not cross a fork.
        connections.close_all()
        load = partial(_load_in_child, self.bind_addr, host_names)
        self.serve(target_loader=load, wrap_loader=False)

    def startup(self, spawn_target: Any, target_loader: Any) -> None:
        super().startup(spawn_target, target_loader)  # type: ignore[no-untyped-call]
        try:
            self._once_forked()
        except BaseException:
            # The child is up by now, and would go on taking orders that nothing tracks.
            self.shutdown()  # type: ignore[no-untyped-call]
            raise

    def signal_handler_reload(self, *args: Any, **kwargs: Any) -> None:
        """A closed terminal stops the server. Granian would fork again, from among threads."""
        self.signal_handler_interrupt()  # type: ignore[no-untyped-call]


def free_address(host: str, port: int) -> str:
    """The host's IP address. Raises OSError if the port is taken, which granian would share."""
    family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    socket.create_server(address[:2], family=family).close()
    return str(address[0])


def _load_in_child(address: str, host_names: list[str]) -> Any:
    # Set here, as a child that is spawned and not forked inherits no settings.
    settings.ALLOWED_HOSTS += host_names
    settings.SIBYL_EXPOSED |= not ip_address(address).is_loopback
    # Only the parent hears Ctrl-C. With a signal from both, granian's child can hang.
    os.setsid()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    application = get_wsgi_application()
    # Django would import the views at the first request, too late to be frozen.
    import_module(settings.ROOT_URLCONF)
    from orders.controls.fallback_worker import fallback_worker

    # For any kill that an earlier process left unfinished.
    fallback_worker.start()
    # What is loaded stays for good. Each search of it for garbage would stall an order.
    gc.freeze()
    return application


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
