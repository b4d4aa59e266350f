import csv
import io
import threading

import pytest
from django.db import IntegrityError, connection

from sibyl.core.audit import event_recorded
from sibyl.core.locks import write_lock
from sibyl.core.models import AuditEvent
from tests.settings import POSTGRES

EXPORT = "/admin/core/auditevent/export.csv"


def kinds_since(last_id):
    return list(
        AuditEvent.objects.filter(id__gt=last_id).order_by("id").values_list("kind", flat=True)
    )


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE core_auditevent SET actor = 'someone else'",
        "DELETE FROM core_auditevent",
        "TRUNCATE core_auditevent CASCADE"
        if POSTGRES
        else "REPLACE INTO core_auditevent SELECT * FROM core_auditevent",
    ],
)
def test_the_database_refuses_to_change_the_trail(alice, statement):
    with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
        cursor.execute(statement)


def test_an_orders_moves_a_refusal_and_a_new_day_are_recorded(alice, clock):
    start = AuditEvent.objects.latest("id").pk
    alice.place()
    alice.place("sell")
    alice.place(quantity="0.2")
    clock.advance(days=1)
    alice.place()

    filled = ["order_moved", "order_moved"]
    blocked = ["order_refused", "order_moved"]
    assert kinds_since(start) == ["new_day", *filled, *filled, *blocked, "new_day", *filled]
    last = AuditEvent.objects.latest("id")
    assert (last.before, last.after) == ({"status": "submitting"}, {"status": "filled"})


def test_sign_ins_accounts_and_tokens_are_recorded_without_their_secrets(live, client):
    live.user.set_password("the right password")
    live.user.save()
    for name, password in [("my password", "x"), ("alice", "x"), ("alice", "the right password")]:
        client.post("/sign-in/", {"username": name, "password": password})
    client.post("/sign-out/")

    kinds = kinds_since(0)
    assert kinds[-4:] == ["sign_in_failed", "sign_in_failed", "signed_in", "signed_out"]
    assert {"user_changed", "token_issued", "account_changed"} <= set(kinds)
    stored = str(list(AuditEvent.objects.values()))
    assert not [secret for secret in ("my password", live.token, "gAAAA") if secret in stored]


def test_a_signal_follows_the_commit_and_a_failing_receiver_changes_nothing(alice):
    heard = []

    def receiver(event, **kwargs):
        heard.append((event.kind, connection.in_atomic_block))
        raise RuntimeError

    event_recorded.connect(receiver)
    try:
        assert alice.place()["status"] == "filled"
    finally:
        event_recorded.disconnect(receiver)
    assert heard == [("new_day", False), ("order_moved", False), ("order_moved", False)]


def test_a_receiver_holds_up_no_writer(alice):
    done = []

    def write():
        with write_lock():
            pass
        connection.close()

    def receiver(event, **kwargs):
        writer = threading.Thread(target=write)
        writer.start()
        writer.join(timeout=10)
        done.append(not writer.is_alive())

    event_recorded.connect(receiver)
    try:
        alice.place()
    finally:
        event_recorded.disconnect(receiver)
    assert done == [True] * 3


@pytest.mark.parametrize("text", ['=HYPERLINK("x")', "+1+cmd", "-2+3", "@SUM(A1)"])
def test_an_export_follows_the_search_and_keeps_text_as_text(officer, office, text):
    officer.freeze(f"{text};\n=é")

    content = b"".join(office.get(EXPORT, {"q": "frozen"}).streaming_content)

    [row] = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert (row["kind"], row["actor"], row["reason"]) == ("frozen", "officer", f"'{text};\n=é")


def test_only_officers_export(alice, signed_in):
    assert signed_in(alice).get(EXPORT, follow=True).status_code == 403
