"""From the general, API, trade and account tables of errors in OKX's v5 API documentation.

54109 is from its page on activating USDC trading. 50123, a key that may not trade the asset, is in
none of these: it is known from ccxt and from replies that users have published.

These prove nothing:
- faults and timeouts: 1, 2, 50001, 50004, 50013, 50026, 51054, 51149 and 51412;
- a repeated request or id, as the order may well exist: 50042, 50071, 51011, 51016 and 51784;
- 50037, which does not say whether the order traded before it expired;
- 51038 and 51123, which are not explained.
"""

from orders.venues.causes import Cause
from orders.venues.error_codes import by_code

REFUSALS = by_code(
    {
        Cause.RATE_LIMIT: "50011 50040 50061",
        Cause.BAD_KEY: """
            50035 50100 50101 50103 50104 50105 50106 50107 50108 50109 50110 50111 50113 50114
            50118 50119 50121 59506
        """,
        Cause.NO_PERMISSION: "50030 50120 50123",
        Cause.CLOCK_SKEW: "50036 50102 50112",
        Cause.INSUFFICIENT_FUNDS: "51008 51127 51131 59200 59201",
        Cause.MARKET_RULE: """
            50122 51004 51005 51006 51007 51020 51025 51031 51033 51101 51102 51103 51104 51110
            51116 51120 51121 51122 51124 51129 51137 51138 51150 51174 51185 51196 51197 51201
            51202 51203 51507 54012 54018 54019 54036 59401
        """,
        Cause.MARKET_CLOSED: """
            50018 50021 50032 50033 50038 50046 50051 50052 50053 50062 50067 50075 51001 51010
            51012 51021 51022 51027 51028 51029 51087 51155 54007 54072 54073
        """,
        Cause.ACCOUNT_RESTRICTED: """
            50007 50008 50009 50012 50017 50019 50020 50022 50023 50027 50028 50029 50041 50059
            50060 51009 51024 51034 51037 51056 51072 51073 51074 51209 51210 51211 51213 54008
            54035 54092 54094 54109 59508 59550
        """,
        Cause.NO_LIQUIDITY: "51109 51140 51142",
        Cause.ORDER_NOT_FOUND: "51063 51400 51401 51402 51405 51603",
        Cause.NOT_CANCELABLE: "51403 51404 51408 51410 51413 51416 54048",
        Cause.INVALID_REQUEST: """
            50000 50002 50005 50006 50010 50014 50015 50016 50024 50025 50039 50076 50077 50115
            51000 51003 51015 51175 51176 51180 51204 51407 51409 51601 51602 54009 54029 59110
        """,
    }
)
