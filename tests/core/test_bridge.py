"""The ASGI layer, driven as a server drives it."""

import asyncio
import json
import threading

import pytest
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse

from sibyl.core.spreadsheets import csv_download
from sibyl.server import bridge


async def call(application, path="/", headers=(), body=(), method="GET", query=b"", read=None):
    """Returns the status and the body. After the parts in `body`, the client stalls."""
    scope = {"type": "http", "http_version": "1.1", "method": method, "path": path}
    scope |= {"query_string": query, "client": ("127.0.0.1", 1), "server": ("127.0.0.1", 80)}
    scope["headers"] = [(name.encode(), value.encode()) for name, value in dict(headers).items()]
    parts, sent = list(body), []

    async def receive():
        if not parts:
            await asyncio.Event().wait()
        return parts.pop(0)

    async def send(message):
        sent.append(message)
        if read:
            await read(message)

    await application(scope, receive, send)
    return (sent[0]["status"], b"".join(each["body"] for each in sent[1:])) if sent else None


def serving(view):
    def application(environ, start_response):
        response = view(environ)
        start_response("200 OK", [*response.items()])
        return response

    return bridge.Bridge(application)


def part(body, more=True):
    return {"type": "http.request", "body": body, "more_body": more}


@pytest.fixture(autouse=True)
def connections_may_close(database):
    """Closing a response closes its thread's connection to the database."""


def test_django_gets_a_whole_body_or_nothing(monkeypatch):
    monkeypatch.setattr(bridge, "BODY_SECONDS", 0.2)
    seen = []
    echo = serving(lambda environ: seen.append(environ["wsgi.input"].read()) or HttpResponse())

    def post(*body):
        return asyncio.run(call(echo, headers={"content-length": "4"}, body=body, method="POST"))

    assert post(part(b"ab"), part(b"cd", more=False)) == (200, b"")
    status, stalled = post(part(b"ab"))
    assert (status, json.loads(stalled)["code"]) == (408, "request_timeout")
    assert post(part(b"ab"), {"type": "http.disconnect"}) is None
    assert seen == [b"abcd"]


def test_odd_requests_get_djangos_own_answers():
    site = bridge.Bridge(get_wsgi_application())

    def status_of(**request):
        return asyncio.run(call(site, "/healthz", **request))[0]

    assert status_of(query="q=é".encode()) == 200
    assert status_of(method="POST", headers={"content-length": "70000"}) == 413
    assert status_of(method="POST", headers={"transfer-encoding": "chunked"}) == 411


def test_a_header_with_underscores_cannot_pass_for_a_proxys():
    shown = serving(lambda environ: HttpResponse(environ.get("HTTP_X_FORWARDED_PROTO", "none")))

    assert asyncio.run(call(shown, headers={"x_forwarded_proto": "https"})) == (200, b"none")
    assert asyncio.run(call(shown, headers={"x-forwarded-proto": "https"})) == (200, b"https")


@pytest.mark.parametrize(
    ("flood", "threads"),
    [
        ({"headers": {"authorization": "Bearer flood"}}, 36),
        ({"headers": {"cookie": "other=1; sibyl_session=flood"}}, 36),
        ({"path": "/sign-in/", "method": "POST"}, 4),
    ],
)
def test_one_client_cannot_take_every_thread(monkeypatch, flood, threads):
    monkeypatch.setattr(bridge, "TURN_SECONDS", 0.2)
    release = threading.Event()
    site = serving(lambda e: HttpResponse(e["PATH_INFO"] == "/freeze" or release.wait(30)))

    async def scenario():
        waiting = {asyncio.create_task(call(site, **flood)) for _ in range(100)}
        while len(waiting) > threads:
            done, waiting = await asyncio.wait(waiting, return_when="FIRST_COMPLETED")
            assert {each.result()[0] for each in done} == {503}
        answer = await call(site, "/freeze")
        release.set()
        return answer, await asyncio.gather(*waiting)

    assert asyncio.run(scenario()) == ((200, b"True"), [(200, b"True")] * threads)
    assert site._shares == {}


@pytest.mark.slow
def test_exports_that_nobody_reads_are_limited_and_then_dropped(monkeypatch):
    monkeypatch.setattr(bridge, "PART_SECONDS", 2)
    closed_in = []

    def rows():
        try:
            yield from ([str(n)] for n in range(20_000))
        finally:
            closed_in.append(threading.current_thread().name[:3])

    site = serving(lambda environ: csv_download("a.csv", ["n"], rows()))

    async def scenario():
        started = asyncio.Semaphore(0)

        async def never(message):
            if "body" in message:
                started.release()
                await asyncio.Event().wait()

        stalled = [asyncio.create_task(call(site, read=never)) for _ in range(4)]
        for _ in stalled:
            await started.acquire()
        refused = await call(site)
        endings = await asyncio.gather(*stalled, return_exceptions=True)
        return refused[0], set(map(type, endings)), await call(site)

    whole = "\N{BYTE ORDER MARK}".encode() + b'"n"\r\n'
    whole += b"".join(b'"%d"\r\n' % n for n in range(20_000))
    assert asyncio.run(scenario()) == (503, {TimeoutError}, (200, whole))
    assert closed_in == ["web"] * 5


def test_an_export_ends_when_its_client_leaves():
    site = serving(lambda environ: csv_download("a.csv", ["n"], ([str(n)] for n in range(10**6))))

    async def wait(message):
        await asyncio.sleep(0.01)

    for _ in range(bridge.MAX_EXPORTS + 1):
        status, body = asyncio.run(call(site, body=[{"type": "http.disconnect"}], read=wait))
        assert (status, len(body) < 3 * bridge.PART_BYTES) == (200, True)


def test_a_browsers_checks_of_its_cached_files_are_no_exports(monkeypatch):
    monkeypatch.setattr(bridge, "MAX_EXPORTS", 0)
    site = bridge.Bridge(get_wsgi_application())
    since = {"if-modified-since": "Fri, 01 Jan 2100 00:00:00 GMT"}

    assert asyncio.run(call(site, "/static/admin/css/base.css", since)) == (304, b"")


@pytest.mark.parametrize(
    "path", ["/api/v1/risk/freezes", "/admin/", "/api/v1/kills/preview", "/kill/"]
)
def test_a_freeze_or_a_kill_answers_while_clients_take_every_other_thread(path):
    release = threading.Event()
    site = serving(lambda e: HttpResponse(e["PATH_INFO"] == path or release.wait(30)))

    async def scenario():
        tokens = [{"authorization": f"Bearer {n % 2}"} for n in range(100)]
        flood = [asyncio.create_task(call(site, headers=token)) for token in tokens]
        await asyncio.sleep(0)
        answer = await call(site, path, tokens[0], method="POST")
        none_done = not any(each.done() for each in flood)
        release.set()
        await asyncio.gather(*flood)
        return answer, none_done

    assert asyncio.run(scenario()) == ((200, b"True"), True)
