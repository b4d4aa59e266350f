from django.db.models import QuerySet, Value

from paper.listings import OPENING_BALANCES
from paper.models import Hold, Wallet
from sibyl.access.models import User
from sibyl.core.amounts import ZERO, Funds, exact


def active_holds(trader: User) -> QuerySet[Hold]:
    return Hold.objects.filter(trader=trader, released_at=None)


@exact
def funds_of(trader: User) -> dict[str, Funds]:
    # One query, so that a fill cannot come between the totals and the holds.
    totals = Wallet.objects.filter(trader=trader).values_list("asset", "total", Value(False))
    holds = active_holds(trader).values_list("asset", "amount", Value(True))
    total, used = dict(OPENING_BALANCES), dict.fromkeys(OPENING_BALANCES, ZERO)
    for asset, amount, is_hold in totals.union(holds, all=True):
        if is_hold:
            used[asset] += amount
        else:
            total[asset] = amount
    return {asset: Funds(total[asset] - used[asset], used[asset], total[asset]) for asset in total}
