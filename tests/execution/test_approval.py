"""Orders that need a second person, exceptions that end, and drafts."""

import re
from html import unescape

import pytest
from django.utils import timezone

from orders.accounts.restore import mark_restored
from orders.execution.submit import confirm_order
from orders.models import Order
from riskguard.models import Decision, Limit
from sibyl.access.tokens import issue_token
from sibyl.core.models import Alert, AuditEvent
from tests.support.desk import Desk, at_once, refusal, verdict
from tests.support.exchange import CANCEL, CREATE, TICKER, Answer


@pytest.fixture
def waiting(live, officer):
    officer.limit("crypto", trader="alice", approval_above="490")
    return live.place("buy", "0.02", "49000")


def alerts():
    return list(Alert.objects.values_list("title", flat=True))


def test_an_order_over_the_threshold_waits_holds_nothing_and_is_sent_once_approved(
    live, waiting, officer, binance, clock
):
    assert (waiting["status"], waiting["expires_at"]) == ("awaiting_approval", clock.after(900))
    assert live.confirm(waiting)["status"] == "awaiting_approval"
    assert (live.used_today(), binance.orders, Decision.objects.count()) == ((0, "0"), [], 0)
    assert alerts() == ["An order of alice's waits for approval"]
    clock.advance(890)

    for _ in range(2):
        order = officer.act(waiting, "approve", note="Agreed by phone")
    assert (order["status"], order["approver"]) == ("open", "officer")
    assert (live.used_today(), len(binance.calls(CREATE))) == ((1, "980"), 1)
    assert AuditEvent.objects.filter(actor="officer", reason__contains="Agreed by phone").exists()


def test_an_order_at_the_threshold_and_a_refused_one_do_not_wait(live, waiting):
    assert live.place("buy", "0.01", "49000")["status"] == "open"
    assert verdict(live.place("buy", "0.2", "49000")) == "order_value_limit"


def test_a_confirmation_that_fails_behind_one_that_worked_is_no_error(live, officer):
    officer.limit("crypto", trader="alice", approval_above="1")
    preview = live.preview()
    stale = Order.objects.get(pk=preview["id"])
    live.confirm(preview)

    assert confirm_order(trader=live.user, order=stale, phrase="no").status == "awaiting_approval"


def test_officers_who_click_together_send_one_order(waiting, officer, desk_for, binance):
    officers = [officer, desk_for("second", "officer")] * 4
    at_once([lambda each=each: each.act(waiting, "approve", note="Yes") for each in officers])

    assert len(binance.calls(CREATE)) == Decision.objects.count() == 1


def test_approving_goes_by_fresh_prices_and_the_freezes(alice, officer):
    officer.limit(approval_above="0")
    moved, frozen = alice.place("buy", "0.01"), alice.place("buy", "0.02", "49000")
    officer.pin("50600", "50610")
    assert verdict(officer.act(moved, "approve", note="Yes")) == "price_moved"
    officer.freeze()
    assert verdict(officer.act(frozen, "approve", note="Yes")) == "global_freeze"


def test_nobody_approves_their_own_order_or_one_that_was_not_confirmed(desk_for, officer, alice):
    both = desk_for("both", "trader", "officer")
    officer.limit(approval_above="100")

    assert refusal(both.try_act(both.place(), "approve", note="Me")) == (403, "own_order")
    assert refusal(officer.try_act(alice.preview(), "approve", note="Yes")) == (409, "wrong_state")
    assert refusal(officer.try_act(alice.place(), "approve", note=" ")) == (422, "invalid_input")
    assert not Decision.objects.exists()


