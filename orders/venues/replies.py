import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Any


def parse_json(text: str | bytes) -> Any:
    """JSON with every fraction left as text, so that none passes through a float."""
    return json.loads(text, parse_float=str)


@dataclass(frozen=True, repr=False)
class Reply:
    """A venue's raw reply. It may quote keys: match on it, but never store or show it."""

    status: int
    body: Any
    text: str
    retry_after: timedelta | None
    # How far the Date header is ahead of this server's clock.
    skew: timedelta | None

    @property
    def fields(self) -> dict[str, Any]:
        """The body if it is a JSON object, and otherwise nothing."""
        return self.body if isinstance(self.body, dict) else {}
