import io
import os
import pty
import subprocess

import pytest
from django.core.management import CommandError, call_command

from sibyl import __version__
from sibyl.access.credentials import Credentials, credentials_of
from sibyl.access.models import Account, User
from tests.support.desk import Desk
from tests.support.install import SIBYL


def sibyl(line):
    output = io.StringIO()
    call_command(*line.split(), stdout=output)
    return output.getvalue()


@pytest.fixture
def keys(monkeypatch):
    monkeypatch.setenv("SIBYL_API_KEY", "the-key\n")
    monkeypatch.setenv("SIBYL_API_SECRET", "the-secret")


def test_adduser_sets_roles_and_prints_a_link(database):
    assert "/welcome/" in sibyl("adduser Carol --role trader --role Officer")
    sibyl("adduser carol")
    carol = User.objects.get()
    assert (carol.is_trader, carol.is_officer, carol.has_usable_password()) == (True, True, False)


def test_token_prints_only_a_working_token(alice):
    [token] = sibyl("token alice --scope read,preview").splitlines()
    assert Desk(token).preview()["status"] == "preview"


def test_addaccount_seals_the_keys_and_can_replace_them(alice, bob, keys, monkeypatch):
    output = sibyl("addaccount Main --venue Binance --member alice bob")

    account = Account.objects.get(pk="main")
    assert credentials_of(account) == Credentials("the-key", "the-secret")
    assert "the-" not in account.sealed_credentials + output + repr(credentials_of(account))
    assert (account.members.count(), account.assignment.profile_id) == (2, "crypto")
    monkeypatch.setenv("SIBYL_API_KEY", "a-new-key")
    sibyl("addaccount main --replace-keys")
    assert credentials_of(Account.objects.get(pk="main")).key == "a-new-key"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("adduser carol --role boss", "Choose roles"),
        ("adduser <carol>", "only letters"),
        ("token nobody", "no user named"),
        ("token alice --scope write", "Choose scopes"),
        ("token alice --scope risk", "needs the role officer"),
        ("addaccount demo --venue binance --member alice", "exists already"),
        ("addaccount a/b --venue binance --member alice", "only letters"),
        ("addaccount x --venue nowhere --member alice", "Choose a venue among"),
        ("addaccount x --venue binance --member nobody", "no user named"),
        ("addaccount x --venue binance --member alice --profile nope", "no profile"),
        ("addaccount x --venue binance", "needs --venue and --member"),
    ],
)
def test_a_bad_command_says_why_and_changes_nothing(alice, keys, line, words):
    with pytest.raises(CommandError, match=words):
        sibyl(line)
    assert (Account.objects.count(), User.objects.count()) == (1, 2)


def test_addaccount_asks_for_keys_on_a_terminal_without_echoing_them(install):
    install.add_owner()
    command = ["addaccount", "main", "--venue", "binance", "--member", "owner"]
    assert "Set SIBYL_API_KEY" in install.run(*command).stderr

    terminal, device = pty.openpty()
    ends = {"stdin": device, "stdout": device, "stderr": device}
    process = subprocess.Popen([*SIBYL, *command], env=install.env, start_new_session=True, **ends)
    os.close(device)
    shown = b""
    for prompt, typed in [
        (b"key (not shown)", b"k3y\n"),
        (b"secret (not", b"s3c\n"),
        (b"Added", b""),
    ]:
        while prompt not in shown:
            shown += os.read(terminal, 1000)
        os.write(terminal, typed)

    assert process.wait(60) == 0
    os.close(terminal)
    assert b"k3y" not in shown


@pytest.mark.parametrize("url", ["http://venue.invalid", "venue.invalid", "https://a.invalid/path"])
def test_a_bad_venue_url_stops_start_up_with_a_message(install, url):
    done = install.run("adduser", "carol", SIBYL_VENUE_URL_BINANCE=url)
    assert done.returncode == 1
    assert done.stderr.startswith("Sibyl cannot start: SIBYL_VENUE_URL_BINANCE must")


def test_the_bare_command_lists_only_sibyls_own(tmp_path):
    env = os.environ | {"SIBYL_HOME": str(tmp_path)}
    shown = subprocess.run(SIBYL, env=env, capture_output=True, text=True, check=True).stdout
    assert "  serve       Run the web server and the tracker" in shown
    assert "flush" not in shown


@pytest.mark.parametrize("line", ["--version", "version", "serve --version"])
def test_the_version_is_sibyls_own_and_needs_no_data_folder(new_install, line):
    assert new_install.ok(*line.split()) == f"Sibyl {__version__}\n"
    assert not new_install.home.exists()
