"""The limits never trap a trader in a position, and spare nobody who has none."""

import pytest

from orders.execution.submit import confirm_order
from orders.models import Order
from riskguard.models import Freeze, Profile
from tests.support.desk import at_once, verdict
from tests.support.exchange import CREATE, HANG_UP

pytestmark = pytest.mark.usefixtures("cash_only")

STOP = {"order_type": "stop_market", "trigger_price": "48000"}


def build_position(desk):
    """0.21 BTC, worth about twice the limit on one order."""
    for quantity in ("0.08", "0.07", "0.06"):
        assert desk.place("buy", quantity)["status"] == "filled"


def in_browser(desk, *terms, **more):
    preview = desk.preview(*terms, **more)
    order = Order.objects.get(pk=preview["id"])
    confirm_order(trader=desk.user, order=order, phrase=order.confirmation, by_person=True)
    return desk.read(preview)


def strikes(desk):
    return desk.status()["strikes"]


@pytest.fixture
def live(shared):
    """The house holds 10 BTC there, so a trader can sell more than their position."""
    return shared


@pytest.fixture(params=["demo", "main"])
def holder(request, live):
    build_position(desk := live.on(request.param))
    return desk


def test_one_stop_protects_a_position_and_one_order_closes_it(live):
    build_position(holder := live)
    stop = holder.place("sell", "0.21", **STOP)
    assert (stop["status"], stop["risk"]["is_exit"]) == ("open", True)

    for _ in range(3):
        refused = holder.place("sell", "0.21")
        assert verdict(refused) == "order_value_limit"
    assert refused["risk"]["message"].endswith(
        "5,000 USD. It is not an exit, as your position is 0.21 BTC, and your other working orders "
        "already sell 0.21. Cancel or reduce those first."
    )
    assert strikes(holder) == 0

    holder.cancel(stop)
    assert holder.place("sell", "0.21")["status"] == "filled"


def test_a_trader_with_no_position_gets_no_exemption(live, bob, officer):
    build_position(live)
    bob = bob.on("main")
    assert verdict(in_browser(bob, "sell", "0.21")) == "order_value_limit"
    assert strikes(bob) == 1

    officer.limit("crypto", trader="bob", max_order_value="40000")
    officer.limit("crypto", max_daily_value="0")
    assert verdict(in_browser(bob, "sell", "0.7")) == "daily_value_limit"


def test_a_position_on_another_account_is_no_position_here(alice, live):
    build_position(alice)
    assert verdict(live.place("sell", "0.21")) == "order_value_limit"


def test_an_exit_is_no_anomaly(alice, clock):
    for _ in range(11):
        alice.place("buy", "0.0024")
        clock.advance(30)
    assert verdict(alice.preview("buy", "0.0264")) == "anomaly_high"
    assert alice.place("sell", "0.0264")["status"] == "filled"


def test_a_program_sells_after_its_day_is_used_up_and_it_still_counts(live):
    for quantity in ("0.09", "0.0891", "0.0892", "0.0893"):
        live.place("buy", quantity)

    assert live.place("sell", "0.09")["status"] == "filled"
    assert (live.used_today(), live.status()["daily_exit_value"]) == ((5, "22602.891"), "4544.091")


@pytest.mark.parametrize("scope", [{"trader": "alice"}, {}])
@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ("max_orders_per_day", "daily_order_limit"),
        ("max_daily_value", "daily_value_limit"),
        ("max_open_orders", "open_order_limit"),
    ],
)
def test_an_exit_skips_a_budget_unless_it_is_0(alice, officer, scope, limit, reason):
    build_position(alice)
    alice.place(price="49000")

    officer.limit(**scope, **{limit: 1})
    assert [verdict(alice.preview(side)) for side in ("buy", "sell")] == [reason, "allowed"]
    officer.limit(**scope, **{limit: 0})
    assert (verdict(in_browser(alice, "sell")), strikes(alice)) == (reason, 0)


