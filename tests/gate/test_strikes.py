from riskguard.models import Decision
from tests.support.desk import verdict

TOO_LARGE = {"quantity": "0.2"}


def test_the_third_strike_in_five_minutes_freezes_that_trader_in_that_mode(alice, live, bob, clock):
    orders = []
    for _ in range(3):
        orders.append(alice.place(**TOO_LARGE))
        clock.advance(149)

    assert set(map(verdict, orders)) == {"order_value_limit"}
    assert ["now frozen" in order["risk"]["message"] for order in orders] == [False, False, True]
    assert (alice.status()["frozen_reason"], live.status()["is_frozen"]) == ("auto_freeze", False)
    assert [verdict(desk.place()) for desk in (alice, live, bob)] == [
        "trading_frozen",
        "allowed",
        "allowed",
    ]


def test_a_strike_exactly_five_minutes_old_no_longer_counts(alice, clock):
    for _ in range(5):
        alice.place(**TOO_LARGE)
        clock.advance(150)
    assert not alice.status()["is_frozen"]


def test_previews_repeats_and_other_refusals_earn_no_strike(alice):
    order = alice.place(**TOO_LARGE)
    for _ in range(3):
        alice.confirm(order)
        alice.preview(**TOO_LARGE)
        # It is also too large, but an earlier check gives the verdict.
        assert verdict(alice.post("/orders", **alice.terms(**TOO_LARGE))) == "confirmation_required"
    assert alice.status()["strikes"] == Decision.objects.filter(strike=True).count() == 1


def test_lifting_the_freeze_clears_the_strikes(alice, officer):
    for _ in range(3):
        alice.place(**TOO_LARGE)
    [frozen] = officer.get("/risk/freezes")
    officer.ok("DELETE", f"/risk/freezes/{frozen['id']}")

    alice.place(**TOO_LARGE)

    assert (frozen["mode"], alice.status()["strikes"]) == ("paper", 1)
    assert verdict(alice.place()) == "allowed"


def test_an_officer_can_turn_the_automatic_freeze_off(alice, officer):
    officer.limit(trader="alice", auto_freeze=False)
    for _ in range(4):
        alice.place(**TOO_LARGE)
    assert verdict(alice.place()) == "allowed"
