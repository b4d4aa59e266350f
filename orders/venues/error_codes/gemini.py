"""From the table of reasons in Gemini's REST API documentation.

System and Maintenance prove nothing.
"""

from orders.venues.causes import Cause
from orders.venues.error_codes import by_code

REFUSALS = by_code(
    {
        Cause.RATE_LIMIT: "RateLimit",
        Cause.BAD_KEY: """
            ApiKeyIpFilteringFailure InvalidApiKey InvalidSignature MissingAccounts
            MissingApikeyHeader MissingPayloadHeader MissingSignatureHeader NotGroupApiCompatible
            RemoteAddressForbidden
        """,
        Cause.NO_PERMISSION: "MissingRole",
        Cause.NONCE: "InvalidNonce",
        Cause.INSUFFICIENT_FUNDS: "InsufficientFunds",
        Cause.MARKET_RULE: "InvalidPrice InvalidQuantity",
        Cause.MARKET_CLOSED: "InvalidSymbol MarketNotOpen",
        Cause.ACCOUNT_RESTRICTED: "AccountClosed AccountNotOfTypeRequired NoAccountOfTypeRequired",
        Cause.ORDER_NOT_FOUND: "OrderNotFound",
        Cause.INVALID_REQUEST: """
            AccountLimitExceeded AccountsOnGroupOnlyApi ClientOrderIdMustBeString
            ClientOrderIdTooLong ConflictingOptions EndpointMismatch EndpointNotFound
            InvalidAccountName InvalidJson InvalidOrderType InvalidSide InvalidStopPrice
            InvalidStopPriceBuy InvalidStopPriceRatio InvalidStopPriceSell InvalidTimestampInPayload
            MissingAccountName MissingNonce MissingOrderField MissingPayloadKey MoreThanOneAccount
            NoSSL OptionsMustBeArray UnsupportedOption
        """,
    }
)
