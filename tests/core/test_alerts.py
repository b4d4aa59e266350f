import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sibyl.core import alerts
from sibyl.core.models import Alert
from tests.support.desk import eventually
from tests.support.exchange import CREATE, HANG_UP
from tests.support.jobs import run_job
from tests.support.services import free_port


class Webhook:
    """Refuses connections until it is started."""

    def __init__(self):
        self.port, self.status, self.received, self._server = free_port(), 200, [], None
        self.url = f"json://127.0.0.1:{self.port}/a-secret-path"

    def start(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = 400 if "always refused" in body["message"] else hook.status
                if status == 200:
                    hook.received.append(body)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def close(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    @property
    def titles(self):
        return [body["title"] for body in self.received]


@pytest.fixture
def hooks():
    pair = Webhook(), Webhook()
    yield pair
    for hook in pair:
        hook.close()


@pytest.fixture
def deliver(clock):
    def run(seconds=0):
        clock.advance(seconds)
        run_job(alerts.JOB)

    return run


def test_an_alert_waits_for_a_webhook_that_is_down_and_reaches_each_once(
    alice, hooks, deliver, settings, office, caplog
):
    steady, flaky = hooks[0].start(), hooks[1]
    settings.SIBYL_ALERT_URLS = [flaky.url, steady.url]
    for _ in range(3):
        alice.place(quantity="0.2")

    deliver()
    flaky.status = 500
    flaky.start()
    deliver(2)
    assert (len(steady.received), flaky.received) == (1, [])
    assert "Alerts not yet delivered: 1" in office.get("/admin/").text
    flaky.status = 200
    deliver(3)
    assert not flaky.received
    deliver(1)
    deliver(600)

    assert (
        flaky.titles
        == steady.titles
        == ["Sibyl: Paper trading is frozen for alice, except for exits"]
    )
    assert "auto_freeze" in flaky.received[0]["message"]
    assert "a-secret-path" not in f"{list(Alert.objects.values())} {caplog.text}"


def test_what_needs_a_person_is_alerted_and_nothing_else(live, officer, binance):
    live.place(quantity="0.2")
    officer.limit(max_open_orders=9)
    binance.answer(CREATE, HANG_UP)
    live.place()
    officer.ok("DELETE", f"/risk/freezes/{officer.freeze()['id']}")

    assert [alert.title for alert in Alert.objects.order_by("id")] == [
        "An order on main is unknown",
        "Trading is frozen for everyone",
        "A freeze was lifted",
    ]


def test_without_a_destination_the_outbox_says_so(officer, deliver):
    officer.freeze()
    deliver()
    assert Alert.objects.get().outcome == "Not sent: SIBYL_ALERT_URLS is not set."


def test_an_alert_from_the_shell_outlives_a_dead_webhook_and_a_restart(install, hooks):
    install.env["SIBYL_ALERT_URLS"] = hooks[0].url
    desk = install.start().desk()
    install.ok("freeze", "--reason", "The browser is out of reach")
    assert desk.place()["risk"]["reason"] == "global_freeze"
    install.ctrl_c()

    hooks[0].start()
    install.start()

    # The day's head of the audit chain is sent too, before or after it.
    eventually(
        lambda: any("The browser is out of reach" in body["message"] for body in hooks[0].received)
    )


def test_a_destination_that_apprise_cannot_use_stops_start_up(install):
    done = install.run("serve", "--port", str(install.port), SIBYL_ALERT_URLS="nonsense://a-secret")
    assert (done.returncode, "cannot use URL 1" in done.stderr) == (1, True)
    assert "a-secret" not in done.stderr


def test_an_alert_that_is_always_refused_starves_no_other(officer, hooks, deliver, settings):
    settings.SIBYL_ALERT_URLS = [hooks[0].start().url]
    officer.freeze("always refused")
    officer.freeze(symbol="BTC/USDT")
    deliver()
    deliver(2)
    assert hooks[0].titles == ["Sibyl: Trading is frozen for everyone in BTC/USDT"]


def test_a_waiting_alert_outlives_a_start_without_destinations(officer, hooks, deliver, settings):
    officer.freeze()
    for urls in ([hooks[0].url], [], [hooks[1].start().url]):
        settings.SIBYL_ALERT_URLS = urls
        deliver(60)
    assert len(hooks[1].received) == 1


@pytest.mark.parametrize("ending", [ValueError, SystemExit])
def test_an_alert_whose_delivery_fails_or_dies_holds_up_no_other(
    officer, deliver, monkeypatch, ending
):
    def fail_on_the_first(alert, down, real=alerts._deliver):
        if alert == first:
            raise ending
        real(alert, down)

    officer.freeze(symbol="BTC")
    officer.freeze(symbol="ETH")
    first, second = Alert.objects.order_by("id")
    monkeypatch.setattr(alerts, "_deliver", fail_on_the_first)

    deliver()
    deliver(1)

    assert [*Alert.objects.filter(next_attempt_at=None)] == [second]
