import io
import re

import pytest
from django.core.management import call_command
from django.test import Client

from sibyl.access.models import User
from sibyl.access.tokens import issue_token
from sibyl.access.users import add_user, invite_user, password_path
from sibyl.core.errors import Conflict, Forbidden
from sibyl.core.models import Alert, AuditEvent
from tests.access.steps import (
    NEW_PASSWORD,
    PASSWORD,
    after_password,
    give,
    is_in,
    recorded,
    try_password,
)
from tests.support.authenticator import code_for
from tests.support.forms import OpenForm

ANOTHER = dict.fromkeys(NEW_PASSWORD, "quite another password")


@pytest.fixture
def root(desk_for, signed_in):
    return signed_in(desk_for("root", "officer", superuser=True))


def link_on(page):
    return re.search(r'id="link">([^<]+)', page.text)[1]


def open_link(link):
    browser = Client()
    browser.landing = browser.post(browser.get(link).url, ANOTHER, follow=True)
    return browser


def reset(root, what, name="carol"):
    person = User.objects.get(username=name)
    return root.post(f"/security/users/{person.pk}/", {"reset": what}, follow=True)


def edit(root, name, **changes):
    person = User.objects.get(username=name)
    return OpenForm(root.get(f"/admin/access/user/{person.pk}/change/")).send(**changes)


def works(desk):
    return desk.request("GET", "/accounts").status_code == 200


def alerts():
    return list(Alert.objects.order_by("pk").values_list("title", flat=True))


def adduser(*arguments):
    said = io.StringIO()
    call_command("adduser", *arguments, stdout=said)
    return said.getvalue()


def test_an_invited_user_sets_a_password_and_has_the_chosen_roles(root, settings):
    settings.SIBYL_URL = "https://sibyl.example.com"
    link = link_on(root.post("/security/users/", {"name": " Dave ", "roles": ["trader"]}))

    assert link.startswith("https://sibyl.example.com/welcome/")
    assert is_in(open_link(link))
    assert User.objects.get(username="dave").roles == ["trader"]
    assert link.split("/")[-2] not in str([*AuditEvent.objects.values()])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "CAROL"}, "carol exists already"),
        ({"name": "(shell)"}, "only letters"),
        ({"roles": []}, "at least one role"),
        ({"roles": ["active"]}, "valid choice"),
    ],
)
def test_a_bad_invitation_changes_nothing(root, carol, fields, words):
    page = root.post("/security/users/", {"name": "dave", "roles": ["officer"]} | fields)
    assert (words in page.text, User.objects.count(), is_in(carol)) == (True, 2, True)


def test_an_officer_who_is_no_superuser_can_neither_invite_nor_reset(office, officer, carol):
    assert office.post("/security/users/", {"name": "x", "roles": ["officer"]}).status_code == 403
    assert reset(office, "password").status_code == 403
    with pytest.raises(Forbidden):
        invite_user(name="x", roles=["officer"], superuser=officer.user)
    assert (User.objects.count(), is_in(carol)) == (2, True)


def test_every_way_to_become_a_second_officer_is_an_alert_on_the_officers_home_page(
    root, office, enrolled, clock
):
    root.post("/security/users/", {"name": "dave", "roles": ["officer", "superuser"]})
    edit(root, "carol", is_officer="on")
    reset(root, "password")
    reset(root, "second-factor")
    edit(root, "dave", is_active=[])

    assert alerts() == [
        "root invited dave as a risk officer and superuser",
        "root made carol a trader and risk officer",
        "root reset the password of carol",
        "root reset the second factor of carol",
        "root made dave inactive",
    ]
    home = office.get("/admin/").text
    assert [alert for alert in alerts() if alert not in home] == []


def test_a_password_reset_ends_sessions_and_earlier_links_and_keeps_the_second_factor(
    root, enrolled
):
    earlier, link = link_on(reset(root, "password")), link_on(reset(root, "password"))

    assert (is_in(enrolled), try_password(PASSWORD).status_code) == (False, 200)
    assert "no longer works" in Client().get(earlier).text
    browser = open_link(link)
    assert not is_in(browser)
    give(browser, code_for(enrolled.key))
    assert is_in(browser)


def test_a_second_factor_reset_ends_sessions_and_keeps_the_password(root, enrolled):
    waiting_for_a_code = after_password()

    reset(root, "second-factor")

    assert (is_in(enrolled), is_in(waiting_for_a_code), is_in(root)) == (False, False, True)
    assert is_in(after_password())
    assert "carol has no second factor" in reset(root, "second-factor").text


def test_a_superuser_ends_a_lockout(root, carol):
    for _ in range(5):
        try_password("wrong")
    reset(root, "lockout")
    assert (is_in(after_password()), recorded("lockout_cleared")) == (True, ["root"])


@pytest.mark.parametrize("what", ["password", "second-factor", "lockout"])
def test_a_superuser_cannot_reset_their_own_sign_in(root, what):
    assert "Change your own password" in reset(root, what, "root").text


