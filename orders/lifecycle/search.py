"""Find orders and fills by what a person types: an id of any kind, or a market."""

from contextlib import suppress
from uuid import UUID

from django.db.models import Q

from orders.models import Order
from orders.models.orders import BOT_KEY
from sibyl.access.models import Account, User
from sibyl.core.symbols import MAX_SYMBOL_LENGTH, parse_symbol


def orders_with_id(typed: str) -> list[UUID]:
    """By Sibyl's id, the client id, the venue's id, or a program's own key. Indexes serve each."""
    accounts = list(Account.objects.values_list("pk", flat=True))
    keys = [typed, *(f"{BOT_KEY}{account}:{typed}" for account in accounts)]
    lookups = [
        Q(client_order_id__in={typed, typed.lower()}),
        Q(account__in=accounts, exchange_order_id__in={typed, typed.lower(), typed.upper()}),
        Q(trader__in=list(User.objects.values_list("pk", flat=True)), idempotency_key__in=keys),
    ]
    with suppress(ValueError):
        lookups.append(Q(pk=UUID(typed)))
    found = (Order.objects.filter(each).order_by().values_list("pk", flat=True) for each in lookups)
    return [pk for each in found for pk in each]


def in_market(typed: str) -> Q:
    """A pair however it is written, or any market of a base asset."""
    with suppress(ValueError):
        return Q(symbol=parse_symbol(typed))
    name = typed.upper().rstrip("/")[:MAX_SYMBOL_LENGTH]
    pairs = [f"{name[:at]}/{name[at:]}" for at in range(1, len(name))]
    return Q(symbol__startswith=f"{name}/") | Q(symbol__in=pairs)
