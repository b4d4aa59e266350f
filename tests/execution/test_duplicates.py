"""Which orders of Sibyl's own repeat an earlier one."""

import pytest

from tests.support.desk import verdict
from tests.support.exchange import CREATE

SOL = {"symbol": "SOL/USDT"}


def test_an_order_that_waits_for_approval_counts_as_placed(live, officer, binance, clock):
    officer.limit("crypto", trader="alice", approval_above="100")
    first = live.place()
    assert verdict(live.place()) == "duplicate_order"
    clock.advance(120)
    assert "already waiting for approval" in live.place()["risk"]["message"]
    assert live.place(quantity="0.02")["status"] == "awaiting_approval"

    assert officer.act(first, "approve", note="Yes")["status"] == "filled"
    assert (verdict(live.preview()), len(binance.orders)) == ("duplicate_order", 1)


def test_an_order_that_was_withdrawn_from_approval_does_not(live, officer):
    officer.limit("crypto", trader="alice", approval_above="100")
    live.act(live.place(), "decline")
    assert live.place()["status"] == "awaiting_approval"


@pytest.mark.parametrize("other", [{"time_in_force": "IOC"}, {"post_only": True}])
def test_another_time_in_force_is_no_duplicate(live, other):
    live.place(price="49000")
    assert [verdict(live.place(price="49000", **other)) for _ in range(2)] == [
        "allowed",
        "duplicate_order",
    ]


def test_an_order_that_the_venue_rejected_is_no_duplicate(live, binance):
    assert live.place(price="50000", post_only=True)["status"] == "rejected"
    assert live.place(price="50000", time_in_force="IOC")["status"] == "filled"

    binance.answer(CREATE, binance.rejections["funds"])
    assert [live.place()["status"] for _ in range(3)] == ["rejected", "filled", "blocked"]


def test_a_price_can_be_moved_and_moved_back(alice):
    order = alice.place("buy", "1", "160", **SOL)
    for price in ("161", "160", "161"):
        order = alice.confirm(alice.change(order, limit_price=price))
        assert order["status"] == "open"
    assert alice.status()["strikes"] == 0


def test_a_replacement_can_still_repeat_another_order(alice):
    alice.place("buy", "1", "160", **SOL)
    other = alice.place("buy", "1", "161", **SOL)
    assert verdict(alice.change(other, limit_price="160")) == "duplicate_order"


def test_on_a_gate_only_account_a_released_order_still_counts(program):
    program.post(f"/risk/decisions/{program.check()['id']}/release")
    assert verdict(program.check()) == "duplicate_order"