@pytest.mark.parametrize(
    ("row", "reason", "would_pass"),
    [
        ({"trader": "alice", "max_exit_value": "8000"}, "order_value_limit", "0.15844"),
        ({"trader": "alice", "max_exit_value": "1"}, "order_value_limit", "0.09902"),
        ({"max_exit_value": "8000"}, "order_value_limit", "0.15844"),
        ({"max_order_value": "6000"}, "order_value_limit", "0.11883"),
        ({"trader": "alice", "max_quantity": "0.15"}, "quantity_limit", "0.15"),
    ],
)
def test_a_refused_exit_earns_no_strike_and_names_what_would_pass(
    alice, officer, row, reason, would_pass
):
    build_position(alice)
    officer.limit(**row)

    order = alice.place("sell", "0.21")

    assert (verdict(order), strikes(alice)) == (reason, 0)
    assert order["risk"]["message"].endswith(f"Up to {would_pass} BTC would pass.")
    assert alice.place("sell", would_pass)["status"] == "filled"


def test_a_limit_of_0_on_one_order_a_halt_and_approval_still_apply(alice, officer):
    build_position(alice)
    officer.limit(trader="alice", max_order_value="0")
    assert verdict(alice.preview("sell")) == "order_value_limit"
    officer.limit(trader="alice", approval_above="6000")
    waiting = alice.place("sell", "0.21")
    assert waiting["status"] == "awaiting_approval"
    assert officer.act(waiting, "approve", note="Yes")["status"] == "filled"

    alice.place()
    officer.freeze(trader="alice")
    assert verdict(alice.preview("sell")) == "trading_frozen"


@pytest.mark.parametrize("freeze", [None, "reduce_only"])
def test_a_sell_that_is_partly_an_exit_earns_no_strike_and_names_that_part(live, officer, freeze):
    build_position(live)
    live.place("sell", "0.06", "51000")
    if freeze:
        officer.freeze(trader="alice", level=freeze)

    order = live.place("sell", "0.3")

    assert (order["status"], strikes(live)) == ("blocked", 0)
    assert order["risk"]["message"].endswith(
        "It is not an exit, as your position is 0.21 BTC, and your other working orders already "
        "sell 0.06. Up to 0.15 BTC would pass."
    )
    assert live.place("sell", "0.15")["status"] == "filled"


def test_an_unknown_sell_counts_against_the_position_but_traps_nothing(live, binance):
    build_position(live)
    binance.answer(CREATE, HANG_UP)
    assert live.place("sell", "0.05")["status"] == "unknown"

    assert verdict(live.preview("sell", "0.16001")) == "order_value_limit"
    assert live.place("sell", "0.16")["status"] == "filled"
    assert verdict(live.preview("sell", "0.01")) == "unresolved_order"


def test_a_working_buy_that_spends_the_asset_counts_against_it(live):
    build_position(live)
    live.place("buy", "1", "0.05", "ETH/BTC")
    assert [live.preview("sell", q)["risk"]["is_exit"] for q in ("0.16", "0.161")] == [True, False]


def test_a_fill_counts_before_it_is_booked(live, binance):
    order = live.place("buy", "0.1", "49000")
    binance.fill("0.04")
    live.act(order, "refresh")

    assert live.get("/fills")["count"] == 0
    assert [live.preview("sell", q)["risk"]["is_exit"] for q in ("0.04", "0.041")] == [True, False]


def test_of_exits_that_race_only_as_many_pass_as_the_position_holds(live):
    build_position(live)
    previews = [live.preview("sell", "0.2", str(51000 + each)) for each in range(4)]

    orders = at_once([lambda order=order: live.confirm(order) for order in previews])

    assert sorted(order["status"] for order in orders) == ["blocked"] * 3 + ["open"]


def test_exits_by_token_are_ordinary_beyond_the_days_allowance(alice, officer, clock):
    build_position(alice)
    officer.limit(trader="alice", max_daily_exit_value="8000")
    officer.freeze(trader="alice", level="reduce_only")
    assert alice.place("sell", "0.11")["status"] == "filled"

    refused = alice.place("sell", "0.1")

    assert verdict(refused) == "trading_frozen"
    assert refused["risk"]["message"].endswith("with a token. Up to 0.04844 BTC would pass.")
    assert in_browser(alice, "sell", "0.05")["status"] == "filled"
    assert verdict(alice.preview("sell", "0.05")) == "trading_frozen"
    clock.advance(days=1)
    assert alice.place("sell", "0.05")["status"] == "filled"


def test_a_cap_adds_up_everyones_exits_by_token(alice, bob, officer):
    for trader in (alice, bob):
        build_position(trader)
    officer.limit(max_daily_exit_value="15000")
    assert [verdict(t.place("sell", "0.21")) for t in (alice, bob)] == [
        "allowed",
        "order_value_limit",
    ]


