"""One step of the worker's task fails."""

import pytest

from orders.tracking import heartbeat
from sibyl import celery
from sibyl.core.jobs import Runner


@pytest.fixture
def tick(monkeypatch):
    def run():
        monkeypatch.setattr(celery, "runner", Runner())
        celery.track()
        celery.runner.stop()

    return run


def fail(*args):
    raise ValueError


def test_orders_are_tracked_after_an_earlier_step_fails_but_the_worker_is_not_called_healthy(
    alice, clock, tick, monkeypatch, caplog
):
    order = alice.place("buy", "0.01", "50000")
    assert order["status"] == "open"
    monkeypatch.setattr(celery.kill_worker, "_active", fail)
    clock.advance(5)

    tick()

    assert (alice.read(order)["status"], heartbeat.tracking_is_late()) == ("filled", True)
    assert "step for kills failed" in caplog.text


def test_a_failed_import_step_leaves_the_heartbeat_and_the_later_steps(alice, tick, monkeypatch):
    ran = []
    monkeypatch.setattr(celery.import_worker, "_due", fail)
    monkeypatch.setattr(celery.transfers, "correct_arrivals", lambda: ran.append("transfers"))

    tick()

    assert (ran, heartbeat.tracking_is_late()) == (["transfers"], False)
