"""Admitting an order and sending it, at most once."""

from collections.abc import Set
from copy import copy
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db.models import F
from django.utils import timezone

from orders.execution import close_send, market_rules, preview_limits, replace_send
from orders.execution.confirmation import APPROVAL_LIFETIME, SEND_WINDOW, check_phrase
from orders.execution.other_orders import other_orders
from orders.execution.own_funds import check_owns_funds, quantity_to_check
from orders.execution.preconditions import check_may_send
from orders.execution.preview import (
    Terms,
    check_at_the_venue,
    new_order,
    ready_to_store,
    stored_under_key,
)
from orders.execution.risk_inputs import read_venue, refresh_marks_if_needed, risk_request_for
from orders.execution.timeouts import lapse_if_due
from orders.imports.restore_hold import require_compared
from orders.lifecycle import logs
from orders.lifecycle.client_ids import client_id_for
from orders.lifecycle.selectors import as_venue_order, reread
from orders.lifecycle.transitions import move
from orders.models import Cancellation, Order, PollingState
from orders.models.statuses import Status, may_move
from orders.tracking.apply_report import observe
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.errors import NotSent, VenueError, VenueRejected
from orders.venues.types import Market, Report
from riskguard.engine.facts import Prices
from riskguard.gate import admission
from riskguard.gate.inputs import RiskRequest
from sibyl.access.models import Token, User
from sibyl.core import cache, sql
from sibyl.core.amounts import divide_down, exact
from sibyl.core.errors import Conflict, Forbidden, Problem
from sibyl.core.locks import needs_write_lock, write_lock

MAX_AWAITING_APPROVAL = 20
# Well within the ten seconds that the gate allows a quote.
PRICES_REUSED_FOR = timedelta(seconds=5)


@dataclass(frozen=True)
class Consent:
    """Who wants the order sent: its trader, with or without the phrase, or an officer."""

    phrase: str | None = None
    by_person: bool = False
    approver: User | None = None
    note: str = ""

    @property
    def applies_to(self) -> Status:
        return Status.AWAITING_APPROVAL if self.approver else Status.PREVIEW


class Admission(NamedTuple):
    order: Order
    venue: Venue
    market: Market
    # The committed cancels of the orders that make way for this one.
    cancels: list[Cancellation]


def confirm_order(
    *, trader: User, order: Order, phrase: str | None, by_person: bool = False
) -> Order:
    """Send a previewed order if the gate admits it. Confirming again returns the stored order.

    With no phrase, nobody has confirmed it, and the gate decides whether it may go anyway.
    """
    if order.trader != trader:
        raise Forbidden("not_yours", "Only the trader who previewed an order can confirm it.")
    return admit_and_send(order, Consent(phrase, by_person))


def place_order(
    *, trader: User, connection_id: str, terms: Terms, idempotency_key: str, token: Token | None
) -> Order:
    """Check and submit an order in one step, with one reading of the venue and no draft."""
    with cache.checked_once():
        order = new_order(trader, connection_id, terms, idempotency_key)
        market_rules.check_fields_fit_type(order)
        stored = stored_under_key(order)
    if not stored:
        try:
            preview_limits.take_turn(order, token, by_person=False)
            return admit_and_send(order, Consent(), check_at_the_venue(order))
        except Problem:
            # An error must mean that nothing was sent, and the same request may have sent it.
            if not (stored := stored_under_key(order)):
                raise
    return admit_and_send(stored, Consent())


def admit_and_send(order: Order, consent: Consent, prices: Prices | None = None) -> Order:
    """`prices` come with an order that is not stored yet. It is stored with the gate's decision."""
    try:
        # 1. Commit the intent, so that a crash leaves a row to recover.
        admitted = _admit(order, consent, prices)
    except Problem as problem:
        if prices:
            raise
        # An error must mean that nothing was sent. Another click may have sent it, or be about to.
        with write_lock():
            if isinstance(problem, VenueError):
                Order.objects.filter(pk=order.pk).update(
                    failed_confirmations=F("failed_confirmations") + 1
                )
            order = reread(order)
            if order.decision_id or (
                order.status == Status.AWAITING_APPROVAL and not consent.approver
            ):
                return order
        logs.note("confirm_failed", order, code=problem.code)
        raise
    if admitted is None:
        return _unless_lapsed(reread(order))
    return send_admitted(admitted)


