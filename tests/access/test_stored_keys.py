"""The keys of authenticator apps are encrypted, and follow a rotation."""

import base64
import io

import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command

from sibyl.access.encryption import unseal
from sibyl.access.models import SecondFactor
from tests.access.steps import after_password, give, offered_key
from tests.support.authenticator import code_for
from tests.upgrade.stored import Snapshot, unpack


def new_key():
    return Fernet.generate_key().decode()


def as_hex(key):
    return base64.b32decode(key.replace(" ", "")).hex()


def rotate():
    said = io.StringIO()
    call_command("rotatekey", "--everywhere", stdout=said)
    return said.getvalue()


@pytest.fixture(autouse=True)
def key_file(settings, tmp_path):
    settings.SIBYL_CREDENTIALS_FILE = tmp_path / "credentials.key"
    settings.SIBYL_CREDENTIALS_FILE.write_text(new_key())
    return settings.SIBYL_CREDENTIALS_FILE


def test_the_key_is_not_readable_while_it_is_offered_or_once_it_is_enrolled(carol):
    key = offered_key(carol)
    assert offered_key(carol) == key
    assert as_hex(key) not in str(carol.session.items())

    carol.post("/security/enrol/", {"code": code_for(key)})
    assert as_hex(key) not in str(SecondFactor.objects.values().get())


def test_the_app_still_works_after_a_rotation_and_the_old_key_opens_nothing(enrolled, key_file):
    old = key_file.read_text()

    assert "Second factors: 1." in rotate()

    assert unseal(SecondFactor.objects.get().sealed_key, [old]) is None
    assert give(after_password(), code_for(enrolled.key)).status_code == 302


def test_a_lost_credentials_key_is_named_and_a_recovery_code_still_works(enrolled, key_file):
    key_file.write_text(stranger := new_key())

    assert "under another credentials.key" in give(after_password(), code_for(enrolled.key)).text
    assert give(after_password(), enrolled.codes[0]).status_code == 302
    with pytest.raises(CommandError, match="opens the second factor of carol"):
        rotate()
    assert key_file.read_text() == stranger


def test_an_upgrade_encrypts_stored_keys_under_the_key_in_use_and_leaves_no_copy(new_install):
    database, notes = unpack(new_install)
    in_use, key = notes["files"]["credentials.key"].strip(), as_hex(notes["owner"]["app_key"])
    assert database.query("SELECT key FROM otp_totp_totpdevice") == [(key,)]

    new_install.ok("verify", SIBYL_CREDENTIALS_KEY=f"{new_key()},{in_use}")

    [[sealed]] = database.query("SELECT sealed_key FROM access_secondfactor")
    assert unseal(sealed, [in_use]).hex() == key
    assert database.query("SELECT key FROM otp_totp_totpdevice") == [("encrypted",)]
    assert not [
        file for file in new_install.home.glob("sibyl.*") if key.encode() in file.read_bytes()
    ]


@pytest.mark.parametrize("start", ["the release", "an interrupted upgrade"])
def test_an_upgrade_without_the_servers_key_stops_and_changes_nothing(new_install, start):
    database, notes = unpack(new_install)
    servers = notes["files"]["credentials.key"].strip()
    (new_install.home / "credentials.key").unlink()
    if start == "an interrupted upgrade":
        new_install.ok("migrate", "access", "0003", SIBYL_CREDENTIALS_KEY=servers)
    before = Snapshot(database)

    refused = new_install.run("verify")

    assert (refused.returncode, "Traceback" in refused.stderr) == (1, False)
    assert "opens the keys of main, spare, so nothing was changed" in refused.stderr
    after = Snapshot(database)
    assert (after.columns, after.rows) == (before.columns, before.rows)

    new_install.ok("verify", SIBYL_CREDENTIALS_KEY=servers)
    [[sealed]] = database.query("SELECT sealed_key FROM access_secondfactor")
    assert unseal(sealed, [servers]).hex() == as_hex(notes["owner"]["app_key"])


def test_an_upgrade_with_no_second_factor_needs_no_key(new_install):
    database, _ = unpack(new_install)
    database.execute("DELETE FROM otp_totp_totpdevice")

    new_install.ok("verify", SIBYL_CREDENTIALS_KEY=new_key())

    assert database.query("SELECT count(*) FROM access_secondfactor") == [(0,)]
