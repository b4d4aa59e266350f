import hashlib
import json
import os
import shutil
import sys
from functools import partial

import pytest
from django.db import connection

from riskguard import plugins
from riskguard.engine.chain import CHECKS
from riskguard.models import Decision
from riskguard.plugins import program
from sibyl.core.models import Alert
from tests.support.desk import at_once, eventually, verdict
from tests.support.install import ROOT

ALLOW = """echo '{"allowed": true}'"""
UNAVAILABLE = "subprocess_unavailable"


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A busy machine must not make a healthy child look slow."""
    monkeypatch.setattr(program, "ANSWER_SECONDS", 20)
    monkeypatch.setattr(program, "QUEUE_SECONDS", 60)


def write_program(folder, per_line, name="check"):
    path = folder / name
    path.with_suffix(".new").write_text(
        f"#!/bin/sh\necho $$ >> starts\nwhile read -r line; do\n{per_line}\ndone\n"
    )
    path.with_suffix(".new").chmod(0o755)
    path.with_suffix(".new").replace(path)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def write_manifest(folder, *others, **more):
    entry = {"name": "mine", "executable": "check", "order": 150} | more
    (folder / "plugins.json").write_text(json.dumps([*others, entry]))


def starts(folder):
    return [int(pid) for pid in (folder / "starts").read_text().split()]


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_both_examples_work_and_show_in_the_chain(alice, office, plugin_folder, settings):
    shutil.copytree(ROOT / "examples", plugin_folder, dirs_exist_ok=True)
    settings.SIBYL_CHECKS = ["restricted_list:RestrictedList"]

    assert verdict(alice.place("buy", "100", symbol="ADA/USDT")) == "restricted_asset"
    assert verdict(alice.place("buy", "0.05")) == "market_order_too_large"
    assert verdict(alice.place("buy", "0.05", "49000")) == "allowed"

    assert alice.status()["strikes"] == 1
    slots = [check["order"] for check in alice.get("/risk/checks")]
    assert (slots == sorted(slots), 150 in slots, 310 in slots) == (True, True, True)
    page = office.get("/admin/checks/").text
    for name in ("restricted_list.py", "no_large_market_orders.pl"):
        sha256 = hashlib.sha256((plugin_folder / name).read_bytes()).hexdigest()
        assert sha256 in page
        assert sha256 in [check["sha256"] for check in Decision.objects.first().checks]


def test_a_program_gets_the_order_and_none_of_the_servers_secrets(
    alice, plugin_folder, monkeypatch
):
    monkeypatch.setenv("SIBYL_API_SECRET", "a-secret")
    write_program(plugin_folder, f'printf "%s" "$line" > order; env > environment; {ALLOW}')
    write_manifest(plugin_folder)

    alice.place("buy", "0.01", "49000")

    place = {"trader": "alice", "connection_id": "demo", "symbol": "BTC/USDT", "side": "buy"}
    terms = {"order_type": "limit", "quantity": "0.01", "price": "49000", "value": "490"}
    assert (place | terms).items() <= json.loads((plugin_folder / "order").read_text()).items()
    assert "SIBYL" not in (plugin_folder / "environment").read_text()
    assert len(starts(plugin_folder)) == 1


def test_a_program_is_never_asked_under_the_lock(alice, plugin_folder, monkeypatch):
    write_program(plugin_folder, ALLOW)
    write_manifest(plugin_folder)
    locked, exchange = [], program._exchange
    monkeypatch.setattr(
        program,
        "_exchange",
        lambda *args: locked.append(connection.in_atomic_block) or exchange(*args),
    )
    alice.place()
    assert locked == [False, False]


@pytest.mark.parametrize(
    "misbehaviour",
    [
        "exit 1",
        "kill -9 $$",
        "echo nonsense",
        "echo '[]'",
        "echo '{}'",
        """echo '{"allowed": true, "id": "an earlier order"}'""",
        """echo '{"allowed": "true"}'""",
        """echo '{"allowed": 1}'""",
        r"""printf '{"allowed": true}\n{"allowed": true}\n'""",
        r"printf '\377\n'",
        r"yes | tr -d '\n'",
    ],
)
def test_a_misbehaving_program_refuses_the_order_and_the_next_starts_it_afresh(
    alice, plugin_folder, misbehaviour
):
    write_program(plugin_folder, f"if [ -e bad ]; then {misbehaviour}; else {ALLOW}; fi")
    write_manifest(plugin_folder, record_on_rejection=True)
    order = alice.preview()
    (plugin_folder / "bad").touch()

    assert (verdict(alice.confirm(order)), alice.status()["strikes"]) == (UNAVAILABLE, 0)
    (plugin_folder / "bad").unlink()
    assert verdict(alice.place()) == "allowed"
    assert [is_running(pid) for pid in starts(plugin_folder)] == [False, True]


@pytest.mark.slow
def test_a_hanging_program_is_ended_and_its_late_answer_never_used(
    alice, office, plugin_folder, monkeypatch
):
    monkeypatch.setattr(program, "ANSWER_SECONDS", 1)
    write_program(plugin_folder, f"sleep 600; {ALLOW}")
    write_manifest(plugin_folder)

    assert verdict(alice.place()) == UNAVAILABLE

    eventually(lambda: not any(map(is_running, starts(plugin_folder))))
    assert "did not answer within a second" in office.get("/admin/checks/").text


def test_a_missing_program_refuses_until_it_is_there_and_alerts_once(alice, office, plugin_folder):
    write_manifest(plugin_folder)
    assert [verdict(alice.place()) for _ in range(3)] == [UNAVAILABLE] * 3
    assert "The program is missing" in office.get("/admin/").text
    assert [alert.title for alert in Alert.objects.all()] == ["A broken check is refusing orders"]

    write_program(plugin_folder, ALLOW)
    assert verdict(alice.place()) == "allowed"


def test_a_program_replaced_on_disk_is_used_from_the_next_order(alice, plugin_folder):
    write_program(plugin_folder, ALLOW)
    write_manifest(plugin_folder, record_on_rejection=True)
    alice.place()
    sha256 = write_program(plugin_folder, """echo '{"allowed": false, "message": "<b>No</b>"}'""")

    order = alice.place(quantity="0.02")

    assert (verdict(order), order["risk"]["message"]) == ("mine", "<b>No</b>")
    assert sha256 in [check["sha256"] for check in order["risk"]["checks"]]
    assert alice.status()["strikes"] == 1


def test_a_program_that_differs_from_its_checksum_is_never_run(alice, plugin_folder):
    write_manifest(plugin_folder, sha256=write_program(plugin_folder, ALLOW).upper())
    assert verdict(alice.place()) == "allowed"

    write_program(plugin_folder, f"{ALLOW} # changed")

    assert verdict(alice.place("sell")) == UNAVAILABLE
    assert len(starts(plugin_folder)) == 1


def test_many_threads_each_get_the_answer_to_their_own_order(alice, plugin_folder):
    echo_quantity = r"""s/.*"quantity": "([0-9.]*)".*/{"allowed": false, "message": "\1"}/"""
    write_program(plugin_folder, f"""printf '%s\\n' "$line" | sed -E '{echo_quantity}'""")
    write_manifest(plugin_folder)
    plugins.loaded()
    quantities = [f"0.0{n}1" for n in range(10, 30)]

    orders = at_once([partial(alice.place, "buy", quantity) for quantity in quantities])

    assert [order["risk"]["message"] for order in orders] == quantities
    assert len(starts(plugin_folder)) == 1


@pytest.mark.parametrize(
    "broken",
    [
        "not an entry",
        {"name": "other", "order": 5},
        {"name": "other", "executable": "check", "order": 5, "sha265": "0" * 64},
        {"name": "order_value", "executable": "check", "order": 5},
    ],
)
def test_a_broken_entry_refuses_orders_but_the_others_load(alice, plugin_folder, broken):
    write_program(plugin_folder, ALLOW)
    write_manifest(plugin_folder, broken)

    order = alice.place()

    results = {check["name"]: check["result"] for check in order["risk"]["checks"]}
    assert (verdict(order), results["mine"]) == (UNAVAILABLE, "passed")


@pytest.mark.parametrize("manifest", ["[{", '{"name": "mine"}', ""])
def test_a_malformed_manifest_stops_start_up_but_not_a_freeze(install, manifest):
    (install.home / "plugins").mkdir(parents=True)
    (install.home / "plugins" / "plugins.json").write_text(manifest)

    done = install.run("serve", "--port", str(install.port))

    assert (done.returncode, "plugins.json" in done.stderr) == (1, True)
    assert "Traceback" not in done.stderr
    assert "frozen for everyone" in install.ok("freeze", "--reason", "Broken")


IN_PROCESS = """
class Check:
    name, slot, strike = "theirs", 50, True
    def evaluate(self, case):
        return {}