@pytest.mark.parametrize("end", ["declined", "withdrawn", "lapsed", "restored"])
def test_an_order_that_stopped_waiting_is_never_sent(live, waiting, officer, binance, clock, end):
    if end == "declined":
        declined = officer.act(waiting, "decline", note="Too large")
        assert declined["last_error"] == "Declined by officer: Too large"
    elif end == "withdrawn":
        live.act(waiting, "decline")
    elif end == "lapsed":
        clock.advance(900)
    else:
        mark_restored(timezone.now())

    assert officer.try_act(waiting, "approve", note="Yes").status_code == 409
    assert live.read(waiting)["status"] == (
        "lapsed" if end in ("lapsed", "restored") else "withdrawn"
    )
    assert not binance.orders


def test_a_colleague_cannot_decline_and_a_sent_order_cannot_be_withdrawn(
    live, waiting, officer, bob
):
    bob.user.accounts.add("main")
    assert refusal(bob.try_act(waiting, "decline", note="No")) == (403, "scope_required")
    officer.act(waiting, "approve", note="Yes")
    assert refusal(live.try_act(waiting, "decline")) == (409, "wrong_state")


def test_a_programs_order_waits_too_and_a_gate_only_one_is_refused(alice, officer, program):
    officer.limit(trader="alice", approval_above="100", require_confirmation=False)
    officer.limit("india-equities", trader="alice", approval_above="1000")

    order = alice.post("/orders", **alice.terms())
    assert order["status"] == "awaiting_approval"
    assert verdict(program.check()) == "approval_required"
    officer.limit(trader="alice", approval_above="100")
    assert verdict(officer.act(order, "approve", note="Yes")) == "confirmation_required"


def test_a_replacement_leaves_the_old_order_resting_until_it_is_approved(
    live, waiting, officer, binance
):
    old = live.place("buy", "0.01", "49000")
    new = live.confirm(live.change(old, quantity="0.03"))

    assert (new["status"], binance.calls(CANCEL)) == ("awaiting_approval", [])
    assert officer.act(new, "approve", note="Yes")["status"] == "open"
    assert [order.state for order in binance.orders] == ["canceled", "open"]


def test_a_trader_cannot_flood_the_officers(live, waiting):
    for each in range(19):
        live.place("buy", "0.02", str(48000 + each))
    assert refusal(live.try_confirm(live.preview("buy", "0.02"))) == (409, "too_many_waiting")


def test_an_exception_is_asked_for_from_a_refusal_and_ends_by_itself(alice, officer, clock):
    officer.limit(trader="alice", max_daily_value="6000")
    refused = alice.preview("buy", "0.15", "49000")

    asked = alice.act(refused, "room", reason="Rebalancing")
    assert asked["limits"] == {"max_order_value": "7500", "max_daily_value": "7500"}
    assert alice.act(refused, "room", reason="Again") == asked == officer.get("/risk/requests")[0]
    assert alerts() == ["alice requests a limit increase"]
    terms = {"reason": "Once", "expires_at": clock.after(600), "max_order_value": "7400"}
    officer.post(f"/risk/requests/{asked['id']}/grant", **terms)

    assert verdict(alice.preview("buy", "0.15", "49000")) == "allowed"
    assert verdict(alice.preview("buy", "0.152", "49000")) == "order_value_limit"
    assert verdict(alice.preview("buy", "2", "3400", "ETH/USDT")) == "order_value_limit"
    assert officer.request("POST", f"/risk/requests/{asked['id']}/grant", terms).status_code == 409
    clock.advance(600)
    assert verdict(alice.preview("buy", "0.15", "49000")) == "order_value_limit"


def test_no_room_is_asked_for_where_an_exception_would_not_help(alice, officer):
    officer.limit(max_order_value="1000")

    assert refusal(alice.try_act(alice.preview(quantity="0.05"), "room", reason="x")) == (
        409,
        "capped",
    )
    assert refusal(alice.try_act(alice.preview(), "room", reason="x")) == (409, "wrong_state")


def test_no_room_is_asked_for_where_a_looser_cap_is_in_the_way_too(alice, officer):
    officer.limit(max_order_value="8000")
    refused = alice.preview("buy", "0.2", "49000")
    assert refusal(alice.try_act(refused, "room", reason="x")) == (409, "capped")


