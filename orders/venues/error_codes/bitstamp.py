"""From the response codes and authentication errors in Bitstamp's API reference.

These prove nothing:
- faults and timeouts: 404.001, 500.001 to 500.003, 500.007, 500.009, 500.013, 500.016 and 500.019;
- a repeated id or nonce, as the order may well exist: 400.019 and API0004;
- those that do not say whether a part traded first: 500.004, 500.005, 500.012 and 500.018.
"""

from orders.venues.causes import Cause
from orders.venues.error_codes import by_code

REFUSALS = by_code(
    {
        Cause.RATE_LIMIT: "400.002 400.067 400.068",
        Cause.BAD_KEY: "API0001 API0002 API0005 API0008 API0011 404.004",
        Cause.NO_PERMISSION: "API0003",
        Cause.CLOCK_SKEW: "API0017",
        Cause.INSUFFICIENT_FUNDS: "400.009 400.075",
        Cause.MARKET_RULE: """
            400.020 400.021 400.026 400.037 400.038 400.039 400.041 400.046 400.055 400.056 403.010
        """,
        Cause.MARKET_CLOSED: """
            400.003 403.006 404.003 404.005 404.006 404.007 500.006 500.008 500.010 500.011 500.014
        """,
        Cause.ACCOUNT_RESTRICTED: """
            API0006 API0009 403.001 403.002 403.003 403.004 403.005 403.007 403.008
        """,
        Cause.NO_LIQUIDITY: "500.015",
        Cause.ORDER_NOT_FOUND: "404.002",
        Cause.INVALID_REQUEST: """
            API0010 API0012 API0013 API0014 API0015 API0016 API0018 API0019 API0020 API0021
            400.001 400.004 400.005 400.006 400.007 400.008 400.010 400.011 400.012 400.013 400.014
            400.015 400.016 400.017 400.018 400.022 400.023 400.024 400.025 400.031 400.032 400.033
            400.034 400.035 400.036 400.049 400.061 400.069 400.072 400.073 400.078 400.079 400.080
            400.081 400.082 405.001 410.001
        """,
        Cause.REFUSED: "500.017",
    }
)
# For errors that come without a code.
MESSAGES = {
    "check your account balance": Cause.INSUFFICIENT_FUNDS,
    "minimum order size is|maximum market buy amount|price is more than": Cause.MARKET_RULE,
    "ensure that there are no more than": Cause.MARKET_RULE,
    "account is frozen|unavailable for your account": Cause.ACCOUNT_RESTRICTED,
    "order not found": Cause.ORDER_NOT_FOUND,
}
