"""Two people with the same form open."""

import re
from datetime import timedelta
from decimal import Decimal
from functools import partial
from html import unescape

import pytest
from django.contrib.auth.models import Group

from orders.accounts.manage import add_account
from paper.models import PinnedPrice
from riskguard.models import Assignment, Freeze, Limit, Profile, Rate
from riskguard.policy import limits
from sibyl.access.backoffice import admin_url
from sibyl.access.models import Account
from sibyl.core.errors import Invalid
from sibyl.core.models import AuditEvent
from tests.support.desk import at_once
from tests.support.forms import OpenForm

ADD_LIMIT = "/admin/riskguard/limit/add/"


@pytest.fixture
def ann(desk_for, signed_in):
    return signed_in(desk_for("ann", "officer", superuser=True))


@pytest.fixture
def ben(desk_for, signed_in):
    return signed_in(desk_for("ben", "officer", superuser=True))


@pytest.fixture
def limit(alice, officer):
    officer.limit(trader="alice", max_order_value="4000", max_orders_per_day=10)
    return Limit.objects.get()


@pytest.fixture
def rate(database):
    return Rate.objects.create(profile_id="crypto", asset="BRL", rate=Decimal("0.2"))


@pytest.fixture
def pin(officer):
    return PinnedPrice.objects.get()


@pytest.fixture
def group(database):
    return Group.objects.create(name="Juniors")


@pytest.fixture
def profile(database):
    return Profile.objects.get(pk="india-equities")


@pytest.fixture
def user(alice):
    return alice.user


@pytest.fixture
def assignment(alice):
    terms = {"venue": "external", "members": ["alice"], "profile": "india-equities"}
    add_account(account_id="broker", credentials=None, actor="test", **terms)
    return Assignment.objects.get(pk="broker")


def opened(client, row):
    return OpenForm(client.get(admin_url(row)))


def save(form, **typed):
    return form.send(**({"reason": "A test"} if "reason" in form.values else {}) | typed)


def shown(page):
    return [(d.label, d.was, d.now, d.typed) for d in page.context.get("differences") or []]


def stored(row, *names):
    row.refresh_from_db()
    return tuple(getattr(row, name) for name in names)


@pytest.mark.parametrize(
    ("kind", "first", "second", "difference", "result"),
    [
        (
            "limit",
            {"max_order_value": "100"},
            {"max_orders_per_day": "7"},
            ("Max order value", "4000", "100"),
            (100, 7),
        ),
        (
            "limit",
            {"check_margin": "True"},
            {"max_order_value": ""},
            ("Check margin", "empty", "yes"),
            (True, None),
        ),
        (
            "profile",
            {"max_order_value": "100"},
            {"auto_freeze": []},
            ("Max order value", "50000", "100"),
            (100, False),
        ),
        (
            "profile",
            {"check_anomaly": []},
            {"max_quantity": "3"},
            ("Check anomaly", "yes", "no"),
            (False, 3),
        ),
        ("pin", {"bid": "49000"}, {"ask": "51000"}, ("Bid", "49990", "49000"), (49000, 51000)),
        ("user", {"is_active": []}, {"is_officer": "on"}, ("Active", "yes", "no"), (False, True)),
    ],
)
def test_a_stale_form_is_refused_and_saving_it_again_keeps_both_changes(
    request, ann, ben, kind, first, second, difference, result
):
    row = request.getfixturevalue(kind)
    anns, bens = opened(ann, row), opened(ben, row)
    save(anns, **first)
    after_ann, events = stored(row, *first, *second), AuditEvent.objects.count()

    refused = save(bens, **second)

    assert shown(refused) == [(*difference, None)]
    assert "Nothing was saved: someone changed this" in refused.text
    assert (stored(row, *first, *second), AuditEvent.objects.count()) == (after_ann, events)
    OpenForm(refused).send()
    assert stored(row, *first, *second) == result


@pytest.mark.parametrize(
    ("kind", "name", "was", "first", "second"),
    [
        ("limit", "max_order_value", "4000", "100", "3000"),
        ("rate", "rate", "0.2", "0.3", "0.25"),
        ("assignment", "profile", "india-equities", "crypto", "practice"),
        ("group", "name", "Juniors", "<b>Interns</b>", "Trainees"),
    ],
)
def test_two_edits_of_one_field_show_what_saving_again_would_replace(
    request, ann, ben, kind, name, was, first, second
):
    row = request.getfixturevalue(kind)
    anns, bens = opened(ann, row), opened(ben, row)
    save(anns, **{name: first})

    refused = save(bens, **{name: second})

    assert [values for _, *values in shown(refused)] == [[was, first, second]]
    assert f"becomes {second}" in refused.text
    assert "<b>" not in refused.text
    assert str(*stored(row, name)) == first
    OpenForm(refused).send()
    assert str(*stored(row, name)) == second


