import asyncio
import re
import subprocess
import sys
from decimal import Decimal

import pytest
from mcp import Client, StdioServerParameters, stdio_client

from riskguard.models import Decision, Rate
from sibyl.access.models import Account
from sibyl.client import BrokerRejected, Gate, Refused
from tests.support.desk import refusal, verdict
from tests.support.install import ROOT


def release(desk, decision):
    return desk.request("POST", f"/risk/decisions/{decision['id']}/release")


def test_a_pass_reserves_budget_and_a_release_gives_it_back_once(program):
    first = program.check(10, price="1500")
    program.check(2)
    assert (first["allowed"], program.used_today()) == (True, (2, "18030"))

    answers = [release(program, first).json() for _ in range(2)]

    assert (answers[0], program.used_today()) == (answers[1], (1, "3030"))


def test_only_its_author_releases_and_only_a_gate_only_pass(program, bob, alice):
    Account.objects.get(pk="broker").members.add(bob.user)
    assert refusal(release(bob, program.check())) == (404, "not_found")
    assert refusal(release(program, program.check(1000))) == (409, "wrong_state")
    alice.place()
    on_demo = {"id": Decision.objects.get(account="demo").pk}
    assert refusal(release(alice, on_demo)) == (404, "not_found")


def test_confirmed_defaults_to_false(program):
    order = {"connection_id": "broker", "symbol": "INFY", "side": "buy", "quantity": 1}
    assert verdict(program.post("/risk/check", **order, last_price=1500)) == "confirmation_required"


def test_the_india_profile(program, clock):
    assert verdict(program.check(33, price="1511.25")) == "allowed"
    assert verdict(program.check(33, price="1490")) == "duplicate_order"
    assert verdict(program.check(33, price="1490", exchange="BSE")) == "allowed"
    assert verdict(program.check(2, price="1511.26")) == "otr_band_violation"
    assert verdict(program.check(2, price="2100", kind="OPTION")) == "allowed"
    clock.advance(hours=5, minutes=30)
    assert verdict(program.check()) == "market_closed"
    assert verdict(program.check(variety="AMO")) == "allowed"
    clock.advance(hours=10, minutes=30)
    assert verdict(program.check(variety="amo")) == "off_hours_blocked"
    clock.advance(hours=7, minutes=14)
    assert program.used_today()[0] == 4
    clock.advance(minutes=1)
    assert program.used_today()[0] == 0


def test_the_callers_market_data_is_judged(program, officer):
    officer.limit("india-equities", trader="alice", check_margin=True, auto_freeze=False)
    for more, expected in [
        ({}, "insufficient_margin"),
        ({"margin": 9999, "price": 1500, "upper_circuit": 1499}, "circuit_breached"),
        ({"margin": 9999, "freeze_quantity": 1}, "quantity_limit"),
        ({"margin": 9999, "last_price": 0}, "no_reference_price"),
        ({"margin": 9999, "price": 0, "upper_circuit": 0, "freeze_quantity": 0}, "allowed"),
    ]:
        assert verdict(program.check(2, **more)) == expected


def test_a_client_order_id_is_taken_for_15_minutes_by_admitted_orders_only(program, clock):
    assert verdict(program.check(1000, client_order_id="x")) == "order_value_limit"
    assert verdict(program.check(1, client_order_id="x")) == "allowed"
    clock.advance(899)
    assert verdict(program.check(2, client_order_id="x")) == "duplicate_order"
    clock.advance(1)
    assert verdict(program.check(2, client_order_id="x")) == "allowed"


def test_a_freeze_finds_a_brokers_own_market_names(program, officer):
    officer.freeze(symbol="bajaj-auto")
    assert verdict(program.check(symbol="BAJAJ-AUTO")) == "trading_frozen"
    assert verdict(program.check(symbol="M&M")) == "allowed"


@pytest.mark.parametrize(
    "more",
    [
        {"quantity": 0},
        {"last_price": "NaN"},
        {"price": -1},
        {"order_type": "market", "price": 1500},
        {"order_type": "SL-M"},
        {"kind": "bond"},
        {"trader": "bob"},
        {"time": "2026-01-01T00:00:00Z"},
        {"connection_id": "demo"},
    ],
)
def test_a_bad_order_is_a_422_and_stores_nothing(program, more):
    assert program.try_check(**more).status_code == 422
    assert not Decision.objects.exists()