def send_admitted(admitted: Admission) -> Order:
    """Only whoever committed the admission may call this, and only once."""
    order, venue, market, cancels = admitted
    try:
        if order.replaces_id and not replace_send.clear_the_way(venue, market, order, *cancels):
            return reread(order)
        if order.cancels_first and not close_send.clear_the_way(venue, market, order, cancels):
            return reread(order)
        # 2. One call: no transaction, no retry.
        answer = _send(venue, order)
        # 3. Record the answer.
        with write_lock(durable=True):
            return _record(reread(order), answer)
    except Exception as error:
        logs.crashed("answer_not_recorded", order, error)
        if order.submitted_at is None:
            return order  # It was still waiting for a cancel. A timeout withdraws it.
        # The stored row is still `submitting`, which a timeout turns into `unknown`.
        order.status = Status.UNKNOWN
        error_shown = "Sibyl could not record the answer, and will look for the order."
        order.polling = PollingState(last_error=error_shown)
        return order


def _admit(order: Order, consent: Consent, prices: Prices | None) -> Admission | None:
    """Run the checks and the gate. Return None unless this call admitted the order."""
    is_stored = prices is None
    if is_stored and (order.status != consent.applies_to or lapse_if_due(order)):
        return None
    if consent.phrase is not None:
        check_phrase(consent.phrase, order.confirmation)
    if prices and abs(timezone.now() - prices.quoted_at) > PRICES_REUSED_FOR:
        prices = None
    if prices is None:
        # This only spares the venue's requests. The check that counts is under the lock.
        with cache.checked_once():
            check_may_send(order)
            limits_set = admission.limits_set(order.author, order.account, order.symbol)
        if _withdraw_if_overtaken(order):
            return None
    venue = venue_for(order.account, order.trader)
    venue.prepare()
    market = market_rules.active_market(venue, order.symbol)
    market_rules.check_terms(order, market)
    if prices is None:
        prices = _read_prices(venue, order, limits_set)
    risk_request = risk_request_for(
        order,
        prices,
        confirmed=order.is_confirmed or consent.phrase is not None,
        by_person=order.by_person or consent.by_person,
        approved=consent.approver is not None,
    )

    with write_lock(durable=True), cache.checked_once():
        if is_stored:
            if (current := _if_still_waiting(order, consent)) is None:
                return None
            order = current
        check_may_send(order)
        if _withdraw_if_overtaken(order):
            return None
        check_owns_funds(order)
        client_id = unused_client_id(order) if is_stored else _claim_key(order)
        cancels = _decide(order, client_id, risk_request, consent)
    return Admission(order, venue, market, cancels) if order.client_order_id else None


def _withdraw_if_overtaken(order: Order) -> bool:
    return replace_send.withdraw_if_overtaken(order) or close_send.withdraw_if_overtaken(order)


def _claim_key(order: Order) -> str:
    """Return the key's client id, which no order has yet."""
    if stored_under_key(order):
        raise Conflict("confirm_again", "Another request has just used this idempotency key.")
    ready_to_store(order)
    return client_id_for(order.author, order.idempotency_key)


def _if_still_waiting(as_read: Order, consent: Consent) -> Order | None:
    order = reread(as_read)
    if order.status != consent.applies_to or lapse_if_due(order):
        return None
    if order.failed_confirmations != as_read.failed_confirmations:
        detail = "Another confirmation has just failed, so nothing was sent. Confirm again."
        raise Conflict("confirm_again", detail)
    return order


def _read_prices(venue: Venue, order: Order, limits_set: Set[str]) -> Prices:
    refresh_marks_if_needed(order, limits_set)
    cancels = bool(order.replaces_id or order.cancels_first)
    if order.cancels_first:
        order = copy(order)
        order.quantity = quantity_to_check(order)
    funds, prices = read_venue(venue, order, needs_funds=cancels or "check_margin" in limits_set)
    if cancels:
        # Left to the venue, a lack of funds would show only once the old order is gone.
        funds.check(order, venue)
        market_rules.check_post_only(order, prices.taken_by(order.side))
    if order.cancels_first:
        close_send.check_can_fill(order, prices.bid)
    return prices


