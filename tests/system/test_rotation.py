import base64
import io
import os
import stat

import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command

from orders.accounts.manage import replace_keys
from sibyl.access.credentials import Credentials, credentials_of
from sibyl.access.encryption import unseal
from sibyl.access.models import Account
from tests.support.desk import at_once
from tests.support.exchange import API_KEY, API_SECRET

KEYS = Credentials(API_KEY, API_SECRET)


@pytest.fixture(autouse=True)
def key_file(settings, tmp_path):
    settings.SIBYL_CREDENTIALS_FILE = tmp_path / "credentials.key"
    settings.SIBYL_CREDENTIALS_FILE.write_text(new_key())
    return settings.SIBYL_CREDENTIALS_FILE


def new_key():
    return Fernet.generate_key().decode()


def main():
    return Account.objects.get(pk="main")


def rotate():
    call_command("rotatekey", "--everywhere", stdout=io.StringIO())


def test_verify_names_what_the_key_does_not_open(live, key_file):
    def warning():
        call_command("verify", stdout=io.StringIO(), stderr=(written := io.StringIO()))
        return written.getvalue()

    assert warning() == ""
    key_file.write_text(new_key())
    assert warning().startswith("credentials.key does not open the keys of main. Supply")
    key_file.write_text("cut short")
    assert warning().startswith("credentials.key holds no valid key.")


def test_the_old_key_is_gone_and_an_account_read_before_still_opens(live, key_file):
    old, read_before = key_file.read_text(), main()

    rotate()

    [new] = key_file.read_text().split()
    assert unseal(main().sealed_credentials, [old]) is None
    assert API_KEY.encode() in unseal(main().sealed_credentials, [new])
    assert credentials_of(read_before) == KEYS
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600


# The file is replaced twice, each time with a flush before and after.
@pytest.mark.parametrize("flushes", range(4))
def test_a_rotation_that_stops_anywhere_loses_nothing(live, key_file, monkeypatch, flushes):
    allowed = iter(range(flushes))

    def flush_or_fail(descriptor):
        if next(allowed, None) is None:
            raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", flush_or_fail)
        with pytest.raises(CommandError, match="Run it again"):
            rotate()
    assert credentials_of(main()) == KEYS

    rotate()
    assert (len(key_file.read_text().split()), live.place()["status"]) == (1, "filled")
    assert [path.name for path in key_file.parent.iterdir()] == ["credentials.key"]


def test_keys_that_cannot_be_opened_stop_it_before_any_change(live, key_file):
    key_file.write_text(stranger := new_key())
    with pytest.raises(CommandError, match="No key here opens the keys of main"):
        rotate()
    assert key_file.read_text() == stranger


def test_a_new_key_in_the_environment_is_not_used_until_the_rotation(live, key_file, settings):
    old, new = key_file.read_text(), new_key()
    settings.SIBYL_CREDENTIALS_KEYS = [new, old]

    replace_keys(account=main(), credentials=KEYS, actor="test")
    with pytest.raises(CommandError, match="NEW,OLD"):
        call_command("rotatekey")
    assert unseal(main().sealed_credentials, [old])

    rotate()
    replace_keys(account=main(), credentials=KEYS, actor="test")
    settings.SIBYL_CREDENTIALS_KEYS = [new]
    assert (live.place()["status"], key_file.read_text()) == ("filled", old)
    with pytest.raises(CommandError, match="NEW,OLD"):
        rotate()


def test_a_key_as_openssl_writes_it_works_from_the_environment_and_the_file(
    live, key_file, settings
):
    made = base64.b64encode(b"\xfb\xff" * 16).decode()
    assert {"+", "/"} <= set(made)
    settings.SIBYL_CREDENTIALS_KEYS = [made, key_file.read_text()]

    rotate()
    settings.SIBYL_CREDENTIALS_KEYS = []
    key_file.write_text(made)

    assert credentials_of(main()) == KEYS
    assert unseal(main().sealed_credentials, [base64.urlsafe_b64encode(b"\xfb\xff" * 16)])


def test_a_running_server_trades_through_two_rotations_at_once(install, binance):
    install.add_owner()
    install.connect(binance)
    desk = install.start().desk().on("main")
    old, done = (install.home / "credentials.key").read_text(), []

    def rotate_file():
        done.append(install.run("rotatekey", "--everywhere").returncode)

    def keep_reading():
        while len(done) < 2:
            assert desk.get("/accounts/main/balances")["balances"]["BTC"] == "10"

    at_once([rotate_file, rotate_file, keep_reading])

    assert (done, desk.place()["status"]) == ([0, 0], "filled")
    assert old not in (install.home / "credentials.key").read_text()


def test_keys_from_the_environment_leave_no_file_and_are_never_printed(install, binance):
    old, new = new_key(), new_key()
    install.env["SIBYL_CREDENTIALS_KEY"] = old
    install.add_owner()
    install.connect(binance)

    said = install.ok("rotatekey", "--everywhere", SIBYL_CREDENTIALS_KEY=f"{new},{old}")
    mistyped = install.run("verify", SIBYL_CREDENTIALS_KEY=f"{new},{old[1:]}").stderr

    assert "Key 2 in SIBYL_CREDENTIALS_KEY is not a key" in mistyped
    assert (new in said + mistyped, old[1:] in said + mistyped) == (False, False)
    install.env["SIBYL_CREDENTIALS_KEY"] = new
    assert install.start().desk().on("main").place()["status"] == "filled"
    assert not (install.home / "credentials.key").exists()
