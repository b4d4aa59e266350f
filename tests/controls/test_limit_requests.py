"""What a request for a limit increase says, and how officers answer it."""

import pytest

from orders.models import LimitRequest
from riskguard.models import Assignment, Limit
from sibyl.access.backoffice import admin_url
from tests.support.forms import OpenForm

GRANT = {"max_order_value": "7000", "minutes": "60", "reason": "Agreed", "grant": ""}
DECLINE = {"max_order_value": "7000", "minutes": "60", "reason": "Too large", "decline": ""}


@pytest.fixture
def order(alice, clock):
    clock.advance(0.25)
    order = alice.preview("buy", "0.12", "49000")
    alice.act(order, "room", reason="Rebalancing")
    return order


@pytest.fixture
def url(order):
    return f"/orders/{order['id']}/room/"


@pytest.fixture
def ending(alice, order, url, signed_in):
    """Why the API says that the grant has ended, once the page agrees."""

    def read():
        asked, page = alice.act(order, "room", reason="Again"), signed_in(alice).get(url).text
        assert asked["state"] == "granted"
        assert ("This increase has ended" in page) == asked["has_ended"]
        assert ("granted it until" in page) != asked["has_ended"]
        assert asked["has_ended"] == (asked["end_reason"] is not None)
        return asked["end_reason"]

    return read


def test_a_grant_says_when_it_has_expired(office, url, ending, clock):
    office.post(url, GRANT)
    clock.advance(minutes=59)
    assert ending() is None
    clock.advance(minutes=1)
    assert ending() == "expired"


def test_a_grant_says_when_its_exception_was_removed(officer, office, url, ending, clock):
    office.post(url, GRANT)
    officer.ok("DELETE", f"/risk/limits/{Limit.objects.get().pk}")
    assert ending() == "removed_or_changed"
    clock.advance(hours=2)
    assert ending() == "removed_or_changed"


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"max_order_value": "6000"}, "removed_or_changed"),
        ({"expires_at_1": "12:30"}, "removed_or_changed"),
        ({"symbol": "ETH/USDT"}, "removed_or_changed"),
        ({"max_orders_per_day": "500"}, None),
    ],
)
def test_a_grant_ends_when_what_was_granted_is_edited(office, url, ending, edit, reason):
    office.post(url, GRANT)
    page = OpenForm(office.get(admin_url(Limit.objects.get()))).send(reason="Edited", **edit)
    assert "changed successfully" in page.text
    assert ending() == reason


def test_a_grant_ends_when_its_account_moves_to_another_profile(office, url, ending):
    office.post(url, GRANT)
    Assignment.objects.update(profile="crypto")
    assert ending() == "removed_or_changed"


def test_a_request_that_was_not_granted_has_not_ended(officer, order):
    [asked] = officer.get("/risk/requests")
    declined = officer.post(f"/risk/requests/{asked['id']}/decline", reason="No")
    assert [(r["has_ended"], r["end_reason"]) for r in (asked, declined)] == [(False, None)] * 2


@pytest.mark.parametrize(("cap", "is_offered"), [("1000", False), ("5500", False), ("9000", True)])
def test_an_increase_is_offered_only_where_no_cap_is_in_the_way(
    alice, officer, signed_in, cap, is_offered
):
    officer.limit(max_order_value=cap)
    browser, order = signed_in(alice), alice.preview("buy", "0.12", "49000")

    review = browser.get(f"/orders/{order['id']}/review/").text
    alice.confirm(order)
    blocked = browser.get(f"/orders/{order['id']}/").text

    for page in (review, blocked):
        assert ('id="ask-for-room"' in page) == is_offered
        assert ("does not fit the firm&#x27;s cap" in page) != is_offered


@pytest.mark.parametrize("amount", ["", "lots", "-1"])
def test_declining_needs_a_reason_but_no_amount(office, url, amount):
    form = office.post(url, DECLINE | {"max_order_value": amount, "reason": ""}).context["form"]
    assert list(form.errors) == ["reason"]
    assert office.post(url, GRANT | {"max_order_value": amount}).status_code == 422

    office.post(url, DECLINE | {"max_order_value": amount})

    assert LimitRequest.objects.get().state == "declined"


@pytest.mark.parametrize(
    ("first", "second", "state"), [(GRANT, DECLINE, "granted"), (DECLINE, GRANT, "declined")]
)
def test_an_answer_after_another_officers_says_that_it_was_not_saved(
    office, url, desk_for, signed_in, first, second, state
):
    office.post(url, first)

    page = signed_in(desk_for("late", "officer")).post(url, second, follow=True)

    assert f"Your answer was not saved. officer has {state} this already." in page.text
    assert LimitRequest.objects.get().state == state


def test_an_answer_to_a_lapsed_request_says_that_it_was_not_saved(officer, signed_in, url, clock):
    clock.advance(hours=24)
    office = signed_in(officer)
    assert (
        "not saved. This request is over a day old" in office.post(url, DECLINE, follow=True).text
    )


@pytest.mark.parametrize("answer", [GRANT, DECLINE])
def test_a_double_click_is_one_answer_and_no_error(office, url, answer):
    pages = [office.post(url, answer, follow=True).text for _ in range(2)]
    assert not any("not saved" in page for page in pages)
    assert Limit.objects.count() == (answer is GRANT)


@pytest.mark.parametrize("other", [{"max_order_value": "8000"}, {"minutes": "240"}])
def test_a_second_grant_on_other_terms_is_no_double_click(office, url, other):
    office.post(url, GRANT)
    assert "Your answer was not saved" in office.post(url, GRANT | other, follow=True).text


def test_a_grant_that_is_refused_does_not_show_as_granted(office, url):
    page = office.post(url, GRANT | {"max_order_value": "100"})
    assert "already has a higher limit than that" in page.text
    assert "Value of one order, asked for" in page.text
