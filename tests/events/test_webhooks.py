import re
import socket
from contextlib import closing
from datetime import timedelta

import pytest
import standardwebhooks
from django.core.management import call_command

from orders.accounts.restore import mark_restored
from orders.webhooks import delivery
from sibyl.access import webhooks
from sibyl.access.models import Webhook, WebhookDelivery
from sibyl.access.tokens import revoke_if_no_longer_officer
from sibyl.core import http
from sibyl.core.errors import Invalid
from sibyl.core.models import Alert, AuditEvent
from tests.support.jobs import run_job
from tests.support.receiver import Receiver


@pytest.fixture
def add(officer, alice, receiver):
    def run(url=receiver.url, **terms):
        return webhooks.add_webhook(officer=officer.user, user=alice.user, url=url, **terms)

    return run


@pytest.fixture
def deliver(clock):
    def run(seconds=0):
        clock.advance(seconds)
        run_job(delivery.JOB)

    return run


def ids(events):
    return [event["id"] for event in events]


def test_an_officer_adds_one_whose_deliveries_the_standard_library_verifies(
    office, alice, bob, receiver, deliver, follow, caplog
):
    alice.preview()
    added = office.post(
        "/admin/access/webhook/add/", {"user": alice.user.pk, "url": f" {receiver.url}"}
    )
    secret, follower = re.search(r"whsec_[^<]+", added.text)[0], follow(alice)
    alice.place()
    bob.place()
    deliver()
    deliver(1)

    verified = [
        standardwebhooks.Webhook(secret).verify(body, headers)
        for headers, body in receiver.requests
    ]
    assert verified == [event | {"timestamp": event["at"]} for event in follower.read()]
    assert len(verified) == 4
    headers, body = receiver.requests[0]
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(secret).verify(body.replace(b"0.01", b"0.02"), headers)
    assert office.get("/admin/access/webhookdelivery/").text.count("HTTP 200.") == 4
    stored = f"{[*Webhook.objects.values()]} {office.get('/admin/access/webhook/1/change/').text}"
    assert secret[6:] not in stored
    assert "a-secret-path" not in f"{[*AuditEvent.objects.values()]} {caplog.text}"


@pytest.mark.parametrize("status", [500, 404, None])
def test_a_failed_delivery_is_repeated_with_its_id_before_any_later_one(
    add, alice, receiver, deliver, office, status
):
    add(types=["draft.created"])
    first, second = alice.preview(), alice.preview()
    receiver.status = status
    for seconds in (0, 1, 1, 3, 1):
        deliver(seconds)
    assert "Failing." in office.get("/admin/access/webhook/").text
    receiver.status = 204
    deliver(8)

    assert ids(event["data"] for event in receiver.events) == [first["id"]] * 4 + [second["id"]]
    assert len({headers["webhook-id"] for headers, _ in receiver.requests}) == 2
    assert [*WebhookDelivery.objects.order_by("pk").values_list("attempts", "is_delivered")] == [
        (4, True),
        (1, True),
    ]


def test_after_a_day_of_failures_it_is_switched_off_and_then_resumes_with_no_gap(
    add, alice, officer, receiver, deliver
):
    webhook, _ = add(types=["draft.created"])
    drafts, receiver.status = [alice.preview()], 503
    for _ in range(24):
        deliver(3600)
    assert Webhook.objects.get().is_on
    deliver(3600)
    drafts.append(alice.preview())
    deliver(3600)
    assert (len(receiver.requests), Alert.objects.latest("pk").title) == (
        25,
        "A webhook of alice was switched off",
    )

    assert webhooks.switch_on(webhook, officer=officer.user)
    deliver()
    receiver.status, receiver.requests = 200, []
    deliver(3600)
    assert ids(event["data"] for event in receiver.events) == ids(drafts)


def test_one_whose_events_have_been_dropped_says_so(add, alice, officer, receiver, deliver, clock):
    webhook, _ = add()
    alice.preview()
    clock.advance(days=31)
    run_job(delivery.EXPIRY)
    deliver()
    assert "have been dropped" in Webhook.objects.get().why_off
    assert not webhooks.switch_on(webhook, officer=officer.user)
    draft = alice.preview()
    deliver(1)
    assert ids(event["data"] for event in receiver.events) == [draft["id"]]


