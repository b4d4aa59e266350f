"""Closing a position that the trader's own orders and plans lock."""

import uuid
from contextlib import closing
from unittest.mock import patch

import pytest

from orders.execution import close_send, preview
from orders.plans import runner
from orders.venues.exchanges.binance import Binance
from tests.support.desk import refusal, verdict
from tests.support.exchange import CANCEL, CREATE, HANG_UP
from tests.venues.fake_kraken import FakeKraken


def try_close(desk, symbol="BTC/USDT", key=None):
    terms = {"connection_id": desk.account, "symbol": symbol}
    terms["idempotency_key"] = key or str(uuid.uuid4())
    return desk.request("POST", "/positions/close/preview", terms)


def close(desk, **terms):
    response = try_close(desk, **terms)
    assert response.status_code == 200, response.content
    return response.json()


def stop(desk, quantity="0.05"):
    terms = {"order_type": "stop_limit", "trigger_price": "48000"}
    return desk.place("sell", quantity, "47900", **terms)


@pytest.fixture
def holder(live, binance, no_pacing):
    """Alice with 0.08 BTC at an exchange."""
    binance.balances["BTC"] = "0.08"
    return live


def test_with_nothing_in_the_way_it_only_sells(alice):
    sale = close(alice)
    assert (sale["confirmation"], sale["cancels_first"]) == ("CLOSE 0.84 BTC", [])
    assert (alice.confirm(sale)["status"], alice.wallet("BTC")[2]) == ("filled", "0")
    assert refusal(try_close(alice)) == (422, "below_minimum")


def test_demos_opening_positions_close_under_the_default_limits(alice, officer):
    officer.pin("68700", "68710")
    assert alice.confirm(close(alice))["status"] == "filled"


def test_it_cancels_what_locks_the_coins_and_nothing_else(alice, bob, run, no_pacing):
    locking = [stop(alice), alice.place("buy", "1", "0.05", "ETH/BTC")]
    plan = alice.start("bracket", "sell", "0.05", stop_loss="47000", take_profit="52000")
    others = [alice.place(price="49000"), alice.place("sell", "1", "3700", "ETH/USDT")]
    unfilled = alice.start("bracket", limit_price="45000", stop_loss="44000")
    bobs = stop(bob)

    sale = close(alice)
    assert sale["confirmation"] == "CLOSE 0.84 BTC"
    assert set(sale["cancels_first"]) == {each["id"] for each in [*locking, plan]}
    assert alice.read(locking[0])["status"] == "open"
    sale = alice.confirm(sale)
    run(3)

    assert (sale["status"], sale["risk"]["is_exit"]) == ("filled", True)
    assert alice.wallet("BTC") == ("0", "0", "0")
    assert [alice.read(each)["status"] for each in locking + others] == ["canceled"] * 2 + [
        "open"
    ] * 2
    assert [alice.read_plan(each)["status"] for each in (plan, unfilled)] == ["canceled", "working"]
    assert bob.read(bobs)["status"] == "open"


def test_what_the_stop_sells_meanwhile_is_not_sold_again(holder, binance):
    stop(holder)
    sale = close(holder)

    def fill_first(act):
        binance.add_fill(binance.orders[0], "0.03", "47900", fee="0")
        return act()

    binance.script(CANCEL, fill_first)
    sale = holder.confirm(sale)

    assert (sale["quantity"], str(binance.orders[-1].quantity)) == ("0.05", "0.05")
    assert holder.confirm(sale)["id"] == sale["id"]
    assert (len(binance.calls(CREATE)), len(binance.calls(CANCEL))) == (2, 1)


