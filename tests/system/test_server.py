"""`sibyl serve` as real processes."""

import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import requests

from tests.support.desk import at_once, eventually, refusal, verdict
from tests.support.exchange import API_KEY, API_SECRET, CREATE, HANG_UP
from tests.support.install import Install


@pytest.fixture
def live(install, binance):
    install.add_owner()
    install.connect(binance)
    return install.start().desk().on("main")


def test_a_start_behind_a_proxy_with_another_key_says_both(install, binance):
    install.add_owner()
    install.connect(binance)
    install.env |= {"SIBYL_URL": "https://sibyl.example", "SIBYL_CREDENTIALS_KEY": "A" * 43 + "="}

    install.start()

    assert f"It listens on {install.url}, for the proxy." in install.output
    assert "SIBYL_CREDENTIALS_KEY does not open the keys of main." in install.output


def test_a_first_start_is_safe_and_ctrl_c_stops_everything(new_install):
    new_install.env.pop("DATABASE_URL", None)
    new_install.start()

    assert f"Sibyl is running at {new_install.url}/" in new_install.output
    assert "Live trading: off" in new_install.output
    assert "Set a password" in requests.get(new_install.password_link).text
    assert requests.get(f"{new_install.url}/healthz").status_code == 200
    assert "DEBUG" not in requests.get(f"{new_install.url}/nothing").text
    for name in ("secret.key", "credentials.key", "sibyl.sqlite3"):
        assert stat.S_IMODE((new_install.home / name).stat().st_mode) == 0o600
    second = new_install.run("serve", "--port", str(new_install.port))
    assert (second.returncode, "Cannot listen" in second.stderr) == (1, True)
    too_large = new_install.desk().request("POST", "/orders", " " * 70_000)
    assert refusal(too_large) == (413, "body_too_large")

    assert new_install.ctrl_c() == 0
    assert list(new_install.workplace.iterdir()) == []
    assert new_install.output.endswith("Stop: Ctrl-C\nSibyl has stopped.\n")
    assert not new_install.is_listening()


def test_a_restart_keeps_orders_holds_budgets_and_freezes(install):
    desk = install.start().desk()
    desk.pin("49990", "50000")
    order = desk.place("buy", "0.01", "49000")
    desk.freeze("Overnight")

    install.kill()
    install.start()

    assert desk.read(order)["status"] == "open"
    assert desk.wallet("USDT") == ("24359.51", "490.49", "24850")
    assert desk.used_today() == (1, "490")
    assert verdict(desk.place()) == "global_freeze"
    desk.pin("48990", "49000")
    eventually(lambda: desk.read(order)["status"] == "filled")


def test_a_dropped_reply_is_unknown_then_recovered_with_one_order_at_the_venue(
    install, live, binance
):
    binance.act_then(CREATE, HANG_UP)

    order = live.place("buy", "0.01", "49000")

    assert order["status"] == "unknown"
    eventually(lambda: live.read(order)["status"] == "open")
    assert len(binance.calls(CREATE)) == len(binance.orders) == 1
    stored = b"".join(path.read_bytes() for path in [install.log, *install.home.iterdir()])
    assert API_KEY.encode() not in stored
    assert API_SECRET.encode() not in stored


def test_ctrl_c_waits_for_a_confirmation_in_flight(install, live, binance):
    order = live.preview()
    arrived, release = binance.hold(CREATE)
    with ThreadPoolExecutor() as threads:
        threads.submit(live.try_confirm, order)
        assert arrived.wait(30)
        os.killpg(install.process.pid, signal.SIGINT)
        eventually(lambda: not install.is_listening())
        release.set()
    assert install.process.wait(60) == 0

    install.start()
    assert live.read(order)["status"] == "filled"


def test_two_servers_on_one_data_folder_send_once_and_share_the_last_slot(
    install, live, binance, tmp_path
):
    (tmp_path / "second").mkdir()
    second = Install(tmp_path / "second")
    second.env = install.env
    try:
        desks = [live, second.start().desk().on("main")] * 10
        order = live.preview()
        at_once([partial(desk.confirm, order) for desk in desks])
        assert len(binance.calls(CREATE)) == 1

        live.limit("crypto", trader="owner", max_orders_per_day=2, auto_freeze=False)
        previews = [live.preview("buy", "0.01", str(49_000 + n)) for n in range(20)]
        orders = at_once([partial(d.confirm, p) for d, p in zip(desks, previews, strict=True)])
    finally:
        second.close()
    assert [verdict(order) for order in orders].count("allowed") == 1
    assert len(binance.calls(CREATE)) == 2


def test_a_server_whose_tracker_cannot_start_does_not_stay_up(install):
    done = install.run(
        "serve", "--port", str(install.port), CELERY_LOADER="elsewhere.loader:Loader"
    )

    assert (done.returncode, install.is_listening()) == (1, False)
