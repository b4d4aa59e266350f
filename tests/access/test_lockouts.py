import pytest
from django.test import Client

from sibyl.access.users import add_user
from tests.access.steps import PASSWORD, after_password, follow_password_link, is_in, try_password


def sign_in(browser, password=PASSWORD):
    return browser.post("/sign-in/", {"username": "carol", "password": password}).status_code


def lock_out():
    assert [try_password("wrong").status_code for _ in range(5)][-1] == 429


def test_a_stranger_does_not_lock_out_a_browser_that_has_signed_in_before(carol):
    carol.post("/sign-out/")
    lock_out()

    assert (sign_in(carol), is_in(carol)) == (302, True)
    assert sign_in(Client()) == 429


def test_known_browsers_share_five_guesses_of_their_own(carol):
    other = after_password()
    assert is_in(other)

    assert [sign_in(carol, "wrong") for _ in range(5)] == [200, 200, 200, 200, 429]
    assert (sign_in(carol), sign_in(other), sign_in(Client())) == (429, 429, 302)


def test_a_password_without_its_code_does_not_make_a_browser_known(enrolled):
    halfway = follow_password_link(add_user("dave", ["trader"]))
    sign_in(halfway)
    halfway.get("/", follow=True)
    lock_out()

    assert (sign_in(halfway), sign_in(enrolled)) == (429, 302)


@pytest.mark.parametrize("cookie", ["another user's", "from an earlier password"])
def test_only_the_users_own_current_cookie_counts(carol, cookie):
    if cookie == "another user's":
        dave = follow_password_link(add_user("dave", ["trader"]))
        carol.cookies["sibyl_browser_1"] = dave.cookies["sibyl_browser_2"].value
    else:
        follow_password_link(add_user("carol", []))
    lock_out()

    assert sign_in(carol) == 429
