import io
import re
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from orders.models import Order
from sibyl.access.models import Token
from sibyl.access.tokens import issue_token
from sibyl.access.users import add_user
from sibyl.core.models import Alert, AuditEvent
from tests.support.desk import Desk, at_once, refusal
from tests.support.statements import statements_in

PAGE = "/security/tokens/"


def create(browser, *scopes, **more):
    return browser.post(PAGE, {"name": "<b>bot", "scopes": scopes, "days": 30} | more)


def desk_from(response):
    return Desk(re.search(r'id="secret">([^<]+)', response.text)[1])


def from_shell(*options):
    call_command("token", "alice", *options, stdout=(printed := io.StringIO()))
    return Desk(printed.getvalue().strip())


def works(desk):
    return desk.request("GET", "/accounts").status_code == 200


@pytest.mark.parametrize(("options", "days"), [([], 90), (["--days", "2", "--name", "bot"], 2)])
def test_a_token_expires(alice, clock, options, days):
    desk = from_shell(*options)
    clock.advance(-1, days=days)
    assert works(desk)
    clock.advance(1)
    assert refusal(desk.request("GET", "/accounts")) == (401, "unauthenticated")


@pytest.mark.parametrize("options", [["--days", "0"], ["--days", "366"], ["--name", "x" * 61]])
def test_the_command_refuses_a_bad_life_or_name(alice, options):
    with pytest.raises(CommandError, match=r"1 to 365 days|at most 60"):
        from_shell(*options)


def test_last_use_is_written_once_in_five_minutes(alice, clock):
    works(alice)
    first_use = clock.now
    clock.advance(299)
    queries = statements_in(lambda: works(alice))
    assert {query.split()[0] for query in queries} == {"SELECT"}
    assert alice.user.tokens.get().last_used_at == first_use

    clock.advance(1)
    works(alice)
    assert alice.user.tokens.get().last_used_at == clock.now


def test_a_trader_creates_a_token_sees_it_once_and_revokes_it(alice, bob, signed_in, clock):
    browser = signed_in(alice)
    created = create(browser, "read", "preview", user=bob.user.pk)
    desk, token = desk_from(created), Token.objects.latest("pk")

    assert "no-store" in created["Cache-Control"]
    assert (token.user, token.expires_at) == (alice.user, clock.now + timedelta(days=30))
    assert refusal(desk.try_confirm(desk.preview())) == (403, "scope_required")
    page = browser.get(PAGE).text
    assert "&lt;b&gt;bot" in page
    assert desk.token not in str([page, *Token.objects.values(), *AuditEvent.objects.values()])
    assert "&lt;b&gt;bot" not in signed_in(bob).get(PAGE).text

    browser.post(f"{PAGE}{token.pk}/revoke/")
    assert not works(desk)
    assert AuditEvent.objects.get(kind="token_revoked").actor == "alice"


@pytest.mark.parametrize("scope", ["confirm", "risk"])
def test_a_trader_cannot_issue_more_than_a_preview(alice, signed_in, scope):
    assert create(signed_in(alice), "read", scope).status_code == 403
    assert alice.user.tokens.count() == 1


def test_an_officer_issues_confirm_to_a_trader_and_an_alert_says_so(alice, office):
    desk = desk_from(create(office, "preview", "confirm", user=alice.user.pk))

    order = desk.place()
    assert (order["status"], order["trader"]) == ("filled", "alice")
    assert Alert.objects.get().title == "officer issued a token for alice"
    office.post(f"{PAGE}{Token.objects.latest('pk').pk}/revoke/")
    assert refusal(desk.try_preview()) == (401, "unauthenticated")


def test_an_officer_cannot_get_another_officers_powers(office, officer, desk_for):
    second = desk_for("second", "officer")
    assert create(office, "risk", user=second.user.pk).status_code == 403
    assert desk_from(create(office, "risk", user=officer.user.pk)).get("/risk/freezes") == []


def test_previews_are_limited_for_each_trader_over_a_sliding_minute(alice, bob, settings, clock):
    assert settings.SIBYL_PREVIEWS_PER_MINUTE == 1200
    settings.SIBYL_PREVIEWS_PER_MINUTE = 2
    alice.preview()
    clock.advance(20.5)
    alice.preview()

    for refused in (alice.try_preview(), alice.request("POST", "/orders", alice.terms())):
        assert (*refusal(refused), refused["Retry-After"]) == (429, "too_many_previews", "40")
    assert bob.try_preview().status_code == 200
    clock.advance(39.5)
    assert alice.try_preview().status_code == 200
    assert alice.try_preview()["Retry-After"] == "21"


def test_at_the_limit_a_stored_key_a_confirmation_and_a_cancel_still_work(alice, settings):
    settings.SIBYL_PREVIEWS_PER_MINUTE = 1
    terms = alice.terms(price="49000")
    order = alice.post("/exchange-orders/preview", **terms)

    assert alice.try_preview().status_code == 429
    assert alice.post("/exchange-orders/preview", **terms)["id"] == order["id"]
    assert alice.cancel(alice.confirm(order))["status"] == "canceled"


def test_the_ticket_shares_the_limit(alice, signed_in, settings):
    settings.SIBYL_PREVIEWS_PER_MINUTE = 1
    alice.preview()
    ticket = {"symbol": "BTC/USDT", "side": "buy", "order_type": "market", "quantity": "0.01"}

    assert "Try again in 60 s." in signed_in(alice).post("/", ticket | {"review": ""}).text
    assert Order.objects.count() == 1


def test_previews_at_once_do_not_pass_the_limit(alice, settings):
    settings.SIBYL_PREVIEWS_PER_MINUTE = 3
    answers = at_once([alice.try_preview] * 12)
    assert sorted(answer.status_code for answer in answers) == [200] * 3 + [429] * 9


@pytest.mark.parametrize("leaves", ["by the shell", "demoted", "made inactive"])
def test_tokens_that_an_officer_issued_for_others_end_with_the_role(alice, officer, client, leaves):
    issued = Desk(issue_token(alice.user, ["read"], actor=officer.user))
    add_user(officer.user.username, [])
    assert works(issued)

    if leaves == "by the shell":
        add_user(officer.user.username, ["trader"])
    else:
        client.force_login(add_user("root", ["officer"], superuser=True))
        kept = {"is_active": "on"} if leaves == "demoted" else {"is_officer": "on"}
        client.post(f"/admin/access/user/{officer.user.pk}/change/", kept)

    assert (works(issued), works(alice)) == (False, True)
