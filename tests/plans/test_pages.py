import re

import pytest

from orders.models import Plan
from tests.plans.steps import EXITS, TWAP

TICKET = {"review": "", "symbol": "BTC/USDT", "side": "buy", "quantity": "0.06"}


@pytest.fixture
def browser(alice, signed_in):
    return signed_in(alice)


@pytest.mark.parametrize(
    ("typed", "phrase", "words"),
    [
        ({"order_type": "market", "stop_loss": "49 000"}, "BRACKET BUY", "falls to 49,000 USDT"),
        (
            {"order_type": "protect", "side": "sell", "trail_percent": "1,5"},
            "PROTECT",
            "1.5% below",
        ),
        (
            {"order_type": "twap", "duration": "1.5", "duration_unit": "min", "slices": "6"},
            "TWAP BUY",
            "over 1 min 30 s",
        ),
        (
            {"order_type": "iceberg", "limit_price": "49900", "visible_quantity": "0,01"},
            "ICEBERG BUY",
            "showing 0.01 BTC",
        ),
    ],
)
def test_the_ticket_starts_each_kind_and_can_be_filled_in_again(browser, typed, phrase, words):
    review = browser.post("/", TICKET | typed, follow=True)
    assert words in review.text
    first = Plan.objects.get()
    ticket = browser.get(re.search(r'Escape" href="([^"]+)', review.text)[1].replace("&amp;", "&"))
    again = browser.post("/", ticket.wsgi_request.GET.dict() | {"review": ""}, follow=True)
    assert again.context["summary"] == review.context["summary"]

    page = browser.post(
        f"/plans/{first.pk}/review/", {"confirmation": f"{phrase} 0.06 btc"}, follow=True
    )
    assert page.context["plan"].status == "working"
    assert words in page.text
    assert all(str(first.pk) in browser.get(path).text for path in ("/plans/", "/", "/orders/"))


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"order_type": "market", "side": "sell", "stop_loss": "49000"}, "order_type"),
        ({"order_type": "limit", "stop_loss": "49000"}, "limit_price"),
        ({"order_type": "protect", "stop_loss": "49000"}, "side"),
        ({"order_type": "market", "stop_loss": "49000", "limit_option": "IOC"}, "limit_option"),
        ({"order_type": "market", "stop_loss": "51000"}, "stop_loss"),
        ({"order_type": "twap", "duration": "25", "duration_unit": "h", "slices": "6"}, "duration"),
        ({"order_type": "twap", "duration": "9.5", "slices": "2"}, "duration"),
        ({"order_type": "twap", "duration": "60", "slices": "0"}, "slices"),
    ],
)
def test_the_ticket_drops_nothing_that_was_typed(browser, typed, field):
    response = browser.post("/", TICKET | typed)
    assert (response.status_code, list(response.context["form"].errors)) == (422, [field])


def test_the_chart_shows_its_levels(alice, browser):
    plan = alice.start(**EXITS)
    for path in ("/chart/?symbol=BTC/USDT", f"/plans/{plan['id']}/chart/"):
        lines = browser.get(path, headers={"HX-Request": "true"}).context["lines"]
        assert [line["at"] for line in lines] == ["49000", "52000"]


def test_an_officer_is_offered_the_demo_prices_at_which_a_plan_acts(alice, browser, office):
    plan = alice.start(take_profit="52000", trail_percent="1")
    path = f"/plans/{plan['id']}/"

    offered = re.findall(r"bid=([\d.]+)[^>]*>([^<]+)", office.get(path).text)

    assert offered == [
        ("52000", "at the take-profit"),
        ("49490.1", "at the stop"),
        ("50489.9", "higher, to move the stop"),
    ]
    assert "bid=" not in browser.get(path).text


def test_a_drafts_link_opens_fresh_reviews_of_which_only_one_starts(alice, browser, clock):
    draft = alice.plan("twap", "buy", "0.06", **TWAP)
    clock.advance(600)
    first, second = (browser.get(f"/plans/{draft['id']}/draft/")["Location"] for _ in range(2))
    phrase = {"confirmation": draft["confirmation"]}

    assert browser.post(first, phrase).status_code == 302
    assert "confirmed already" in browser.post(second, phrase).text
    assert browser.get(f"/plans/{draft['id']}/draft/")["Location"] == first


def test_an_officer_approves_from_the_home_page_and_cancels_in_the_admin(alice, officer, office):
    officer.limit(approval_above="100")
    plan = alice.start(**EXITS)
    approval = f"/plans/{plan['id']}/approval/"
    assert approval in office.get("/admin/").text
    assert "as they stand now" in office.get(approval).text
    office.post(approval, {"approve": "", "note": "Fine"})
    assert plan["id"] in office.get("/admin/orders/plan/").text

    cancel = f"/admin/orders/plan/{plan['id']}/act/cancel/"
    assert "0.01 BTC will be left with no exit" in office.post(cancel, {"answer": "yes"}).text
    assert alice.read_plan(plan)["status"] == "working"
    office.post(cancel, {"answer": "cancel btc/usdt"})
    assert [order["status"] for order in alice.read_plan(plan)["orders"]] == ["filled", "canceled"]


@pytest.mark.parametrize("first", ["plan", "order"])
def test_a_draft_that_was_given_exits_buys_only_once(alice, browser, first):
    draft = alice.preview(quantity="0.06")
    typed = TICKET | {"order_type": "market"}
    ticket = f"/?draft={draft['id']}"
    review = browser.post(ticket, typed | {"stop_loss": "49000"})["Location"]
    assert f"draft={draft['id']}" in browser.get(review).text
    if first == "order":
        alice.confirm(draft)

    started = browser.post(review, {"confirmation": "BRACKET BUY 0.06 BTC"})

    if first == "order":
        assert "confirmed already, as order" in started.text
    else:
        assert alice.try_confirm(draft).json()["code"] == "lapsed"
        assert "confirmed already, as plan" in browser.post(ticket, typed).text
    assert alice.wallet("BTC")[2] == "0.9"
