import re

import pytest
from axes.models import AccessAttempt
from django.test import Client

from sibyl.access.models import Account, RecoveryCode
from sibyl.access.users import add_user
from sibyl.core.models import Alert, AuditEvent
from tests.access.steps import (
    NEW_PASSWORD,
    PASSWORD,
    after_password,
    codes_on,
    follow_password_link,
    give,
    is_in,
    offered_key,
    recorded,
    try_password,
)
from tests.support.authenticator import code_for
from tests.support.desk import at_once


def test_five_wrong_passwords_lock_a_name_however_it_is_spelt_or_sent(carol, clock):
    spellings = ["carol", "CAROL", " Carol ", "\N{FULLWIDTH LATIN SMALL LETTER C}arol", "caroL"]
    answers = [
        try_password("wrong", name, REMOTE_ADDR=f"127.0.0.{n + 1}", HTTP_USER_AGENT=str(n))
        for n, name in enumerate(spellings)
    ]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 200, 429]

    clock.advance(minutes=14)
    refused = try_password(PASSWORD)
    assert (refused.status_code, refused["Retry-After"]) == (429, "900")
    assert not is_in(refused.client)
    assert is_in(carol)
    assert (len(recorded("sign_in_failed")), recorded("locked_out")) == (5, ["carol"])
    assert Alert.objects.get().title == "carol is locked out after wrong passwords"

    clock.advance(61)
    assert is_in(after_password())


def test_a_name_added_in_styled_letters_is_the_name_that_signs_in(database):
    follow_password_link(add_user("\N{MATHEMATICAL BOLD CAPITAL C}arol", ["trader"]))
    assert is_in(after_password())


def test_an_unknown_name_locks_alike_spares_its_address_and_is_not_stored(carol):
    answers = [try_password("my guess", "my password").status_code for _ in range(5)]

    assert answers == [200, 200, 200, 200, 429]
    assert is_in(after_password())
    stored = str([*AccessAttempt.objects.values(), *AuditEvent.objects.values()])
    assert not re.search("my.(password|guess)", stored)


def test_the_right_password_starts_the_count_again(carol):
    for _ in range(2):
        assert {try_password("wrong").status_code for _ in range(4)} == {200}
        assert is_in(after_password())


def test_the_admin_takes_no_password(database):
    follow_password_link(add_user("carol", ["officer"]))
    client = Client()
    client.post("/admin/login/", {"username": "carol", "password": PASSWORD})
    assert not is_in(client)


def test_a_new_password_is_recorded_from_the_link_and_from_the_page(database):
    client = follow_password_link(add_user("carol", ["officer"]))
    client.post(
        client.get("/admin/password_change/").url, NEW_PASSWORD | {"old_password": PASSWORD}
    )
    assert recorded("password_set") == ["carol", "carol"]


@pytest.mark.parametrize(
    ("exposed", "role", "superuser", "mode", "lands_on"),
    [
        (False, "officer", True, "live", "/orders/"),
        (True, "trader", False, "test", "/"),
        (True, "trader", False, "live", "/security/enrol/"),
        (True, "officer", False, "test", "/security/enrol/"),
        (True, "trader", True, "test", "/security/enrol/"),
    ],
)
def test_who_must_enrol_after_a_password_link(
    live, settings, exposed, role, superuser, mode, lands_on
):
    settings.SIBYL_EXPOSED = exposed
    user = add_user("carol", [role], superuser=superuser)
    user.accounts.add("main")
    Account.objects.filter(pk="main").update(mode=mode)

    assert follow_password_link(user).landing.request["PATH_INFO"] == lands_on


def test_joining_a_live_account_closes_an_open_session_until_it_enrols(live, carol, settings):
    settings.SIBYL_EXPOSED = True
    assert is_in(carol)
    Account.objects.get(pk="main").members.add(carol.landing.wsgi_request.user)
    assert not is_in(carol)

    carol.post("/security/enrol/", {"code": code_for(offered_key(carol))})
    assert is_in(carol)