def test_a_superuser_cannot_deactivate_or_demote_themselves_but_another_can(
    root, desk_for, signed_in
):
    me = User.objects.get(username="root")
    root.post(f"/admin/access/user/{me.pk}/change/", {"is_trader": "on"})
    me.refresh_from_db()
    assert (me.is_active, me.roles) == (True, ["trader", "superuser"])

    edit(signed_in(desk_for("second", superuser=True)), "root", is_superuser=[])
    root.force_login(User.objects.get(username="root"))
    assert root.get("/security/users/").status_code == 403


def test_deactivation_ends_tokens_sessions_and_links_for_good(root, alice, signed_in):
    browser = signed_in(alice)
    alice.user.refresh_from_db()
    link = password_path(alice.user)

    edit(root, "alice", is_active=[])
    assert "no longer works" in Client().get(link).text
    assert "alice is inactive" in reset(root, "password", "alice").text
    with pytest.raises(Conflict, match="inactive"):
        issue_token(User.objects.get(username="alice"), ["read"], actor="test")

    edit(root, "alice", is_active="on")
    assert (works(alice), is_in(browser)) == (False, False)


def test_adduser_says_what_it_did_and_an_inactive_users_tokens_stay_dead(enrolled, alice):
    assert "Added dave as a trader." in adduser("dave")
    assert "that still work: 1." in adduser("alice")
    said = adduser("carol", "--role", "officer")
    assert "exists already" in said
    assert "second factor and recovery codes are removed" in said
    assert "were a trader, and are now a risk officer" in said

    User.objects.filter(username="alice").update(is_active=False)
    said = adduser("alice")
    assert ("active again" in said, "second factor" in said, works(alice)) == (True, False, False)


def test_changing_ones_password_keeps_this_session_and_the_second_factor(enrolled):
    other = after_password()
    give(other, enrolled.codes[0])

    page = enrolled.post("/security/password/", ANOTHER | {"old_password": PASSWORD}, follow=True)

    assert "Your password is changed" in page.text
    assert (is_in(enrolled), is_in(other), try_password(PASSWORD).status_code) == (True, False, 200)
    browser = try_password(ANOTHER["new_password1"]).client
    assert browser.get("/orders/").url.startswith("/sign-in/code/")


def test_guessing_the_current_password_from_a_session_ends_in_a_lockout(carol):
    def change(old):
        return carol.post("/security/password/", ANOTHER | {"old_password": old}).status_code

    assert [change("wrong") for _ in range(5)] == [422, 422, 422, 422, 429]
    assert (change(PASSWORD), alerts()) == (429, ["carol is locked out after wrong passwords"])
    assert is_in(carol)


def test_a_reset_during_a_change_of_password_stays_in_force(carol, monkeypatch):
    set_password = User.set_password

    def reset_meanwhile(user, password):
        add_user("carol", [])
        set_password(user, password)

    monkeypatch.setattr(User, "set_password", reset_meanwhile)
    page = carol.post("/security/password/", ANOTHER | {"old_password": PASSWORD})

    assert (page.status_code, User.objects.get().has_usable_password()) == (409, False)


@pytest.mark.parametrize("when", ["before the link is opened", "while the password is hashed"])
def test_a_change_of_role_ends_an_invitation(root, monkeypatch, when):
    def demote_first(user, password, real=User.set_password):
        edit(root, "dave", is_superuser=False)
        real(user, password)

    link = link_on(root.post("/security/users/", {"name": "dave", "roles": ["superuser"]}))
    browser = Client()
    form = browser.get(link).url
    if when == "before the link is opened":
        edit(root, "dave", is_superuser=False)
    else:
        monkeypatch.setattr(User, "set_password", demote_first)

    browser.post(form, ANOTHER)

    dave = User.objects.get(username="dave")
    assert (dave.is_superuser, dave.has_usable_password(), is_in(browser)) == (False,) * 3


@pytest.mark.parametrize("lost", ["is_active", "is_superuser"])
def test_removing_a_superuser_ends_the_unused_links_that_they_issued(
    root, carol, desk_for, signed_in, clock, lost
):
    def invite(name):
        return link_on(root.post("/security/users/", {"name": name, "roles": ["trader"]}))

    def still_working():
        pages = {name: Client().get(link, follow=True) for name, link in links.items()}
        return {name for name, page in pages.items() if "no longer works" not in page.text}

    second = signed_in(desk_for("second", superuser=True))
    links = {name: invite(name) for name in ("dave", "reissued", "shell")}
    links["carol"] = link_on(reset(root, "password"))
    links["reissued"] = link_on(reset(second, "password", "reissued"))
    links["shell"] = password_path(add_user("shell", []))
    used = open_link(invite("erin"))
    clock.advance(hours=23)
    for browser, name in [(second, "second"), (used, "erin")]:
        browser.force_login(User.objects.get(username=name))
    edit(second, "root", is_officer=[])
    assert still_working() == set(links)

    edit(second, "root", **{lost: []})
    edit(second, "root", **{lost: "on"})

    assert still_working() == {"reissued", "shell"}
    assert is_in(used)
    assert is_in(open_link(link_on(reset(second, "password", "dave"))))
