"""Keeping positions in step with the ledger."""

from collections import defaultdict
from dataclasses import fields
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache, partial
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from orders.ledger import average_cost
from orders.ledger.average_cost import Holding, Trade
from orders.models import Fill, Import, Order, Position, Posting
from riskguard.engine.facts import Rules
from riskguard.engine.valuation import fixed_rate
from riskguard.models import Decision
from riskguard.policy.snapshot import policy_of
from sibyl.access.models import Account, User
from sibyl.core import sql
from sibyl.core.amounts import exact
from sibyl.core.locks import needs_write_lock, write_lock
from sibyl.core.symbols import quote_of

BATCH = 500
INSTANT = timedelta(microseconds=1)
FIGURES = [figure.name for figure in fields(Holding)]


def holdings_on(account: Account, before: datetime | None = None) -> dict[int, Holding]:
    """Holdings by position id: the current ones, or those just before `before`."""
    latest = sql.latest_postings(Posting, {"account_id": account.pk}, before)
    return {posting.position_id: _holding(posting) for posting in latest}


def holdings_of(account: Account, trader: User) -> dict[str, Holding]:
    """The trader's current holdings, by asset."""
    return {each.position.asset: _holding(each) for each in _latest_of(account.pk, trader.pk)}


def has_backlog(account: Account) -> bool:
    return bool(sql.traders_with_unposted_fills(account.pk))


def rate_for(symbol: str, decision: Decision | None, rules: Rules) -> Decimal | None:
    """The quote asset's rate: the one that the gate used at admission, or else a fixed rate."""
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
    for trader_id in sql.traders_with_unposted_fills(account.pk):
        if trader_id is not None:
            while _post_batch(account, trader_id) == BATCH:
                pass
        elif not _histories_under_way().filter(account=account).exists():
            _post_batch(account, None)


def _post_batch(account: Account, trader_id: int | None) -> int:
    """Post the trader's oldest unposted fills, and return how many."""
    while fills := sql.unposted_fills(Fill, account.pk, trader_id, BATCH):
        latest = _latest_of(account.pk, trader_id)
        if all(posting.at <= fills[0].counted_at for posting in latest):
            _post(account, trader_id, fills, latest)
            break
        unpost(account, trader_id, fills[0].counted_at + INSTANT)
    return len(fills)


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
    rules = policy_of(order.account).rules
    trade = Trade(order.symbol, order.side, order.quantity, order.quantity, None)
    for asset in average_cost.after({}, trade, rules.currency):
        Position.objects.update_or_create(
            account=order.account, trader=order.trader, asset=asset, defaults={"is_held": True}
        )


def _post(
    account: Account, trader_id: int | None, fills: list[Fill], latest: list[Posting]
) -> None:
    rules = policy_of(account).rules
    positions = {posting.position.asset: posting.position for posting in latest}
    held = {posting.position.asset: _holding(posting) for posting in latest}
    decision_of = cache(partial(sql.decision_of_order, Decision))
    postings, ids_by_rate = [], defaultdict(list)
    for fill in fills:
        # Only a trader's orders have been through the gate.
        fill.rate = rate_for(fill.symbol, decision_of(fill.order_id) if trader_id else None, rules)
        ids_by_rate[fill.rate].append(fill.pk)
        for asset, holding in average_cost.after(held, trade_of(fill), rules.currency).items():
            if asset not in positions:
                key: dict[str, Any] = {"account": account, "trader_id": trader_id, "asset": asset}
                positions[asset], _ = Position.objects.get_or_create(**key)
            held[asset] = holding
            postings.append(
                Posting(position=positions[asset], fill=fill, at=fill.counted_at, **vars(holding))
            )
    Posting.objects.bulk_create(postings, sql.BATCH_SIZE)
    for rate, ids in ids_by_rate.items():
        Fill.objects.filter(pk__in=ids).update(rate=rate, is_posted=True)
    for position in dict.fromkeys(posting.position for posting in postings):
        position.is_held, position.changed_at = bool(held[position.asset].quantity), timezone.now()
        sql.save_fields(position, "is_held", "changed_at")


def _holding(posting: Posting) -> Holding:
    figures = {figure: getattr(posting, figure) for figure in FIGURES}
    figures["fees"] = {asset: Decimal(fee) for asset, fee in posting.fees.items()}
    return Holding(**figures)


def _positions(account_id: str, trader_id: int | None) -> QuerySet[Position]:
    return Position.objects.filter(account=account_id, trader=trader_id)


def _latest_of(account_id: str, trader_id: int | None) -> list[Posting]:
    """The latest posting of each of the trader's positions, with that position."""
    theirs = {"account_id": account_id, "trader_id": trader_id}
    # Postings first: outside the lock, a position may be added between the two reads.
    latest = sql.latest_postings(Posting, theirs)
    positions = {position.pk: position for position in sql.rows_where(Position, **theirs)}
    for posting in latest:
        posting.position = positions[posting.position_id]
    return latest
