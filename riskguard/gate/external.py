"""The gate for a program that talks to its own broker."""

from uuid import UUID

from django.utils import timezone

from riskguard.gate import admission
from riskguard.gate.external_order import OutsideOrder
from riskguard.models import Decision
from riskguard.usage import reservations
from riskguard.usage.queries import OtherOrders
from sibyl.access.accounts import require_active, trading_account
from sibyl.access.models import Account, User
from sibyl.core.amounts import ZERO
from sibyl.core.audit import record
from sibyl.core.errors import Conflict, Invalid, NotFound
from sibyl.core.locks import write_lock

# Sibyl never learns what becomes of a gate-only order, so every admitted one counts as placed.
NO_TRACKED_ORDERS = OtherOrders(
    working=lambda trader_id, markets: (),
    exposures=tuple,
    is_repeated=lambda decision_id: True,
    has_unknown=False,
    has_waiting_duplicate=lambda rules: False,
    position=ZERO,
    being_sold=ZERO,
    resting_price=None,
    resting_order="",
)


def check_order(*, trader: User, connection_id: str, order: OutsideOrder) -> Decision:
    """Admit a gate-only order as any other: a pass reserves budget; a refusal may be a strike."""
    account = _gate_only_account(trader, connection_id)
    terms, prices = order.as_facts(trader.username, account.id, timezone.now())
    risk_request = admission.new_request(trader, account, terms, prices)
    with write_lock(durable=True):
        # Check the account again: it may have changed while the subprocess checks ran.
        _gate_only_account(trader, connection_id)
        return admission.admit(risk_request, NO_TRACKED_ORDERS)


def release_decision(*, trader: User, decision_id: UUID) -> Decision:
    """Refund the daily charge of an order that the broker rejected. This is idempotent."""
    with write_lock():
        decision = Decision.objects.filter(pk=decision_id, trader=trader).first()
        if decision is None or not decision.account.is_gate_only:
            raise NotFound("not_found", "You have no gate-only decision with this id.")
        if not decision.allowed:
            raise Conflict("wrong_state", "This order was refused, so it reserved nothing.")
        if reservations.release(decision.pk):
            record("decision_released", actor=trader, subject=f"{decision}, decision {decision.pk}")
        decision.refresh_from_db()
    return decision


def _gate_only_account(trader: User, connection_id: str) -> Account:
    account = trading_account(trader, connection_id)
    if not account.is_gate_only:
        raise Invalid(
            "not_gate_only", f"{account} is not a gate-only account. Preview an order on it."
        )
    require_active(account)
    return account
