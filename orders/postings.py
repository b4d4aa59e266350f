"""Keeping positions in step with the ledger. What writes here needs the write lock."""

from dataclasses import fields
from datetime import datetime, timedelta
from decimal import Decimal

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone

from orders import holdings
from orders.holdings import Holding, Trade
from orders.models import Fill, Import, Order, Position, Posting
from riskguard.engine.facts import Rules
from riskguard.engine.valuation import fixed_rate
from riskguard.selectors import profile_of, rules_of
from sibyl.access.models import Account
from sibyl.core.amounts import exact
from sibyl.core.locks import write_lock
from sibyl.core.symbols import quote_of

BATCH = 500
INSTANT = timedelta(microseconds=1)
FIGURES = [figure.name for figure in fields(Holding)]


def holdings_of(
    positions: QuerySet[Position], before: datetime | None = None
) -> dict[int, Holding]:
    """By position id: as they are now, or were just before this time."""
    latest = Posting.objects.filter(position=OuterRef("pk")).order_by("-at", "-id")
    if before:
        latest = latest.filter(at__lt=before)
    ids = positions.annotate(latest=Subquery(latest.values("pk")[:1])).values("latest")
    found = {}
    for row in Posting.objects.filter(pk__in=ids).values("position", *FIGURES):
        row["fees"] = {asset: Decimal(fee) for asset, fee in row["fees"].items()}
        found[row["position"]] = Holding(**{figure: row[figure] for figure in FIGURES})
    return found


def rate_for(symbol: str, order: Order | None, rules: Rules) -> Decimal | None:
    """The quote asset's worth: as the gate saw it at the admission, or else at a fixed rate."""
    decision = order and order.decision
    if decision and decision.facts["rules"]["currency"] == rules.currency:
        return Decimal(decision.facts["rate"])
    return fixed_rate(quote_of(symbol), rules)


@exact
def trade_of(fill: Fill) -> Trade:
    terms = (fill.symbol, fill.side, fill.quantity, fill.quantity * fill.price)
    return Trade(*terms, fill.rate, fill.fee, fill.fee_asset)


def unpost(account: Account, trader_id: int | None, since: datetime) -> None:
    """Take back the postings from this time on, as a fill among them is new or has changed."""
    later = Posting.objects.filter(position__in=_positions(account, trader_id), at__gte=since)
    if Fill.objects.filter(pk__in=later.values("fill")).update(is_posted=False):
        later.delete()


def post_fills(account: Account) -> None:
    """Traders' fills all at once, for the gate. The others a batch at a time, after any import."""
    waiting = Fill.objects.filter(account=account, is_posted=False).order_by("counted_at", "id")
    for trader_id in set(waiting.order_by().values_list("order__trader", flat=True).distinct()):
        theirs = waiting.filter(order__trader=trader_id).select_related("order__decision")
        if trader_id or not _histories_under_way().filter(account=account).exists():
            unpost(account, trader_id, theirs[0].counted_at + INSTANT)
            _post(account, trader_id, list(theirs if trader_id else theirs[:BATCH]))


def post_backlog() -> None:
    """One more batch for each account that has fills waiting. This takes the lock itself."""
    waiting = Account.objects.filter(
        Exists(Fill.objects.filter(account=OuterRef("pk"), is_posted=False))
    )
    for account in waiting.exclude(pk__in=_histories_under_way().values("account")):
        with write_lock():
            post_fills(account)


def _histories_under_way() -> QuerySet[Import]:
    """Their pages come in any order, and each would undo the postings of the one before."""
    return Import.objects.filter(kind=Import.Kind.HISTORY, next_run_at__isnull=False)


def watch(order: Order) -> None:
    """Have prices read for an order whose fills are yet to come."""
    rules = rules_of(profile_of(order.account))
    trade = Trade(order.symbol, order.side, order.quantity, order.quantity, None)
    for asset in holdings.after({}, trade, rules.currency):
        Position.objects.update_or_create(
            account=order.account, trader=order.trader, asset=asset, defaults={"is_held": True}
        )


def _positions(account: Account, trader_id: int | None) -> QuerySet[Position]:
    return Position.objects.filter(account=account, trader=trader_id)


def _post(account: Account, trader_id: int | None, fills: list[Fill]) -> None:
    rules, stored = rules_of(profile_of(account)), _positions(account, trader_id)
    positions, by_id = {position.asset: position for position in stored}, holdings_of(stored)
    held = {asset: by_id[each.pk] for asset, each in positions.items() if each.pk in by_id}
    postings = []
    for fill in fills:
        fill.rate, fill.is_posted = rate_for(fill.symbol, fill.order, rules), True
        for asset, holding in holdings.after(held, trade_of(fill), rules.currency).items():
            if asset not in positions:
                positions[asset] = stored.create(account=account, trader_id=trader_id, asset=asset)
            held[asset] = holding
            postings.append(
                Posting(position=positions[asset], fill=fill, at=fill.counted_at, **vars(holding))
            )
    Posting.objects.bulk_create(postings)
    for position in {posting.position for posting in postings}:
        position.is_held, position.changed_at = bool(held[position.asset].quantity), timezone.now()
        position.save()
    for rate in {fill.rate for fill in fills}:
        ids = [fill.pk for fill in fills if fill.rate == rate]
        for start in range(0, len(ids), BATCH):
            Fill.objects.filter(pk__in=ids[start : start + BATCH]).update(rate=rate, is_posted=True)
