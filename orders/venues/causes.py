"""Sibyl's own words for what a venue's error meant. Its raw text can hold keys."""

from enum import Enum


class Cause(Enum):
    INSUFFICIENT_FUNDS = "the free funds are too low"
    MARKET_RULE = "it breaks one of the market's rules on size, price or open orders"
    MARKET_CLOSED = "the market is closed, or not open to this account"
    CLOCK_SKEW = "the request's time was too far from its own. Check this server's clock"
    BAD_KEY = "the key is wrong, lacks a permission, or is not allowed from this address"
    ORDER_NOT_FOUND = "it has no such open order"
    REFUSED = "it gave a reason that Sibyl does not know"

    @property
    def code(self) -> str:
        return self.name.lower()
