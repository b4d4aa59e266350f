"""How a log line is written. A record's `fields` are shown with its message."""

import json
import logging
import os
import re
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

from django.core.exceptions import ImproperlyConfigured

# A password link, a signal's URL or an API token, as in the path of a request that failed.
SECRETS = re.compile(r"(?<=/welcome/|/signals/)[^\s'\"]+|sibyl_[\w-]{43}")
MAX_CAUSES = 5


def log_format() -> str:
    default = "text" if sys.stderr and sys.stderr.isatty() else "json"
    chosen = os.environ.get("SIBYL_LOG", "").strip().lower() or default
    if chosen not in ("json", "text"):
        raise ImproperlyConfigured("SIBYL_LOG must be json or text.")
    return chosen


class AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_entry(record), default=str)


class AsText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = _entry(record)
        head = " ".join(entry.pop(name) for name in ("time", "level", "logger", "message"))
        frames = entry.pop("traceback", [])
        line = " ".join([head, *(f"{name}={value}" for name, value in entry.items())])
        return "\n  ".join([line, *frames])


def _entry(record: logging.LogRecord) -> dict[str, Any]:
    message, fields = record.getMessage(), getattr(record, "fields", {})
    if error := record.exc_info and record.exc_info[1]:
        # Log only the exception's type: its text may hold a signed URL, a venue's reply or a row.
        message = message.replace(repr(error), type(error).__name__)
        fields = fields | {"error": type(error).__name__, "traceback": _frames(error)}
    return {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": SECRETS.sub("[hidden]", message),
        **fields,
    }


def _frames(error: BaseException | None) -> list[str]:
    """Return the stack frames of the error and its causes, root cause first."""
    lines: list[str] = []
    for _ in range(MAX_CAUSES):
        if error is None:
            break
        stack = traceback.extract_tb(error.__traceback__)
        lines[:0] = [*(f"{f.filename}:{f.lineno} in {f.name}" for f in stack), type(error).__name__]
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return lines
