"""Binance spot. The codes are from errors.md in Binance's spot API documentation."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

from orders.venues.base import Quote, VenueError
from orders.venues.causes import Cause
from orders.venues.ccxt_base import CcxtVenue
from orders.venues.parsing import above_zero
from orders.venues.transport import Reply
from sibyl.core.amounts import exact

# Each is raised before, or instead of, acting. Any other code leaves the outcome unknown.
REFUSALS = {
    -1013: Cause.MARKET_RULE,
    -1021: Cause.CLOCK_SKEW,
    -1022: Cause.BAD_KEY,
    -1100: Cause.REFUSED,
    -1102: Cause.REFUSED,
    -1111: Cause.MARKET_RULE,
    -1121: Cause.MARKET_CLOSED,
    -2010: Cause.REFUSED,
    -2011: Cause.REFUSED,
    -2013: Cause.ORDER_NOT_FOUND,
    -2014: Cause.BAD_KEY,
    -2015: Cause.BAD_KEY,
}
# The matching engine's codes, -2010 and -2011, tell their causes apart only by message.
MESSAGES = {
    # The client id is in use, so the order may well exist.
    "duplicate order": None,
    "insufficient balance": Cause.INSUFFICIENT_FUNDS,
    "unknown order": Cause.ORDER_NOT_FOUND,
    "market is closed": Cause.MARKET_CLOSED,
    "for this account": Cause.MARKET_CLOSED,
    "filter failure": Cause.MARKET_RULE,
}


class Binance(CcxtVenue):
    name = "Binance"
    ccxt_id = "binance"
    options = {
        "fetchMarkets": {"types": ["spot"]},
        "fetchMargins": False,
        "fetchOpenOrders": {"warnWithoutSymbol": False},
        # Binance itself drops a request that took longer than this to arrive.
        "recvWindow": 5000,
    }
    filled_field = "executedQty"
    cost_field = "cummulativeQuoteQty"
    balances_field = "balances"

    def refusal_in(self, reply: Reply) -> Cause | None:
        if reply.status not in (400, 401) or not isinstance(reply.body, dict):
            return None
        code, message = reply.body.get("code"), str(reply.body.get("msg")).lower()
        if not isinstance(code, int) or code not in REFUSALS:
            return None
        return next((cause for text, cause in MESSAGES.items() if text in message), REFUSALS[code])

    def order_types(self, market: dict[str, Any]) -> tuple[str, ...]:
        offered = market["info"].get("orderTypes", ())
        return tuple(kind for kind in ("market", "limit") if kind.upper() in offered)

    @exact
    def price_band(self, quote: Quote, side: str) -> tuple[Decimal | None, Decimal | None]:
        """Multiples of the recent average price, from the market's PERCENT_PRICE filters."""
        info = self._client.market(quote.symbol)["info"]
        filters = {each["filterType"]: each for each in info["filters"]}
        if band := filters.get("PERCENT_PRICE_BY_SIDE"):
            prefix = "bidMultiplier" if side == "buy" else "askMultiplier"
        elif band := filters.get("PERCENT_PRICE"):
            prefix = "multiplier"
        else:
            return None, None
        reference = quote.last
        if band.get("avgPriceMins"):
            # If this fails, the last price stands in: Binance enforces its band in any case.
            with suppress(VenueError), self._calling(self._client) as client:
                reference = above_zero(
                    client.publicGetAvgPrice({"symbol": info["symbol"]})["price"]
                )
        down, up = above_zero(band.get(f"{prefix}Down")), above_zero(band.get(f"{prefix}Up"))
        return reference and down and reference * down, reference and up and reference * up
