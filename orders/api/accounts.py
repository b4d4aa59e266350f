from typing import Any

from django.db.models import Q, QuerySet
from ninja import Query, Router, Schema

from orders.api import account_schemas as schemas
from orders.execution.market_rules import active_market
from orders.imports.jobs import set_discovery, start_history, stop_history
from orders.ledger import marks
from orders.ledger.opening import open_demo_wallet, read_funds
from orders.ledger.transfers import INSTANT
from orders.ledger.valuation import valued, valued_before, visible_positions
from orders.lifecycle.selectors import visible_fills_in_parts, where_given
from orders.models import Fill, Import
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.types import Market, Quote
from sibyl.access.accounts import account_among, visible_accounts
from sibyl.access.bearer import ApiRequest, caller
from sibyl.access.models import Account, User
from sibyl.access.users import user_named
from sibyl.core.paging import newest_rows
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
    user = caller(request, "read")
    return by_asset(read_funds(account_among(visible_accounts(user), connection_id), user))


@router.get("/accounts/{connection_id}/quote", response=schemas.QuoteOut)
def quote(request: ApiRequest, connection_id: str, query: Query[schemas.QuoteQuery]) -> Quote:
    venue = _venue(request, connection_id, query)
    return venue.current_quote(active_market(venue, query.symbol).symbol)


@router.get("/fills", response=schemas.FillPageOut)
def fills(request: ApiRequest, query: Query[schemas.FillQuery]) -> dict[str, Any]:
    user, wanted = _reader(request, query)
    wanted &= where_given(counted_at__gte=query.since, symbol=query.symbol)
    parts = [part.filter(wanted) for part in visible_fills_in_parts(user)]
    items = newest_rows(Fill.objects.all(), parts, "counted_at", query.rows)
    return {"items": items, "count": sum(part.count() for part in parts)}


@router.get("/positions", response=schemas.PositionPageOut)
def positions(request: ApiRequest, query: Query[schemas.PositionQuery]) -> dict[str, Any]:
    """List positions by account, owner and asset. The house has no trader. Null means unknown."""
    user, wanted = _reader(request, query)
    found = visible_positions(user).filter(wanted)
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


def _reader(request: ApiRequest, query: schemas.AccountQuery) -> tuple[User, Q]:
    """The caller, and a filter for the account that they named, if any."""
    user = caller(request, "read", query=query)
    if not query.connection_id:
        return user, Q()
    return user, Q(account=account_among(visible_accounts(user), query.connection_id))


def _venue(request: ApiRequest, connection_id: str, query: Schema | None = None) -> Venue:
    user = caller(request, "read", query=query)
    return venue_for(account_among(visible_accounts(user), connection_id), user)
