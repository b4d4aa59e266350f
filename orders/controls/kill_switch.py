"""The kill switch: one review freezes a scope and marks its orders for canceling."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from orders.controls.fallback_worker import fallback_worker
from orders.controls.kill_scope import NOT_YET_SENT, is_spared, orders_in_scope, unread_accounts
from orders.controls.kill_worker import unfinished_targets
from orders.execution.confirmation import REVIEW_LIFETIME, check_phrase, has_expired
from orders.imports.jobs import discoveries_in_scope
from orders.lifecycle.transitions import withdraw
from orders.models import Kill, KillTarget, Origin
from orders.models.statuses import ENDED
from orders.plans.control import end_for_kill
from riskguard.models import Level
from riskguard.policy import freezes
from riskguard.policy.coverage import resolve_symbol
from riskguard.policy.selectors import active_freezes
from sibyl.access.models import Account, User
from sibyl.access.roles import require_officer
from sibyl.access.users import other_officers
from sibyl.core import sql
from sibyl.core.amounts import ZERO
from sibyl.core.audit import link_to, record
from sibyl.core.errors import Conflict, Forbidden, NotFound, required_text
from sibyl.core.events import event_about, publish
from sibyl.core.locks import needs_write_lock, write_lock
from sibyl.core.models import EventType

ALERT_AFTER = timedelta(seconds=30)


def review_kill(*, officer: User, reason: str, level: str = Level.HALT, **scope: Any) -> Kill:
    """Store a kill for review. `scope` takes a freeze's scope fields and `include_stops`."""
    terms = {"reason": required_text(reason, "reason"), "level": level}
    return _store(Kill(author=require_officer(officer), **terms, **scope))


def review_cancel_mine(
    *, trader: User, account: Account | None = None, symbol: str = "", include_stops: bool = False
) -> Kill:
    if not trader.is_trader:
        raise Forbidden("role_required", "Only a trader can cancel their own orders.")
    scope = {"trader": trader, "account": account, "symbol": symbol}
    return _store(Kill(author=trader, include_stops=include_stops, **scope))


def review_the_rest(*, user: User, kill: Kill, include_stops: bool) -> Kill:
    scope: dict[str, Any] = {
        "account": kill.account,
        "symbol": kill.symbol,
        "include_stops": include_stops,
    }
    if not kill.level and user == kill.author:
        return review_cancel_mine(trader=user, **scope)
    terms = {"reason": kill.reason or f"What is left of {kill}", "level": kill.level or Level.HALT}
    return review_kill(officer=user, trader=kill.trader, mode=kill.mode, **terms, **scope)


def confirm_kill(*, user: User, kill: Kill, phrase: str) -> Kill:
    """Confirming again changes nothing."""
    if user != kill.author:
        raise Forbidden("not_yours", "Only whoever reviewed this can confirm it.")
    check_phrase(phrase, kill.confirmation)
    with write_lock(durable=True):
        kill.refresh_from_db()
        if kill.confirmed_at:
            return kill
        if has_expired(kill.created_at, kill.expires_at):
            raise Conflict("lapsed", "This review has lapsed, and nothing was done. Review again.")
        _commit(kill)
    fallback_worker.start()
    return kill


def freeze_and_cancel(*, officer: User, include_stops: bool, **terms: Any) -> Kill:
    """Review and confirm in one step, for the API.

    Repeating it under the same freeze adds targets to the same kill.
    """
    with write_lock(durable=True):
        same = {"freeze": freezes.freeze(officer, **terms), "include_stops": include_stops}
        if kill := Kill.objects.filter(**same, stopped_at=None).order_by("confirmed_at").last():
            if _add_targets(kill):
                _announce(kill)
        else:
            kill = review_kill(officer=officer, include_stops=include_stops, **terms)
            _commit(kill)
    fallback_worker.start()
    return kill


def stop_kill(*, user: User, kill: Kill, reason: str = "") -> Kill:
    """Stop a kill's cancel attempts, but keep its freeze.

    Does nothing if the kill is already stopped or finished.
    """
    if kill.level or user != kill.author:
        require_officer(user)
    if kill.level and kill.trader == user and other_officers(user).exists():
        raise Forbidden(
            "own_freeze", "This kill is of your own orders. Ask another officer to stop it."
        )
    with write_lock():
        kill.refresh_from_db()
        if not kill.confirmed_at:
            raise Conflict("wrong_state", "This kill was never confirmed, so it cannot be stopped.")
        if left := unfinished_targets().filter(kill=kill).count():
            end_attempts(Kill.objects.filter(pk=kill.pk), user.username)
            record(
                "kill_stopped",
                actor=user,
                subject=f"Canceling {kill}",
                reason=reason + link_to(kill.get_absolute_url()),
                after={"orders_left": left},
                alert=f"Canceling {kill} was stopped before it finished" if kill.level else None,
            )
            kill.refresh_from_db()
            _announce(kill)
    return kill


