"""The officers' home page, and a trader's limits."""

import re

import pytest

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
    assert "order_value_limit" in section(office, "refusals")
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
