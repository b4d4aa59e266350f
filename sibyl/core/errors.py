"""What a use case raises when it refuses. Each means that nothing was sent."""

import math
from datetime import timedelta

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError


class Problem(Exception):
    """A refusal: an error code for programs and a message for people, both written by Sibyl."""

    status: int

    def __init__(self, code: str, detail: str, *, field: str | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.field = field


class WrongPhrase(Problem):
    status = 400


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class Gone(Problem):
    status = 410


class Invalid(Problem):
    status = 422


class TooMany(Problem):
    status = 429

    def __init__(self, code: str, detail: str, *, wait: timedelta) -> None:
        self.retry_after_seconds = max(math.ceil(wait.total_seconds()), 1)
        super().__init__(code, f"{detail} Try again in {self.retry_after_seconds:,} s.")


def required_text(typed: str, name: str) -> str:
    """Validate and strip a required reason or note."""
    if not 0 < len(text := typed.strip()) <= 500 or "\0" in text:
        raise Invalid("invalid_input", f"Give a {name}, of up to 500 characters.", field=name)
    return text


def in_one_sentence(error: ValidationError) -> str:
    """A model's validation errors, each after the name of its field."""
    return " ".join(
        message if field == NON_FIELD_ERRORS else f"{field}: {message}"
        for field, messages in error.message_dict.items()
        for message in messages
    )
