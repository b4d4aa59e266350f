"""The admin's page “Try these limits”."""

import io
import re
from decimal import Decimal
from html import unescape

import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.forms.models import model_to_dict

from riskguard.admin.forms import TRIABLE
from riskguard.models import Freeze, Limit, Profile
from sibyl.access.backoffice import admin_url
from tests.support.desk import verdict
from tests.support.forms import OpenForm


def try_limits(client, **changes):
    current = model_to_dict(Profile.objects.get(pk="practice"), TRIABLE)
    data = {name: value for name, value in current.items() if value not in (None, False)}
    page = client.post("/admin/try/?profile=practice", data | {"days": 30} | changes)
    return page.context["trial"]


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
    alice.place("buy", "0.5", symbol="ETH/BTC")
    clock.advance(60)
    for _ in range(4):
        alice.place("buy", "0.2")
    clock.advance(1)
    officer.ok("DELETE", f"/risk/freezes/{Freeze.objects.get().pk}")
    # It is over the limit on one order, but an exit.
    assert verdict(alice.place("sell", "0.1")) == "allowed"

    trial = try_limits(office)

    assert not try_limits(office, check_margin=True).stopped
    assert (trial.decisions, trial.stopped, trial.would_pass) == (7, [], 0)


def try_row(client, row, **typed):
    """Follow the link on the row's own page, and change these values."""
    link = re.search(r'href="([^"]*)">Try other values', client.get(admin_url(row)).text)[1]
    return OpenForm(client.get(unescape(link)), "days").send(**typed)


def stopped(page):
    return [decision.trader.username for decision, _ in page.context["trial"].stopped]


def overridden(page):
    return re.findall(r"The tried max order value was overridden for ([^<]*)", unescape(page.text))


def row_for(desk=None, value="4000", **scope):
    trader = desk and desk.user
    return Limit.objects.create(
        profile_id="practice", trader=trader, max_order_value=Decimal(value), **scope
    )


@pytest.fixture
def juniors(alice, bob):
    group = Group.objects.create(name="Juniors")
    group.user_set.set([alice.user, bob.user])
    return group


def test_a_tried_default_says_whose_own_row_overrides_it(alice, bob, office):
    row_for(alice)
    for desk, quantity in [(alice, "0.01"), (alice, "0.02"), (bob, "0.01")]:
        desk.place(quantity=quantity)
    profile = Profile.objects.get(pk="practice")

    page = try_row(office, profile, max_order_value="100")

    assert stopped(page) == ["bob"]
    assert overridden(page) == ["alice (2 orders): it is 4,000 in the limits for alice."]
    assert "overridden" not in try_row(office, profile, max_quantity="5").text
    assert "overridden" not in try_row(office, profile, max_order_value="4000").text


@pytest.mark.parametrize(
    ("kind", "traders"),
    [
        ("trader", ["alice"]),
        ("group", ["alice", "bob"]),
        ("exception", ["alice"]),
        ("cap", ["bob"]),
    ],
)
def test_any_row_can_be_tried_and_is_not_saved(alice, bob, juniors, office, clock, kind, traders):
    scopes = {
        "trader": {"desk": alice},
        "group": {"group": juniors},
        "exception": {"desk": alice, "expires_at": clock.after(60)},
        "cap": {"symbol": "ETH/USDT"},
    }
    row = row_for(**scopes[kind])
    alice.place()
    clock.advance(1)
    bob.place("buy", "0.2", symbol="ETH/USDT")
    clock.advance(120)

    page = try_row(office, row, max_order_value="100")

    assert (stopped(page), overridden(page)) == (traders, [])
    assert f"This row covered {len(traders)} of the replayed orders." in page.text
    assert Limit.objects.get().max_order_value == 4000


def test_a_tried_row_says_which_row_or_tighter_cap_overrides_it(alice, bob, juniors, office):
    row = row_for(group=juniors)
    row_for(alice, "3000")
    row_for(value="4500")
    alice.place()
    bob.place()

    assert sorted(overridden(try_row(office, row, max_order_value="9000"))) == [
        "alice (1 order): it is 3,000 in the limits for alice.",
        "bob (1 order): it is 4,500 in the firm's cap.",
    ]


def test_a_tried_exception_says_that_it_covers_no_earlier_order(alice, office, clock):
    alice.place()
    clock.advance(60)
    page = try_row(office, row_for(alice, expires_at=clock.after(60)), max_order_value="1")
    assert stopped(page) == []
    assert "covered 0 of the replayed orders. It holds only from 2026-03-10 12:01" in page.text


def test_a_row_is_chosen_on_the_page_and_a_removed_one_is_not_tried(alice, office):
    row = row_for(alice)
    assert f'<option value="{row.pk}">The limits for alice' in (
        office.get("/admin/try/?profile=practice").text
    )
    form = OpenForm(office.get(f"/admin/try/?profile=practice&row={row.pk}"), "days")
    row.delete()

    page = form.send(max_order_value="1")

    assert ("That row has been removed" in page.text, page.context["trial"]) == (True, None)


def test_values_that_could_not_be_saved_are_not_tried(alice, office):
    profile = Profile.objects.get(pk="practice")
    for row, name, value, error_at in [
        (row_for(alice), "max_order_value", "-1", "max_order_value"),
        (profile, "duplicate_window_seconds", "100000", "duplicate_window_seconds"),
        (profile, "band_away_percent", "", "band_away_percent"),
        (profile, "quiet_from", "02:00", "quiet_until"),
    ]:
        assert list(try_row(office, row, **{name: value}).context["form"].errors) == [error_at]


def test_replaying_a_file_says_which_row_overrides_a_set_value(alice, tmp_path):
    row_for(alice)
    lines = [f"2026-03-16 10:00,{name},BTC/USDT,buy,1,200" for name in ("alice", "bob")]
    file, out, summary = tmp_path / "orders.csv", io.StringIO(), io.StringIO()
    file.write_text("\n".join(["time,trader,symbol,side,quantity,last_price", *lines]))
    options = ["--profile=practice", "--set", "max_order_value=100", "band_away_percent=40"]

    call_command("replay", str(file), *options, stdout=out, stderr=summary)

    assert summary.getvalue().splitlines()[1:] == [
        "  allowed: 1",
        "  order_value_limit: 1",
        "The tried max order value was overridden for alice (1 order): "
        "it is 4,000 in the limits for alice.",
    ]
