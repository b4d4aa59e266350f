"""Reading `plugins.json`."""

import json
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from riskguard.plugins.base import Broken, Plugin, claim_name
from riskguard.plugins.program import Program


class Entry(BaseModel):
    # Forbid unknown keys, so that a misspelt "sha256" cannot turn the checksum off.
    model_config = ConfigDict(extra="forbid", strict=True)

    name: str
    executable: str = Field(min_length=1)
    order: int
    args: list[str] = []
    record_on_rejection: bool = False
    sha256: str | None = Field(None, pattern="^[0-9a-fA-F]{64}$")


def load_manifest(folder: Path, taken: set[str]) -> list[Plugin]:
    path = folder / "plugins.json"
    try:
        entries = json.loads(path.read_bytes())
    except FileNotFoundError:
        return []
    except (OSError, ValueError, RecursionError) as error:
        raise ImproperlyConfigured(f"{path} cannot be read as JSON: {error}") from None
    if not isinstance(entries, list):
        raise ImproperlyConfigured(f"{path} must hold a JSON list of entries.")
    return [_load(raw, number, folder, taken) for number, raw in enumerate(entries, 1)]


def _load(raw: object, number: int, folder: Path, taken: set[str]) -> Plugin:
    try:
        entry = Entry.model_validate(raw)
        return Program(
            name=claim_name(entry.name, taken),
            slot=entry.order,
            strike=entry.record_on_rejection,
            command=[entry.executable, *entry.args],
            folder=folder,
            pinned_sha256=entry.sha256 and entry.sha256.lower(),
        )
    except ValidationError as error:
        fault = "; ".join(" ".join([*map(str, e["loc"]), e["msg"].lower()]) for e in error.errors())
    except ValueError as error:
        fault = str(error)
    return Broken(f"plugins.json entry {number}", "plugins.json", fault, is_subprocess=True)
