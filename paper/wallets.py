from django.db.models import QuerySet

from paper.listings import OPENING_BALANCES
from paper.models import Hold
from sibyl.access.models import User
from sibyl.core import sql
from sibyl.core.amounts import ZERO, Funds, exact


def active_holds(trader: User) -> QuerySet[Hold]:
    return Hold.objects.filter(trader=trader, released_at=None)


@exact
def funds_of(trader: User) -> dict[str, Funds]:
    total, used = dict(OPENING_BALANCES), dict.fromkeys(OPENING_BALANCES, ZERO)
    for asset, amount, is_hold in sql.demo_totals_and_holds(trader.pk):
        if is_hold:
            used[asset] += amount
        else:
            total[asset] = amount
    return {asset: Funds(total[asset] - used[asset], used[asset], total[asset]) for asset in total}
