from functools import partial

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from riskguard.models import Decision, Freeze, Limit, Profile
from sibyl.core.models import AuditEvent
from sibyl.core.usage_sql import running_sums_at
from tests.support.desk import at_once, refusal, verdict
from tests.support.exchange import CREATE
from tests.venues.fake_binance import error


def test_a_new_database_has_safe_limits(live, alice):
    common = {
        "max_order_value": "5000",
        "max_orders_per_minute": 10,
        "max_orders_per_second": 9,
        "max_open_orders": 50,
        "duplicate_window_seconds": 30,
        "require_confirmation": True,
    }
    crypto = common | {"max_daily_value": "20000", "max_orders_per_day": 20}
    practice = common | {"max_daily_value": "100000", "max_orders_per_day": 200}
    assert crypto.items() <= live.status()["limits"].items()
    assert practice.items() <= alice.status()["limits"].items()


def test_a_market_order_over_the_value_cap_is_blocked(live, binance):
    preview = live.preview("buy", "0.1")
    assert (preview["status"], verdict(preview)) == ("preview", "order_value_limit")

    order = live.confirm(preview)

    assert (order["status"], verdict(order)) == ("blocked", "order_value_limit")
    assert "worth 5,050 USD; your limit is 5,000 USD" in order["risk"]["message"]
    assert (binance.calls(CREATE), live.used_today()) == ([], (0, "0"))


def test_a_decision_keeps_what_it_was_judged_on(alice):
    alice.place()
    decision = Decision.objects.get()
    assert (decision.allowed, decision.value, decision.facts["rate"]) == (True, 505, "1")
    assert decision.facts["prices"]["ask"] == "50000"
    assert decision.facts["budgets"][0]["limits"]["max_order_value"] == "5000"
    ran = [{"name": check["name"], "order": check["order"]} for check in decision.checks]
    assert ran == alice.get("/risk/checks")


def test_20_different_orders_racing_for_the_last_daily_slot_admit_one(
    live, officer, binance, no_pacing
):
    officer.limit("crypto", trader="alice", max_orders_per_day=2)
    live.place()
    previews = [live.preview("buy", "0.01", str(49_000 + n)) for n in range(20)]

    orders = at_once([partial(live.confirm, preview) for preview in previews])

    assert sorted(map(verdict, orders)) == ["allowed"] + ["daily_order_limit"] * 19
    assert len(binance.calls(CREATE)) == 2


def test_two_traders_never_both_take_the_firms_last_room(alice, bob, officer, no_pacing):
    officer.limit(max_daily_value="1515")
    jobs = [partial(desk.confirm, desk.preview()) for desk in (alice, bob) * 8]
    assert [verdict(order) for order in at_once(jobs)].count("allowed") == 3


def test_the_checks_run_again_at_confirmation(alice, officer):
    previews = [alice.preview() for _ in range(3)]
    officer.pin("50500", "50500.01")
    assert verdict(alice.confirm(previews[0])) == "price_moved"
    officer.pin("49990", "50000")
    officer.limit(trader="alice", max_order_value="504")
    assert verdict(alice.confirm(previews[1])) == "order_value_limit"
    officer.freeze()
    assert verdict(alice.confirm(previews[2])) == "global_freeze"


def test_a_blocked_order_stays_blocked(alice, officer):
    frozen = officer.freeze()
    order = alice.place()
    officer.ok("DELETE", f"/risk/freezes/{frozen['id']}")
    assert alice.confirm(order)["status"] == "blocked"


def test_a_one_step_order_needs_an_officers_waiver(alice, bob, officer):
    officer.limit(trader="alice", require_confirmation=False)
    assert alice.post("/orders", **alice.terms())["status"] == "filled"
    assert verdict(bob.post("/orders", **bob.terms())) == "confirmation_required"


