"""Replies that never end, and what many accounts and threads leave open."""

import gc
import gzip
import json
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress

import pytest

from orders.models import Order
from orders.venues import clients, transport, venue_for
from orders.venues.errors import VenueError
from sibyl.access.models import Account
from sibyl.core import http
from tests.support.desk import at_once
from tests.support.exchange import CREATE, MARKETS, TICKER, Answer, Handler, Server
from tests.support.services import program

HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 600\r\n\r\n"


@pytest.mark.slow
@pytest.mark.parametrize("at_first", [b"", HEAD], ids=["in its headers", "in its body"])
def test_a_reply_that_drips_is_given_up_on(monkeypatch, at_first):
    monkeypatch.setattr(transport, "USUAL_REPLY", (1, 10_000))
    whole, finished = HEAD + b" " * 600, threading.Event()

    def drip():
        with listener.accept()[0] as peer, suppress(ConnectionError):
            peer.sendall(at_first)
            for byte in whole[len(at_first) :]:
                time.sleep(0.05)
                peer.sendall(bytes([byte]))
            finished.set()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        with pytest.raises(OSError, match="timed out"):
            transport.Transport().get(f"http://127.0.0.1:{listener.getsockname()[1]}")

    assert not finished.is_set()


def test_a_look_up_that_hangs_is_given_up_on_and_holds_one_thread(monkeypatch):
    release, asked = threading.Event(), []

    def hang(host, port, **options):
        asked.append(host)
        release.wait(30)
        raise socket.gaierror

    monkeypatch.setattr(transport, "CONNECT_SECONDS", 0.05)
    monkeypatch.setattr(socket, "getaddrinfo", hang)
    try:
        for _ in range(3):
            with pytest.raises(OSError, match="Timeout"):
                transport.Transport().get("http://localhost:9")
    finally:
        release.set()

    assert asked == ["localhost"]


def test_a_hosts_addresses_share_one_timeout_and_a_dead_one_leaves_time(binance, monkeypatch):
    port, timeouts = int(binance.url.rpartition(":")[2]), []

    def addresses(host, port, *args, real=socket.getaddrinfo, **options):
        return real("127.0.0.1", port, *args, **options) * (4 if host == "localhost" else 1)

    def dead_at_first(address, timeout, *options, real=http.create_connection):
        timeouts.append(timeout)
        if len(timeouts) == 1:
            raise TimeoutError
        return real(address, timeout, *options)

    monkeypatch.setattr(socket, "getaddrinfo", addresses)
    monkeypatch.setattr(http, "create_connection", dead_at_first)

    assert transport.Transport().get(f"http://localhost:{port}/api/v3/exchangeInfo").ok
    assert len(timeouts) == 2
    assert timeouts[0] <= transport.CONNECT_SECONDS / 4


@pytest.mark.slow
def test_the_pages_of_one_call_share_a_deadline(binance, monkeypatch):
    monkeypatch.setattr(transport, "CALL_SECONDS", 2)
    binance.script(MARKETS, lambda act: time.sleep(0.3) or act(), times=20)
    session, url = transport.Transport(), f"{binance.url}/api/v3/exchangeInfo"

    with pytest.raises(OSError, match="timed out"):
        [session.get(url) for _ in range(8)]

    binance.behave()
    session.begin(None)
    assert session.get(url).ok


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_reply_that_is_too_large_is_not_read_and_proves_nothing(live, binance, is_compressed):
    def padded(act):
        body = json.dumps(act().body).encode() + b" " * 17 * transport.MB
        if is_compressed:
            return Answer(200, gzip.compress(body, 1), {"Content-Encoding": "gzip"})
        return Answer(200, body)

    order = live.preview(price="49000")
    binance.script(CREATE, padded)
    assert live.confirm(order)["status"] == "unknown"

    binance.script(TICKER, padded)
    with pytest.raises(VenueError, match="too large to read"):
        venue_for(Account.objects.get(pk="main"), None).quote("BTC/USDT")


def test_threads_share_clients_and_only_so_many_are_kept(live, monkeypatch):
    account, used = Account.objects.get(pk="main"), []
    for _ in range(5):
        at_once([lambda: used.append(venue_for(account, None)._client)])
    assert len(set(map(id, used))) == 1

    monkeypatch.setattr(clients, "MAX_IDLE", 3)
    in_use = [venue_for(account, None) for _ in range(5)]
    assert len({id(venue._client) for venue in in_use}) == 5
    del in_use
    gc.collect()
    assert len(clients._idle) == 3


def test_an_order_is_not_sent_if_connecting_took_it_past_its_deadline(
    live, binance, clock, monkeypatch
):
    def slowly(*args, real=http.create_connection, **options):
        clock.advance(11 * bool(Order.objects.filter(status="submitting")))
        return real(*args, **options)

    order = live.preview(price="49000")
    monkeypatch.setattr(http, "create_connection", slowly)

    assert (live.confirm(order)["status"], binance.calls(CREATE)) == ("withdrawn", [])


def test_an_order_is_withdrawn_if_no_connection_could_be_made(live, binance, monkeypatch):
    def refuse(*args, real=http.create_connection):
        if Order.objects.filter(status="submitting"):
            raise ConnectionRefusedError
        return real(*args)

    order = live.preview(price="49000")
    monkeypatch.setattr(http, "create_connection", refuse)

    assert (live.confirm(order)["status"], binance.calls(CREATE)) == ("withdrawn", [])


def test_https_works_and_checks_the_certificate(binance, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subprocess.run(
        [
            program("openssl"),
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-subj",
            "/CN=test",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-keyout",
            key,
            "-out",
            certificate,
        ],
        check=True,
        capture_output=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Server(("127.0.0.1", 0), Handler) as server:
        server.venue, server.socket = binance, tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}/api/v3/exchangeInfo"
        try:
            assert transport.Transport().get(url, verify=str(certificate)).json()["symbols"]
            with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
                transport.Transport().get(url)
        finally:
            server.shutdown()
