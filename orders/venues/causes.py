"""Sibyl's own descriptions of venue errors, whose raw text can contain API keys."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum


class Cause(Enum):
    INSUFFICIENT_FUNDS = "the free funds are too low"
    MARKET_RULE = "it breaks one of the market's rules on size, price or open orders"
    MARKET_CLOSED = "the market is closed, or not open to this account"
    ACCOUNT_RESTRICTED = "the account is restricted, or must first complete a step at the venue"
    WOULD_TAKE = "it is post-only, and would have traded at once"
    WOULD_TRIGGER = "the market has passed its trigger, so it would have fired at once"
    NO_LIQUIDITY = "its book had too little to fill it"
    CLOCK_SKEW = "the request's time was too far from its own. Check this server's clock"
    BAD_KEY = "the key is wrong, lacks a permission, or is not allowed from this address"
    NO_PERMISSION = "the key lacks a permission that this needs"
    NONCE = "its nonce was too low. Use this key for Sibyl alone, and check this server's clock"
    ORDER_NOT_FOUND = "it has no such open order"
    NOT_CANCELABLE = "the order cannot be canceled now"
    INVALID_REQUEST = "it found a part of the request missing or invalid"
    RATE_LIMIT = "it is limiting requests"
    REFUSED = "it gave a reason that Sibyl does not know"

    @property
    def code(self) -> str:
        return self.name.lower()


# As the reply to a new order, these suggest that the order exists.
ABOUT_AN_EXISTING_ORDER = (Cause.ORDER_NOT_FOUND, Cause.NOT_CANCELABLE)
# The shapes of error codes. None has room for a key or a signature, which mix letters and digits.
_CODE = re.compile(
    r"-?\d{1,7}([._]\d{1,4})?|API\d{4}"
    r"|[A-Z]{2,15}(_[A-Z]{1,15}){0,11}"
    r"|([A-Z][a-z]{1,14}){1,8}"
    r"|E[A-Z][A-Za-z]{2,10}:[A-Z][a-z]{1,14}( [A-Z]?[a-z_]{1,14}){0,6}",
    re.ASCII,
)


def safe_code(code: str, secrets: Iterable[str | None]) -> str | None:
    """The venue's error code, if it looks like one and has nothing in common with the keys."""
    text = code.lower()
    shares = (s.lower() in text or (len(text) > 7 and text in s.lower()) for s in secrets if s)
    return code if _CODE.fullmatch(code) and not any(shares) else None


def cause_in(
    message: object, patterns: Mapping[str, Cause | None], otherwise: Cause | None = None
) -> Cause | None:
    """The cause of the first pattern found in the lower-cased message."""
    text = str(message).lower()
    return next((cause for each, cause in patterns.items() if re.search(each, text)), otherwise)


def faults_of_key(can_trade: bool, can_withdraw: bool) -> list[str]:
    faults = [] if can_trade else ["The key lacks the permission to trade spot."]
    return faults + ["The key may withdraw, which Sibyl never needs. Turn that off."] * can_withdraw