def test_windows_count_only_admitted_orders_and_slide(alice, officer, clock):
    officer.limit(trader="alice", auto_freeze=False)
    verdicts = [verdict(alice.place(quantity=f"0.001{n:02}")) for n in range(11)]
    assert verdicts == ["allowed"] * 9 + ["per_second_rate_exceeded"] * 2
    clock.advance(1)
    assert verdict(alice.place(quantity="0.00100")) == "duplicate_order"
    assert verdict(alice.place()) == "allowed"
    clock.advance(58)
    assert verdict(alice.place()) == "rate_limit"
    clock.advance(1)
    assert verdict(alice.place()) == "allowed"


def test_a_duplicate_window_may_be_longer_than_a_minute(alice, officer, clock):
    officer.limit(trader="alice", duplicate_window_seconds=600)
    alice.place()
    clock.advance(599)
    assert verdict(alice.place()) == "duplicate_order"


def test_open_orders_count_until_they_end(alice, officer):
    officer.limit(trader="alice", max_open_orders=1)
    resting = alice.place(price="49000")
    assert verdict(alice.place(price="48000")) == "open_order_limit"
    alice.cancel(resting)
    assert verdict(alice.place(price="48000")) == "allowed"


def test_a_new_day_starts_at_midnight_utc(alice, clock):
    alice.place()
    clock.advance(hours=12, seconds=-1)
    assert alice.used_today() == (1, "505")
    clock.advance(1)
    assert alice.used_today() == (0, "0")


def test_moving_the_start_of_the_day_forgets_no_order(alice):
    alice.place()
    Profile.objects.update(day_starts_at="09:00")
    alice.place(quantity="0.02")
    assert alice.used_today() == (2, "1515")


def test_orders_count_where_a_clock_change_moves_the_days_start_past_midnight(alice, clock):
    # On 28 March 2026, Nuuk's clocks go from 23:00 to midnight. This is ten minutes later.
    Profile.objects.update(time_zone="America/Nuuk", day_starts_at="23:30")
    clock.advance(days=18, hours=13, minutes=10)
    alice.place()
    assert alice.used_today() == (1, "505")


def test_a_rejection_refunds_the_day_that_was_charged_but_not_the_rate(
    live, officer, binance, clock
):
    officer.limit("crypto", trader="alice", max_orders_per_minute=2)
    clock.advance(hours=12, seconds=-1)
    binance.script(CREATE, lambda act: clock.advance(2) or error(-1013, "Filter failure"))

    assert live.place()["status"] == "rejected"
    live.place(quantity="0.02")

    assert live.used_today() == (1, "1010")
    assert verdict(live.place(quantity="0.03")) == "rate_limit"


def test_practice_never_spends_a_live_budget_even_under_one_profile(live, alice):
    Profile.objects.get(pk="crypto").assignments.update(profile="practice")
    alice.place()
    assert (alice.used_today(), live.used_today()) == ((1, "505"), (0, "0"))


def test_a_cap_counts_the_orders_from_before_it_was_set(alice, bob, officer):
    alice.place()
    officer.limit(symbol="btcusdt", max_orders_per_day=1)
    assert verdict(bob.place()) == "daily_order_limit"
    assert verdict(bob.place("buy", "1", symbol="SOL/USDT")) == "allowed"


def test_a_group_row_is_for_each_member_and_a_group_cap_for_all_together(alice, bob, officer):
    Group.objects.create(name="Juniors").user_set.add(alice.user, bob.user)
    officer.limit(group="juniors", max_orders_per_day=2)
    officer.limit(group="juniors", connection_id="demo", max_orders_per_day=3)

    assert [verdict(alice.place(quantity=q)) for q in ("0.01", "0.02", "0.03")][1:] == [
        "allowed",
        "daily_order_limit",
    ]
    assert verdict(bob.place()) == "allowed"
    assert "the cap for the group Juniors on demo" in bob.place(quantity="0.02")["risk"]["message"]


def test_an_exception_ends_by_itself_and_lifts_no_cap(alice, officer, clock):
    officer.limit(max_order_value="8000")
    row = officer.limit(trader="alice", max_order_value="9000", expires_at=clock.after(60))

    assert (row["kind"], row["in_force"]["max_order_value"]) == ("exception", "8000")
    assert verdict(alice.preview(quantity="0.15")) == "allowed"
    assert verdict(alice.preview(quantity="0.16")) == "order_value_limit"
    clock.advance(60)
    assert verdict(alice.preview(quantity="0.15")) == "order_value_limit"


