"""For each venue, the errors which prove that it did not act on a request.

An error that is not listed proves nothing, and leaves an order `unknown`. Each module says which
published errors are left out for that reason. Errors that only other products can get, such as
futures, loans and withdrawals, are left out without comment.
"""

from collections.abc import Mapping

from orders.venues.causes import Cause


def by_code(codes: Mapping[Cause, str]) -> dict[str, Cause]:
    """Turn each cause's codes, separated by spaces, into a table of causes by code."""
    return {code: cause for cause, listed in codes.items() for code in listed.split()}
