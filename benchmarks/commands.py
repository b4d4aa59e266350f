"""The time that each `sibyl` command and each export takes on an install."""

import shutil
import subprocess
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime

import requests

from benchmarks.routes import TODAY, Routes, export_routes
from benchmarks.sites import LAUNCHER, Site
from tests.support.install import ROOT

# An export that has not ended by then is left, and its rate says how long it would take.
EXPORT_SECONDS = 10


def time_commands(site: Site) -> Iterator[tuple[str, float]]:
    """Each runs once, beside the server."""
    name, copy = f"new{uuid.uuid4().hex[:8]}", site.home.with_name("copy")
    commands = [
        ["token", "trader", "--scope", "read"],
        ["adduser", name, "--role", "trader"],
        ["addaccount", name, "--venue", "external", "--member", name],
        ["replay", str(ROOT / "examples/orders.csv"), "--profile", "india-equities"],
        ["export", "--format", "koinly", "--account", "main", "--from", str(TODAY)],
        ["rotatekey", "--everywhere"],
        ["verify"],
        # With no input, these two end after their reads and after starting.
        ["checkvenue", "main", "--trader", "trader"],
        ["mcp"],
        *[["backup", str(copy)]] * ("DATABASE_URL" not in site.env),
        ["freeze", "--reason", "A drill"],
        ["restored", "--taken-at", datetime.now(UTC).isoformat()],
    ]
    env = site.env | {"SIBYL_URL": site.url, "SIBYL_TOKEN": site.trader.token}
    for command in commands:
        started = time.perf_counter()
        done = subprocess.run(
            [*LAUNCHER, *command], env=env, stdin=subprocess.DEVNULL, capture_output=True
        )
        assert done.returncode == 0, (command, done.stdout[-2000:], done.stderr[-2000:])
        yield command[0], time.perf_counter() - started
    shutil.rmtree(copy, ignore_errors=True)
    site.call("busy_desk", "end_restore_holds")
    for freeze in site.officer.get("/risk/freezes"):
        site.officer.request("DELETE", f"/risk/freezes/{freeze['id']}")

    site.close()
    started = time.perf_counter()
    site.serve().health()
    yield "serve", time.perf_counter() - started


def time_exports(site: Site) -> Iterator[tuple[str, float, int, float]]:
    """Each export's route, the seconds to its first byte, and the lines read in so many seconds."""
    routes = Routes(site)
    for route in export_routes():
        request = dict(routes.requests_for(route))["an officer"]
        started, first_byte, lines = time.perf_counter(), 0.0, 0
        url = site.url + request.path
        with requests.get(url, headers=request.headers, stream=True, timeout=600) as reply:
            for chunk in reply.iter_content(None):
                took = time.perf_counter() - started
                first_byte, lines = first_byte or took, lines + chunk.count(b"\n")
                if took > first_byte + EXPORT_SECONDS:
                    break
        yield route, first_byte, lines, took