"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (IN_PROCESS.format("None if case.value / 7 else 1"), "allowed"),
        (IN_PROCESS.format("1 / 0"), "check_failed"),
        (IN_PROCESS.format("False"), "check_failed"),
        ("import no_such_module", "check_failed"),
        ("class Check: name = 'incomplete'", "check_failed"),
    ],
)
def test_a_check_from_an_entry_point(alice, plugin_folder, monkeypatch, source, expected):
    (plugin_folder / "their_checks.py").write_text(source)
    metadata = plugin_folder / "theirs-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[sibyl.checks]\ntheirs = their_checks:Check\n")
    monkeypatch.syspath_prepend(plugin_folder)
    sys.modules.pop("their_checks", None)

    assert (verdict(alice.place()), alice.status()["strikes"]) == (expected, 0)
    assert len(alice.get("/risk/checks")) == len(CHECKS) + 1


@pytest.mark.slow
def test_orders_that_queued_behind_a_hanging_program_do_not_each_wait_for_it(
    alice, plugin_folder, monkeypatch
):
    monkeypatch.setattr(program, "ANSWER_SECONDS", 1)
    write_program(plugin_folder, "sleep 600")
    write_manifest(plugin_folder)
    plugins.loaded()

    orders = at_once([alice.preview] * 12)

    assert set(map(verdict, orders)) == {UNAVAILABLE}
    assert len(starts(plugin_folder)) < 12


def test_each_broken_check_has_its_own_alert(alice, plugin_folder):
    write_manifest(plugin_folder, {"name": "other", "executable": "gone", "order": 2000})
    alice.place()
    assert sorted(alert.event.subject for alert in Alert.objects.all()) == ["mine", "other"]
