"""What events there are, what they say, and who sees them."""

import json
from datetime import timedelta
from uuid import UUID

import pytest
from django.test import Client

from orders.accounts.restore import mark_restored
from orders.controls.kill_switch import announce_progress
from orders.execution.submit import confirm_order
from orders.imports.attach import attach_venue_id
from orders.lifecycle.selectors import read_order
from orders.webhooks import delivery
from riskguard.models import Profile
from sibyl.access.models import Account
from sibyl.access.tokens import issue_token
from sibyl.access.webhooks import add_webhook
from sibyl.core import events
from sibyl.core.models import Event
from tests.support.books import settle_books
from tests.support.desk import Desk, refusal
from tests.support.exchange import CREATE, HANG_UP, READ, Answer
from tests.support.jobs import run_job


def told(items):
    return [(event["type"], event["data"].get("status")) for event in items]


def test_each_event_shows_the_order_as_the_api_did_at_that_moment(live, binance, track, follow):
    follower, replies = follow(live), []
    order = live.place(price="49000")
    for filled in (None, "0.004", "0.01"):
        if filled:
            binance.fill(filled)
            live.act(order, "refresh")
        replies.append(live.read(order))
    track(1)

    items = follower.read()

    assert told(items) == [
        ("draft.created", "preview"),
        ("order.updated", "submitting"),
        *[("order.updated", "open")] * 2,
        ("order.updated", "filled"),
        *[("fill.created", None)] * 2,
    ]
    assert [event["data"] for event in items[2:5]] == replies
    assert [event["data"] for event in items[5:]] == live.get("/fills")["items"][::-1]
    assert follower.read() == []


def test_a_one_step_order_makes_no_draft_and_a_repeat_makes_nothing(alice, follow):
    Profile.objects.update(require_confirmation=False)
    follower, terms = follow(alice), alice.terms()
    for _ in range(2):
        alice.post("/orders", **terms)
    assert follower.types() == ["order.updated", "fill.created", "order.updated"]


def test_a_failing_check_and_its_end_are_one_event_each(live, binance, track, follow):
    live.place(price="49000")
    track(1)
    follower = follow(live)
    binance.answer(READ, Answer(502, b""), times=2)
    for _ in range(4):
        track(100)
    assert [bool(event["data"]["last_error"]) for event in follower.read()] == [True, False]


