"""An install to measure, in a temporary folder."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.support.desk import Desk
from tests.support.install import ROOT, Install
from tests.support.services import Postgres

LAUNCHER = [sys.executable, "-m", "benchmarks.inside.launcher"]
START_SECONDS = 120


class Site(Install):
    def __init__(self, folder: Path, venue: str | None, env: dict[str, str]) -> None:
        super().__init__(folder)
        # The shell may point at a real install, or forbid the bytecode that any install has.
        own = ("SIBYL_", "DATABASE_URL", "REDIS_URL", "PYTHONDONTWRITEBYTECODE")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.env |= {
            "SIBYL_HOME": str(self.home),
            "SIBYL_ALLOW_LIVE_TRADING": "true",
            "SIBYL_PREVIEWS_PER_MINUTE": "100000",
            "SIBYL_PREVIEWS_PER_DAY": "1000000",
            "SIBYL_WEBHOOK_HOSTS": "127.0.0.1",
            "PYTHONPATH": str(ROOT),
            **env,
        }
        keys = self.call("furnish", "furnish", venue)
        self.trader = Desk(keys["trader"], self.url, "main" if venue else "demo")
        self.officer = Desk(keys["officer"], self.url)
        self.cookie, self.officers_cookie = keys["trader cookie"], keys["officer cookie"]

    def call(self, module: str, function: str, *args: object) -> Any:
        """Run a function of `benchmarks.inside` in a process of this install."""
        code = f"import json, benchmarks.inside.{module} as m"
        code += f"; print(json.dumps(m.{function}(*{args!r})))"
        command = [*LAUNCHER, "shell", "--verbosity=0", "--no-imports", "--command", code]
        done = subprocess.run(
            command, env=self.env, cwd=self.home.parent, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def serve(self, program: list[str] = LAUNCHER) -> "Site":
        """Returns within milliseconds of the port's opening."""
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*program, "serve", "--port", str(self.port)],
                env=self.env,
                cwd=self.home.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + START_SECONDS
        while not self.is_listening():
            assert self.process.poll() is None, self.output
            assert time.monotonic() < deadline, "The server did not start."
            time.sleep(0.005)
        return self

    def processor_seconds(self) -> float:
        """What the server's processes have used so far. A database server is not among them."""
        stats = [Path(f"/proc/{pid}/stat").read_text() for pid in self.process_ids()]
        ticks = [field for stat in stats for field in stat.rpartition(")")[2].split()[11:13]]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def close(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()
            self.process = None


@contextmanager
def new_site(venue: str | None, **env: str) -> Iterator[Site]:
    with (
        TemporaryDirectory(prefix="sibyl-bench-") as folder,
        closing(Site(Path(folder), venue, env)) as site,
    ):
        yield site


class DurablePostgres(Postgres):
    """The tests' server does not wait for the disk. This one does."""

    parent_folder = None

    def run(self, *command: object, **options: object) -> "DurablePostgres":
        return super().run(*command, "--fsync=on", **options)


@contextmanager
def postgres_urls(count: int) -> Iterator[list[str]]:
    with closing(DurablePostgres()) as postgres:
        postgres.start()
        yield [postgres.url(postgres.new_database()) for _ in range(count)]
