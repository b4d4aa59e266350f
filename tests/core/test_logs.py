import json
import logging
import os
import subprocess

import pytest

from orders.lifecycle.transitions import move
from orders.models import Order
from orders.models.statuses import Status
from sibyl.core.locks import write_lock
from sibyl.logs import AsJson, AsText
from tests.support.desk import eventually
from tests.support.exchange import API_KEY, API_SECRET, CANCEL, CREATE, READ, Answer
from tests.support.install import SIBYL


def entries(caplog):
    return [json.loads(AsJson().format(record)) for record in caplog.records]


def test_a_server_logs_an_orders_life_as_json_and_no_secret(install, binance):
    install.add_owner()
    install.connect(binance)
    desk = install.start().desk().on("main")
    leak = Answer(500, {"msg": f"raw words {API_KEY} {API_SECRET}"})
    binance.act_then(CREATE, leak)
    binance.answer(READ, leak)
    order = desk.preview(price="49000")
    desk.try_act(order, "confirm", confirmation="a typed phrase")
    desk.confirm(order)
    eventually(lambda: desk.read(order)["status"] == "open")
    desk.cancel(order)
    eventually(lambda: desk.read(order)["status"] == "canceled")
    install.ctrl_c()

    log = install.output.split("Stop: Ctrl-C\n")[1].removesuffix("Sibyl has stopped.\n")
    lines = [json.loads(line) for line in log.splitlines()]
    assert {(line["order_id"], line["account"]) for line in lines} == {(order["id"], "main")}
    story = [(line["message"], line.get("status") or line.get("code")) for line in lines]
    assert story[:4] == [
        ("confirm_failed", "wrong_phrase"),
        ("moved", "submitting"),
        ("sending", None),
        ("send_failed", "venue_error"),
    ]
    # The tracker writes from another process, so these can cross.
    assert set(story[4:]) - {("cancel_recorded", None)} == {
        ("moved", "unknown"),
        ("check_failed", None),
        ("moved", "open"),
        ("cancel_sending", None),
        ("moved", "canceled"),
    }
    for secret in (API_KEY, API_SECRET, desk.token, "raw words", "typed", order["confirmation"]):
        assert secret not in log


def test_a_failed_cancel_and_a_refusal_are_logged_with_their_causes(live, binance, officer, caplog):
    caplog.set_level(logging.INFO, "orders.journal")
    order = live.place(price="49000")
    binance.answer(CANCEL, Answer(503))
    live.cancel(order)
    officer.freeze()
    blocked = live.place("sell")

    _, failed, recorded, refused = entries(caplog)[-4:]
    assert (failed["message"], failed["code"]) == ("cancel_failed", "venue_error")
    assert (recorded["order_id"], recorded["cancel_state"]) == (order["id"], "unknown")
    assert (refused["order_id"], refused["reason"]) == (blocked["id"], "global_freeze")


def test_a_move_is_logged_only_once_it_is_committed(alice, caplog):
    caplog.set_level(logging.INFO, "orders.journal")
    alice.preview()

    def lapse(then):
        with write_lock():
            move(Order.objects.get(), Status.LAPSED, "Too late.")
            then()

    with pytest.raises(ZeroDivisionError):
        lapse(lambda: 1 / 0)
    assert entries(caplog) == []
    lapse(lambda: None)
    assert [(line["was"], line["status"]) for line in entries(caplog)] == [("preview", "lapsed")]


@pytest.mark.parametrize("formatter", [AsJson(), AsText()])
def test_a_failure_is_logged_without_its_text_a_link_or_a_token(alice, caplog, formatter):
    try:
        try:
            raise KeyError(API_KEY)
        except KeyError as cause:
            raise ValueError(API_SECRET) from cause
    except ValueError as error:
        paths = ("/welcome/MQ/d1x-9f3c/", f"/api/v1/{alice.token}")
        logging.getLogger("django.request").exception("%s %s raised %r", *paths, error)

    line = formatter.format(caplog.records[0])

    assert "/welcome/[hidden] /api/v1/[hidden] raised ValueError" in line
    assert ("KeyError" in line, "test_logs.py:" in line, "canary" in line) == (True, True, False)


def test_a_terminal_gets_text_and_only_what_needs_a_person(install):
    script = (
        "import logging; log = logging.getLogger('orders.journal'); log.info('routine');"
        "log.warning('moved', extra={'fields': {'status': 'unknown'}})"
    )
    terminal, device = os.openpty()
    subprocess.run([*SIBYL, "shell", "-v0", "-c", script], env=install.env, stderr=device)
    shown = os.read(terminal, 4096).decode()
    os.close(device)
    os.close(terminal)

    assert shown.split(" ", 1)[1] == "warning orders.journal moved status=unknown\r\n"
    assert "SIBYL_LOG must be json or text" in install.run("verify", SIBYL_LOG="xml").stderr