def test_an_end_time_is_merged_and_a_fraction_of_a_second_is_no_change(limit, ann, ben, clock):
    Limit.objects.update(expires_at=clock.now + timedelta(hours=4, microseconds=5))
    anns, bens = opened(ann, limit), opened(ben, limit)
    assert not shown(save(anns, expires_at_1="13:00"))

    refused = save(bens, max_quantity="2")
    OpenForm(refused).send()

    assert shown(refused) == [("Expires at", "2026-03-10 16:00:00", "2026-03-10 13:00:00", None)]
    assert stored(limit, "expires_at", "max_quantity") == (clock.now + timedelta(hours=1), 2)


def test_a_users_groups_are_merged_one_by_one(user, group, ann, ben):
    night, seniors = (Group.objects.create(name=name) for name in ("Night", "Seniors"))
    user.groups.set([seniors])
    anns, bens = opened(ann, user), opened(ben, user)
    save(anns, groups=[group.pk])

    refused = save(bens, groups=[seniors.pk, night.pk])
    OpenForm(refused).send()

    assert shown(refused) == [("Groups", "Seniors", "Juniors", "Juniors, Night")]
    assert set(user.groups.all()) == {group, night}


def test_a_mistyped_value_neither_hides_a_conflict_nor_is_lost(limit, ann, ben):
    anns, bens = opened(ann, limit), opened(ben, limit)
    save(anns, max_order_value="100")

    refused = save(bens, max_quantity="lots")

    assert (len(shown(refused)), OpenForm(refused)["max_quantity"]) == (1, "lots")
    save(opened(ann, limit), max_order_value="50")
    again = OpenForm(refused).send(max_quantity="2")
    assert shown(again) == [("Max order value", "100", "50", None)]


def test_of_two_saves_at_the_same_moment_one_is_refused(limit, ann, ben):
    for value in range(1, 6):
        anns, bens = opened(ann, limit), opened(ben, limit)

        pages = at_once(
            [partial(save, anns, max_order_value=value), partial(save, bens, max_quantity=value)]
        )

        saved = [now == value for now in stored(limit, "max_order_value", "max_quantity")]
        assert sorted(saved) == [False, True]
        assert ['id="conflict"' not in page.text for page in pages] == saved


@pytest.mark.parametrize(
    ("kind", "typed"),
    [
        ("limit", {"max_order_value": "100.0", "symbol": "btc-usdt"}),
        ("profile", {"quiet_from": "3:00", "auto_freeze": []}),
        ("rate", {"rate": "0.30"}),
        ("assignment", {"profile": "crypto"}),
        ("pin", {"bid": "49000"}),
        ("user", {"is_officer": "on"}),
        ("group", {"name": " Interns "}),
    ],
)
def test_a_double_click_is_no_conflict(request, ann, kind, typed):
    form = opened(ann, request.getfixturevalue(kind))
    events = AuditEvent.objects.count()

    pages = [save(form, **typed) for _ in range(2)]

    assert all("was changed successfully" in page.text for page in pages)
    assert AuditEvent.objects.count() == events + 1


@pytest.mark.parametrize("end", [{}, {"expires_at_0": "2026-03-11", "expires_at_1": "12:00"}])
def test_a_double_click_adds_one_row(alice, ann, end):
    form = OpenForm(ann.get(ADD_LIMIT))
    typed = {"profile": "practice", "trader": alice.user.pk, "max_quantity": "1"} | end

    pages = [save(form, **typed) for _ in range(2)]

    assert all("was added successfully" in page.text for page in pages)
    assert Limit.objects.count() == 1


def test_freezing_again_after_a_lift_is_no_double_click(ann):
    form = OpenForm(ann.get("/admin/riskguard/freeze/add/"))
    save(form)
    ann.post(admin_url(Freeze.objects.get(), "act", "lift"), {"answer": "Calm"})

    save(form)

    assert Freeze.objects.filter(lifted_at=None).count() == 1


def test_a_new_pin_does_not_replace_one_that_was_set_meanwhile(officer, ann):
    form = OpenForm(ann.get("/admin/paper/pinnedprice/add/"))
    officer.pin("3000", "3001", "ETH/USDT")

    refused = form.send(symbol="ETH/USDT", bid="3100", ask="3101")

    assert shown(refused) == [("ETH/USDT", "empty", "3000 / 3001", None)]
    assert PinnedPrice.objects.get(symbol="ETH/USDT").bid == 3000
    OpenForm(refused).send()
    assert PinnedPrice.objects.get(symbol="ETH/USDT").bid == 3100


@pytest.mark.parametrize(
    ("kind", "typed", "kept"),
    [
        ("limit", {"max_quantity": "3"}, {"trader__username": "alice", "max_orders_per_day": 10}),
        ("rate", {"rate": "0.3"}, {"profile": "crypto", "asset": "BRL"}),
        ("pin", {"bid": "49000"}, {"symbol": "BTC/USDT"}),
        ("group", {"name": "Interns"}, {}),
    ],
)
def test_a_row_that_was_removed_comes_back_only_by_a_second_save(request, ann, kind, typed, kept):
    row = request.getfixturevalue(kind)
    form, rows = opened(ann, row), type(row).objects
    rows.all().delete()

    refused = save(form, **typed)

    assert "someone removed this" in refused.text
    assert not rows.exists()
    OpenForm(refused).send()
    assert rows.filter(**typed, **kept).count() == 1


