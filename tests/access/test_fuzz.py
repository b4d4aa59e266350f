"""Schemathesis, seeded, against a real server whose accounts reach no venue."""

import subprocess
import sys
from pathlib import Path

from sibyl.api import api

SCHEMATHESIS = Path(sys.executable).with_name("schemathesis")
# Most requests name things that exist, or they would all end at a 404.
CONFIG = """
[dictionaries]
accounts = {{ values = ["demo", "broker"] }}
symbols = {{ values = ["BTC/USDT", "ETH/BTC", "INFY"] }}
profiles = {{ values = ["practice", "india-equities"] }}
amounts = {{ values = ["0.01", "1", "49000", "0.000000000000000001", "999999999999999999"] }}
orders = {{ values = {orders} }}
decisions = {{ values = {decisions} }}

[parameters]
# Otherwise a request for events would stay open.
"query.wait" = "0"
"path.order_id" = {{ dictionary = "orders", probability = 0.9 }}
"path.decision_id" = {{ dictionary = "decisions", probability = 0.9 }}
"path.connection_id" = {{ dictionary = "accounts", probability = 0.8 }}
"query.connection_id" = {{ dictionary = "accounts", probability = 0.8 }}
"body.connection_id" = {{ dictionary = "accounts", probability = 0.8 }}
"query.symbol" = {{ dictionary = "symbols", probability = 0.8 }}
"body.symbol" = {{ dictionary = "symbols", probability = 0.8 }}
"body.quantity" = {{ dictionary = "amounts", probability = 0.8 }}
"body.last_price" = {{ dictionary = "amounts", probability = 0.8 }}
"body.profile" = {{ dictionary = "profiles", probability = 0.8 }}
"""


def test_no_request_gets_a_server_error(install, tmp_path):
    desk = install.start().desk()
    gate_only = ["--venue", "external", "--member", "owner", "--profile", "india-equities"]
    install.ok("addaccount", "broker", *gate_only)
    desk.pin("49990", "50000")
    orders = [desk.place(), desk.place(price="49000"), desk.preview("sell")]
    ids = {"orders": [o["id"] for o in orders], "decisions": [desk.on("broker").check()["id"]]}
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(**ids))
    options = "--checks not_a_server_error --seed 1 --max-examples 15 --max-redirects 0"
    options += " --phases examples,coverage,fuzzing --suppress-health-check all --no-color"
    schema, token = f"{install.url}/api/v1/openapi.json", f"Authorization: Bearer {desk.token}"

    done = subprocess.run(
        [SCHEMATHESIS, "run", schema, "--header", token, *options.split()],
        cwd=tmp_path,
        env=install.env,
        capture_output=True,
        text=True,
        timeout=900,
    )

    assert done.returncode == 0, done.stdout + done.stderr + install.output
    operations = sum(map(len, api.get_openapi_schema()["paths"].values()))
    assert f"Tested: {operations}\n" in done.stdout
    assert "Traceback" not in install.output
