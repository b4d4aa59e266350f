"""The admin's page “Try these limits”."""

from decimal import Decimal

from django.forms.models import model_to_dict

from riskguard.forms import TRIABLE
from riskguard.models import Freeze, Profile
from tests.support.desk import verdict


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
