"""Sibyl's own descriptions of venue errors, whose raw text can contain API keys."""

import re
from collections.abc import Mapping
from enum import Enum


class Cause(Enum):
    INSUFFICIENT_FUNDS = "the free funds are too low"
    MARKET_RULE = "it breaks one of the market's rules on size, price or open orders"
    MARKET_CLOSED = "the market is closed, or not open to this account"
    WOULD_TAKE = "it is post-only, and would have traded at once"
    WOULD_TRIGGER = "the market has passed its trigger, so it would have fired at once"
    NO_LIQUIDITY = "its book had too little to fill it"
    CLOCK_SKEW = "the request's time was too far from its own. Check this server's clock"
    BAD_KEY = "the key is wrong, lacks a permission, or is not allowed from this address"
    NO_PERMISSION = "the key lacks a permission that this needs"
    NONCE = "its nonce was too low. Use this key for Sibyl alone, and check this server's clock"
    ORDER_NOT_FOUND = "it has no such open order"
    REFUSED = "it gave a reason that Sibyl does not know"

    @property
    def code(self) -> str:
        return self.name.lower()


def cause_in(
    message: object, patterns: Mapping[str, Cause | None], otherwise: Cause | None = None
) -> Cause | None:
    """The cause of the first pattern found in the lower-cased message."""
    text = str(message).lower()
    return next((cause for each, cause in patterns.items() if re.search(each, text)), otherwise)


def faults_of_key(can_trade: bool, can_withdraw: bool) -> list[str]:
    faults = [] if can_trade else ["The key lacks the permission to trade spot."]
    return faults + ["The key may withdraw, which Sibyl never needs. Turn that off."] * can_withdraw
