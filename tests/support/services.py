"""PostgreSQL and Redis servers of the tests' own, on loopback."""

import glob
import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

# In memory where that has room, so that a commit or a copy does not wait for the disk.
_HAS_ROOM = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4 << 30
MEMORY = "/dev/shm" if _HAS_ROOM else None


def free_port():
    """One below those that the kernel gives out, so that no other socket takes it meanwhile."""
    for port in random.SystemRandom().sample(range(10_000, 32_000), 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is free.")


def program(name):
    # Debian keeps PostgreSQL's server programs off PATH.
    folders = [os.environ["PATH"], *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"This needs {name}.")


class Service:
    process = None

    def __init__(self, port=None):
        self.port = port or free_port()

    def run(self, *command, **options):
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        self.process = subprocess.Popen(command, start_new_session=True, **quiet, **options)
        deadline = time.monotonic() + 60
        while not self.is_ready():
            assert self.process.poll() is None, f"{command[0]} has exited."
            assert time.monotonic() < deadline, f"{command[0]} did not start."
            time.sleep(0.05)
        return self

    def stop(self):
        """At once, with no goodbye to clients and no checkpoint."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(self.crash_signal)
            self.process.wait()


class Redis(Service):
    crash_signal = signal.SIGKILL

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def start(self):
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return self.run(program("redis-server"), *address, "--save", "")

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Postgres(Service):
    crash_signal = signal.SIGQUIT
    parent_folder, folder = MEMORY, None
    _numbers = itertools.count()

    def url(self, database):
        return f"postgresql://sibyl@127.0.0.1:{self.port}/{database}"

    def start(self):
        # PostgreSQL refuses to run as root.
        user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if self.folder is None:
            initdb = [program("initdb"), "--username=sibyl", "--auth=trust", "--encoding=UTF8"]
            self.folder = Path(tempfile.mkdtemp(prefix="sibyl-postgres-", dir=self.parent_folder))
            if user:
                shutil.chown(self.folder, user["user"])
            subprocess.run(
                [*initdb, "--no-sync", self.folder], check=True, capture_output=True, **user
            )
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories="]
        # The tests stop the server, never the machine, so the kernel's cache is durable enough.
        settings += ["max_connections=300", "fsync=off"]
        options = [f"--{setting}" for setting in settings]
        return self.run(program("postgres"), "-D", self.folder, *options, **user)

    def is_ready(self):
        try:
            self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True

    def execute(self, *statements):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            self.version = connection.info.server_version
            for statement in statements:
                connection.execute(statement)

    def new_database(self, name=None, copy_of="template1"):
        """Returns its name. One with that name already is replaced."""
        name = name or f"sibyl_{next(self._numbers)}"
        # Copying files takes half as long as the default, which also writes them to the log.
        strategy = " STRATEGY FILE_COPY" * (self.version >= 150_000)
        sessions = f"pg_stat_activity WHERE datname = '{copy_of}'"
        self.execute(
            f"DROP DATABASE IF EXISTS {name} WITH (FORCE)",
            f"SELECT pg_terminate_backend(pid, 5000) FROM {sessions}",
            f"CREATE DATABASE {name} TEMPLATE {copy_of}{strategy}",
        )
        return name

    def close(self):
        self.stop()
        if self.folder:
            shutil.rmtree(self.folder)
