"""`sibyl mcp` in a process of its own, driven by the MCP SDK's client."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support.desk import eventually
from tests.support.install import ROOT, SIBYL
from tests.support.services import free_port

READERS = {
    "list_accounts",
    "list_markets",
    "get_quote",
    "get_balances",
    "get_positions",
    "get_limits",
    "list_orders",
    "get_order",
    "list_plans",
}
BUY = {
    "connection_id": "demo",
    "symbol": "BTC/USDT",
    "side": "buy",
    "quantity": "0.01",
    "order_type": "market",
}


class Assistant:
    def __init__(self, portal, client):
        self.portal, self.client, self.heard = portal, client, ""

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def call(self, tool, arguments):
        result = self.portal.call(partial(self.client.call_tool, tool, arguments))
        self.heard += result.model_dump_json()
        return result

    def ok(self, tool, **arguments):
        result = self.call(tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def error(self, tool, **arguments):
        result = self.call(tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text


@pytest.fixture
def laptop(install, tmp_path):
    """The environment of a machine that has no data folder, and must be left without one."""
    home = tmp_path / "laptop"
    home.mkdir()
    yield {
        "HOME": str(home),
        "SIBYL_HOME": str(home / "data"),
        "PYTHONPATH": install.env["PYTHONPATH"],
    }
    assert not (home / "data").exists()


@contextmanager
def connected(laptop, url, token):
    env = laptop | {"SIBYL_URL": url, "SIBYL_TOKEN": token}
    command = StdioServerParameters(command=SIBYL[0], args=[*SIBYL[1:], "mcp"], env=env)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(command, read_timeout_seconds=60)) as client,
    ):
        assistant = Assistant(portal, client)
        yield assistant
    assert token not in assistant.heard


def test_an_assistant_reads_and_drafts_and_only_the_owner_sends(install, laptop, binance):
    install.add_owner()
    install.connect(binance)
    desk = install.start().desk()
    desk.pin("49999", "50000")
    token = install.ok("token", "owner", "--scope", "read,preview").strip()
    # Neither a proxy nor a stored login may come between the token and the server.
    laptop["http_proxy"] = f"http://127.0.0.1:{free_port()}"
    laptop["NETRC"] = str(netrc := install.log.with_name("netrc"))
    netrc.write_text("default login someone password else")

    with connected(laptop, install.url, token) as assistant:
        ask = assistant.ok
        assert {each["id"] for each in ask("list_accounts")["items"]} == {"demo", "main"}
        page = ask("list_markets", connection_id="main", search="try", limit=1, offset=1)
        assert ([each["symbol"] for each in page["items"]], page["count"]) == (["USDT/TRY"], 2)
        for search in ("btc-brl", "BTCBRL"):
            assert ask("list_markets", connection_id="main", search=search)["count"] == 1
        found = ask("list_markets", connection_id="main", search="usdt")["items"]
        assert found[0]["symbol"] == "USDT/TRY"
        assert ask("get_quote", connection_id="demo", symbol="BTC/USDT")["ask"] == "50000"
        usdt = ask("get_balances", connection_id="demo")["USDT"]
        assert (usdt["free"], usdt["used"], usdt["total"]) == desk.wallet("USDT")

        for terms in (
            {"order_type": "limit", "limit_price": "49000.01", "post_only": True},
            {"order_type": "limit", "limit_price": "50000", "time_in_force": "FOK"},
            {"order_type": "stop_market", "trigger_price": "51000"},
            {"order_type": "stop_limit", "trigger_price": "51000", "limit_price": "51100"},
        ):
            assert terms.items() <= desk.read(ask("draft_order", **BUY | terms)).items()
        desk.limit(max_order_value="600")
        advice = ask("draft_order", **BUY | {"quantity": "0.02"})["risk"]
        assert (advice["allowed"], advice["reason"]) == (False, "order_value_limit")
        # A float would lose the last digit, and the draft would pass.
        too_fine = BUY | {"quantity": "0.010000000000000001"}
        assert desk.try_preview(**too_fine).json()["detail"] in assistant.error(
            "draft_order", **too_fine
        )
        assert ask("draft_order", **BUY | {"connection_id": "main"})["status"] == "preview"
        draft = ask("draft_order", **BUY)
        assert (draft["risk"]["allowed"], draft["warnings"]) == (True, [])
        assert ask("list_orders")["count"] == 0
        assert ask("get_limits", connection_id="demo")["daily_order_count"] == 0
        assert binance.orders == []
        assert ask("list_orders", status="preview", limit=1)["items"][0]["id"] == draft["id"]

        owner, phrase = install.sign_in(), desk.read(draft)["confirmation"]
        review = owner.get(draft["link"])
        assert phrase in review.text
        csrf = owner.cookies["sibyl_csrf"]
        owner.post(review.url, {"confirmation": phrase, "csrfmiddlewaretoken": csrf})

        (sent,) = ask("list_orders", connection_id="demo")["items"]
        assert (sent["status"], sent["filled"]) == ("filled", "0.01")
        assert ask("get_order", order_id=sent["id"])["risk"]["checks"]
        assert ask("get_limits", connection_id="demo")["daily_order_count"] == 1
        held = eventually(lambda: ask("get_positions", connection_id="demo")["items"])
        assert ("BTC", "0.85") in [(each["asset"], each["quantity"]) for each in held]
        assert phrase not in assistant.heard

        terms = {name: BUY[name] for name in ("connection_id", "symbol", "side", "quantity")}
        draft = ask("draft_plan", **terms, kind="bracket", stop_loss="49000")
        assert (draft["loss_at_stop"], ask("list_plans")["count"]) == ("10", 0)
        review, phrase = owner.get(draft["link"]), desk.read_plan(draft)["confirmation"]
        owner.post(review.url, {"confirmation": phrase, "csrfmiddlewaretoken": csrf})
        assert [plan["status"] for plan in ask("list_plans")["items"]] == ["working"]
        assert phrase not in assistant.heard

    with connected(laptop, install.url, "sibyl_revoked") as assistant:
        assert "SIBYL_TOKEN is wrong" in assistant.error("list_accounts")
        install.kill()
        assert "Sibyl gave no answer" in assistant.error("list_accounts")


@pytest.fixture
def redirector():
    """A server that notes each path and redirects it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_response(307)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_there_are_nine_tools_and_no_argument_or_redirect_leads_elsewhere(laptop, redirector):
    with connected(laptop, redirector.url, "sibyl_secret") as assistant:
        tools = assistant.tools()
        assert tools.keys() == READERS | {"draft_order", "draft_plan"}
        assert {name for name, tool in tools.items() if tool.annotations.read_only_hint} == READERS
        assert tools["draft_order"].annotations.destructive_hint is False

        for account in ("..", "demo/../../fills?", "demo#", "demo%2F", "demo\n", ""):
            assert "connection_id" in assistant.error("get_balances", connection_id=account)
        assert "order_id" in assistant.error("get_order", order_id=f"{uuid4()}/cancel")
        assert "limit" in assistant.error("list_markets", connection_id="demo", limit=101)
        assert "valid string" in assistant.error("draft_order", **BUY | {"quantity": 0.01})
        assert "no argument price" in assistant.error("draft_order", **BUY, price="49000")
        assert "Unknown tool" in assistant.error("confirm_order")
        assert redirector.paths == []

        assert "HTTP 307" in assistant.error("list_accounts")
        assert redirector.paths == ["/api/v1/accounts"]


WITHOUT_THE_EXTRA = "import sys; sys.modules['mcp'] = None; from sibyl.cli import main; main()"


@pytest.mark.parametrize(
    ("command", "env", "sentence"),
    [
        (SIBYL, {"SIBYL_TOKEN": " "}, "Set SIBYL_TOKEN"),
        (SIBYL, {"SIBYL_URL": "http://sibyl.invalid"}, "plain HTTP is for loopback only"),
        (SIBYL, {"SIBYL_URL": "http://[::1"}, "must look like"),
        ([sys.executable, "-c", WITHOUT_THE_EXTRA], {}, "pip install -e '.[mcp]'"),
    ],
)
def test_it_says_in_one_line_why_it_cannot_start(laptop, command, env, sentence):
    env = laptop | {"SIBYL_TOKEN": "sibyl_secret"} | env
    done = subprocess.run(
        [*command, "mcp"], env=env, cwd=ROOT, input="", capture_output=True, text=True
    )

    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert sentence in line
    assert "sibyl_secret" not in line
