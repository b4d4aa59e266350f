"""A real install: the `sibyl` command in processes of its own, on its own data folder."""

import contextlib
import os
import re
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import requests

from tests.support.desk import Desk, eventually
from tests.support.exchange import API_KEY, API_SECRET
from tests.support.services import free_port

ROOT = Path(__file__).resolve().parents[2]
SIBYL = [sys.executable, str(ROOT / "manage.py")]


class Install:
    def __init__(self, folder):
        self.home, self.log = folder / "home", folder / "serve.log"
        self.workplace = self.log.with_name("workplace")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = self.most_open_files = None
        self.env = os.environ | {
            "SIBYL_HOME": str(self.home),
            "PYTHONPATH": str(Path(__file__).with_name("guard")),
            # Their reads would race a test's scripted replies. A test of streams removes this.
            "SIBYL_STREAMS": "false",
            # Otherwise each process could have to compile Sibyl anew.
            "PYTHONDONTWRITEBYTECODE": "",
        }

    def run(self, *args, **env):
        return subprocess.run(
            [*SIBYL, *args],
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def ok(self, *args, **env):
        done = self.run(*args, **env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def connect(self, binance, member="owner", discovery=False):
        """Discovery starts on. It would race the tracker for an order whose reply was lost."""
        self.env |= {"SIBYL_VENUE_URL_BINANCE": binance.url, "SIBYL_ALLOW_LIVE_TRADING": "true"}
        keys = {"SIBYL_API_KEY": API_KEY, "SIBYL_API_SECRET": API_SECRET}
        self.ok("addaccount", "main", "--venue", "binance", "--member", member, **keys)
        if not discovery:
            self.ok("shell", "-c", "Import.objects.update(next_run_at=None, holder=None)")

    def add_owner(self):
        self.ok("adduser", "owner", "--role", "trader", "--role", "officer")

    def desk(self, name="owner"):
        return Desk(
            self.ok("token", name, "--scope", "read,preview,confirm,risk").strip(), self.url
        )

    def start(self, *options):
        self.workplace.mkdir(exist_ok=True)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*SIBYL, "serve", "--port", str(self.port), *options],
                env=self.env,
                cwd=self.workplace,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=self.set_up_process,
            )
        eventually(lambda: "Ctrl-C" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        return self

    def set_up_process(self):
        # A background shell ignores SIGINT, and its children would inherit that.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if self.most_open_files:
            resource.setrlimit(resource.RLIMIT_NOFILE, (self.most_open_files,) * 2)

    @property
    def output(self):
        return self.log.read_text()

    @property
    def password_link(self):
        return re.search(r"http\S+/welcome/\S+", self.output)[0]

    def sign_in(self, name="owner"):
        """An HTTP session, signed in through a new password link."""
        session = requests.Session()
        form = session.get(re.search(r"http\S+", self.ok("adduser", name))[0])
        passwords = dict.fromkeys(["new_password1", "new_password2"], "a long test password")
        session.post(form.url, passwords | {"csrfmiddlewaretoken": session.cookies["sibyl_csrf"]})
        assert "Sign out" in session.get(f"{self.url}/orders/").text
        return session

    def health(self):
        return requests.get(f"{self.url}/healthz").status_code

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def process_ids(self):
        return _with_descendants(self.process.pid)

    def megabytes(self, kind):
        """The memory of all the server's processes, as "Pss" or "Rss"."""
        text = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in self.process_ids())
        return sum(map(int, re.findall(rf"^{kind}: +(\d+) kB", text, re.MULTILINE))) * 1024 / 10**6

    def count_of(self, kind):
        """How many descriptors ("fd") or threads ("task") they have."""
        return sum(len(os.listdir(f"/proc/{pid}/{kind}")) for pid in self.process_ids())

    def ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(60)

    def kill(self):
        """Kill only the process that was started, as `kill -9` does."""
        self.process.kill()
        self.process.wait()
        eventually(lambda: not self.is_listening())

    def close(self):
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def _with_descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(each for child in children for each in _with_descendants(int(child)))]
