"""Time limits and the phrase, shared by the reviews of orders, plans and cancels."""

from datetime import timedelta
from decimal import Decimal

from sibyl.access.models import Account
from sibyl.core.amounts import plain
from sibyl.core.errors import WrongPhrase

REVIEW_LIFETIME = timedelta(seconds=60)
APPROVAL_LIFETIME = timedelta(minutes=15)
# The longest time allowed between the commit and sending the request.
SEND_WINDOW = timedelta(seconds=10)


def phrase_for(verb: str, quantity: Decimal, asset: str, account: Account) -> str:
    where = f" ON {account.pk}" if account.is_live else ""
    return f"{verb} {plain(quantity)} {asset}{where}".upper()


def cancel_phrase_for(symbol: str) -> str:
    return f"CANCEL {symbol}"


def check_phrase(typed: str, phrase: str) -> None:
    if typed.upper().split() != phrase.upper().split():
        raise WrongPhrase("wrong_phrase", f"That is not the phrase. Type: {phrase}")