def test_posting_a_scope_again_replaces_its_row_and_each_change_is_kept(alice, officer):
    first = officer.limit(trader="alice", max_order_value="100", max_open_orders=1)
    second = officer.limit(trader="Alice", max_order_value="200", reason="Trusted")

    assert [row["id"] for row in officer.get("/risk/limits")] == [first["id"]] == [second["id"]]
    assert alice.status()["limits"]["max_open_orders"] == 50
    officer.ok("DELETE", f"/risk/limits/{first['id']}?reason=Done")
    assert alice.status()["limits"]["max_order_value"] == "5000"
    assert [
        (e.actor, e.before.get("max_order_value"), e.after.get("max_order_value"), e.reason)
        for e in AuditEvent.objects.filter(kind="limit_changed").order_by("id")
    ] == [
        ("officer", None, "100", ""),
        ("officer", "100", "200", "Trusted"),
        ("officer", "200", None, "Done"),
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"max_order_value": "-1"},
        {"max_order_value": "NaN"},
        {"max_open_orders": -1},
        {"max_open_orders": 1.5},
        {"max_open_orders": 10**30},
        {"max_order_value": None},
        {"max_ordr_value": "1"},
        {"profile": "nope"},
        {"trader": "nobody"},
        {"trader": ""},
        {"group": "nobody"},
        {"symbol": "/"},
        {"trader": "alice", "expires_at": "2020-01-01T00:00:00Z"},
        {"profile": "crypto", "connection_id": "demo"},
    ],
)
def test_a_bad_limit_is_refused_and_stores_nothing(alice, officer, fields):
    body = {"profile": "practice", "max_order_value": "1"} | fields
    assert officer.request("POST", "/risk/limits", body).status_code == 422
    assert not Limit.objects.exists()


def test_the_only_officer_may_loosen_their_own_limits_and_lift_their_own_freeze(desk_for):
    owner = desk_for("owner", "trader", "officer")
    assert owner.limit(trader="owner", max_order_value="9000")["kind"] == "trader"
    frozen = owner.freeze(trader="owner")
    assert owner.ok("DELETE", f"/risk/freezes/{frozen['id']}")["lifted_at"]


def test_with_another_officer_nobody_does_either(desk_for, officer):
    owner = desk_for("owner", "trader", "officer")
    tight = owner.limit(trader="owner", max_order_value="100")
    frozen = owner.freeze(trader="owner")

    looser = {"profile": "practice", "trader": "owner", "max_order_value": "101"}
    assert refusal(owner.request("POST", "/risk/limits", looser)) == (403, "own_limits")
    assert refusal(owner.request("DELETE", f"/risk/limits/{tight['id']}")) == (403, "own_limits")
    assert refusal(owner.request("DELETE", f"/risk/freezes/{frozen['id']}")) == (403, "own_freeze")
    assert owner.status()["limits"]["max_order_value"] == "100"
    assert officer.post("/risk/limits", **looser)["max_order_value"] == "101"


def test_a_freeze_shows_in_the_status_of_whom_it_covers(alice, bob, officer, clock):
    alice.place(quantity="0.02")
    officer.freeze("Too keen", trader="alice", level="reduce_only")

    status = officer.get("/risk/status?connection_id=demo&trader=alice")
    frozen = [status[key] for key in ("is_frozen", "frozen_by", "frozen_reason", "frozen_at")]
    assert frozen == [True, "officer", "Too keen", clock.after(0)]
    assert not bob.status()["is_frozen"]
    assert [verdict(alice.place(side)) for side in ("buy", "sell")] == ["trading_frozen", "allowed"]