@needs_write_lock
def end_attempts(kills: QuerySet[Kill], actor: str) -> None:
    unfinished = kills.filter(pk__in=unfinished_targets().values("kill"))
    unfinished.update(stopped_at=timezone.now(), stopped_by=actor)
    KillTarget.objects.filter(kill__in=kills).update(next_try_at=None)


def unfinished_kills(user: User) -> QuerySet[Kill]:
    """Kills with an order that may still trade. A stopped kill counts while its freeze lasts."""
    may_trade = KillTarget.objects.filter(kill=OuterRef("pk")).exclude(order__status__in=ENDED)
    stopped = Q(Exists(may_trade), freeze__in=active_freezes())
    kills = visible_kills(user).filter(Q(pk__in=unfinished_targets().values("kill")) | stopped)
    return kills.order_by("confirmed_at")


def visible_kills(user: User) -> QuerySet[Kill]:
    kills = Kill.objects.select_related("author", "trader", "account", "freeze")
    return kills if user.is_officer else kills.filter(author=user, level="")


def visible_kill(user: User, kill_id: UUID) -> Kill:
    if (kill := visible_kills(user).filter(pk=kill_id).first()) is None:
        raise NotFound("not_found", "You have no review with this id.")
    return kill


def announce_progress() -> None:
    """Add an event for each kill that has advanced. Many orders that end at once make only one."""
    for kill in Kill.objects.filter(outstanding__gt=0):
        if _outstanding(kill) != kill.outstanding:
            with write_lock():
                kill.refresh_from_db()
                if _outstanding(kill) != kill.outstanding:
                    _announce(kill)


def _outstanding(kill: Kill) -> int:
    return kill.targets.exclude(order__status__in=ENDED).count() + len(unread_accounts(kill))


def _announce(kill: Kill) -> None:
    kill.outstanding = _outstanding(kill)
    kill.save(update_fields=["outstanding"])
    # As in `visible_kills`, only officers see a kill that freezes.
    trader_id = None if kill.level else kill.author_id
    publish(event_about(kill, EventType.KILL_UPDATED, trader_id=trader_id))


def _store(kill: Kill) -> Kill:
    resolve_symbol(kill)
    with write_lock():
        kill.expires_at = timezone.now() + REVIEW_LIFETIME
        kill.save(force_insert=True)
    return kill


def _commit(kill: Kill) -> None:
    """Store the freeze and the targets in one transaction, so no order is admitted in between."""
    if kill.level:
        terms = ("trader", "account", "symbol", "mode", "level", "reason")
        kill.freeze = freezes.freeze(kill.author, **{term: getattr(kill, term) for term in terms})
    kill.confirmed_at = timezone.now()
    kill.save()
    targets = _add_targets(kill)
    discoveries_in_scope(kill).filter(holder=None).update(next_run_at=kill.confirmed_at)
    _announce(kill)
    record(
        "orders_killed",
        actor=kill.author,
        subject=f"Canceling {kill}",
        reason=kill.reason + link_to(kill.get_absolute_url()),
        after={"orders": targets, "include_stops": kill.include_stops},
        alert=f"The kill switch is canceling {kill}" if kill.level else None,
    )


def _add_targets(kill: Kill) -> int:
    end_for_kill(kill)
    known, now = set(kill.targets.values_list("order", flat=True)), timezone.now()
    orders = [
        order
        for order in orders_in_scope(kill)
        if order.origin == Origin.LOCAL and not (is_spared(order, kill) or order.pk in known)
    ]
    for order in orders:
        if order.status in NOT_YET_SENT:
            withdraw(order, f"It was not sent, as {kill.author} canceled {kill}.", kill.author)
    due = {"next_try_at": now, "next_read_at": now}
    targets = [
        KillTarget(kill=kill, order=order, filled_before=order.filled or ZERO, **due)
        for order in orders
    ]
    KillTarget.objects.bulk_create(targets, sql.BATCH_SIZE)
    if orders:
        kill.alert_at = now + ALERT_AFTER
        kill.save(update_fields=["alert_at"])
    return len(orders)
