"""From Kraken's guides to spot errors and rate limits, and from its own SDK, kraken-api-sdk.

The SDK takes every error of EOrder for a refusal. These are named only by other clients, and their
words leave no doubt: "Post only order", "Trading agreement required", "User Locked", "Invalid asset
pair" and "Market in limit_only mode".

These prove nothing:
- faults and timeouts: EService:Unavailable, EService:Busy, EService:Deadline elapsed, and the
  internal errors of EGeneral and EDatabase;
- EService:Throttled, which does not say that the request was dropped;
- ETrade:Locked and EAPI:Feature disabled, for which no explanation was found.
"""

import re

from orders.venues.causes import Cause

PAIR_LIMIT, LOCKOUT = "EOrder:Rate limit exceeded", "EGeneral:Temporary lockout"
# By how the error starts. The first match counts.
REFUSALS = {
    PAIR_LIMIT: Cause.RATE_LIMIT,
    LOCKOUT: Cause.RATE_LIMIT,
    "EAPI:Rate limit exceeded": Cause.RATE_LIMIT,
    "EAuth:Rate limit exceeded": Cause.RATE_LIMIT,
    "EAuth:Too many requests": Cause.RATE_LIMIT,
    "EGeneral:Too many requests": Cause.RATE_LIMIT,
    "EOrder:Domain rate limit exceeded": Cause.RATE_LIMIT,
    "EAPI:Invalid key": Cause.BAD_KEY,
    "EAPI:Invalid signature": Cause.BAD_KEY,
    "EAPI:Invalid nonce": Cause.NONCE,
    "EAPI:Permission denied": Cause.NO_PERMISSION,
    "EGeneral:Permission denied": Cause.NO_PERMISSION,
    "EGeneral:Invalid arguments:volume": Cause.MARKET_RULE,
    "EGeneral:Invalid arguments:price": Cause.MARKET_RULE,
    "EGeneral:Invalid arguments": Cause.INVALID_REQUEST,
    "ETrade:Invalid request": Cause.INVALID_REQUEST,
    "EAuth:Account temporary disabled": Cause.ACCOUNT_RESTRICTED,
    "EAuth:Account unconfirmed": Cause.ACCOUNT_RESTRICTED,
    "ETrade:User Locked": Cause.ACCOUNT_RESTRICTED,
    "EOrder:Trading agreement required": Cause.ACCOUNT_RESTRICTED,
    # The limit on what a resident of Canada may buy.
    "EBM:limit exceeded": Cause.ACCOUNT_RESTRICTED,
    "EAccount:Invalid permissions": Cause.MARKET_CLOSED,
    "EQuery:Unknown asset": Cause.MARKET_CLOSED,
    "EService:Market in cancel_only mode": Cause.MARKET_CLOSED,
    "EQuery:Invalid asset pair": Cause.MARKET_CLOSED,
    "EService:Market in limit_only mode": Cause.MARKET_CLOSED,
    "EService:Market in post_only mode": Cause.MARKET_CLOSED,
    "EOrder:Insufficient funds": Cause.INSUFFICIENT_FUNDS,
    "EOrder:Margin level too low": Cause.INSUFFICIENT_FUNDS,
    "EOrder:Order minimum not met": Cause.MARKET_RULE,
    "EOrder:Cost minimum not met": Cause.MARKET_RULE,
    "EOrder:Tick size check failed": Cause.MARKET_RULE,
    "EOrder:Invalid price": Cause.MARKET_RULE,
    "EOrder:Orders limit exceeded": Cause.MARKET_RULE,
    "EOrder:Scheduled orders limit exceeded": Cause.MARKET_RULE,
    "EOrder:Positions limit exceeded": Cause.MARKET_RULE,
    "EOrder:Post only order": Cause.WOULD_TAKE,
    "EOrder:Unknown order": Cause.ORDER_NOT_FOUND,
    "EOrder:Invalid order": Cause.ORDER_NOT_FOUND,
}
# The client id may be in use, so the order may well exist.
ABOUT_THE_CLIENT_ID = re.compile("cl_ord_id|duplicate|unique", re.IGNORECASE)
# It ends with the Unix time at which to try again.
THROTTLED_UNTIL = re.compile(r"EService: ?Throttled: ?(\d{10})\b", re.ASCII)
# Any error like these calls for a pause, even where it proves nothing.
RATE_LIMIT = re.compile("rate limit exceeded|too many requests|throttled|lockout", re.IGNORECASE)
