"""A plan's review, and the gate's view of a plan and of its children."""

import pytest

from riskguard.models import Profile, Strike
from riskguard.usage.verify import discrepancies
from tests.plans.steps import EXITS, ICEBERG, TWAP, alerts, children
from tests.support.desk import at_once, refusal, verdict
from tests.support.exchange import CREATE


def test_the_review_says_what_will_happen_and_what_is_at_stake(live, binance):
    plan = live.plan(quantity="0.05", limit_price="49900", **EXITS)

    assert (plan["status"], plan["confirmation"]) == ("preview", "BRACKET BUY 0.05 BTC ON MAIN")
    figures = (plan["most_spent"], plan["loss_at_stop"], plan["gain_at_target"])
    assert figures == ("2495", "45", "105")
    assert "the stop rests at the venue, and works while Sibyl is down" in plan["summary"][-1]
    assert (binance.calls(CREATE), live.used_today()) == ([], (0, "0"))


@pytest.mark.parametrize(
    ("kind", "side", "terms", "code", "words"),
    [
        ("bracket", "buy", {}, "invalid_input", "needs a take-profit"),
        ("bracket", "buy", EXITS | {"trail_percent": "1"}, "invalid_input", "not both"),
        ("bracket", "buy", {"take_profit": "50000"}, "invalid_input", "above the entry"),
        ("bracket", "buy", {"stop_loss": "49995"}, "trigger_would_fire", "the bid is 49,990"),
        ("bracket", "buy", {"stop_loss": "49000.001"}, "invalid_step", "49,000.00 or 49,000.01"),
        ("bracket", "buy", {"stop_loss": "400"}, "below_minimum", "Use 0.01278 BTC or more"),
        ("bracket", "buy", EXITS | {"slices": 3}, "invalid_input", "takes no number of slices"),
        ("bracket", "sell", EXITS | {"limit_price": "5"}, "invalid_input", "has no entry"),
        ("bracket", "sell", EXITS | {"quantity": "1"}, "insufficient_funds", "Up to 0.84 BTC"),
        ("twap", "buy", {"slices": 3}, "invalid_input", "needs a duration"),
        ("twap", "buy", TWAP | {"duration_seconds": 86_401}, "invalid_input", "to a day"),
        ("twap", "buy", TWAP | {"slices": 31}, "invalid_input", "from 2 to 30 slices"),
        ("twap", "buy", TWAP | {"quantity": "0.0004"}, "below_minimum", "4 slices or fewer"),
        ("twap", "buy", TWAP | {"quantity": "0.6"}, "insufficient_funds", "24,850 is free"),
        ("iceberg", "buy", {"visible_quantity": "0.001"}, "invalid_input", "needs a limit price"),
        ("iceberg", "buy", ICEBERG, "invalid_input", "Show less than the whole"),
        ("iceberg", "buy", ICEBERG | {"visible_quantity": "0.00005"}, "below_minimum", "0.00011"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_with_the_cause(alice, kind, side, terms, code, words):
    response = alice.try_plan(kind, side, **terms)
    assert refusal(response) == (422, code)
    assert words in response.json()["detail"]


def test_a_key_has_one_plan_and_a_plan_starts_once(alice, clock):
    terms = {"idempotency_key": "the-same-key", "quantity": "0.06", **TWAP}
    plan = alice.plan("twap", **terms)
    assert alice.plan("twap", **terms)["id"] == plan["id"]
    assert refusal(alice.try_plan("twap", **terms | {"slices": 5})) == (409, "key_reused")
    wrong = alice.try_on_plan(plan, "confirm", confirmation="BUY 0.06 BTC")
    assert refusal(wrong) == (400, "wrong_phrase")

    assert {each["status"] for each in at_once([lambda: alice.confirm_plan(plan)] * 5)} == {
        "working"
    }
    assert (len(alice.read_plan(plan)["orders"]), alice.used_today()) == (1, (1, "3030"))


def test_a_review_lapses(alice, clock):
    plan = alice.plan(**EXITS)
    clock.advance(60)
    late = alice.try_on_plan(plan, "confirm", confirmation=plan["confirmation"])
    assert (refusal(late), alice.read_plan(plan)["status"]) == ((409, "lapsed"), "lapsed")


def test_the_total_counts_against_the_day_and_the_largest_child_against_one_order(alice, officer):
    assert verdict(alice.plan("twap", "buy", "0.4", **TWAP)) == "allowed"
    refused = alice.plan("twap", "buy", "0.4", **TWAP | {"slices": 2})["risk"]
    assert refused["message"].startswith("This plan's largest order is worth 10,100 USD")
    officer.limit(max_daily_value="20000")
    blocked = alice.start("twap", "buy", "0.4", **TWAP)
    assert (blocked["status"], verdict(blocked), blocked["orders"]) == (
        "blocked",
        "daily_value_limit",
        [],
    )


def test_its_children_are_outside_the_traders_counts(alice, officer, run):
    officer.limit(max_orders_per_minute=2, max_orders_per_day=2, max_open_orders=2)
    plan = alice.start("twap", "buy", "0.06", **TWAP)
    run(35)

    assert len(alice.read_plan(plan)["orders"]) == 4
    assert verdict(alice.place(price="49000")) == "allowed"
    assert verdict(alice.preview(price="48000")) == "open_order_limit"
    assert (alice.used_today(), discrepancies()) == ((2, "3520"), [])


def test_what_it_has_yet_to_buy_counts_against_the_position_limit(alice, officer, cash_only):
    officer.limit(max_position_value="3000")
    alice.start("iceberg", "buy", "0.05", **ICEBERG)
    assert verdict(alice.preview(quantity="0.011", price="49000")) == "position_limit"
    assert verdict(alice.preview(quantity="0.01", price="49000")) == "allowed"


def test_the_same_plan_again_is_a_duplicate(alice):
    alice.start(**EXITS)
    assert verdict(alice.plan(**EXITS)) == "duplicate_order"


def test_an_entry_is_not_sent_if_its_stop_could_never_be_placed(alice, officer):
    officer.limit(max_order_value="510")
    plan = alice.start(take_profit="52000", stop_loss="49000")
    assert (plan["status"], plan["orders"]) == ("blocked", [])
    assert plan["detail"].startswith("Its take-profit would be refused. This order is worth 520")
    assert not Strike.objects.exists()


def test_a_brackets_exits_are_outside_a_tokens_daily_exits(alice, officer, run):
    officer.limit(max_daily_exit_value="100")
    assert verdict(alice.plan("twap", "sell", "0.8", **TWAP)) == "order_value_limit"
    plan = alice.start("bracket", "sell", "0.8", **EXITS)
    officer.pin("52000", "52010")
    run()
    assert alice.read_plan(plan)["status"] == "completed"


def test_two_plans_cannot_protect_the_same_coins(alice):
    alice.start("twap", "sell", "0.6", **TWAP)
    detail = alice.try_plan("bracket", "sell", "0.3", **EXITS).json()["detail"]
    assert detail.endswith("already sell 0.5. Up to 0.24 BTC would pass.")


def test_a_large_plan_waits_for_another_officer(alice, officer, bob):
    officer.limit(approval_above="2000")
    plan = alice.start("twap", "buy", "0.06", **TWAP)
    assert (plan["status"], plan["orders"]) == ("awaiting_approval", [])
    assert (alerts()[-1], alice.used_today()) == ("A plan of alice's waits for approval", (0, "0"))
    assert refusal(bob.try_on_plan(plan, "approve", note="Fine"))[0] == 403

    for _ in range(2):
        approved = officer.on_plan(plan, "approve", note="Fine")
    assert (approved["approver"], children(approved)) == ("officer", [("slice", "filled")])


@pytest.mark.parametrize("who", ["alice", "officer"])
def test_a_declined_plan_sends_nothing(alice, officer, who):
    officer.limit(approval_above="100")
    plan = alice.start(**EXITS)
    declined = {"alice": alice, "officer": officer}[who].on_plan(plan, "decline", note="No")
    assert (declined["status"], declined["orders"]) == ("canceled", [])
    assert refusal(officer.try_on_plan(plan, "approve", note="Yes")) == (409, "wrong_state")


def test_the_loss_limit_pauses_a_plan_with_an_alert_and_no_strike(alice, officer, run):
    plan = alice.start("twap", "buy", "0.06", **TWAP)
    Profile.objects.update(max_daily_loss=100)
    officer.pin("49000", "49010")
    run(14)

    plan = alice.read_plan(plan)
    assert (plan["status"], len(plan["orders"])) == ("paused", 1)
    assert "Today's loss is" in plan["detail"]
    assert (alerts()[-1], Strike.objects.count()) == ("A plan of alice's on demo is paused", 0)


def test_a_plan_is_seen_and_announced_only_to_those_who_may_see_its_orders(alice, bob, officer):
    cursor = alice.get("/events")["cursor"]
    plan = alice.start(**EXITS)

    assert refusal(bob.request("GET", f"/plans/{plan['id']}")) == (404, "not_found")
    assert [desk.get("/plans")["count"] for desk in (alice, bob, officer)] == [1, 0, 1]
    assert bob.get(f"/events?after={cursor}")["items"] == []
    told = alice.get(f"/events?after={cursor}&types=plan.updated")["items"]
    assert (told[0]["data"]["status"], told[-1]["data"]) == ("preview", plan)


@pytest.mark.parametrize(
    "exits", [{"stop_loss": "1000", "take_profit": "49990.01"}, {"trail_percent": "50"}]
)
def test_a_bracket_on_a_holding_is_valued_at_its_best_exit(alice, officer, exits):
    officer.limit(approval_above="39000")

    assert alice.start("bracket", "sell", "0.8", **exits)["status"] == "awaiting_approval"


def test_an_entry_is_refused_if_other_sells_would_claim_what_it_buys(shared):
    shared.place("sell", "0.05", price="52000")

    assert shared.try_plan(**EXITS).json()["code"] == "insufficient_funds"


def test_only_what_an_entry_can_still_buy_counts_towards_the_position(
    connect, binance, officer, run
):
    binance.balances["BTC"] = "0"
    live = connect(binance)
    officer.limit("crypto", max_position_value="3000")
    plan = live.start(quantity="0.05", limit_price="49900", **EXITS)
    binance.fill("0.001")
    assert not live.preview(quantity="0.02", price="49000")["risk"]["allowed"]

    live.cancel(plan["orders"][0])
    run(30, step=3)

    assert live.preview(quantity="0.02", price="49000")["risk"]["allowed"]


def test_no_other_order_can_take_a_childs_key(alice):
    plan = alice.start(limit_price="49900", **EXITS)

    response = alice.try_preview(idempotency_key=f"plan:{plan['id']}:2")

    assert response.json()["code"] == "invalid_input"