def removal(client, row):
    if isinstance(row, PinnedPrice):
        return OpenForm(client.get(admin_url(row)), action="unpin")
    view = ["delete"] if isinstance(row, Group) else ["act", "remove"]
    return OpenForm(client.get(admin_url(row, *view)))


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("limit", {"max_order_value": "100"}),
        ("rate", {"rate": "0.3"}),
        ("pin", {"bid": "49000"}),
        ("group", {"name": "Interns"}),
    ],
)
def test_removing_a_row_that_changed_since_its_page_opened_asks_again(
    request, ann, ben, kind, change
):
    row = request.getfixturevalue(kind)
    form, rows = removal(ben, row), type(row).objects
    save(opened(ann, row), **change)

    refused = form.send(**{"answer": "Not needed"} if "answer" in form.values else {})

    assert [now for _, _, now, _ in shown(refused)] == list(change.values())
    assert rows.exists()
    second_clicks = [OpenForm(refused).send() for _ in range(2)]
    assert not rows.exists()
    assert [page.status_code for page in second_clicks] == [200, 200]


def test_the_remove_link_of_a_stale_page_shows_what_changed(limit, ann, ben):
    link = re.search(r'href="([^"]*)">Remove…', ben.get(admin_url(limit)).text)[1]
    assert not shown(ben.get(unescape(link)))

    save(opened(ann, limit), max_order_value="100")

    assert shown(ben.get(unescape(link))) == [("Max order value", "4000", "100", None)]


def test_a_snapshot_that_cannot_be_read_saves_nothing(limit, ann):
    for snapshot in ("", "[]", '{"trader": 1}'):
        assert save(opened(ann, limit), opened_with=snapshot, max_quantity="1").status_code == 400
    assert stored(limit, "max_quantity") == (None,)


def test_an_officer_gets_no_look_at_a_user_through_a_stale_form(user, office):
    assert office.post(admin_url(user), {"opened_with": "{}"}).status_code == 403


def test_a_form_that_a_use_case_refuses_keeps_what_was_typed(officer, desk_for, signed_in):
    owner = desk_for("owner", "trader", "officer")
    typed = {"profile": "practice", "trader": str(owner.user.pk), "max_order_value": "9000"}

    refused = save(OpenForm(signed_in(owner).get(ADD_LIMIT)), **typed)

    assert "Nothing was saved. This would loosen your own limits" in refused.text
    assert {name: OpenForm(refused)[name] for name in typed} == typed
    assert OpenForm(refused)["reason"] == "A test"
    assert not Limit.objects.exists()


@pytest.mark.parametrize(("field", "shown_at"), [("symbol", "symbol"), ("no_such", "__all__")])
def test_a_refusal_that_names_a_field_stands_beside_it(limit, ann, monkeypatch, field, shown_at):
    def refuse(officer, row):
        row.save()
        raise Invalid("unknown_symbol", "No venue lists this market.", field=field)

    monkeypatch.setattr(limits, "set_limit", refuse)

    refused = save(opened(ann, limit), symbol="BTC/UDST")

    assert list(refused.context["adminform"].form.errors) == [shown_at]
    assert "No venue lists this market." in refused.text
    assert (OpenForm(refused)["symbol"], stored(limit, "symbol")) == ("BTC/UDST", ("",))


@pytest.fixture
def members(assignment, alice, bob, desk_for):
    """Alice and Bob are on `broker`, and Carol is not."""
    Account.objects.get(pk="broker").members.add(bob.user)
    return [desk.user.pk for desk in (alice, bob, desk_for("carol"))]


def member_names():
    return [user.username for user in Account.objects.get(pk="broker").members.all()]


def test_a_stale_list_of_members_does_not_bring_back_one_who_was_removed(members, ann, ben):
    anns, bens = (OpenForm(client.get("/accounts/broker/")) for client in (ann, ben))
    anns.send(members=members[:1])

    refused = bens.send(members=members)

    assert (refused.status_code, member_names()) == (409, ["alice"])
    assert shown(refused) == [("Members", "alice, bob", "alice", "alice, carol")]
    OpenForm(refused).send()
    assert member_names() == ["alice", "carol"]


def test_a_traders_double_click_on_members_is_no_conflict(members, alice, signed_in):
    Account.objects.filter(pk="broker").update(connected_by=alice.user)
    form = OpenForm(signed_in(alice).get("/accounts/broker/"))

    pages = [form.send(members=members[2:]) for _ in range(2)]

    assert all("The members are saved." in page.text for page in pages)
    assert member_names() == ["alice", "carol"]


def test_of_two_lists_of_members_at_the_same_moment_one_is_refused(members, ann, ben):
    for _ in range(5):
        Account.objects.get(pk="broker").members.set(members[:2])
        anns, bens = (OpenForm(client.get("/accounts/broker/")) for client in (ann, ben))

        pages = at_once(
            [partial(anns.send, members=members[:1]), partial(bens.send, members=members)]
        )

        assert sorted(page.status_code for page in pages) == [200, 409]
