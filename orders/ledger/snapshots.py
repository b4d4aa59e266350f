"""Keeping positions in step with the ledger."""

from dataclasses import fields
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone

from orders.ledger import average_cost
from orders.ledger.average_cost import Holding, Trade
from orders.models import Fill, Import, Order, Position, Posting
from riskguard.engine.facts import Rules
from riskguard.engine.valuation import fixed_rate
from riskguard.policy.selectors import profile_of, rules_of
from sibyl.access.models import Account, User
from sibyl.core.amounts import exact
from sibyl.core.compiled import compiled
from sibyl.core.locks import needs_write_lock, write_lock
from sibyl.core.symbols import quote_of

BATCH = 500
INSTANT = timedelta(microseconds=1)
FIGURES = [figure.name for figure in fields(Holding)]


def holdings_on(account: Account, before: datetime | None = None) -> dict[int, Holding]:
    """Holdings by position id: the current ones, or those just before `before`."""
    return {posting.position_id: _holding(posting) for posting in _latest_on(account.pk, before)}


def holdings_of(account: Account, trader: User) -> dict[str, Holding]:
    """The trader's current holdings, by asset."""
    return {each.position.asset: _holding(each) for each in _latest_of(account.pk, trader.pk)}


def has_backlog(account: Account) -> bool:
    return bool(_traders_waiting(account.pk))


def rate_for(symbol: str, order: Order | None, rules: Rules) -> Decimal | None:
    """The quote asset's rate: the one that the gate used at admission, or else a fixed rate."""
    decision = order and order.decision
    if decision and decision.facts["rules"]["currency"] == rules.currency:
        return Decimal(decision.facts["rate"])
    return fixed_rate(quote_of(symbol), rules)


@exact
def trade_of(fill: Fill) -> Trade:
    terms = (fill.symbol, fill.side, fill.quantity, fill.quantity * fill.price)
    return Trade(*terms, fill.rate, fill.fee, fill.fee_asset)


@needs_write_lock
def unpost(account: Account, trader_id: int | None, since: datetime) -> None:
    """Take back the postings from this time on, as a fill among them is new or has changed."""
    later = Posting.objects.filter(position__in=_positions(account.pk, trader_id), at__gte=since)
    if Fill.objects.filter(pk__in=later.values("fill")).update(is_posted=False):
        later.delete()


@needs_write_lock
def post_fills(account: Account) -> None:
    """Post unposted fills to positions.

    Traders' fills are all posted at once, as the gate needs them. External fills are posted in
    batches, after any history import has finished.
    """
    for (trader_id,) in _traders_waiting(account.pk):
        if trader_id is None and _histories_under_way().filter(account=account).exists():
            continue
        fills, latest = _waiting(account.pk, trader_id), _latest_of(account.pk, trader_id)
        if any(posting.at > fills[0].counted_at for posting in latest):
            unpost(account, trader_id, fills[0].counted_at + INSTANT)
            fills, latest = _waiting(account.pk, trader_id), _latest_of(account.pk, trader_id)
        _post(account, trader_id, fills, latest)


def post_backlog() -> None:
    """One more batch for each account that has fills waiting. This takes the lock itself."""
    waiting = Account.objects.filter(
        Exists(Fill.objects.filter(account=OuterRef("pk"), is_posted=False))
    )
    for account in waiting.exclude(pk__in=_histories_under_way().values("account")):
        with write_lock():
            post_fills(account)


def _histories_under_way() -> QuerySet[Import]:
    """Running history imports.

    Their pages come in any order, so posting each would undo the postings of the one before.
    """
    return Import.objects.filter(kind=Import.Kind.HISTORY, next_run_at__isnull=False)


@needs_write_lock
def watch(order: Order) -> None:
    """Mark the order's assets as held, so that they are priced before its fills are imported."""
    rules = rules_of(profile_of(order.account))
    trade = Trade(order.symbol, order.side, order.quantity, order.quantity, None)
    for asset in average_cost.after({}, trade, rules.currency):
        Position.objects.update_or_create(
            account=order.account, trader=order.trader, asset=asset, defaults={"is_held": True}
        )


def _post(
    account: Account, trader_id: int | None, fills: list[Fill], latest: list[Posting]
) -> None:
    rules = rules_of(profile_of(account))
    positions = {posting.position.asset: posting.position for posting in latest}
    held = {posting.position.asset: _holding(posting) for posting in latest}
    changed = set()
    for fill in fills:
        fill.rate, fill.is_posted = rate_for(fill.symbol, fill.order, rules), True
        fill.save()
        for asset, holding in average_cost.after(held, trade_of(fill), rules.currency).items():
            if asset not in positions:
                key: dict[str, Any] = {"account": account, "trader_id": trader_id, "asset": asset}
                positions[asset], _ = Position.objects.get_or_create(**key)
            held[asset] = holding
            changed.add(asset)
            Posting(
                position=positions[asset], fill=fill, at=fill.counted_at, **vars(holding)
            ).save()
    for asset in changed:
        position = positions[asset]
        position.is_held, position.changed_at = bool(held[asset].quantity), timezone.now()
        position.save()


def _holding(posting: Posting) -> Holding:
    figures = {figure: getattr(posting, figure) for figure in FIGURES}
    figures["fees"] = {asset: Decimal(fee) for asset, fee in posting.fees.items()}
    return Holding(**figures)


def _positions(account_id: str, trader_id: int | None) -> QuerySet[Position]:
    return Position.objects.filter(account=account_id, trader=trader_id)


def _latest(positions: QuerySet[Position], before: datetime | None = None) -> QuerySet[Posting]:
    latest = Posting.objects.filter(position=OuterRef("pk")).order_by("-at", "-id")
    if before is not None:
        latest = latest.filter(at__lt=before)
    ids = positions.annotate(latest=Subquery(latest.values("pk")[:1])).values("latest")
    return Posting.objects.filter(pk__in=ids)


@compiled
def _latest_on(account_id: str, before: datetime | None) -> QuerySet[Posting]:
    return _latest(Position.objects.filter(account=account_id), before)


@compiled
def _latest_of(account_id: str, trader_id: int | None) -> QuerySet[Posting]:
    return _latest(_positions(account_id, trader_id)).select_related("position")


@compiled
def _traders_waiting(account_id: str) -> QuerySet[Fill, tuple[int | None]]:
    waiting = Fill.objects.filter(account=account_id, is_posted=False).order_by()
    return waiting.values_list("order__trader").distinct()


@compiled
def _waiting(account_id: str, trader_id: int | None) -> QuerySet[Fill]:
    # Joined on the trader, a database may walk all their orders, not the few fills that wait.
    trader = Subquery(Order.objects.filter(pk=OuterRef("order")).order_by().values("trader"))
    waiting = Fill.objects.filter(account=account_id, is_posted=False).alias(trader=trader)
    theirs = waiting.filter(trader=trader_id).select_related("order__decision")
    return theirs.order_by("counted_at", "id")[: BATCH if trader_id is None else None]
