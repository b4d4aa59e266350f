"""Safeguards to take out of the product, one at a time, and the invariants that must notice."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache

from orders.bots import cancels
from orders.controls import kill_progress, kill_worker
from orders.execution import cancel, other_orders, replace_send, submit
from orders.ledger import fills, posting
from orders.lifecycle.selectors import reread
from orders.models import KillTarget
from orders.models.statuses import Status
from orders.reconciliation import compare, movements
from orders.tracking import apply_report, schedule, wake_ups
from orders.venues.errors import VenueError
from orders.venues.types import Report
from paper import trading
from riskguard.gate import admission, inputs
from riskguard.models import Decision
from riskguard.usage import reservations
from sibyl.core import locks, usage_sql
from sibyl.core.amounts import ZERO


@dataclass(frozen=True)
class Breakage:
    apply: Callable
    caught_by: tuple[str, ...]
    # The seeds with this focus come first. That only saves time: the others follow.
    # None if random runs meet it too seldom, so that a test stages it.
    focus: int | None
    scenario: str


BREAKAGES = {}


def caught_by(*invariants, focus=1, scenario="orders"):
    def register(apply):
        BREAKAGES[apply.__name__] = Breakage(apply, invariants, focus, scenario)
        return apply

    return register


@caught_by("nothing_is_sent_unadmitted")
def commit_after_the_send(patch):
    write_lock, confirm_order = submit.write_lock, submit.confirm_order

    def in_one_transaction(**arguments):
        with write_lock():
            return confirm_order(**arguments)

    patch.setattr(submit, "write_lock", lambda **options: write_lock())
    patch.setattr(submit, "confirm_order", in_one_transaction)


@caught_by("no_client_id_is_sent_twice")
def retry_on_timeout(patch):
    send = submit._send

    def send_again(*arguments):
        answer = send(*arguments)
        timed_out = isinstance(answer, VenueError) and answer.code == "venue_unreachable"
        return send(*arguments) if timed_out else answer

    patch.setattr(submit, "_send", send_again)


@caught_by("a_cancel_is_committed_and_sent_once")
def retry_a_cancel(patch):
    send = cancel._send

    def send_again(*arguments):
        return send(*arguments) and send(*arguments)

    patch.setattr(cancel, "_send", send_again)


@caught_by(
    "no_client_id_is_sent_twice",
    "no_budget_is_exceeded",
    "nothing_is_admitted_under_a_freeze",
    "exits_never_exceed_the_position",
    "the_days_totals_add_up",
    "every_order_agrees_with_its_venue",
    "the_books_verify",
)
def no_lock(patch):
    patch.setattr(submit, "write_lock", lambda **options: nullcontext())
    # The gate would otherwise refuse to run without it.
    patch.setattr(locks, "holds_write_lock", lambda: True)


@caught_by(
    "no_budget_is_exceeded",
    "nothing_is_admitted_under_a_freeze",
    "exits_never_exceed_the_position",
)
def no_recheck_under_the_lock(patch):
    """Only a race shows this one: the gate judges a moment before the lock is taken."""
    risk_request_for, judge, early = submit.risk_request_for, admission._judge, {}

    def judge_early(order, *arguments, **options):
        risk_request = risk_request_for(order, *arguments, **options)
        early[id(risk_request)] = (
            risk_request,
            judge(risk_request, other_orders.other_orders(order, risk_request.prices))[1],
        )
        return risk_request

    def trust_the_early_verdict(risk_request, *arguments):
        book, verdict = judge(risk_request, *arguments)
        _, earlier = early.get(id(risk_request), (None, verdict))
        return book, verdict if earlier.refusal or not verdict.refusal else earlier

    patch.setattr(submit, "risk_request_for", judge_early)
    patch.setattr(admission, "_judge", trust_the_early_verdict)


@caught_by("nothing_is_admitted_under_a_freeze")
def no_freeze_check(patch):
    policy_of = inputs.policy_of
    patch.setattr(inputs, "policy_of", lambda account: replace(policy_of(account), freezes={}))


@caught_by("nothing_is_admitted_under_a_freeze", "no_budget_is_exceeded")
def keep_a_stale_policy(patch):
    patch.setattr(inputs, "policy_of", cache(inputs.policy_of))


@caught_by("no_budget_is_exceeded")
def forget_the_days_orders(patch):
    patch.setattr(usage_sql, "day_totals", lambda *arguments: [])


@caught_by("nothing_is_sent_late")
def no_send_deadline(patch):
    patch.setattr(submit, "SEND_WINDOW", timedelta(days=7))


@caught_by("the_record_says_only_what_the_venue_showed")
def take_a_timeout_for_a_rejection(patch):
    patch.setattr(submit, "_status_after", lambda error: Status.REJECTED)


@caught_by("filled_never_falls_and_nothing_reopens")
def accept_a_falling_fill(patch):
    objection = apply_report._objection

    def accept_old_news(order, report):
        found = objection(order, report)
        return None if found == apply_report.OUT_OF_DATE else found

    patch.setattr(apply_report, "_objection", accept_old_news)


@caught_by("the_days_totals_add_up")
def release_a_budget_twice(patch):
    release = reservations.release

    def release_again(decision_id):
        release(decision_id)
        # A constraint stops a total below zero, so the damage is done where it cannot help.
        if Decision.objects.filter(pk=decision_id, charged_to__orders__gt=0).update(
            released_at=None
        ):
            release(decision_id)

    patch.setattr(reservations, "release", release_again)


@caught_by("a_replacement_never_exceeds_the_reported_remainder", focus=2)
def resend_the_reviewed_quantity(patch):
    patch.setattr(replace_send, "_fit_to_remainder", lambda *arguments: None)


@caught_by("a_replacement_never_exceeds_the_reported_remainder", focus=2)
def replace_without_the_final_word(patch):
    patch.setattr(replace_send, "_check_old_order", lambda *arguments: None)


@caught_by("a_large_order_is_admitted_only_by_its_approval", focus=0)
def no_approval(patch):
    patch.setattr(Decision, "needs_approval", False)


@caught_by("a_kill_is_clear_only_when_the_venues_are", focus=3)
def take_an_attempt_for_a_cancel(patch):
    patch.setattr(kill_progress, "_state_of", lambda order: "canceled")


@caught_by("every_kill_finishes")
def give_up_after_one_cancel(patch):
    def give_up(target, *arguments, **options):
        with kill_worker.write_lock():
            KillTarget.objects.filter(order=target.order_id).update(next_try_at=None)

    patch.setattr(kill_worker, "_back_off", give_up)


@caught_by("a_cancel_is_committed_and_sent_once", focus=None)
def retry_a_batch(patch):
    send = kill_worker.send_batch

    def send_again(venue, attempts):
        answer = send(venue, attempts)
        return send(venue, attempts) if isinstance(answer, VenueError) else answer

    patch.setattr(kill_worker, "send_batch", send_again)


@caught_by("every_kill_finishes", focus=None)
def give_up_after_one_batch(patch):
    send = kill_worker._send_together

    def give_up(venue, targets, attempts):
        send(venue, targets, attempts)
        with kill_worker.write_lock():
            KillTarget.objects.filter(attempt__in=attempts).update(next_try_at=None)

    patch.setattr(kill_worker, "_send_together", give_up)


@caught_by("exits_never_exceed_the_position")
def forget_other_working_sells(patch):
    patch.setattr(other_orders, "locked_beside", lambda *arguments, **options: {})


@caught_by("exits_never_exceed_the_position", focus=None)
def read_the_position_before_the_lock(patch):
    """Only two exits that race show this one."""
    risk_request_for, read, early = submit.risk_request_for, other_orders.position_to_exit, {}

    def read_early(order, *arguments, **options):
        early[order.pk] = read(order)
        return risk_request_for(order, *arguments, **options)

    patch.setattr(submit, "risk_request_for", read_early)
    patch.setattr(other_orders, "position_to_exit", lambda o, _: early.get(o.pk) or read(o))


@caught_by("the_days_totals_add_up")
def amend_for_free(patch):
    patch.setattr(reservations, "charge_amendment", lambda *arguments: 0)


@caught_by("wallets_and_holds_add_up")
def keep_a_hold(patch):
    patch.setattr(trading, "_release_hold", lambda order: None)


@caught_by("every_order_agrees_with_its_venue")
def stop_tracking_after_a_failure(patch):
    patch.setattr(schedule, "_has_given_up", lambda *arguments: True)


@caught_by("the_books_equal_the_venues_balances")
def book_no_difference(patch):
    patch.setattr(compare, "book_differences", lambda *arguments: None)


@caught_by("no_break_is_left_that_the_venue_explains")
def forget_a_withdrawals_fee(patch):
    book = movements._book
    patch.setattr(movements, "_book", lambda ledger, moved: book(ledger, replace(moved, fee=ZERO)))


@caught_by("the_books_verify")
def post_a_late_entry_out_of_order(patch):
    patch.setattr(posting, "_start_repost", lambda *arguments: None)


@caught_by("the_record_says_only_what_the_venue_showed", "filled_never_falls_and_nothing_reopens")
def take_a_message_for_a_record(patch):
    def record_as_filled(account, orders):
        for order in orders:
            with locks.write_lock():
                ids = (order.exchange_order_id, order.client_order_id)
                report = Report(*ids, status=Status.FILLED, filled=order.quantity)
                apply_report.observe(reread(order), report)

    patch.setattr(wake_ups, "_read", record_as_filled)


@caught_by("the_events_lead_to_the_record")
def book_a_fill_without_its_event(patch):
    patch.setattr(fills, "publish", lambda *events: None)


@caught_by("every_order_that_a_bot_canceled_ends", focus=None)
def forget_a_bots_cancel(patch):
    patch.setattr(cancels, "JOB", replace(cancels.JOB, find_work=list))
