"""What both kinds of plugin share."""

import hashlib
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from riskguard.engine.facts import Case
from riskguard.engine.findings import Finding, passed, refused

NAME = re.compile(r"\w[\w .-]{0,59}")
LAST_SLOT = 1_000_000
LONGEST_MESSAGE = 1_000
NO_OBJECTION = passed("It has no objection.")


@dataclass(frozen=True)
class Health:
    is_well: bool
    words: str
    sha256: str | None = None


class Plugin(ABC):
    name: str
    slot: int
    strike: bool
    source: str
    is_subprocess: bool

    @abstractmethod
    def evaluate(self, case: Case) -> Finding: ...

    @abstractmethod
    def health(self) -> Health: ...


@dataclass
class Broken(Plugin):
    """Stands in for a plugin that could not be loaded."""

    name: str
    source: str
    fault: str
    is_subprocess: bool
    slot: int = LAST_SLOT
    strike: bool = False

    def evaluate(self, case: Case) -> Finding:
        reason = "subprocess_unavailable" if self.is_subprocess else "check_failed"
        return refused(reason, f"The check {self.name} could not be loaded. Tell a risk officer.")

    def health(self) -> Health:
        return Health(False, f"Not loaded, so it refuses every order: {self.fault}")


def claim_name(name: object, taken: set[str]) -> str:
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise ValueError("its name must be up to 60 letters, digits, spaces and . _ -")
    if name in taken:
        raise ValueError(f"another check is named {name}.")
    taken.add(name)
    return name


def plugin_refusal(name: str, reason: str | None, message: str | None) -> Finding:
    """Build a refusal with a sanitised reason and message.

    The reason "allowed" is replaced, since replay's output would show it as a pass.
    """
    if not (reason and NAME.fullmatch(reason)) or reason.lower() == "allowed":
        reason = name
    words = "".join(filter(str.isprintable, " ".join((message or "").split())))[:LONGEST_MESSAGE]
    return refused(reason, words or f"{name} refused this order.")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
