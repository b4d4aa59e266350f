from typing import Any

from django.db.models import QuerySet, Value

from paper.listings import OPENING_BALANCES
from paper.models import Hold, Wallet
from sibyl.access.models import User
from sibyl.core.amounts import ZERO, Funds, exact
from sibyl.core.compiled import compiled


def active_holds(trader: User) -> QuerySet[Hold]:
    return Hold.objects.filter(trader=trader, released_at=None)


@exact
def funds_of(trader: User) -> dict[str, Funds]:
    total, used = dict(OPENING_BALANCES), dict.fromkeys(OPENING_BALANCES, ZERO)
    for asset, amount, is_hold in _totals_and_holds(trader.pk):
        if is_hold:
            used[asset] += amount
        else:
            total[asset] = amount
    return {asset: Funds(total[asset] - used[asset], used[asset], total[asset]) for asset in total}


@compiled
def _totals_and_holds(trader_id: int) -> QuerySet[Any, tuple[Any, ...]]:
    """Read wallets and holds in one query, so that a fill cannot commit between the two."""
    totals = Wallet.objects.filter(trader=trader_id).values_list("asset", "total", Value(False))
    holds = Hold.objects.filter(trader=trader_id, released_at=None)
    return totals.union(holds.values_list("asset", "amount", Value(True)), all=True)
