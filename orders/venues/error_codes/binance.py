"""From errors.md in Binance's spot API documentation.

These prove nothing: -1000, -1001, -1006, -1007, -1008 and -1016, which are faults of Binance's own.
"""

from orders.venues.causes import Cause
from orders.venues.error_codes import by_code

TOO_MANY_ORDERS = "-1015"
REFUSALS = by_code(
    {
        Cause.RATE_LIMIT: f"-1003 {TOO_MANY_ORDERS}",
        Cause.BAD_KEY: "-1022 -2014 -2015",
        Cause.NO_PERMISSION: "-1002",
        Cause.CLOCK_SKEW: "-1021",
        Cause.MARKET_RULE: "-1013 -1111",
        Cause.MARKET_CLOSED: "-1121 -1220 -2016",
        Cause.NO_LIQUIDITY: "-1112",
        Cause.ORDER_NOT_FOUND: "-2013 -2026",
        Cause.NOT_CANCELABLE: "-2011 -2039",
        Cause.INVALID_REQUEST: """
            -1014 -1020 -1100 -1101 -1102 -1103 -1104 -1105 -1106 -1108 -1114 -1115 -1116 -1117
            -1118 -1119 -1120 -1122 -1127 -1128 -1130 -1134 -1135 -1139 -1145 -1151 -1194
        """,
        Cause.REFUSED: "-2010 -2043",
    }
)
# The matching engine's codes tell their causes apart only by message. This one of them proves
# nothing without a known message.
ENGINE_ERROR = "-1010"
MESSAGES = {
    # The client id is in use, so the order may well exist.
    "duplicate order": None,
    "insufficient balance": Cause.INSUFFICIENT_FUNDS,
    "unknown order": Cause.ORDER_NOT_FOUND,
    "market is closed|for this account|trading is not enabled": Cause.MARKET_CLOSED,
    "disabled on this account|account may not place": Cause.ACCOUNT_RESTRICTED,
    "filter failure|supported for this symbol|zero or less": Cause.MARKET_RULE,
    "unsupported order combination": Cause.INVALID_REQUEST,
    "book liquidity": Cause.NO_LIQUIDITY,
    "would immediately match": Cause.WOULD_TAKE,
    "would trigger immediately": Cause.WOULD_TRIGGER,
}
