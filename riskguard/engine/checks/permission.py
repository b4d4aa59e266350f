"""Whether the order may be sent at all."""

from riskguard.engine.facts import Case, Scope
from riskguard.engine.findings import Finding, passed, refused


def kill_switch(case: Case) -> Finding:
    order = case.order
    stopping = [
        freeze
        for freeze in case.freezes
        if freeze.scope.covers(order.trader, order.connection_id, order.symbol)
        and (order.is_buy or not freeze.allows_sells)
    ]
    if not stopping:
        return passed("No freeze stops this order.")
    of_everyone = [freeze for freeze in stopping if freeze.scope == Scope()]
    freeze = (of_everyone or stopping)[0]
    return refused(
        "global_freeze" if of_everyone else "trading_frozen",
        f"{freeze.description}: “{freeze.reason}”. You can still cancel orders. "
        "A risk officer can lift the freeze.",
    )


def confirmation_required(case: Case) -> Finding:
    if case.order.confirmed:
        return passed("It is sent only with the typed phrase.")
    if not any(budget.limits.require_confirmation for budget in case.budgets):
        return passed("A risk officer has waived confirmation.")
    return refused(
        "confirmation_required",
        "Nobody confirmed this order. Preview it and confirm with the phrase, "
        "or ask a risk officer to waive confirmation.",
    )
