"""The officers' home page, and a trader's limits."""

import re

import pytest
from django.contrib.auth.models import Group

from riskguard.models import Freeze
from tests.support.desk import verdict
from tests.support.exchange import CREATE, HANG_UP


def words(html):
    return " ".join(re.sub("<[^>]+>", " ", html).split())


def section(client, name):
    return words(client.get("/admin/").text.split(f'id="{name}"')[1].split("</section>")[0])


def test_the_home_page_shows_what_needs_an_officer(alice, live, bob, officer, office, binance):
    assert "Nobody has used 80%" in section(office, "near")
    officer.limit(trader="bob", max_daily_value="631.25")
    officer.limit(symbol="BTC/USDT", max_orders_per_day=2)
    bob.place()
    alice.place(price="49000")
    bob.place(quantity="0.2")
    binance.answer(CREATE, HANG_UP)
    live.place()

    near = section(office, "near")
    assert "cap in BTC/USDT practice, paper Orders a day 2 of 2 100%" in near
    assert "bob practice, paper Value a day 505 of 631.25 80%" in near
    assert "alice" not in near
    assert "Order value limit" in section(office, "refusals")
    assert "BUY 0.01 BTC/USDT at market alice on main" in section(office, "unknown")
    gaps = section(office, "gaps")
    for gap in ("Alerts go nowhere", "crypto has no cap", "no limit on: quantity of one order"):
        assert gap in gaps


def test_an_officer_freezes_and_lifts_from_the_home_page(alice, office):
    office.post("/admin/", {"trader": alice.user.pk, "level": "halt", "reason": ""})
    assert not Freeze.objects.exists()
    office.post("/admin/", {"trader": alice.user.pk, "level": "halt", "reason": "Too keen"})
    assert "Trading is frozen for alice Too keen" in section(office, "freezes")

    lift = f"/admin/lift/{Freeze.objects.get().pk}/"
    office.get(lift)
    office.post(lift, {"answer": " "})
    assert verdict(alice.preview()) == "trading_frozen"
    office.post(lift, {"answer": "Spoken to"})
    assert verdict(alice.preview()) == "allowed"


@pytest.mark.parametrize("path", ["/admin/", "/admin/try/", "/admin/checks/", "/admin/lift/1/"])
def test_a_superuser_who_is_no_officer_cannot_use_the_office(desk_for, signed_in, path):
    client = signed_in(desk_for("root", "trader", superuser=True))
    assert client.post(path, {"level": "halt", "reason": "x", "answer": "x"}).status_code == 403


def test_a_trader_sees_each_limit_its_source_and_its_use(alice, bob, officer, signed_in, clock):
    officer.limit(trader="alice", max_orders_per_day=7)
    officer.limit(trader="alice", max_order_value="9000", expires_at=clock.after(60))
    officer.limit(symbol="BTC/USDT", max_daily_value="3000")
    officer.limit(trader="bob", symbol="BTC/USDT", max_open_orders=1)
    alice.place()
    bob.place()

    page = words(signed_in(alice).get("/limits/").text)

    for line in (
        "Value of one order 9,000 USD The exception for alice, until 12:01:00",
        "Value a day 100,000 USD 505 The profile practice",
        "Orders a day 7 1 The limits for alice",
        "Value a day 3,000 USD 1,010 The firm&#x27;s cap in BTC/USDT",
    ):
        assert line in page
    assert "bob" not in page


def test_a_loss_over_its_limit_shows_on_the_home_and_limits_pages(
    cash_only, alice, officer, office, signed_in
):
    officer.limit(trader="alice", max_daily_loss="100", max_position_value="4000")
    alice.place(quantity="0.07")
    officer.pin("45750", "45760")

    near, page = section(office, "near"), words(signed_in(alice).get("/limits/").text)

    assert "alice practice, paper Loss a day 301 of 100 301%" in near
    assert "Position in one asset 3,202.50 of 4,000 80%" in near
    assert "Loss a day 100 USD 301 The limits for alice" in page
    assert "Position in one asset 4,000 USD 3,202.50" in page


def test_a_tight_exception_rates_and_exits_by_token_show_when_near(alice, officer, office, clock):
    ends = {"expires_at": clock.after(600)}
    officer.limit(trader="alice", symbol="BTC/USDT", max_daily_value="1100", **ends)
    officer.limit(max_orders_per_minute=2, max_daily_exit_value="600")
    alice.place()
    alice.place("sell")

    near = section(office, "near")

    assert "alice in BTC/USDT practice, paper Value a day 1,009.90 of 1,100 91%" in near
    assert "Orders a minute 2 of 2 100%" in near
    assert "Exits by token, value a day 504.90 of 600 84%" in near


def test_prices_that_fail_for_two_minutes_name_the_account(live, binance, officer, office, clock):
    binance.balances = {"USDT": "5000"}
    live.place()
    officer.limit("crypto", trader="alice", max_daily_loss="100")
    live.get("/positions")
    assert "No current price" not in office.get("/desk/").text

    clock.advance(120)

    health = words(office.get("/desk/").text.split('id="health-main"')[1].split("</tr>")[0])
    assert "Needs attention No current price for BTC." in health
    assert "main : No current price for BTC." in section(office, "unknown")
    assert "Loss a day Not known, of 100" in section(office, "near")


def save_limit(office, **typed):
    page = office.post(
        "/admin/riskguard/limit/add/", {"profile": "practice", "reason": "x", **typed}, follow=True
    )
    return " ".join(map(str, page.context["messages"]))


def test_now_in_force_names_an_exception_that_still_holds(alice, officer, office, clock):
    scope = {"trader": "alice", "connection_id": "demo", "symbol": "BTC/USDT"}
    officer.limit(max_order_value="9000", expires_at=clock.after(3600), **scope)

    said = save_limit(office, trader=alice.user.pk, max_order_value="1000")

    assert "Now in force for alice: max order value 1,000;" in said
    assert (
        "But for alice in BTC/USDT on demo until 2026-03-10 13:00 UTC: max order value 9,000."
        in said
    )
    [override] = officer.limit(trader="alice", max_order_value="900")["overrides"]
    assert (override["symbol"], override["limits"]["max_order_value"]) == ("BTC/USDT", "9000")
    assert verdict(alice.preview(quantity="0.15")) == "allowed"


def test_now_in_force_for_a_group_is_of_its_members(alice, bob, desk_for, officer, office):
    group = Group.objects.create(name="Juniors")
    group.user_set.add(alice.user, bob.user)
    officer.limit(trader="bob", max_order_value="7000")
    officer.limit(trader=desk_for("carol").user.username, max_order_value="8000")

    said = save_limit(office, group=group.pk, max_order_value="1000")

    assert "for a member of Juniors with no other rows: max order value 1,000;" in said
    assert ("But for bob: max order value 7,000." in said, "carol" in said) == (True, False)
