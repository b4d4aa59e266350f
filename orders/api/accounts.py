from collections.abc import Callable
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from ninja import Query, Router, Schema

from orders.api import account_schemas as schemas
from orders.execution.market_rules import active_market
from orders.imports.jobs import set_discovery, start_history, stop_history
from orders.ledger import marks
from orders.ledger.opening import open_demo_wallet, read_funds
from orders.ledger.transfers import INSTANT
from orders.ledger.valuation import valued, valued_before, visible_positions
from orders.lifecycle.selectors import visible_fills, where_given
from orders.models import Import
from orders.venues import venue_for
from orders.venues.base import Market, Quote, Venue
from sibyl.access.accounts import account_among, visible_accounts
from sibyl.access.models import Account, User
from sibyl.access.tokens import ApiRequest, caller
from sibyl.access.users import user_named
from sibyl.core.schemas import BalancesOut, by_asset

M = TypeVar("M", bound=Model)

router = Router(tags=["Accounts"])


@router.get("/accounts", response=list[schemas.AccountOut])
def accounts(request: ApiRequest) -> QuerySet[Account]:
    return visible_accounts(caller(request, "read")).select_related("assignment")


@router.get("/accounts/{connection_id}/markets", response=list[schemas.MarketOut])
def markets(request: ApiRequest, connection_id: str) -> list[Market]:
    return list(_venue(request, connection_id).markets().values())


@router.get("/accounts/{connection_id}/balances", response=BalancesOut)
def balances(request: ApiRequest, connection_id: str) -> BalancesOut:
    user = caller(request, "read")
    return by_asset(read_funds(account_among(visible_accounts(user), connection_id), user))


@router.get("/accounts/{connection_id}/quote", response=schemas.QuoteOut)
def quote(request: ApiRequest, connection_id: str, query: Query[schemas.QuoteQuery]) -> Quote:
    venue = _venue(request, connection_id, query)
    return venue.current_quote(active_market(venue, query.symbol).symbol)


@router.get("/fills", response=schemas.FillPageOut)
def fills(request: ApiRequest, query: Query[schemas.FillQuery]) -> dict[str, Any]:
    found = _on_the_account(request, query, visible_fills)
    found = found.filter(where_given(counted_at__gte=query.since, symbol=query.symbol))
    return {"items": found[query.rows], "count": found.count()}


@router.get("/positions", response=schemas.PositionPageOut)
def positions(request: ApiRequest, query: Query[schemas.PositionQuery]) -> dict[str, Any]:
    """List positions by account, owner and asset. The house has no trader. Null means unknown."""
    found = _on_the_account(request, query, visible_positions)
    open_demo_wallet(request.auth.user)
    if query.trader:
        found = found.filter(trader=user_named(query.trader))
    if query.as_of:
        items = valued_before(found, query.as_of + INSTANT)
    else:
        marks.refresh(found)
        items = valued(found)
    return {"items": items[query.rows], "count": len(items)}


@router.post("/exchange-orders/discovery", response=schemas.ImportOut)
def discovery(request: ApiRequest, body: schemas.DiscoveryIn) -> Import:
    """Switch on or off the search for orders that were placed elsewhere."""
    user = caller(request, "preview", "confirm", "risk")
    account = account_among(visible_accounts(user), body.connection_id)
    return set_discovery(user=user, account=account, enabled=body.enabled)


@router.post("/fills/import", response=schemas.ImportOut)
def import_history(request: ApiRequest, body: schemas.HistoryIn) -> Import:
    """Start importing past fills. Repeating an import creates no duplicates."""
    user = caller(request, "preview", "confirm", "risk")
    account = account_among(visible_accounts(user), body.connection_id)
    return start_history(account=account, days=body.days, more_markets=body.symbols)


@router.post("/fills/import/stop", response=schemas.ImportOut)
def stop_importing_history(request: ApiRequest, body: schemas.StopHistoryIn) -> Import:
    """Stop the import of past fills. What it has imported stays."""
    user = caller(request, "preview", "confirm", "risk")
    return stop_history(
        user=user, account=account_among(visible_accounts(user), body.connection_id)
    )


@router.get("/accounts/{connection_id}/imports", response=list[schemas.ImportOut])
def imports(request: ApiRequest, connection_id: str) -> QuerySet[Import]:
    """How far discovery and the import of past fills have got."""
    account = account_among(visible_accounts(caller(request, "read")), connection_id)
    return account.imports.order_by("kind")


def _on_the_account(
    request: ApiRequest, query: schemas.AccountQuery, visible: Callable[[User], QuerySet[M]]
) -> QuerySet[M]:
    user = caller(request, "read", query=query)
    if not query.connection_id:
        return visible(user)
    return visible(user).filter(account=account_among(visible_accounts(user), query.connection_id))


def _venue(request: ApiRequest, connection_id: str, query: Schema | None = None) -> Venue:
    user = caller(request, "read", query=query)
    return venue_for(account_among(visible_accounts(user), connection_id), user)
