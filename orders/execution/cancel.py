"""Reviewing a cancellation and sending it, at most once. The gate is never asked."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TypeVar
from uuid import UUID

from django.utils import timezone

from orders.execution.confirmation import (
    REVIEW_LIFETIME,
    SEND_WINDOW,
    cancel_phrase_for,
    check_phrase,
    has_expired,
)
from orders.lifecycle import logs
from orders.lifecycle.selectors import as_venue_order, reread
from orders.lifecycle.transitions import log, withdraw
from orders.models import Cancellation, Order, Origin
from orders.models.statuses import CancelState, Status
from orders.tracking.fetch_order import refresh_order
from orders.venues import slots, venue_for
from orders.venues.base import Venue
from orders.venues.errors import VenueError
from orders.venues.pacing import Caller, calling_as
from sibyl.access.models import User
from sibyl.core import sql
from sibyl.core.clock import MAX_SKEW
from sibyl.core.errors import Conflict, NotFound, Problem
from sibyl.core.locks import needs_write_lock, write_lock

T = TypeVar("T")


def review_cancel(*, user: User, order: Order, allow_stale: bool = False) -> Cancellation:
    """Refresh the order and store a cancel review. `allow_stale` tolerates a failed refresh."""
    if order.origin == Origin.IMPORTED:
        raise Conflict("read_only", "This order was placed elsewhere. Cancel it there.")
    try:
        slots.take(order.account.venue, for_a_cancel=True)
        order = refresh_order(order, is_a_review=True)
        failure = (
            VenueError("stale_order", order.polling.last_error)
            if order.polling.last_error
            else None
        )
    except VenueError as error:
        order, failure = reread(order), error
    if not order.can_be_canceled:
        raise Conflict(
            "wrong_state", f"Only an open order can be canceled; this is {order.status}."
        )
    if failure and not allow_stale:
        raise failure
    with write_lock():
        review = _review_of(order, user, is_stale=failure is not None)
        review.save(force_insert=True)
    return review


def _review_of(order: Order, user: User, *, is_stale: bool) -> Cancellation:
    now = timezone.now()
    return Cancellation(
        order=order,
        reviewer=user,
        exchange_order_id=order.exchange_order_id or "",
        filled=order.filled,
        remaining=order.remaining,
        observed_at=order.observed_at,
        is_stale=is_stale,
        confirmation=cancel_phrase_for(order.symbol),
        created_at=now,
        expires_at=now + REVIEW_LIFETIME,
    )


def own_review(user: User, order: Order, cancel_id: UUID) -> Cancellation:
    review = order.cancellations.filter(pk=cancel_id, reviewer=user).first()
    if review is None:
        raise NotFound("not_found", "You have no cancel review with this id for this order.")
    return review


def confirm_cancel(*, user: User, order: Order, cancel_id: UUID, phrase: str) -> Order:
    """Send the reviewed cancel. Confirming again sends nothing."""
    review = own_review(user, order, cancel_id)
    if review.state:
        return reread(order)
    check_phrase(phrase, review.confirmation)
    slots.take(order.account.venue, for_a_cancel=True)
    venue = venue_for(order.account, order.trader)
    prepare_to_cancel(venue)

    with write_lock(durable=True):
        review.refresh_from_db()
        order = reread(order)
        if review.state or not _commit_attempt(review, order, user):
            return order

    try:
        send_cancel(venue, review)
        # An acknowledgment does not prove that the order ended, so read it at once.
        with suppress(Problem):
            refresh_order(reread(order))
        return reread(order)
    except Exception as error:
        logs.crashed("cancel_unclear", order, error)
        order.cancel_state = CancelState.UNKNOWN
        return order


def prepare_to_cancel(venue: Venue) -> None:
    """After a restart this loads the markets, which a ban must not stop: a cancel may probe it."""
    with calling_as(Caller(may_probe=True)):
        venue.prepare()


def _commit_attempt(review: Cancellation, order: Order, user: User) -> bool:
    """Commit the cancel attempt. Return False if the order has already filled."""
    if has_expired(review.created_at, review.expires_at):
        raise Conflict(
            "lapsed", "This cancel review has lapsed, and nothing was sent. Review again."
        )
    if order.status == Status.FILLED:
        review.state = order.cancel_state = CancelState.FILLED
        review.save()
        log(order, "The cancel came too late: the order had filled.", user)
        return False
    if not order.can_be_canceled:
        raise Conflict("wrong_state", f"The order is {order.status} already, so nothing was sent.")
    if order.cancellations.filter(
        submitted_at__gt=review.created_at, submitted_at__lte=timezone.now() + MAX_SKEW
    ).exists():
        raise Conflict("wrong_state", "A cancel was sent since this review. Review it again.")
    commit_cancel(order, user, "Asked to cancel.", review)
    return True


@needs_write_lock
def commit_cancel(
    order: Order,
    user: User,
    message: str,
    review: Cancellation | None = None,
    *,
    by_plan: bool = False,
) -> Cancellation:
    """Store a cancel attempt.

    `review` is None when the cancel is part of a kill, a plan, a close or a cancel-replace.
    """
    attempt = review or _review_of(order, user, is_stale=False)
    attempt.order, attempt.submitted_at, attempt.by_plan = order, timezone.now(), by_plan
    attempt.state = order.cancel_state = CancelState.SUBMITTING
    attempt.save()
    log(order, message, user)
    # Whoever cancels an order does not want another in its place.
    for waiting in sql.rows_where(Order, replaces_id=order.pk, status=Status.AWAITING_CANCEL):
        withdraw(
            waiting, "The new order was not sent, as the old one was canceled meanwhile.", user
        )
    return attempt


def send_cancel(venue: Venue, attempt: Cancellation) -> VenueError | None:
    """Send the cancel and record the outcome. Return the error, or None if it was acknowledged."""
    error = _send(venue, attempt)
    with write_lock(durable=True):
        _record_answer(venue, attempt, error)
    return error


def send_batch(venue: Venue, attempts: Sequence[Cancellation]) -> Collection[str] | VenueError:
    """Send cancels in one request. Return the venue ids that were acknowledged, or the error.

    The caller records the answer for each.
    """
    orders = [as_venue_order(attempt.order) for attempt in attempts]
    return _request(attempts, partial(venue.cancel_batch, orders))


def record_batch_answer(
    venue: Venue, attempt: Cancellation, answer: Collection[str] | VenueError
) -> None:
    if isinstance(answer, VenueError):
        _record_answer(venue, attempt, answer)
    elif attempt.order.exchange_order_id in answer:
        _record_answer(venue, attempt, None)
    else:
        detail = f"{venue.name}'s reply to a batch did not acknowledge it."
        _record_answer(venue, attempt, VenueError("venue_error", detail))


def _send(venue: Venue, attempt: Cancellation) -> VenueError | None:
    answer = _request([attempt], partial(venue.cancel, as_venue_order(attempt.order)))
    if isinstance(answer, VenueError):
        return answer
    attempt.filled_in_reply = answer
    return None


def _request(attempts: Sequence[Cancellation], send: Callable[[datetime], T]) -> T | VenueError:
    """`send` takes the time by which the request must leave."""
    assert attempts[0].submitted_at
    for attempt in attempts:
        logs.note("cancel_sending", attempt.order, cancel_id=attempt.pk)
    try:
        return send(attempts[0].submitted_at + SEND_WINDOW)
    except VenueError as error:
        for attempt in attempts:
            logs.note("cancel_failed", attempt.order, cancel_id=attempt.pk, code=error.code)
        return error


def _record_answer(venue: Venue, attempt: Cancellation, error: VenueError | None) -> None:
    if error:
        message = f"The cancel is not confirmed. {error.detail}"
        record_cancel_outcome(attempt, CancelState.UNKNOWN, message)
    else:
        message = f"{venue.name} acknowledged the cancel."
        record_cancel_outcome(attempt, CancelState.REQUESTED, message)


@needs_write_lock
def record_cancel_outcome(attempt: Cancellation, state: CancelState, message: str) -> None:
    """Record how an attempt went, unless the order has reached its final status meanwhile."""
    [stored] = sql.rows_where(Cancellation, id=attempt.pk)
    if stored.state == CancelState.SUBMITTING:
        stored.state, stored.filled_in_reply = state, attempt.filled_in_reply
        stored.save()
        order = reread(attempt.order)
        order.cancel_state = state
        order.polling.change(next_check_at=timezone.now())
        log(order, message)
        write = logs.warn if state == CancelState.UNKNOWN else logs.note
        write("cancel_recorded", order, cancel_id=attempt.pk, cancel_state=state)