def test_a_grant_never_lowers_a_limit_and_a_request_lapses(alice, officer, clock):
    asked = alice.act(alice.preview("buy", "0.12", "49000"), "room", reason="x")
    officer.limit(trader="alice", max_order_value="20000")

    for code in ("no_more_room", "lapsed"):
        terms = {"reason": "x", "expires_at": clock.after(60)}
        assert (
            refusal(officer.request("POST", f"/risk/requests/{asked['id']}/grant", terms))[1]
            == code
        )
        clock.advance(days=1)
    assert officer.get("/risk/requests") == []


def test_a_grant_that_fails_leaves_the_request_waiting(desk_for, officer, clock):
    both = desk_for("both", "trader", "officer")
    asked = both.act(both.preview(quantity="0.2"), "room", reason="Mine")
    path = f"/risk/requests/{asked['id']}"

    for desk, terms, status in [
        (both, {"expires_at": clock.after(60)}, 403),
        (officer, {"expires_at": clock.after(0)}, 422),
        (officer, {"expires_at": clock.after(60), "require_confirmation": False}, 422),
    ]:
        assert desk.request("POST", f"{path}/grant", terms | {"reason": "x"}).status_code == status
    assert officer.post(f"{path}/decline", reason="No")["state"] == "declined"
    assert not Limit.objects.exists()


def test_the_only_officer_gives_themselves_room_in_two_clicks(desk_for, signed_in):
    owner = desk_for("owner", "trader", "officer")
    browser, order = signed_in(owner), owner.preview(quantity="0.1")
    assert "Raise my limit" in browser.get(f"/orders/{order['id']}/review/").text

    form = browser.get(f"/orders/{order['id']}/room/").context["form"]
    review = browser.post(
        f"/orders/{order['id']}/room/", {f.name: f.value() for f in form}, follow=True
    )

    assert review.context["order"].risk["allowed"]
    kinds = AuditEvent.objects.filter(actor="owner").values_list("kind", flat=True)
    assert {"room_requested", "room_granted", "limit_changed"} <= set(kinds)


def test_a_drafts_link_opens_a_fresh_review_and_gives_one_order_at_most(
    alice, bob, signed_in, clock
):
    drafter = Desk(issue_token(alice.user, ["preview"], actor="test"))
    draft = drafter.preview(price="49000", post_only=True)
    link, browser = f"/orders/{draft['id']}/draft/", signed_in(alice)
    clock.advance(hours=1)

    first, second = (browser.get(link, follow=True).context["order"] for _ in range(2))
    assert (second.post_only, second.expires_at > timezone.now()) == (True, True)
    for review in (first, second):
        browser.post(f"/orders/{review.pk}/review/", {"confirmation": draft["confirmation"]})
    clock.advance(60)

    assert browser.get(link, follow=True).context["order"] == second
    assert list(Order.objects.filter(status="open")) == [second]
    assert f'href="/orders/{second.pk}/"' in browser.get(first.get_absolute_url()).text
    assert signed_in(bob).get(link).status_code == 404


def change_the_order(browser, page, **terms):
    """Follow the page's link to the ticket, and press Review there."""
    link = re.search(r'href="([^"]*)">Change the order', page.text)[1]
    return review_on(browser, browser.get(unescape(link)), **terms)


def review_on(browser, ticket, **terms):
    action, form = re.search(
        r'id="ticket".*? action="([^"]*)"(.*?)</form>', ticket.text, re.S
    ).groups()
    typed = {field.name: field.value() or "" for field in ticket.context["form"]}
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form))
    return browser.post(unescape(action), typed | hidden | terms, follow=True)


def send(browser, review):
    order = review.context["order"]
    return browser.post(
        f"/orders/{order.pk}/review/", {"confirmation": order.confirmation}, follow=True
    )