def unused_client_id(order: Order) -> str:
    client_id = client_id_for(order.author, order.idempotency_key)
    if sent := sql.order_with_client_id(client_id):
        # This preview is from a restored backup, and was confirmed after the backup was taken.
        raise Conflict("already_sent", f"This order is at the venue already, as order {sent}.")
    return client_id


def _decide(
    order: Order, client_id: str, risk_request: RiskRequest, consent: Consent
) -> list[Cancellation]:
    """Apply the gate's decision. Return the cancels to send first."""
    decision = admission.admit(risk_request, other_orders(order, risk_request.prices))
    order.risk, order.approver, order.drafted_by = decision.summary, consent.approver, None
    order.is_confirmed, order.by_person = risk_request.order.confirmed, risk_request.order.by_person
    how = "Confirmed" if order.is_confirmed else "Placed by a program"
    if decision.needs_approval:
        _await_approval(order, how)
        return []

    order.decision, actor = decision, consent.approver or order.author
    if consent.approver:
        how = f"Approved (“{consent.note}”)"
    if not decision.allowed:
        why = f"{how}, but refused. {decision.message}" if consent.approver else decision.message
        move(order, Status.BLOCKED, why, actor)
        return []
    order.client_order_id = client_id
    return commit_intent(order, f"{how}, and admitted by the gate.", actor)


@needs_write_lock
@exact
def commit_intent(order: Order, message: str, actor: User | None) -> list[Cancellation]:
    """Store an order that has its decision. Return the cancels to send first."""
    assert order.decision
    bid, ask = (order.decision.facts["prices"][side] for side in ("bid", "ask"))
    order.arrival_price = divide_down(bid + ask, Decimal(2)) if bid and ask else None
    if order.replaces_id:
        return [replace_send.begin(order, message, actor)]
    if order.cancels_first:
        return close_send.begin(order, message, actor)
    order.submitted_at = order.decision.at
    move(order, Status.SUBMITTING, message, actor)
    return []


def _await_approval(order: Order, how: str) -> None:
    # No rate limit counts these orders, and each one alerts an officer.
    waiting = Order.objects.filter(status=Status.AWAITING_APPROVAL, trader=order.trader)
    if waiting.count() >= MAX_AWAITING_APPROVAL:
        detail = f"{MAX_AWAITING_APPROVAL} of your orders wait for approval. Withdraw one first."
        raise Conflict("too_many_waiting", detail)
    order.expires_at = timezone.now() + APPROVAL_LIFETIME
    move(order, Status.AWAITING_APPROVAL, f"{how}. It needs an officer's approval.", order.trader)


def _unless_lapsed(order: Order) -> Order:
    if order.status == Status.LAPSED:
        # A review that lapsed in a backup may have been confirmed in the install that it came from.
        require_compared(order.account)
        unused_client_id(order)
        raise Conflict("lapsed", "This review has lapsed, and nothing was sent. Preview it again.")
    return order


def _send(venue: Venue, order: Order) -> Report | VenueError:
    assert order.submitted_at
    logs.note("sending", order, client_order_id=order.client_order_id)
    try:
        return venue.place(as_venue_order(order), send_by=order.submitted_at + SEND_WINDOW)
    except VenueError as error:
        logs.note("send_failed", order, code=error.code)
        return error
    except Exception as error:  # The venue may hold the order.
        logs.crashed("send_failed", order, error)
        return VenueError("unclear", "Sending failed in an unexpected way.")


def _status_after(error: VenueError) -> Status:
    if isinstance(error, VenueRejected):
        return Status.REJECTED
    return Status.WITHDRAWN if isinstance(error, NotSent) else Status.UNKNOWN


def _record(order: Order, answer: Report | VenueError) -> Order:
    if isinstance(answer, Report):
        observe(order, answer)
        status, detail = Status.UNKNOWN, order.polling.last_error
    else:
        status, detail = _status_after(answer), answer.detail

    # If the order has a venue id, from this response or a faster recovery, keep its status.
    if order.exchange_order_id is None and may_move(order.status, status):
        if status == Status.UNKNOWN:
            detail += " The order may or may not be there. It will not be sent again."
        order.polling.change(last_error=detail, next_check_at=timezone.now())
        move(order, status, detail)
    elif order.polling.next_check_at and order.polling.next_check_at > timezone.now():
        order.polling.change(next_check_at=timezone.now())
    return order
