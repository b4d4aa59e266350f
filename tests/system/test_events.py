"""Waiting for events at real servers."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest
import requests

from tests.support.desk import Desk, eventually, refusal
from tests.support.install import Install
from tests.support.receiver import Receiver

# It prints each event's id, and takes up from the last that it printed.
CONSUMER = """
import pathlib, sys, requests
url, token, log = sys.argv[1:]
headers = {"Authorization": f"Bearer {token}"}
cursor = pathlib.Path(log).read_text().split()[-1]
while True:
    page = requests.get(url, {"after": cursor, "wait": 5}, headers=headers).json()
    for event in page["items"]:
        print(f"{event['id']}\\n", end="", flush=True)
    cursor = page["cursor"]
"""


def open_stream(desk, query=""):
    headers = {"Authorization": f"Bearer {desk.token}"}
    response = requests.get(
        f"{desk.url}/api/v1/events/stream?{query}", headers=headers, stream=True, timeout=60
    )
    assert response.status_code == 200, response.text
    lines = response.iter_lines(chunk_size=None, decode_unicode=False)
    return (json.loads(line[5:]) for line in lines if line.startswith(b"data:"))


def waiting_socket(install, desk, path):
    connection = socket.create_connection(("127.0.0.1", install.port), 60)
    head = f"GET /api/v1{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {desk.token}"
    connection.sendall(f"{head}\r\n\r\n".encode())
    return connection


def status_at(connection):
    return int(connection.recv(4096).split()[1])


def test_waiting_programs_get_their_own_events_until_their_token_or_the_server_ends(install):
    owner = install.start().desk()
    install.ok("adduser", "bob", "--role", "trader")
    bob = Desk(install.ok("token", "bob", "--scope", "read,preview,confirm").strip(), install.url)
    cursor = bob.get("/events")["cursor"]
    assert bob.get(f"/events?after={cursor}&wait=0.2")["items"] == []
    his, all_fills = open_stream(bob), open_stream(owner, "types=fill.created")

    with ThreadPoolExecutor(1) as thread:
        poll = thread.submit(bob.get, f"/events?after={cursor}&wait=25")
        first, second = owner.place(), bob.place()
        assert {
            each["data"].get("order_id", each["data"]["id"]) for each in poll.result()["items"]
        } == {second["id"]}
        assert [next(his)["data"].get("trader") for _ in range(4)] == ["bob", "bob", None, "bob"]
        assert [next(all_fills)["data"]["order_id"] for _ in range(2)] == [
            first["id"],
            second["id"],
        ]

        with waiting_socket(install, bob, "/events?wait=25") as last_poll:
            install.ok("shell", "-c", "Token.objects.filter(user__username='bob').delete()")
            owner.freeze()
            assert (status_at(last_poll), list(his)) == (401, [])

    assert install.ctrl_c() == 0
    assert list(all_fills) == []
    assert '"error"' not in install.output


def test_waiting_takes_no_thread_and_no_database_connection_and_has_a_limit(install, postgres):
    url = install.env["DATABASE_URL"] = postgres.url(postgres.new_database())
    desk = install.start().desk()
    with ExitStack() as opened:
        streams = []
        for _ in range(256):
            streams.append(opened.enter_context(waiting_socket(install, desk, "/events/stream")))
            assert status_at(streams[-1]) == 200
        assert refusal(desk.request("GET", "/events?wait=1")) == (503, "server_busy")

        order = desk.place()
        for each in streams:
            received = b""
            while order["id"].encode() not in received:
                received += each.recv(65536) or pytest.fail("A stream ended.")
        [web] = (
            Path(f"/proc/{install.process.pid}/task/{install.process.pid}/children")
            .read_text()
            .split()[-1:]
        )
        assert len(os.listdir(f"/proc/{web}/task")) < 30
        with psycopg.connect(url) as watcher:
            count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            assert watcher.execute(count).fetchone()[0] < 30

    eventually(lambda: desk.request("GET", "/events?wait=0.1").status_code == 200, 10)


def test_a_consumer_that_is_killed_misses_nothing_among_concurrent_writers(
    install, postgres, redis, spawn, tmp_path
):
    url = postgres.url(postgres.new_database())
    install.env |= {"DATABASE_URL": url, "REDIS_URL": redis.url}
    (tmp_path / "second").mkdir()
    with closing(Install(tmp_path / "second")) as second:
        second.env = install.env
        desks = [web.start("--web-only").desk() for web in (install, second)]
        for service in ("worker", "beat"):
            spawn(service)
        rates = ["max_orders_per_second", "max_orders_per_minute", "max_orders_per_day"]
        install.ok("shell", "-c", f"Profile.objects.update(**dict.fromkeys({rates}))")
        (log := tmp_path / "seen").write_text("0\n")

        def consume(desk):
            command = [sys.executable, "-c", CONSUMER, f"{desk.url}/api/v1/events", desk.token, log]
            with log.open("a") as output:
                return subprocess.Popen(command, stdout=output, env=install.env)

        def write(desk, writer):
            for number in range(12):
                desk.place(quantity=f"0.{20 + 12 * writer + number:05}")

        def seen():
            return [int(each) for each in log.read_text().split()[1:]]

        with ThreadPoolExecutor(6) as threads:
            writers = [threads.submit(write, desks[number % 2], number) for number in range(6)]
            for turn in range(4):
                consumer, before = consume(desks[turn % 2]), len(seen())
                eventually(
                    lambda before=before: len(seen()) > before or all(w.done() for w in writers)
                )
                consumer.kill()
                consumer.wait()
            consumer = consume(desks[0])
        try:
            assert [writer.result() for writer in writers] == [None] * 6
            with psycopg.connect(url) as database:
                stored = [
                    row[0] for row in database.execute("SELECT id FROM core_event ORDER BY id")
                ]
            eventually(lambda: stored[-1] in seen())
        finally:
            consumer.kill()
            consumer.wait()

    assert (seen(), len(stored)) == (stored, 4 * 72)


@pytest.mark.parametrize("on_several_machines", [False, True])
def test_a_fill_goes_from_the_venues_stream_to_a_program_and_a_webhook(
    install, binance, spawn, request, on_several_machines
):
    del install.env["SIBYL_STREAMS"]
    install.env["SIBYL_WEBHOOK_HOSTS"] = "hooks.example, 127.0.0.1"
    if on_several_machines:
        postgres, redis = map(request.getfixturevalue, ("postgres", "redis"))
        install.env |= {
            "DATABASE_URL": postgres.url(postgres.new_database()),
            "REDIS_URL": redis.url,
        }
    install.add_owner()
    install.connect(binance)
    desk = install.start(*["--web-only"] * on_several_machines).desk().on("main")
    workers = [spawn(each) for each in ("worker", "worker", "beat") if on_several_machines]
    with closing(Receiver()) as receiver:
        terms = {"url": receiver.url, "types": ["fill.created"]}
        add = "from sibyl.access.webhooks import *; owner = User.objects.get(username='owner'); "
        install.ok(
            "shell",
            "-c",
            f"{add}add_webhook(officer=owner, user=owner, **{terms})",
        )
        order, fills = desk.place(price="49000"), open_stream(desk, "types=fill.created")
        eventually(lambda: binance.streams.private and "BTC/USDT" in binance.streams.quoted)

        binance.fill()

        event = next(fills)
        assert (event["data"]["order_id"], eventually(lambda: receiver.events)[0]["id"]) == (
            order["id"],
            event["id"],
        )
    assert binance.streams.logins == [True]
    announced = "print(PollingState.objects.get().announced_at is not None)"
    assert install.ok("shell", "-c", announced).split()[-1] == "True"

    for worker in workers[:2]:
        worker.terminate()
    assert [worker.wait(60) for worker in workers[:2]] + [install.ctrl_c()] == [0] * (
        1 + len(workers[:2])
    )
    eventually(lambda: not binance.streams.connections)
    assert '"error"' not in install.output


def test_demo_alone_never_loads_ccxt(install):
    del install.env["SIBYL_STREAMS"]
    install.env["PYTHONPROFILEIMPORTTIME"] = "1"
    desk = install.start().desk()
    desk.pin("49990", "50000")
    order = desk.place(price="50000")
    eventually(lambda: desk.read(order)["status"] == "filled")

    imported = {
        line.split()[-1] for line in install.output.splitlines() if line.startswith("import time")
    }
    assert {"orders.streams.accounts", "ccxt", "aiohttp"} & imported == {"orders.streams.accounts"}
