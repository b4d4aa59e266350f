"""Adding up what admitted orders have used."""

from datetime import UTC, datetime, time, timedelta, tzinfo

from riskguard.engine.facts import Budget, History, Scope, Usage
from riskguard.engine.limits import InForce
from sibyl.core.amounts import ZERO, exact

MINUTE = timedelta(seconds=60)


def day_start(now: datetime, starts_at: time, zone: tzinfo) -> datetime:
    today = now.astimezone(zone).date()
    start = datetime.combine(today, starts_at, zone).astimezone(UTC)
    if start <= now:
        return start
    return datetime.combine(today - timedelta(days=1), starts_at, zone).astimezone(UTC)


@exact
def usage_of(scope: Scope, history: History, now: datetime) -> Usage:
    totals = [t for t in history.totals if scope.covers(t.trader, t.connection_id, t.symbol)]
    times = [a.at for a in history.recent if scope.covers(a.trader, a.connection_id, a.symbol)]
    working = [w for w in history.working if scope.covers(w.trader, w.connection_id, w.symbol)]
    this_second = now.replace(microsecond=0)
    return Usage(
        orders_today=sum(total.orders for total in totals),
        value_today=sum((total.value for total in totals), ZERO),
        orders_last_minute=sum(at > now - MINUTE for at in times),
        orders_this_second=sum(at.replace(microsecond=0) == this_second for at in times),
        open_orders=sum(group.orders for group in working),
    )


def budgets_of(trader: str, in_force: InForce, history: History, now: datetime) -> list[Budget]:
    own = Budget("your limit", in_force.own, usage_of(Scope(frozenset([trader])), history, now))
    caps = (
        Budget(cap.name, cap.limits, usage_of(cap.scope, history, now)) for cap in in_force.caps
    )
    return [own, *caps]