def test_a_change_that_is_rolled_back_leaves_no_event(live, binance, follow, monkeypatch):
    order, follower = live.preview(price="49000"), follow(live)
    monkeypatch.setattr("orders.lifecycle.transitions._audit", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        confirm_order(
            trader=live.user, order=read_order(UUID(order["id"])), phrase=order["confirmation"]
        )
    assert (follower.read(), binance.calls(CREATE)) == ([], [])


def test_approvals_freezes_and_kills_have_events(alice, officer, work, track, follow):
    officer.limit(approval_above="600")
    alice.place(price="49000")
    follower = follow(officer)
    alice.place(quantity="0.02")
    frozen = officer.freeze(cancel_open_orders=True)
    work()
    track(1)
    for _ in range(2):
        announce_progress()
    lifted = officer.ok("DELETE", f"/risk/freezes/{frozen['id']}")

    items = follower.read(
        "types=approval.requested,Freeze.Created&types=freeze.lifted,kill.updated"
    )

    assert [event["type"] for event in items] == [
        "approval.requested",
        "freeze.created",
        *["kill.updated"] * 2,
        "freeze.lifted",
    ]
    assert items[0]["data"]["status"] == "awaiting_approval"
    assert (items[1]["data"]["lifted_at"], items[4]["data"]) == (None, lifted)
    assert items[3]["data"] == officer.get(f"/kills/{frozen['kill_id']}")
    assert items[3]["data"]["clear"]


def test_a_break_is_shown_as_it_opened(live, binance, bob, officer, clock, follow):
    settle_books(clock, rounds=1)
    hers, his = follow(live), follow(bob)
    binance.credit("ETH", "1")
    settle_books(clock, rounds=10)
    [found] = officer.get("/breaks")["items"]
    officer.post(f"/breaks/{found['id']}/explain", kind="income", note="Staking")

    assert ([event["data"] for event in hers.read()], his.read()) == ([found], [])


def test_a_trader_gets_what_the_api_shows_them_and_never_anothers(
    connect, binance, alice, bob, officer, desk_for, no_pacing, follow
):
    carol = desk_for("carol")
    connect(binance, members=["alice", "bob"])
    followers = [follow(each) for each in (alice, bob, carol, officer)]
    for desk in (alice, bob, carol, alice.on("main"), bob.on("main")):
        desk.place()
    bob.post(
        f"/kills/{(kill := bob.post('/kills/preview'))['id']}/confirm",
        confirmation=kill["confirmation"],
    )
    for reason, scope in {
        "everyone": {"symbol": "ETH/USDT"},
        "bob": {"trader": "bob", "cancel_open_orders": True},
        "main": {"connection_id": "main"},
        "live": {"mode": "live"},
    }.items():
        officer.freeze(reason, **scope)

    seen = []
    for follower in followers:
        items, desk = follower.read(), follower.desk
        of = {
            kind: [e["data"] for e in items if e["type"].startswith(kind)]
            for kind in ("order", "draft", "fill", "freeze", "kill")
        }
        for kind in ("order", "draft"):
            assert {o["id"] for o in of[kind]} == {o["id"] for o in desk.get("/exchange-orders")}
        assert {f["id"] for f in of["fill"]} == {f["id"] for f in desk.get("/fills")["items"]}
        seen.append((len(of["fill"]), [f["reason"] for f in of["freeze"]], len(of["kill"])))

    assert seen == [
        (3, ["everyone", "main", "live"], 0),
        (3, ["everyone", "bob", "main", "live"], 1),
        (1, ["everyone"], 0),
        (5, ["everyone", "bob", "main", "live"], 2),
    ]


def test_a_former_member_no_longer_gets_an_accounts_earlier_events(shared, bob, follow):
    follower = follow(bob)
    shared.place()
    Account.objects.get(pk="main").members.remove(bob.user)
    assert follower.read() == []


def test_pages_of_events_skip_and_repeat_nothing(alice, bob, no_pacing, follow, monkeypatch):
    monkeypatch.setattr("orders.lifecycle.event_reader.BATCH", 2)
    monkeypatch.setattr("orders.api.events.MAX_BATCHES", 1)
    follower = follow(alice)
    ids = [desk.preview()["id"] for desk in (alice, bob, bob, bob, bob, alice, alice, alice, bob)]
    assert [event["data"]["id"] for event in follower.read()] == [ids[0], *ids[5:8]]


def test_a_cursor_expires_only_when_an_event_after_it_has(alice, clock, follow):
    behind = follow(alice)
    alice.preview()
    caught_up = follow(alice)
    clock.advance(days=29)
    run_job(delivery.EXPIRY)
    kept = alice.preview()
    assert len(alice.get(f"/events?after={behind.cursor}")["items"]) == 2

    clock.advance(days=1, seconds=1)
    run_job(delivery.EXPIRY)

    for path in (f"?after={behind.cursor}", f"/stream?after={behind.cursor}", "?after=999"):
        assert refusal(alice.request("GET", f"/events{path}")) == (410, "cursor_expired")
    assert [event["data"]["id"] for event in caught_up.read()] == [kept["id"]]
    assert Event.objects.exclude(type=events.DROPPED).count() == 1


def test_a_cursor_from_after_a_backup_gets_all_that_follows_its_restore(officer, alice, clock):
    alice.place()
    beyond_the_backup = officer.get("/events")["cursor"] + 500
    mark_restored(clock.now - timedelta(hours=1))
    assert told(officer.get(f"/events?after={beyond_the_backup}")["items"]) == [
        ("freeze.created", None)
    ]


def test_the_stream_resumes_from_the_last_event_id(alice, follow):
    follower = follow(alice)
    alice.place()
    first, *rest = follower.read()
    headers = {"Authorization": f"Bearer {alice.token}", "Last-Event-ID": str(first["id"])}

    response = Client().get("/api/v1/events/stream?after=0", headers=headers)

    assert response["Content-Type"] == "text/event-stream"
    assert response.text.split("\n\n")[1:-1] == [
        f"id: {each['id']}\nevent: {each['type']}\ndata: {json.dumps(each)}" for each in rest
    ]
    odd = Client().get("/api/v1/events/stream", headers=headers | {"Last-Event-ID": "x"})
    assert refusal(odd) == (422, "invalid_input")


@pytest.mark.parametrize(
    "query",
    ["after=-1", "after=x", f"after={2**63}", "types=order", "wait=26", "wait=nan", "since=1"],
)
def test_a_bad_query_is_refused(alice, query):
    assert refusal(alice.request("GET", f"/events?{query}")) == (422, "invalid_input")


def test_events_need_the_scope_read(alice):
    desk = Desk(issue_token(alice.user, ["preview"], actor="test"))
    assert refusal(desk.request("GET", "/events")) == (403, "scope_required")


def test_the_events_of_an_imported_copy_go_when_it_is_removed(
    live, binance, officer, run_imports, follow, receiver
):
    add_webhook(officer=officer.user, user=live.user, url=receiver.url)
    follower = follow(live)
    binance.act_then(CREATE, HANG_UP)
    lost = live.place(price="49000")
    binance.orders[0].client_id = "changed-at-the-venue"
    live.post("/exchange-orders/discovery", connection_id="main", enabled=True)
    run_imports()
    assert len({event["data"]["id"] for event in live.get("/events?after=0")["items"]}) == 2

    attach_venue_id(
        officer=officer.user,
        order=read_order(UUID(lost["id"])),
        venue_id=binance.orders[0].id,
        note="Seen",
    )
    run_job(delivery.JOB)

    items = follower.read()
    assert ({event["data"]["id"] for event in items}, items[-1]["data"]["status"]) == (
        {lost["id"]},
        "open",
    )
    assert [event["id"] for event in receiver.events] == [event["id"] for event in items]