def test_a_redirect_is_not_followed_and_a_410_switches_it_off(add, alice, receiver, deliver):
    add()
    alice.preview()
    with closing(Receiver()) as elsewhere:
        receiver.status, receiver.headers = 307, {"Location": elsewhere.url}
        deliver()
    assert (elsewhere.requests, WebhookDelivery.objects.get().outcome) == (
        [],
        "HTTP 307. Sibyl follows no redirect.",
    )
    receiver.status = 410
    deliver(2)
    assert not Webhook.objects.get().is_on


@pytest.mark.parametrize("loss", ["its user", "its officer", "a restore"])
def test_it_is_switched_off_with(add, alice, officer, receiver, deliver, clock, loss):
    add()
    alice.preview()
    if loss == "a restore":
        mark_restored(clock.now - timedelta(hours=1))
    else:
        user = alice.user if loss == "its user" else officer.user
        user.is_active = False
        user.save()
        revoke_if_no_longer_officer(user, actor="test")
    deliver()
    assert (receiver.requests, Webhook.objects.get().is_on) == ([], False)


def test_its_secret_outlives_a_rotation_of_the_key(
    add, alice, receiver, deliver, settings, tmp_path
):
    (own_file := tmp_path / "key").write_text(settings.SIBYL_CREDENTIALS_FILE.read_text())
    settings.SIBYL_CREDENTIALS_FILE = own_file
    _, secret = add()
    call_command("rotatekey", "--everywhere")
    alice.preview()
    deliver()
    [(headers, body)] = receiver.requests
    assert standardwebhooks.Webhook(secret).verify(body, headers)["type"] == "draft.created"


PRIVATE = [
    "10.0.0.5",
    "192.168.1.1",
    "169.254.169.254",
    "100.64.0.1",
    "0.0.0.0",
    "127.0.0.2",
    "224.0.0.1",
]
PRIVATE += [
    "::1",
    "fe80::1",
    "fd00::1",
    "::ffff:10.0.0.5",
    "64:ff9b::a00:5",
    "2002:a00:5::",
    "::10.0.0.5",
]


@pytest.fixture
def dialed(monkeypatch):
    """The addresses that Sibyl would have connected to. It connects to none."""
    addresses = []

    def refuse(address, *options):
        addresses.append(address[0])
        raise ConnectionRefusedError

    monkeypatch.setattr(http, "create_connection", refuse)
    return addresses


def resolve_to(monkeypatch, *addresses):
    found = [(0, socket.SOCK_STREAM, 0, "", (address, 443)) for address in addresses]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **options: found)


def test_a_private_address_or_a_bad_url_is_refused_when_it_is_added(add, dialed):
    private = [f"https://[{each}]/" if ":" in each else f"https://{each}/" for each in PRIVATE]
    bad = [
        "hooks.example",
        "ftp://hooks.example",
        "http://hooks.example/",
        "https://a:b@hooks.example/",
    ]
    bad += [
        "https://hooks.example:99999/",
        "https://hooks.example/a b",
        "https://[/",
        "https:///",
        "https://a..b/",
    ]
    for url in [*private, "https://LocalHost/", *bad]:
        with pytest.raises(Invalid) as refused:
            add(url)
        assert (refused.value.code == "private_address") == (url not in bad), url
    assert (dialed, Webhook.objects.count()) == ([], 0)


def test_a_name_that_leads_to_a_private_address_is_refused_at_each_delivery(
    add, alice, deliver, dialed, monkeypatch, settings
):
    add("https://hooks.example/")
    alice.preview()
    for address in PRIVATE:
        resolve_to(monkeypatch, "93.184.216.34", address)
        deliver(3600)
        assert ("private or local" in WebhookDelivery.objects.get().outcome, dialed) == (True, [])

    resolve_to(monkeypatch, "93.184.216.34")
    deliver(3600)
    settings.SIBYL_WEBHOOK_HOSTS = ["hooks.example"]
    resolve_to(monkeypatch, "10.0.0.5")
    deliver(3600)
    assert dialed == ["93.184.216.34", "10.0.0.5"]


def test_a_fault_of_sibyls_own_shows_as_a_failed_delivery(add, alice, deliver, monkeypatch):
    add()
    alice.preview()
    monkeypatch.setattr(delivery, "data_of", lambda *arguments: 1 / 0)
    deliver()
    assert WebhookDelivery.objects.get().outcome == "Sibyl failed to send it."
