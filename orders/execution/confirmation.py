"""Time limits and the phrase check, shared by order reviews and cancel reviews."""

from datetime import timedelta

from sibyl.core.errors import WrongPhrase

REVIEW_LIFETIME = timedelta(seconds=60)
APPROVAL_LIFETIME = timedelta(minutes=15)
# The longest time allowed between the commit and sending the request.
SEND_WINDOW = timedelta(seconds=10)


def check_phrase(typed: str, phrase: str) -> None:
    if typed.upper().split() != phrase.upper().split():
        raise WrongPhrase("wrong_phrase", f"That is not the phrase. Type: {phrase}")