def test_a_rejected_exit_gives_its_allowance_back(live, binance):
    build_position(live)
    binance.answer(CREATE, binance.rejections["funds"])
    assert live.place("sell", "0.21")["status"] == "rejected"
    assert live.status()["daily_exit_value"] == "0"


def test_moving_a_stop_takes_only_the_increase_even_under_reduce_only(holder, officer):
    Profile.objects.update(max_daily_exit_value="10500")
    stop = holder.place("sell", "0.21", **STOP)
    officer.freeze(level="reduce_only")

    moved = holder.confirm(holder.change(stop, trigger_price="49000"))

    assert (moved["status"], moved["risk"]["is_exit"]) == ("open", True)
    assert holder.status()["daily_exit_value"] == "10392.9"


@pytest.mark.parametrize(("symbol", "quantity"), [("ETH/BTC", "1"), ("USDT/TRY", "100")])
def test_reduce_only_refuses_a_sell_that_opens_a_position(live, officer, symbol, quantity):
    live.place("buy", "1", symbol="ETH/USDT")
    officer.freeze(level="reduce_only")
    assert verdict(live.place("sell", quantity, symbol=symbol)) == "global_freeze"


def test_cash_for_cash_is_a_buy_of_what_it_receives(connect, binance, officer):
    binance.markets["USDC/USDT"] = ("0.0001", "1", "0.9999", "1")
    binance.book["USDC/USDT"], binance.balances["USDC"] = ("0.9999", "1"), "9000"
    live = connect(binance)
    live.place("buy", "1000", symbol="USDC/USDT")

    def sell():
        return verdict(live.preview("sell", "500", symbol="USDC/USDT"))

    officer.limit("crypto", trader="alice", max_position_value="100")
    assert sell() == "position_limit"
    officer.limit("crypto", trader="alice", max_daily_loss="0")
    assert sell() == "daily_loss_limit"
    officer.freeze(level="reduce_only")
    assert sell() == "global_freeze"


def test_the_automatic_freeze_lets_exits_through(live):
    build_position(live)
    for _ in range(3):
        order = live.place("buy", "0.2")

    assert "You can still sell your own positions" in order["risk"]["message"]
    assert live.status()["frozen_level"] == "reduce_only"
    assert verdict(live.place("sell", "1", symbol="ETH/USDT")) == "trading_frozen"
    assert live.place("sell", "0.21")["status"] == "filled"


def test_on_a_gate_only_account_an_officers_freeze_passes_sells_and_the_automatic_one_none(
    program, live, officer
):
    live.place()
    officer.freeze(trader="alice", mode="live", level="reduce_only")
    assert [verdict(program.check(side=side)) for side in ("buy", "sell")] == [
        "trading_frozen",
        "allowed",
    ]

    for _ in range(3):
        program.check(1000, side="sell")

    assert (verdict(program.check(2, side="sell")), Freeze.objects.count()) == ("trading_frozen", 2)
    assert program.status()["frozen_level"] == "halt"
    assert live.place("sell")["status"] == "filled"


def test_a_refused_exit_asks_for_more_room_for_exits_alone(alice, officer):
    build_position(alice)
    officer.limit(trader="alice", max_exit_value="8000")

    asked = alice.act(alice.place("sell", "0.21"), "room", reason="Closing")

    assert asked["limits"] == {"max_exit_value": "10820"}


def test_a_token_cannot_sell_a_persons_resting_order_for_nothing(alice, officer):
    build_position(alice)
    resting = in_browser(alice, "sell", "0.21", "52000")
    officer.limit(trader="alice", max_daily_exit_value="10000")
    assert verdict(alice.change(resting, limit_price="49900")) == "order_value_limit"

    officer.limit(trader="alice", max_daily_exit_value="11000")
    for price in ("51000", "51500"):
        resting = alice.confirm(alice.change(resting, limit_price=price))
    assert (resting["status"], alice.status()["daily_exit_value"]) == ("open", "10815")


def test_the_exit_value_that_is_said_to_be_in_force_is_the_gates(officer):
    said = [officer.limit(max_exit_value=value)["in_force"] for value in ("1000", "8000")]
    assert [limits["max_exit_value"] for limits in said] == ["5000", "8000"]
