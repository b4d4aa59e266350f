"""A check that is another program: one JSON line in, one JSON line out."""

import contextlib
import json
import os
import selectors
import shutil
import signal
import subprocess
import threading
import time
import uuid
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from riskguard.engine.facts import Case
from riskguard.engine.findings import Finding, refused
from riskguard.plugins.base import NO_OBJECTION, Health, Plugin, plugin_refusal, sha256_of
from sibyl.core.connections import release_connection
from sibyl.core.models import PlainEncoder

ANSWER_SECONDS = 1.0
# The program handles one order at a time. After a longer wait, the order's quote would be stale.
QUEUE_SECONDS = 5.0
LONGEST_ANSWER = 64 * 1024
TOO_SLOW = "did not answer within a second"
INHERITED_VARIABLES = ("PATH", "LANG", "LC_ALL", "TZ")


class Unavailable(Exception):
    """The program gave no valid answer. The message completes the sentence "The program …"."""


class Answer(BaseModel):
    model_config = ConfigDict(strict=True)

    id: str | None = None
    allowed: bool
    reason: str | None = None
    message: str | None = None


class Program(Plugin):
    is_subprocess = True

    def __init__(
        self,
        name: str,
        slot: int,
        strike: bool,
        command: list[str],
        folder: Path,
        pinned_sha256: str | None,
    ) -> None:
        self.name, self.slot, self.strike, self.source = name, slot, strike, " ".join(command)
        self._command, self._folder, self._pinned = command, folder, pinned_sha256
        self._turn = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        # The file that the child was started from, and its checksum then.
        self._version: object = None
        self._sha256: str | None = None
        self._fault: str | None = None
        self._hangs = 0

    def evaluate(self, case: Case) -> Finding:
        release_connection()
        hangs_before = self._hangs
        if not self._turn.acquire(timeout=QUEUE_SECONDS):
            return self._unavailable("is too busy to answer")
        try:
            # The program timed out while this order queued. Fail at once: if every queued order
            # waited for its own timeout, they would use up the server's threads.
            if self._hangs != hangs_before:
                return self._unavailable(TOO_SLOW)
            return replace(self._finding(case), sha256=self._sha256)
        finally:
            self._turn.release()

    def health(self) -> Health:
        sha256 = None
        try:
            sha256 = _checksum(self._executable())
            self._check_pin(sha256)
        except Unavailable as fault:
            return Health(False, f"The program {fault}, so it refuses every order.", sha256)
        if self._fault:
            return Health(False, f"When last asked, the program {self._fault}.", sha256)
        return Health(True, "Answering." if self._child else "It starts on first use.", sha256)

    def stop(self) -> None:
        if child := self._child:
            self._child = None
            # Kill its whole process group. Leaving the block closes the pipes and reaps it.
            with child, contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)

    def _finding(self, case: Case) -> Finding:
        try:
            answer = self._ask(case)
        except Unavailable as fault:
            self.stop()
            self._fault = str(fault)
            self._hangs += self._fault == TOO_SLOW
            return self._unavailable(self._fault)
        self._fault = None
        if answer.allowed:
            return NO_OBJECTION
        return plugin_refusal(self.name, answer.reason, answer.message)

    def _unavailable(self, fault: str) -> Finding:
        message = f"The check {self.name} {fault}. Try again, or tell a risk officer."
        return refused("subprocess_unavailable", message)

    def _ask(self, case: Case) -> Answer:
        child = self._child
        # Restart on unsolicited output, which would be mistaken for this order's answer. A child
        # that has exited also shows as readable.
        if child is None or self._version != self._on_disk() or _has_output(child, 0):
            child = self._start()
        question_id = uuid.uuid4().hex
        line = _exchange(child, _question(case, question_id))
        if self._version != self._on_disk():
            raise Unavailable("changed on disk while it ran")
        try:
            answer = Answer.model_validate_json(line)
        except ValidationError:
            raise Unavailable("gave an answer that is no verdict") from None
        if answer.id not in (None, question_id):
            raise Unavailable("answered about another order")
        return answer

    def _start(self) -> subprocess.Popen[bytes]:
        self.stop()
        self._version, self._sha256 = self._on_disk(), None
        executable = self._executable()
        self._sha256 = _checksum(executable)
        self._check_pin(self._sha256)
        try:
            self._child = subprocess.Popen(
                [executable, *self._command[1:]],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=self._folder,
                env={name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ},
                start_new_session=True,
            )
        except (OSError, ValueError):
            raise Unavailable("cannot be started") from None
        return self._child

    def _check_pin(self, sha256: str) -> None:
        if self._pinned not in (None, sha256):
            raise Unavailable("differs from its sha256")

    def _executable(self) -> Path:
        """Find the executable in the plugin folder or, failing that, on PATH."""
        name = self._command[0]
        here = self._folder / name
        return here if os.sep in name or os.path.exists(here) else Path(shutil.which(name) or here)

    def _on_disk(self) -> object:
        try:
            status = self._executable().stat()
        except (OSError, ValueError):
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _checksum(executable: Path) -> str:
    try:
        return sha256_of(executable)
    except (OSError, ValueError):
        raise Unavailable("is missing") from None


def _question(case: Case, question_id: str) -> bytes:
    order = asdict(case.order) | {"order_type": case.order.order_type, "time": case.now}
    market = {"bid": case.prices.bid, "ask": case.prices.ask, "currency": case.rules.currency}
    question = order | market | {"value": case.value, "id": question_id}
    return json.dumps(question, cls=PlainEncoder).encode() + b"\n"


def _exchange(child: subprocess.Popen[bytes], question: bytes) -> bytes:
    assert child.stdin
    assert child.stdout
    deadline, answer = time.monotonic() + ANSWER_SECONDS, b""
    os.set_blocking(child.stdin.fileno(), False)
    try:
        if os.write(child.stdin.fileno(), question) < len(question):
            raise BlockingIOError
    except OSError:
        raise Unavailable("does not read its input") from None
    while b"\n" not in answer:
        if not _has_output(child, deadline - time.monotonic()):
            raise Unavailable(TOO_SLOW)
        if not (chunk := os.read(child.stdout.fileno(), LONGEST_ANSWER)):
            raise Unavailable("exited without an answer")
        if len(answer := answer + chunk) > LONGEST_ANSWER:
            raise Unavailable("gave an answer that is too long")
    return answer


def _has_output(child: subprocess.Popen[bytes], seconds: float) -> bool:
    assert child.stdout
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ)
        return bool(selector.select(seconds))