def test_enrolling_needs_a_code_of_this_sessions_key_and_closes_other_sessions(carol):
    other = after_password()
    key, others_key = offered_key(carol), offered_key(other)
    for wrong in [code_for(others_key), "²" * 6, "words", ""]:
        assert carol.post("/security/enrol/", {"code": wrong}).status_code == 422
    assert is_in(other)

    assert len(codes_on(carol.post("/security/enrol/", {"code": code_for(key)}))) == 10
    other.post("/security/enrol/", {"code": code_for(others_key)})
    assert (is_in(carol), is_in(other)) == (True, False)
    assert give(other, code_for(key)).status_code == 422
    assert recorded("second_factor_enrolled") == ["carol"]


def test_whoever_enrolled_is_asked_even_on_loopback_and_a_code_works_once(enrolled):
    client, code = after_password(), code_for(enrolled.key)
    asked_at, session = client.get("/wallet/").url, client.session.session_key

    assert client.post(asked_at, {"code": f" {code[:3]} {code[3:]}"}).url == "/wallet/"
    assert is_in(client)
    assert client.session.session_key != session
    assert give(after_password(), code).status_code == 422
    assert recorded("second_factor_passed") == recorded("second_factor_failed") == ["carol"]


def test_a_password_link_does_not_replace_the_code(enrolled):
    user = enrolled.landing.wsgi_request.user
    user.refresh_from_db()
    assert follow_password_link(user).landing.request["PATH_INFO"] == "/sign-in/code/"


@pytest.mark.parametrize("target", ["//elsewhere.test/", "javascript:alert(1)", "sign-out"])
def test_the_code_leads_only_to_a_path_of_this_site(enrolled, target):
    assert enrolled.get("/sign-in/code/", {"next": target}).url == "/"


@pytest.mark.parametrize("wrong", ["000000", "aaaa-aaaa-aaaa-aaaa"])
def test_each_wrong_code_doubles_the_wait_across_sessions(enrolled, clock, wrong):
    for wait in [1, 2, 4, 8, 16]:
        assert give(after_password(), wrong).status_code == 422
        for right in (code_for(enrolled.key), enrolled.codes[0]):
            refused = give(after_password(), right)
            assert (refused.status_code, refused["Retry-After"]) == (429, str(wait))
        clock.advance(wait)

    assert Alert.objects.get().title == "Someone with the password of carol is guessing codes"
    assert give(after_password(), enrolled.codes[0]).status_code == 302


def test_a_recovery_code_lets_in_one_of_many_and_is_never_shown_again(enrolled):
    code, clients = enrolled.codes[3], [after_password() for _ in range(6)]

    at_once([lambda client=client: give(client, code.upper()) for client in clients])

    assert sum(map(is_in, clients)) == 1
    assert recorded("recovery_code_used") == ["carol"]
    page = enrolled.get("/security/enrol/", follow=True).text
    assert "9 recovery codes left" in page
    kept = str([page, *RecoveryCode.objects.values(), *enrolled.session.items()])
    assert not [code for code in enrolled.codes if code.replace("-", "") in kept.replace("-", "")]


def test_new_recovery_codes_end_the_old(enrolled, clock):
    new = codes_on(enrolled.post("/security/", {"code": code_for(enrolled.key)}))

    assert give(after_password(), new[0]).status_code == 302
    assert give(after_password(), enrolled.codes[0]).status_code == 422
    assert recorded("recovery_codes_renewed") == ["carol"]


def test_removing_the_second_factor_takes_a_code(enrolled, clock):
    assert enrolled.post("/security/", {"remove": "", "code": "000000"}).status_code == 422
    assert not is_in(after_password())

    clock.advance(1)
    enrolled.post("/security/", {"remove": "", "code": code_for(enrolled.key)})
    assert is_in(after_password())
    assert recorded("second_factor_removed") == ["carol"]


def test_adding_a_user_again_clears_the_second_factor_the_lockout_and_the_sessions(enrolled):
    for _ in range(5):
        try_password("wrong")

    follow_password_link(add_user("Carol", []))

    assert (is_in(enrolled), is_in(after_password())) == (False, True)
    assert not RecoveryCode.objects.exists()
    assert recorded("second_factor_removed") == recorded("lockout_cleared") == ["(shell)"]