def test_it_sells_no_more_than_the_gate_admitted(holder, binance):
    protecting, buying = stop(holder), holder.place("buy", "0.03", "49000")
    sale = close(holder)
    binance.add_fill(binance.orders[0], "0.03", "47900", fee="0")
    holder.act(protecting, "reconcile")

    def buy_it_back(*arguments):
        binance.add_fill(binance.orders[1], "0.03", fee="0")
        holder.act(buying, "reconcile")
        return real_cancel(*arguments)

    real_cancel = close_send.send_cancel
    with patch.object(close_send, "send_cancel", buy_it_back):
        sale = holder.confirm(sale)

    assert (sale["quantity"], str(binance.orders[-1].quantity)) == ("0.05", "0.05")


def test_an_order_that_filled_whole_is_out_of_the_way(holder, binance):
    holder.place("sell", "0.05", "51000")
    sale = close(holder)

    def fill_first(act):
        binance.add_fill(binance.orders[0], "0.05", fee="0")
        return act()

    binance.script(CANCEL, fill_first)
    assert holder.confirm(sale)["quantity"] == "0.03"
    assert len(binance.calls(CREATE)) == 2


def test_an_unclear_cancel_sells_nothing(holder, binance, track):
    stop(holder)
    binance.answer(CANCEL, HANG_UP)

    sale = holder.confirm(close(holder))
    track(60)

    assert (sale["status"], len(binance.calls(CREATE))) == ("withdrawn", 1)
    assert "did not confirm in time" in sale["last_error"]


def test_a_refused_close_leaves_the_stop(holder, binance, officer):
    protecting, sale = stop(holder), close(holder)
    officer.freeze()

    assert verdict(holder.confirm(sale)) == "global_freeze"
    assert (holder.read(protecting)["status"], binance.calls(CANCEL)) == ("open", [])


def test_an_order_that_the_review_did_not_show_is_never_canceled(holder, binance):
    stop(holder)
    sale = close(holder)
    stop(holder, "0.01")

    assert (holder.confirm(sale)["status"], binance.calls(CANCEL)) == ("withdrawn", [])


def test_of_two_reviews_only_one_sells(holder, binance):
    stop(holder)
    sales = [close(holder), close(holder)]
    statuses = [holder.confirm(sale)["status"] for sale in sales]
    assert (statuses, len(binance.calls(CREATE))) == (["filled", "withdrawn"], 2)


def test_an_unknown_order_in_the_way_is_named(holder, binance):
    binance.act_then(CREATE, HANG_UP)
    stop(holder)
    refused = try_close(holder)
    assert (refusal(refused), "is unknown" in refused.text) == ((409, "wrong_state"), True)


def test_an_approved_close_still_cancels_first(alice, officer):
    protecting = stop(alice)
    officer.limit(trader="alice", approval_above="1000")
    sale = alice.confirm(close(alice))
    assert (sale["status"], alice.read(protecting)["status"]) == ("awaiting_approval", "open")

    assert officer.act(sale, "approve", note="Fine")["status"] == "filled"
    assert alice.read(protecting)["status"] == "canceled"


def test_a_position_that_is_sold_during_the_review_breaks_no_check(holder, binance, caplog):
    protecting = stop(holder, "0.08")

    def sell_it_all(order):
        binance.add_fill(binance.orders[0], "0.08", "47900", fee="0")
        holder.act(protecting, "refresh")

    with patch.object(preview, "check_owns_funds", sell_it_all):
        sale = close(holder)

    assert "The check liquidity failed" not in caplog.text
    assert (holder.confirm(sale)["status"], len(binance.calls(CREATE))) == ("withdrawn", 1)


def test_without_market_orders_it_is_an_ioc_just_below_the_bid(holder, binance, monkeypatch):
    supports = vars(Binance.supports) | {"order_types": ("limit", "stop_limit")}
    monkeypatch.setattr(Binance, "supports", type(Binance.supports)(**supports))
    stop(holder)
    sale = close(holder, key="the-only-close")
    binance.book["BTC/USDT"] = ("49000", "49001")

    assert (sale["limit_price"], sale["time_in_force"]) == ("49490.1", "IOC")
    assert close(holder, key="the-only-close")["id"] == sale["id"]
    assert refusal(holder.try_confirm(sale)) == (409, "price_moved")
    assert binance.calls(CANCEL) == []


