"""The ledger entry of a fill: who gets what, and at which rate."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache, partial

from django.utils import timezone

from orders.ledger import stored_prices
from orders.ledger.booking import book
from orders.ledger.entries import (
    account_of,
    default_owner,
    ledger_of,
    locked_by_trader,
    reversal_of,
    rules_of,
)
from orders.models import Entry, Fill, Ledger, Side
from riskguard.engine.exits import exited_by
from riskguard.engine.facts import Rules
from riskguard.policy.snapshot import policy_of
from sibyl.access.models import Account
from sibyl.core.amounts import divide_down, exact
from sibyl.core.locks import needs_write_lock
from sibyl.core.symbols import base_of, quote_of

# A fill this soon after its order's admission is valued at the rate that the gate used.
JUST_ADMITTED = timedelta(seconds=10)


@needs_write_lock
def enter_fills(account: Account, fills: Sequence[Fill], first: Sequence[Entry] = ()) -> None:
    """Book stored fills. On Demo they must all be one trader's."""
    if fills:
        ledger = ledger_of(account, fills[0].order.trader_id if fills[0].order else None)
        entries = [entry_for(ledger, fill) for fill in fills]
        locked = cache(partial(locked_by_trader, ledger))
        for entry in entries:
            leaves = entry.quote_asset if entry.quantity > 0 else entry.asset
            if entry.giver_id is None and locked(leaves):
                entry.details = {"locked": locked(leaves)}
        book(ledger, [*first, *entries])


@needs_write_lock
def correct_fills(account: Account, fills: Sequence[Fill], why: str) -> None:
    """Reverse the entries of fills that have changed, and book them again."""
    stale = Entry.objects.filter(fill__in=fills).in_effect()
    enter_fills(account, fills, [reversal_of(entry, why) for entry in stale])


@exact
def entry_for(ledger: Ledger, fill: Fill) -> Entry:
    """What a trader's order buys is theirs. Anything else goes to the default owner."""
    order, sign = fill.order, 1 if fill.side == Side.BUY else -1
    trader_id, rules = order.trader_id if order else None, rules_of(ledger)
    is_theirs = trader_id and not exited_by(fill.symbol, fill.side, rules)
    at = _time_of(ledger, fill)
    quote = quote_of(fill.symbol)
    return Entry(
        ledger_id=ledger.pk,
        kind=Entry.Kind.FILL,
        at=at,
        asset=base_of(fill.symbol),
        quantity=sign * fill.quantity,
        quote_asset=quote,
        quote_quantity=-sign * fill.quantity * fill.price,
        fee=fill.fee,
        fee_asset=fill.fee_asset,
        rate=_fixed_rate_of(ledger, quote, at, rules) or _rate_of(account_of(ledger), fill, at),
        giver_id=trader_id,
        receiver_id=trader_id if is_theirs else default_owner(ledger),
        fill_id=fill.pk,
    )


def _time_of(ledger: Ledger, fill: Fill) -> datetime:
    """Whatever the venue's clock says, it came after its order was sent, and not in the future."""
    sent_at = fill.order and fill.order.decision_id and fill.order.submitted_at
    at = min(max(fill.counted_at, sent_at or fill.counted_at), timezone.now())
    # A clock that was set back must not make it a part of the opening balances.
    if ledger.opened_at and (fill.counted_at >= ledger.opened_at or ledger.trader_id):
        return max(at, ledger.opened_at)
    return at


def _fixed_rate_of(ledger: Ledger, quote: str, at: datetime, rules: Rules) -> Decimal | None:
    """Today's depeg says nothing of an earlier time."""
    if quote == rules.currency or timezone.now() - at <= stored_prices.NEAR:
        return stored_prices.fixed_price(quote, rules)
    return (
        stored_prices.fixed_price(quote, replace(rules, off_peg={}))
        if ledger.opens_after(at)
        else None
    )


def _rate_of(account: Account, fill: Fill, at: datetime) -> Decimal | None:
    """What the quote asset was worth when it filled."""
    decision = fill.order.decision if fill.order else None
    is_usable = (
        decision and decision.facts["rules"]["currency"] == policy_of(account).rules.currency
    )
    at_admission = Decimal(decision.facts["rate"]) if decision and is_usable else None
    if decision and at_admission and at - decision.at <= JUST_ADMITTED:
        return at_admission
    if rate := stored_prices.price_at(account, quote_of(fill.symbol), at):
        return rate
    base_price = stored_prices.price_at(account, base_of(fill.symbol), at)
    return divide_down(base_price, fill.price) if base_price and fill.price else at_admission
