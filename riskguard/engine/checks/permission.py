"""Whether the order may be sent at all."""

from collections.abc import Sequence
from dataclasses import replace

from riskguard.engine.checks.wording import money, why_no_exit
from riskguard.engine.facts import Case, Freeze, Order, Scope
from riskguard.engine.findings import Finding, passed, refused

NOT_FROZEN = passed("No freeze stops this order.")
A_REVIEWED_STOP = passed("No freeze stops a bracket's reviewed stop.")
CONFIRMED = passed("It goes only once a person has confirmed it.")


def kill_switch(case: Case) -> Finding:
    if not case.freezes:
        return NOT_FROZEN
    if case.order.is_reviewed_stop:
        return A_REVIEWED_STOP
    refusal = freeze_refusal(case.order, case.freezes, is_exit=case.is_exit)
    if refusal and not freeze_refusal(case.order, case.freezes, is_exit=True):
        return replace(refusal, message=refusal.message + why_no_exit(case))
    return refusal or NOT_FROZEN


def freeze_refusal(order: Order, freezes: Sequence[Freeze], *, is_exit: bool) -> Finding | None:
    if order.is_reviewed_stop:
        return None
    # For an untracked order Sibyl knows no position, so it assumes that any sell reduces one.
    reduces = is_exit or not (order.is_tracked or order.is_buy)
    stopping = [
        freeze
        for freeze in freezes
        if freeze.scope.covers(order.trader, order.connection_id, order.symbol)
        and not (freeze.is_reduce_only and reduces)
    ]
    if not stopping:
        return None
    of_everyone = [freeze for freeze in stopping if freeze.scope == Scope()]
    freeze = (of_everyone or stopping)[0]
    may_exit = order.is_tracked and all(each.is_reduce_only for each in stopping)
    still_allowed = "cancel orders" + ", and sell your own positions for cash" * may_exit
    return refused(
        "global_freeze" if of_everyone else "trading_frozen",
        f"{freeze.description}: “{freeze.reason}”. You can still {still_allowed}. "
        "A risk officer can lift the freeze.",
    )


def confirmation_required(case: Case) -> Finding:
    order = case.order
    if not order.confirmed and case.is_on("require_confirmation"):
        return refused(
            "confirmation_required",
            "Nobody confirmed this order. Have a person confirm it, "
            "or ask a risk officer to waive confirmation.",
        )
    if (threshold := case.approval_threshold) is not None:
        message = f"An order worth over {money(case, threshold)} needs a risk officer's approval."
        if order.is_tracked:
            return passed(message, threshold, case.value)
        # Sibyl does not send this order, so it cannot hold it until an officer approves.
        message += " Make it smaller, or ask for an exception."
        return refused("approval_required", message, threshold, case.value)
    if order.approved:
        return passed("A second person has approved it.")
    if order.confirmed:
        return CONFIRMED
    return passed("A risk officer has waived confirmation.")
