import os
import socket
import time
from ipaddress import ip_address
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from riskguard import plugins
from sibyl.access.encryption import warning_of_unreadable_secrets
from sibyl.access.users import owner_awaiting_password
from sibyl.core import alerts
from sibyl.management.base import ADDRESS_FILE, SibylCommand, password_link
from sibyl.server.web import WebServer, free_address

START_SECONDS = 30


class Command(SibylCommand):
    help = "Run the web server and the tracker, until Ctrl-C."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--web-only", action="store_true", help="leave tracking to `celery worker` and `beat`"
        )

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        if not 0 < port < 65536:
            raise CommandError("The port must be between 1 and 65535.")
        if options["web_only"] and not os.environ.get("REDIS_URL"):
            raise CommandError("--web-only needs REDIS_URL, or nothing would track the orders.")
        alerts.check_destinations()
        if warning := warning_of_unreadable_secrets():
            self.stderr.write(warning)
        for plugin in plugins.loaded():
            if not (health := plugin.health()).is_well:
                self.stderr.write(f"The check {plugin.name}: {health.words}")
        try:
            address = free_address(host, port)
        except OSError as error:
            advice = "Choose another with --host or --port."
            raise CommandError(f"Cannot listen on {host}:{port}: {error}. {advice}") from None
        local = "127.0.0.1" if ip_address(address).is_unspecified else address
        in_url = f"[{local}]" if ":" in local else local
        (settings.SIBYL_HOME / ADDRESS_FILE).write_text(f"http://{in_url}:{port}")
        greeting = _greeting(f"http://{in_url}:{port}", address)
        workers = []

        def once_forked() -> None:
            if not options["web_only"]:
                # Import Celery after the fork, so that it loads in parallel with the web process
                # and uses none of that process's memory.
                from sibyl.server.worker import EmbeddedWorker

                workers.append(EmbeddedWorker())
                workers[0].start()
            _wait_until_listening(local, port)
            self.stdout.write(greeting)
            self.stdout.flush()

        try:
            WebServer(address, port, once_forked).run(host_names=[host, in_url])
        finally:
            for worker in workers:
                worker.stop()
        if any(worker.has_died for worker in workers):
            raise CommandError("The tracker stopped, so the server did too.")
        self.stdout.write("Sibyl has stopped.")


def _greeting(local_url: str, address: str) -> str:
    url = settings.SIBYL_URL or local_url
    listening = [] if url == local_url else [f"It listens on {local_url}, for the proxy."]
    lines = [f"Sibyl is running at {url}/", *listening, ""]
    if owner := owner_awaiting_password():
        lines += [f"Set a password for the user “{owner}” (the link works once):"]
        lines += [f"  {password_link(owner)}", ""]
    else:
        lines += ["Sign in there. For a new user or a lost password: sibyl adduser NAME", ""]
    if not (ip_address(address).is_loopback or settings.SIBYL_URL):
        lines += ["Beyond loopback, put Sibyl behind HTTPS and set SIBYL_URL to that address."]
    live = "ON" if settings.SIBYL_ALLOW_LIVE_TRADING else "off; only Demo takes orders"
    return "\n".join(
        [*lines, f"Live trading: {live}", f"Data: {settings.SIBYL_HOME}", "Stop: Ctrl-C"]
    )


def _wait_until_listening(address: str, port: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        try:
            socket.create_connection((address, port), timeout=1).close()
            return
        except OSError:
            time.sleep(0.02)
