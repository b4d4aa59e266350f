"""The officers' home page, "try these limits", a trader's limits, and `sibyl verify`."""

import io
import re
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command
from django.forms.models import model_to_dict

from orders.models import Fill, Posting
from paper.models import Hold, Wallet
from riskguard.forms import TRIABLE
from riskguard.models import Book, DayTotal, Decision, Freeze, Profile
from tests.support.desk import verdict
from tests.support.exchange import CREATE, HANG_UP


def words(html):
    return " ".join(re.sub("<[^>]+>", " ", html).split())


def section(client, name):
    return words(client.get("/admin/").text.split(f'id="{name}"')[1].split("</section>")[0])


def try_limits(client, **changes):
    current = model_to_dict(Profile.objects.get(pk="practice"), TRIABLE)
    data = {name: value for name, value in current.items() if value not in (None, False)}
    page = client.post("/admin/try/?profile=practice", data | {"days": 30} | changes)
    return page.context["trial"]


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


def test_trying_limits_shows_which_orders_would_have_been_stopped(alice, officer, signed_in, clock):
    alice.place(quantity="0.09")
    clock.advance(days=30)
    office = signed_in(officer)
    for quantity in ("0.01", "0.03", "0.2", "0.02"):
        alice.place(quantity=quantity)

    trial = try_limits(office, max_order_value="1010")

    assert [(decision.quantity, found.reason) for decision, found in trial.stopped] == [
        (Decimal("0.03"), "order_value_limit")
    ]
    assert try_limits(office, max_order_value="20000").would_pass == 1
    assert Profile.objects.get(pk="practice").max_order_value == 5_000


def test_trying_the_same_limits_changes_no_verdict(alice, officer, office, clock):
    officer.limit(trader="alice", max_order_value="9000", expires_at=clock.after(60))
    alice.place(quantity="0.15")
    alice.place("buy", "1", symbol="ETH/BTC")
    clock.advance(60)
    for _ in range(4):
        alice.place("sell", "0.2")
    clock.advance(1)
    officer.ok("DELETE", f"/risk/freezes/{Freeze.objects.get().pk}")
    assert verdict(alice.place()) == "allowed"

    trial = try_limits(office)

    assert not try_limits(office, check_margin=True).stopped
    assert (trial.decisions, trial.stopped, trial.would_pass) == (7, [], 0)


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


@pytest.fixture
def verify(alice, live, officer, clock):
    alice.place()
    alice.place("sell", "0.01", "51000")
    alice.cancel(alice.place(price="49000"))
    live.place()

    def run():
        run.output = io.StringIO()
        call_command("verify", stdout=run.output)

    return run


def test_verify_passes_sound_books(verify):
    verify()
    assert "agree" in verify.output.getvalue()


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (
            lambda: Wallet.objects.filter(asset="BTC").update(total=1),
            "alice has 1 BTC; the fills give 0.85",
        ),
        (lambda: Wallet.objects.all().delete(), "alice has 24850 USDT"),
        (lambda: Hold.objects.update(amount=2), "holds 2 BTC, not 0.01 BTC"),
        (lambda: Hold.objects.update(released_at=None), "still holds 490.49 USDT"),
        (
            lambda: DayTotal.objects.update(value=1),
            "shows 3 orders worth 1; its decisions give 3 worth 1505",
        ),
        (lambda: Book.objects.update(running_orders=9), "Baseline: the sums of alice"),
        (
            lambda: Decision.objects.update(released_at="2026-01-01T00:00Z"),
            "its reservation was given back",
        ),
        (lambda: [m.objects.all().delete() for m in (Posting, Fill)], "no fill is on record"),
        (lambda: Fill.objects.update(quantity=5), "its fills add up to 5"),
    ],
)
def test_verify_names_what_is_off(verify, damage, named):
    damage()
    with pytest.raises(CommandError):
        verify()
    assert named in verify.output.getvalue()
