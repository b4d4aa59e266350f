"""The result of one check."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any


class Result(StrEnum):
    PASSED = "passed"
    REFUSED = "refused"
    NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True, slots=True)
class Finding:
    result: Result
    message: str
    reason: str | None = None
    limit: Decimal | int | None = None
    # The limit's usage before this order. For a per-order limit, the order's own figure.
    used: Decimal | int | None = None
    # The checksum of the plugin that answered.
    sha256: str | None = None

    def as_dict(self) -> dict[str, Any]:
        return {
            "result": self.result,
            "message": self.message,
            "reason": self.reason,
            "limit": self.limit,
            "used": self.used,
            "sha256": self.sha256,
        }


def passed(
    message: str, limit: Decimal | int | None = None, used: Decimal | int | None = None
) -> Finding:
    return Finding(Result.PASSED, message, None, limit, used)


def refused(
    reason: str, message: str, limit: Decimal | int | None = None, used: Decimal | int | None = None
) -> Finding:
    return Finding(Result.REFUSED, message, reason, limit, used)


def not_applicable(message: str) -> Finding:
    return Finding(Result.NOT_APPLICABLE, message)


NOT_TRACKED = not_applicable("Sibyl does not see what becomes of these orders.")
TURNED_OFF = not_applicable("This check is turned off.")
AN_EXIT = not_applicable("An exit skips this check.")
NO_LIMIT = not_applicable("No limit is set.")
# The reference price check refuses such an order.
NO_PRICE = not_applicable("There is no price to judge it by.")
