from django.db.models import QuerySet

from riskguard.engine.chain import AUTO_FREEZE, Verdict
from riskguard.engine.usage import STRIKE_WINDOW, strikes_out
from riskguard.models import Book, Level, Strike
from riskguard.policy.freezes import impose
from sibyl.core.audit import SIBYL


def strikes_in(book: Book) -> QuerySet[Strike]:
    return Strike.objects.filter(trader=book.trader, profile=book.profile, mode=book.mode)


def count_strike(book: Book, verdict: Verdict) -> Verdict:
    """Store the verdict's strike. The third in five minutes leaves the trader only exits."""
    now = verdict.case.now
    strikes_in(book).filter(at__lte=now - STRIKE_WINDOW).delete()
    Strike.objects.create(trader=book.trader, profile=book.profile, mode=book.mode, at=now)
    times = strikes_in(book).values_list("at", flat=True)
    if not (verdict.case.is_on("auto_freeze") and strikes_out(times, now)):
        return verdict
    impose(
        author=SIBYL,
        reason=AUTO_FREEZE,
        trader=book.trader,
        mode=book.mode,
        level=Level.REDUCE_ONLY,
        is_automatic=True,
    )
    return verdict.with_freeze_notice()
