from typing import Any

from django.db.models import QuerySet
from ninja import Query, Router, Schema

from orders.api import schemas
from orders.market_rules import active_market
from orders.selectors import visible_fills
from orders.venues import venue_for
from orders.venues.base import Market, Quote, Venue
from sibyl.access.accounts import account_among, visible_accounts
from sibyl.access.models import Account
from sibyl.access.tokens import ApiRequest, caller
from sibyl.core.schemas import BalancesOut, by_asset

router = Router(tags=["Accounts"])


@router.get("/accounts", response=list[schemas.AccountOut])
def accounts(request: ApiRequest) -> QuerySet[Account]:
    return visible_accounts(caller(request, "read")).select_related("assignment")


@router.get("/accounts/{connection_id}/markets", response=list[schemas.MarketOut])
def markets(request: ApiRequest, connection_id: str) -> list[Market]:
    return list(_venue(request, connection_id).markets().values())


@router.get("/accounts/{connection_id}/balances", response=BalancesOut)
def balances(request: ApiRequest, connection_id: str) -> BalancesOut:
    return by_asset(_venue(request, connection_id).funds())


@router.get("/accounts/{connection_id}/quote", response=schemas.QuoteOut)
def quote(request: ApiRequest, connection_id: str, query: Query[schemas.QuoteQuery]) -> Quote:
    venue = _venue(request, connection_id, query)
    return venue.quote(active_market(venue, query.symbol).symbol)


@router.get("/fills", response=schemas.FillPageOut)
def fills(request: ApiRequest, query: Query[schemas.FillsQuery]) -> dict[str, Any]:
    user = caller(request, "read", query=query)
    found = visible_fills(user)
    if query.connection_id:
        found = found.filter(account=account_among(visible_accounts(user), query.connection_id))
    return {"items": found[query.rows], "count": found.count()}


def _venue(request: ApiRequest, connection_id: str, query: Schema | None = None) -> Venue:
    user = caller(request, "read", query=query)
    return venue_for(account_among(visible_accounts(user), connection_id), user)
