"""An in-process check. Copy it to the plugin folder, and start Sibyl with:

SIBYL_CHECKS=restricted_list:RestrictedList
"""

from riskguard.engine.facts import Case
from riskguard.engine.findings import Finding, refused

RESTRICTED = {"ADA"}


class RestrictedList:
    name = "restricted_list"
    slot = 150
    strike = True

    def evaluate(self, case: Case) -> Finding | None:
        asset = case.order.symbol.partition("/")[0]
        if case.order.is_buy and asset in RESTRICTED:
            return refused("restricted_asset", f"{asset} is restricted. You may only sell it.")
        return None