def test_a_changed_draft_is_sent_in_place_of_the_draft(alice, signed_in, no_pacing):
    draft, browser = alice.preview(price="49000"), signed_in(alice)
    link = f"/orders/{draft['id']}/draft/"
    review = browser.get(link, follow=True)

    mistyped = change_the_order(browser, review, quantity="1,000")
    assert "takes the place of" in mistyped.text
    send(browser, review_on(browser, mistyped, quantity="0.02"))

    send(browser, review)
    assert "confirmed this draft already" in browser.get(link, follow=True).text
    assert "confirmed this draft already" in review_on(browser, mistyped, quantity="0.02").text
    (sent,) = alice.get("/exchange-orders/monitor")["items"]
    assert (sent["status"], sent["quantity"], sent["first_draft"]) == ("open", "0.02", draft["id"])


def test_a_draft_that_was_blocked_or_no_longer_fits_is_changed_in_its_place_too(
    alice, officer, signed_in, no_pacing
):
    browser = signed_in(alice)
    too_large = alice.preview(quantity="0.3")
    stop = alice.preview(order_type="stop_market", trigger_price="50100")

    blocked = send(browser, browser.get(f"/orders/{too_large['id']}/draft/", follow=True))
    smaller = change_the_order(browser, blocked, quantity="0.01").context["order"]
    officer.pin("50190", "50200")
    ticket = browser.get(f"/orders/{stop['id']}/draft/", follow=True)
    higher = review_on(browser, ticket, trigger_price="50300").context["order"]

    assert str(smaller.first_draft_id) == too_large["id"]
    assert str(higher.first_draft_id) == stop["id"]


def test_a_ticket_changes_only_the_traders_own_draft(alice, bob, signed_in):
    draft, browser = alice.preview(), signed_in(bob)
    for named in (draft["id"], "nonsense"):
        ticket = browser.get("/", {"draft": named})
        assert "takes the place of" not in ticket.text
        review = review_on(browser, ticket, symbol="BTC/USDT", quantity="0.01")
        assert review.context["order"].first_draft is None
    assert alice.read(draft)["status"] == "preview"


def test_any_changed_review_gives_one_order_whichever_tab_is_clicked(alice, signed_in, no_pacing):
    draft, browser = alice.preview(price="49000"), signed_in(alice)
    review = browser.get(f"/orders/{draft['id']}/review/")
    link = re.search(r'href="([^"]*)">Change the order', review.text)[1]
    tab = re.search(r'href="(\?account=demo[^"]*)" aria-current', browser.get(unescape(link)).text)
    terms = {"symbol": "BTC/USDT", "quantity": "0.02"}

    changed = review_on(browser, browser.get(f"/{unescape(tab[1])}"), **terms)
    lapsed = browser.get(f"/orders/{draft['id']}/").text
    assert '"notice">Another review' in lapsed
    assert f"/orders/{draft['id']}/draft/" in lapsed
    send(browser, changed)
    send(browser, review)
    send(browser, browser.get(f"/orders/{draft['id']}/draft/", follow=True))

    assert [order["quantity"] for order in alice.get("/exchange-orders/monitor")["items"]] == [
        "0.02"
    ]


def test_an_approval_shows_fresh_checks_and_its_refusal_earns_no_strike(
    live, officer, office, binance
):
    officer.limit("crypto", trader="alice", approval_above="490")
    orders = [live.place("buy", "0.02", price) for price in ("49000", "49001", "49002")]
    officer.limit("crypto", trader="alice", approval_above="490", max_order_value="500")

    page = office.get(f"/orders/{orders[0]['id']}/approval/").text
    assert "The gate would block this order." in page
    assert "your limit is 500 USD" in page
    binance.answer(TICKER, Answer(503))
    assert "could not run again" in office.get(f"/orders/{orders[0]['id']}/approval/").text

    verdicts = {verdict(officer.act(order, "approve", note="Yes")) for order in orders}
    assert verdicts == {"order_value_limit"}
    assert (live.status()["strikes"], live.status()["is_frozen"]) == (0, False)