def test_a_gate_only_account_is_for_its_members_and_sends_nothing(program, bob):
    assert bob.on("broker").try_check().status_code == 404
    assert refusal(program.try_preview()) == (422, "gate_only")
    Account.objects.update(is_active=False)
    assert refusal(program.try_check()) == (409, "account_inactive")


@pytest.fixture
def served(install):
    install.add_owner()
    install.ok("addaccount", "broker", "--venue", "external", "--member", "owner")
    return install.start().desk().on("broker")


def test_the_decorator_calls_only_what_the_gate_allows(served, install):
    calls = []

    @Gate(install.url, served.token, "broker").guard
    def place(broker, symbol, quantity, side="buy", confirmed=True, **more):
        calls.append(quantity)
        return broker()

    def rejects():
        raise BrokerRejected

    prices = {"last_price": 100, "limit_price": Decimal(90)}
    assert place(lambda: "an id", "X", 1, **prices) == "an id"
    with pytest.raises(BrokerRejected):
        place(rejects, "X", 2, **prices)
    with pytest.raises(ZeroDivisionError):
        place(lambda: 1 / 0, "X", 3, **prices)
    with pytest.raises(Refused, match="order_value_limit"):
        place(None, "X", 99, **prices)
    with pytest.raises(Refused, match="invalid_input"):
        place(None, "X", 4)
    with pytest.raises(TypeError, match="float"):
        place(None, "X", 0.5, **prices)
    assert served.used_today() == (2, "360")
    install.kill()
    with pytest.raises(Refused, match="gate_unavailable"):
        place(None, "X", 5, **prices)
    assert calls == [1, 2, 3]


def test_the_decorator_guards_a_coroutine_without_holding_up_its_loop(served, install):
    calls = []

    @Gate(install.url, served.token, "broker").guard
    async def place(quantity, symbol="X", side="buy", last_price=100, confirmed=True):
        calls.append(quantity)
        if quantity == 2:
            raise BrokerRejected
        return "an id"

    async def trade():
        asyncio.get_running_loop().call_soon(calls.append, "other work")
        assert await place(1) == "an id"
        with pytest.raises(BrokerRejected):
            await place(2)
        with pytest.raises(Refused, match="order_value_limit"):
            await place(99)

    asyncio.run(trade())

    assert calls == ["other work", 1, 2]
    assert served.used_today() == (1, "101")


def test_a_refused_call_of_the_example_mcp_tool_never_reaches_the_broker(served, install, tmp_path):
    served.limit(served.status()["profile"], trader="owner", require_confirmation=False)
    example = StdioServerParameters(
        command=sys.executable,
        args=[str(ROOT / "examples" / "guarded_mcp_server.py")],
        env=install.env | {"SIBYL_URL": install.url, "SIBYL_TOKEN": served.token},
    )

    async def call_tools(broker_log):
        async with Client(stdio_client(example, broker_log)) as client:
            orders = ({"symbol": "BTC/USD", "side": "buy", "quantity": q} for q in (0.01, "10"))
            return [await client.call_tool("place_order", order) for order in orders]

    with (tmp_path / "broker.log").open("w") as broker_log:
        sent, refused = asyncio.run(call_tools(broker_log))

    assert (sent.is_error, refused.is_error) == (False, True), sent.content
    assert "Refused: This order is worth 505,000 USD" in refused.content[0].text
    reached = re.findall("To the broker: (.*)", (tmp_path / "broker.log").read_text())
    assert reached == ["buy 0.01 BTC/USD"]


def test_the_example_guards_a_broker_call_in_under_20_lines(served, install):
    example = ROOT / "examples" / "guarded_broker.py"
    env = install.env | {"SIBYL_URL": install.url, "SIBYL_TOKEN": served.token}

    done = subprocess.run([sys.executable, example], env=env, capture_output=True, text=True)

    first, second = done.stdout.splitlines()
    assert first == "To the broker: buy 0.01 BTC/USD"
    assert second.startswith("Refused: This order is worth 505,000 USD")
    assert len(example.read_text().splitlines()) < 20


def test_a_pair_in_another_asset_needs_an_officers_rate(program):
    assert verdict(program.check(1000, symbol="ETH/BTC", last_price="0.05")) == "no_reference_price"
    Rate.objects.create(profile_id="india-equities", asset="BTC", rate=Decimal(4_000_000))
    assert program.check("0.1", symbol="ETH/BTC", last_price="0.05")["value"] == "20200"


def test_a_duplicate_is_one_however_its_market_is_spelt(program):
    program.check(symbol="BAJAJ-AUTO")
    assert verdict(program.check(symbol="bajaj auto")) == "duplicate_order"
