"""The server's own protection from a double click or a reload, with no script on the page."""

import re
import threading
from copy import deepcopy
from urllib.parse import urlencode

import pytest
from django.db import OperationalError
from django.test import Client

from riskguard.policy.selectors import active_freezes
from sibyl.access import repeated_forms, token_pages
from sibyl.access.models import FormSubmission, Token
from tests.access.steps import (
    PASSWORD,
    after_password,
    codes_on,
    give,
    is_in,
    offered_key,
    recorded,
)
from tests.support.authenticator import code_for
from tests.support.desk import at_once, eventually

TOKEN = {"name": "bot", "scopes": "read", "days": 30}


class Form:
    """A page's form, which can be posted again with the cookies that it was opened with."""

    def __init__(self, browser, page, action=None, **fields):
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', browser.get(page).text)[1]
        self.url, self.cookies = action or page, deepcopy(browser.cookies)
        self.body = urlencode(fields | {"csrfmiddlewaretoken": token})

    def post(self, browser=None):
        if browser is None:
            browser = Client(enforce_csrf_checks=True)
            browser.cookies = deepcopy(self.cookies)
        return browser.post(self.url, self.body, "application/x-www-form-urlencoded", follow=True)

    def double_click(self):
        """The browser drops the first response, with its cookies."""
        self.post()
        return self.post()


def secret_on(page):
    return re.findall(r'id="secret">([^<]+)', page.text)


def test_enrolling_twice_shows_codes_that_work_and_stays_signed_in(carol):
    page = Form(carol, "/security/enrol/", code=code_for(offered_key(carol))).double_click()

    assert is_in(page.client)
    assert give(after_password(), codes_on(page)[0]).status_code == 302


def test_replacing_recovery_codes_twice_shows_the_ones_that_work(enrolled):
    page = Form(enrolled, "/security/", code=code_for(enrolled.key)).double_click()

    assert recorded("recovery_codes_renewed") == ["carol"]
    assert give(after_password(), codes_on(page)[0]).status_code == 302


def test_giving_a_code_twice_signs_in(enrolled):
    page = Form(after_password(), "/sign-in/code/", code=enrolled.codes[0]).double_click()
    assert (is_in(page.client), recorded("second_factor_failed")) == (True, [])


def test_a_second_click_after_the_sign_in_changed_the_csrf_cookie_is_not_refused(carol):
    form = Form(Client(), "/sign-in/", username="carol", password=PASSWORD)
    assert "New order" in form.post(form.post().client).text


def test_simultaneous_posts_make_one_token_and_each_shows_it(carol):
    form = Form(carol, "/security/tokens/", **TOKEN)

    [secret] = {secret_on(page)[0] for page in at_once([form.post] * 4)}

    assert Token.objects.count() == 1
    assert secret not in str(FormSubmission.objects.values().get())


@pytest.mark.parametrize("meanwhile", ["time passes", "another form"])
def test_a_later_reload_neither_makes_a_token_nor_shows_it(carol, clock, meanwhile):
    form = Form(carol, "/security/tokens/", **TOKEN)
    form.post()
    if meanwhile == "time passes":
        clock.advance(hours=1)
    else:
        Form(carol, "/security/tokens/", name="").post()

    page = form.post()

    assert "You sent this form already" in page.text
    assert (secret_on(page), Token.objects.count()) == ([], 1)


def test_the_same_values_from_a_new_page_are_a_new_form(carol):
    for _ in range(2):
        Form(carol, "/security/tokens/", **TOKEN).post()
    assert Token.objects.count() == 2


def test_a_refused_form_can_be_posted_again(enrolled, clock):
    give(after_password(), "000000")
    form = Form(after_password(), "/sign-in/code/", code=enrolled.codes[0])
    assert form.post().status_code == 429

    clock.advance(2)
    assert is_in(form.post().client)


def test_a_freeze_that_is_posted_again_after_its_lift_freezes_again(office):
    freeze = Form(office, "/admin/", reason="A drill", level="halt")
    freeze.post()
    Form(office, "/admin/", f"/admin/lift/{active_freezes().get().pk}/", answer="Over").post()
    assert not active_freezes()

    freeze.post()
    assert active_freezes().count() == 1


def test_a_repeat_stops_waiting_for_a_slow_first_post_and_says_so(carol, monkeypatch):
    issue_token, may_finish = token_pages.issue_token, threading.Event()

    def slowly(**terms):
        may_finish.wait(60)
        return issue_token(**terms)

    def repeat():
        eventually(FormSubmission.objects.exists)
        try:
            return form.post()
        finally:
            may_finish.set()

    monkeypatch.setattr(token_pages, "issue_token", slowly)
    monkeypatch.setattr(repeated_forms, "WAIT_SECONDS", 0.1)
    form = Form(carol, "/security/tokens/", **TOKEN)

    first, second = at_once([form.post, repeat])

    assert "has not finished with it" in second.text
    assert len(secret_on(first)) == Token.objects.count() == 1


@pytest.mark.parametrize("step", ["claim", "finish"])
def test_a_freeze_goes_through_when_its_form_cannot_be_recorded(office, monkeypatch, step):
    def fail(*arguments):
        raise OperationalError("database is locked")

    monkeypatch.setattr(repeated_forms.Submission, step, fail)
    page = Form(office, "/admin/", reason="A drill", level="halt").post()
    assert (page.status_code, active_freezes().count()) == (200, 1)


@pytest.mark.parametrize(
    ("button", "lands_on"),
    [
        ("/accounts/demo/test/", "/accounts/demo/"),
        ("/security/tokens/1/revoke/", "/security/tokens/"),
    ],
)
def test_a_post_after_the_session_ended_says_so_and_returns_to_a_page(carol, button, lands_on):
    browser = Client()
    asked = browser.post(button, follow=True)
    assert "Nothing was done" in asked.text

    fields = {"username": "carol", "password": PASSWORD, "next": asked.context["next"]}
    page = browser.post("/sign-in/", fields, follow=True)
    assert (page.status_code, page.request["PATH_INFO"]) == (200, lands_on)


def test_a_freeze_after_the_session_ended_says_that_nothing_was_done(database):
    assert "Nothing was done" in Client().post("/admin/", {"reason": "Now"}, follow=True).text


def test_a_freeze_that_was_lifted_a_moment_ago_is_imposed_again(office, officer):
    form = Form(office, "/admin/", reason="A drill", level="halt")
    form.post()
    officer.ok("DELETE", f"/risk/freezes/{active_freezes().get().pk}")

    form.post()

    assert active_freezes().count() == 1


def test_another_browser_with_the_same_post_gets_no_session_and_no_secret(enrolled):
    stranger = Client(enforce_csrf_checks=True)
    stranger.cookies["sibyl_csrf"] = "x"
    sign_in = Form(after_password(), "/sign-in/code/", code=enrolled.codes[0])
    token = Form(enrolled, "/security/tokens/", **TOKEN)

    for form in (sign_in, token):
        form.post()
        assert (secret_on(form.post(stranger)), is_in(stranger)) == ([], False)


def test_a_post_that_died_can_be_made_again_after_two_minutes(carol, clock, monkeypatch):
    form = Form(carol, "/security/tokens/", **TOKEN)
    with monkeypatch.context() as patch:
        patch.setattr(repeated_forms.Submission, "finish", lambda *arguments: None)
        form.post()
    clock.advance(121)

    assert secret_on(form.post())