@pytest.mark.parametrize("is_a_plan", [False, True])
def test_the_stop_stays_if_another_cancel_fails(holder, binance, run, is_a_plan):
    holder.place("sell", "0.02", "51000")
    holder.start("bracket", "sell", "0.05", stop_loss="48000") if is_a_plan else stop(holder)
    binance.answer(CANCEL, HANG_UP)

    sale = holder.confirm(close(holder))
    run(3)

    assert (sale["status"], "left a stop alone" in sale["last_error"]) == ("withdrawn", True)
    assert ([each.state for each in binance.orders], len(binance.calls(CANCEL))) == (
        ["open"] * 2,
        1,
    )


def test_a_plans_worker_leaves_its_stop_while_the_other_orders_go(holder, binance):
    holder.place("sell", "0.02", "51000")
    plan = holder.start("bracket", "sell", "0.05", stop_loss="48000")
    sale, cancel, seen = close(holder), close_send._cancel, []

    def with_a_worker(*arguments):
        runner.advance(uuid.UUID(plan["id"]))
        seen.append(binance.orders[1].state)
        return cancel(*arguments)

    with patch.object(close_send, "_cancel", with_a_worker):
        assert holder.confirm(sale)["status"] == "filled"
    assert seen == ["open", "open"]


def test_kraken_clears_as_many_orders_as_its_limits_leave_time_for(connect, no_pacing, clock):
    with closing(FakeKraken()) as kraken:
        kraken.balances["BTC"] = "0.08"
        desk = connect(kraken)
        orders = [desk.place("sell", "0.01", str(51_000 + n)) for n in range(4)] + [
            stop(desk, "0.01")
        ]
        clock.advance(60)
        for each in orders:
            desk.act(each, "refresh")
        assert "cancels 4 at most" in try_close(desk).text
        desk.cancel(orders[0])
        clock.advance(60)

        assert desk.confirm(close(desk))["exchange_order_id"] == kraken.orders[-1].id
        assert kraken.over_limit == []


def test_a_position_that_has_grown_keeps_its_stop(holder, binance):
    stop(holder)
    sale = close(holder)
    holder.act(holder.place(), "reconcile")

    sale = holder.confirm(sale)

    assert (sale["status"], binance.calls(CANCEL)) == ("withdrawn", [])
    assert "position has changed" in sale["last_error"]


def test_a_position_that_has_shrunk_is_not_made_up_with_the_houses_coins(shared, no_pacing):
    shared.act(shared.place(quantity="0.05"), "reconcile")
    sale = close(shared)
    shared.place("sell", "0.03")
    assert shared.confirm(sale)["status"] == "withdrawn"


def test_a_bracket_that_was_paid_for_in_the_asset_keeps_its_stop(alice, officer, run):
    officer.pin("0.05", "0.05001", "ETH/BTC")
    plan = alice.start("bracket", "buy", "1", symbol="ETH/BTC", stop_loss="0.049")
    run(2)
    assert close(alice)["cancels_first"] == []
    assert alice.confirm(close(alice))["status"] == "filled"
    assert alice.read_plan(plan)["status"] == "working"


def test_an_entry_that_it_cancels_is_no_self_trade(holder, binance, run):
    holder.start("bracket", "buy", "0.05", limit_price="49990", stop_loss="49000")
    binance.add_fill(binance.orders[0], "0.01", fee="0")
    run(25)
    assert holder.confirm(close(holder))["status"] == "filled"


def test_it_says_what_it_does_not_sell(holder, binance, signed_in):
    binance.add_order("BTC/USDT", "sell", "0.05", "60000")
    sale = close(holder)
    assert (sale["quantity"], sale["warnings"][0][:32]) == (
        "0.03",
        "0.05 BTC of the position stays, ",
    )
    holder.confirm(sale)
    assert "left 0.05 BTC unsold" in signed_in(holder).get(f"/orders/{sale['id']}/").text
