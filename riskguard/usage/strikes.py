from django.db.models import Q, QuerySet

from riskguard.engine.chain import AUTO_FREEZE, Verdict
from riskguard.engine.usage import STRIKE_WINDOW, strikes_out
from riskguard.models import Level, Strike, TraderUsage
from riskguard.policy.freezes import impose
from sibyl.core.audit import SIBYL
from sibyl.core.clock import MAX_SKEW
from sibyl.core.locks import needs_write_lock


def strikes_in(trader_usage: TraderUsage) -> QuerySet[Strike]:
    return Strike.objects.filter(
        trader=trader_usage.trader, profile=trader_usage.profile_id, mode=trader_usage.mode
    )


@needs_write_lock
def count_strike(trader_usage: TraderUsage, verdict: Verdict) -> Verdict:
    """Store the verdict's strike. The third in five minutes triggers a reduce-only freeze."""
    now = verdict.case.now
    strikes_in(trader_usage).filter(
        Q(at__lte=now - STRIKE_WINDOW) | Q(at__gt=now + MAX_SKEW)
    ).delete()
    Strike.objects.create(
        trader=trader_usage.trader,
        profile_id=trader_usage.profile_id,
        mode=trader_usage.mode,
        at=now,
    )
    times = strikes_in(trader_usage).values_list("at", flat=True)
    if not (verdict.case.is_on("auto_freeze") and strikes_out(times, now)):
        return verdict
    impose(
        author=SIBYL,
        reason=AUTO_FREEZE,
        trader=trader_usage.trader,
        mode=trader_usage.mode,
        level=Level.REDUCE_ONLY,
        is_automatic=True,
    )
    return verdict.with_freeze_notice()
