"""Judge a bracket's exits with its admission, so that no entry is sent that cannot be protected."""

from dataclasses import replace

from riskguard import plugins
from riskguard.engine.chain import CHECKS, Check, judge
from riskguard.engine.findings import Finding, passed
from riskguard.gate.inputs import RiskRequest, load_case
from riskguard.usage.queries import OtherOrders
from sibyl.core.amounts import ZERO

SLOT = 1400
# The others depend on the moment of sending, or count the plan as a whole.
OF_AN_EXIT = {"order_value", "quantity_limit", "circuit_limit", "otr_band"}
SKIPPED = {check.name for check in CHECKS} - OF_AN_EXIT


def exits_check(request: RiskRequest, others: OtherOrders) -> Check:
    return Check(SLOT, "bracket_exits", "The bracket's exits", lambda _: _judge(request, others))


def _judge(request: RiskRequest, others: OtherOrders) -> Finding:
    holding = replace(others, position=request.order.quantity, being_sold=ZERO)
    for name, later in request.exits.items():
        checks = [check for check in plugins.chain(later.answers) if check.name not in SKIPPED]
        if refusal := judge(load_case(later, holding)[0], checks).refusal:
            return replace(refusal, message=f"Its {name} would be refused. {refusal.message}")
    return passed(f"Its {' and its '.join(request.exits)} would pass.")
