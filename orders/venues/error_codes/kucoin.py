"""From the spot, high-frequency margin and gateway tables of errors in KuCoin's documentation.

Two codes are known for spot only from replies that users have published: 300000, which KuCoin
lists for futures, and 400760, which it does not list.

These prove nothing:
- faults and timeouts: 126000, 126038, 126039, 230005, 400400, 408000, 429001 and 500000 to 505000;
- a repeated id, as the order may well exist: 102426, 126033 and 126044;
- 126022, price protection, which does not say whether a part traded first;
- 600101, which ccxt takes for too small an order, but KuCoin lists as a broker's missing account.
"""

from orders.venues.causes import Cause
from orders.venues.error_codes import by_code

REFUSALS = by_code(
    {
        Cause.RATE_LIMIT: "429000",
        Cause.BAD_KEY: "400001 400003 400004 400005 400006 400008 400009 400401",
        Cause.NO_PERMISSION: "400007 400010",
        Cause.CLOCK_SKEW: "400002",
        Cause.INSUFFICIENT_FUNDS: "102421 126013 200004",
        Cause.MARKET_RULE: """
            102427 102429 102434 102435 126003 126011 126027 126028 126029 126030 126042 200003
            400760
        """,
        Cause.MARKET_CLOSED: """
            126004 126006 126007 126009 126015 126021 126037 126045 126046 200001 200002 200009
            400200 400301 400302 400500 400600 600203 900001
        """,
        Cause.ACCOUNT_RESTRICTED: """
            126001 126002 126005 126047 126048 400303 400304 400444 400700 411100 411200
        """,
        Cause.ORDER_NOT_FOUND: "126043",
        Cause.NOT_CANCELABLE: "102428 126010",
        Cause.INVALID_REQUEST: "102425 126041 404000 415000",
        # These tell their causes apart only by message.
        Cause.REFUSED: "102411 300000 400100 400101 400102",
    }
)
MESSAGES = {
    # The client id is in use, so the order may well exist.
    "duplicate|repeat|clientoid": None,
    "order.{0,6}not.?exist": Cause.ORDER_NOT_FOUND,
    "account.available.amount|insufficient": Cause.INSUFFICIENT_FUNDS,
    "increment|minimum|(funds|price|size|quantity) invalid": Cause.MARKET_RULE,
}