def test_freezing_or_lifting_twice_changes_nothing(officer):
    first, again = officer.freeze("First"), officer.freeze("Again")
    lifted = [officer.ok("DELETE", f"/risk/freezes/{first['id']}") for _ in range(2)]

    assert (first, lifted[0]) == (again, lifted[1])
    assert AuditEvent.objects.filter(kind__in=["frozen", "freeze_lifted"]).count() == 2
    assert officer.get("/risk/freezes") == []


@pytest.mark.parametrize(
    "fields", [{"reason": " "}, {"trader": ""}, {"symbol": ""}, {"level": "soft"}]
)
def test_a_bad_freeze_is_refused(officer, fields):
    assert officer.request("POST", "/risk/freezes", {"reason": "x"} | fields).status_code == 422
    assert not Freeze.objects.exists()


def test_an_order_that_differs_in_any_term_is_no_duplicate(alice, bob, live):
    alice.place("buy", "0.01", "49900")
    others = [
        alice.place("buy", "0.02", "49900"),
        alice.place("buy", "0.01", "49901"),
        alice.place("sell", "0.01", "49900"),
        bob.place("buy", "0.01", "49900"),
        live.place("buy", "0.01", "49900"),
    ]
    assert set(map(verdict, others)) == {"allowed"}
    assert verdict(alice.place("buy", "0.010", "49900.0")) == "duplicate_order"


def test_the_baseline_is_the_last_30_days(alice, clock):
    for _ in range(5):
        alice.place(quantity="0.001")
        clock.advance(days=1)
    assert verdict(alice.preview(quantity="0.01")) == "allowed"
    clock.advance(days=25, seconds=-1)
    assert verdict(alice.preview(quantity="0.01001")) == "anomaly_high"
    clock.advance(1)
    assert verdict(alice.preview(quantity="0.01001")) == "allowed"


def test_a_colleagues_old_orders_are_not_taken_off_the_baseline(alice, bob, clock):
    first, second = sorted([alice, bob], key=lambda desk: desk.user.pk)
    for number in range(3):
        first.place(quantity=f"0.00{number + 1}")
        clock.advance(days=11)
    for _ in range(5):
        second.place(quantity="0.001")
        clock.advance(days=1)
    assert verdict(second.preview(quantity="0.01001")) == "anomaly_high"


def test_the_running_sums_are_the_latest_of_that_trader_profile_and_mode(alice, clock):
    for quantity in ("0.001", "0.002"):
        alice.place(quantity=quantity)
    theirs = {"trader_id": alice.user.pk, "profile_id": "practice", "mode": "paper"}

    assert running_sums_at(theirs, timezone.now())[0] == 2
    # Each of these comes just after them in the index.
    for other in ({"trader_id": alice.user.pk + 1}, {"profile_id": "q"}, {"mode": "test"}):
        assert running_sums_at(theirs | other, timezone.now()) is None


def test_on_an_exchange_the_margin_is_the_free_balance_at_confirmation(live, officer, binance):
    officer.limit("crypto", trader="alice", check_margin=True)
    order = live.preview()
    binance.balances["USDT"] = "504.99"
    assert verdict(live.confirm(order)) == "insufficient_margin"


BY_SIDE = {"filterType": "PERCENT_PRICE_BY_SIDE", "avgPriceMins": 5, "askMultiplierUp": "5"}
BY_SIDE |= {"bidMultiplierUp": "1.2", "bidMultiplierDown": "0.2", "askMultiplierDown": "0.8"}
OF_LAST = {"filterType": "PERCENT_PRICE", "avgPriceMins": 0, "multiplierDown": "0.9"}


@pytest.mark.parametrize(
    ("band", "side", "inside", "outside"),
    [(BY_SIDE, "buy", "48000", "48000.01"), (OF_LAST, "buy", "45000", "44999.99")],
)
def test_on_binance_the_circuit_band_is_its_price_band(live, binance, band, side, inside, outside):
    binance.more_filters.append(band)
    assert verdict(live.place(side, price=outside)) == "circuit_breached"
    assert verdict(live.place(side, price=inside)) == "allowed"
    assert verdict(live.place("sell", price="60000")) == "allowed"
