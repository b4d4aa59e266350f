from contextlib import suppress
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Query, Router

from orders.api import ledger_schemas as schemas
from orders.api.order_schemas import NoteIn
from orders.dashboard.desk import accounts_in, positions_in, tab_named
from orders.ledger import marks
from orders.ledger.entries import all_entries, find_ledger, visible_entries, visible_ledgers
from orders.ledger.opening import is_open, open_demo_wallet
from orders.lifecycle.selectors import where_given
from orders.models import Break, Entry
from orders.reconciliation import adjustments
from orders.reconciliation.breaks import visible_breaks
from orders.reconciliation.compare import compare, compare_for_a_request, latest_comparison
from orders.reconciliation.terms import Adjustment
from orders.reports.portfolio import Portfolio, portfolio_of
from orders.reports.statements import Statement, statement_for
from riskguard.policy.snapshot import policy_of
from sibyl.access.accounts import account_among, visible_accounts
from sibyl.access.bearer import ApiRequest, caller
from sibyl.access.models import DEMO, Account, User
from sibyl.access.users import user_named
from sibyl.core.amounts import exact
from sibyl.core.errors import Invalid, Problem
from sibyl.core.paging import newest_rows

router = Router(tags=["Ledger"])


@router.get("/portfolio", response=schemas.PortfolioOut)
def portfolio(request: ApiRequest, query: Query[schemas.TabQuery]) -> Portfolio:
    """What the accounts of one profile and mode hold. Without either, it is the first live one."""
    user = caller(request, "read", query=query)
    tab = tab_named(user, query.profile, query.mode)
    open_demo_wallet(user)
    for account in accounts_in(tab, user).exclude(venue=DEMO):
        if account.is_tracked and not is_open(account, None):
            with suppress(Problem):
                compare(account)
    marks.refresh(positions_in(tab, user, None))
    return portfolio_of(user, tab)


@router.get("/statements", response=schemas.StatementOut)
def statement(request: ApiRequest, query: Query[schemas.StatementQuery]) -> Statement:
    """The days from `from` to `to`, both included, as the profile counts days."""
    user = caller(request, "read", query=query)
    profile, mode = query.profile, query.mode and query.mode.value
    if account := _account(user, query.connection_id):
        profile, mode = policy_of(account).profile_id, account.mode
    tab = tab_named(user, profile, mode)
    open_demo_wallet(user)
    marks.refresh(positions_in(tab, user, None).filter(where_given(account=account)))
    return statement_for(user, tab, query.first, query.last, account, _trader(query.trader))


@router.get("/accounts/{connection_id}/reconciliation", response=schemas.ComparisonOut)
def last_comparison(request: ApiRequest, connection_id: str) -> dict[str, Any]:
    """The venue's balances as they were last read, and the books as of that moment."""
    user = caller(request, "read")
    return _comparison(account_among(visible_accounts(user), connection_id), user)


@router.post("/accounts/{connection_id}/reconciliation", response=schemas.ComparisonOut)
def compare_now(request: ApiRequest, connection_id: str) -> dict[str, Any]:
    """Read the balances now. A difference is booked once two reads, 10 s apart, agree on it."""
    user = caller(request, "read", "confirm", "risk")
    account = account_among(visible_accounts(user), connection_id)
    compare_for_a_request(account, user)
    return _comparison(account, user)


@router.get("/breaks", response=schemas.BreakPageOut)
def breaks(request: ApiRequest, query: Query[schemas.BreakQuery]) -> dict[str, Any]:
    """Differences from the venues, newest first, without dust."""
    user = caller(request, "read", query=query)
    given = where_given(ledger__account=_account(user, query.connection_id), status=query.status)
    found = visible_breaks(user).filter(given, is_dust=False)
    return {"items": found[query.rows], "count": found.count()}


@router.post("/breaks/{int:break_id}/explain", response=schemas.BreakOut)
def explain_break(request: ApiRequest, break_id: int, body: schemas.ExplainIn) -> Break:
    officer = caller(request, "risk")
    if body.to_connection_id and body.from_connection_id:
        raise Invalid("invalid_input", "Give to_connection_id or from_connection_id, not both.")
    other = _account(officer, body.to_connection_id or body.from_connection_id)
    terms = Adjustment(body.kind, body.note, body.cost, _trader(body.trader), other_account=other)
    found = get_object_or_404(visible_breaks(officer), pk=break_id)
    return adjustments.explain_break(officer=officer, found=found, terms=terms)


@router.get("/ledger/entries", response=schemas.EntryPageOut)
def entries(request: ApiRequest, query: Query[schemas.EntryQuery]) -> dict[str, Any]:
    """The entries, the last recorded first. `asset` matches either side of a fill, and its fee."""
    user = caller(request, "read", query=query)
    account = _account(user, query.connection_id)
    given = where_given(kind=query.kind, at__gte=query.since)
    names = [where_given(**{name: query.asset}) for name in ("asset", "quote_asset", "fee_asset")]
    found = Entry.objects.filter(given, names[0] | names[1] | names[2])
    ledgers = visible_ledgers(user).filter(where_given(account=account))
    # An index serves each ledger's entries in order, but not those of several together.
    is_all = user.is_officer and not account
    parts = [found] if is_all else [found.filter(ledger=ledger) for ledger in ledgers]
    items = newest_rows(all_entries(), parts, "id", query.rows)
    return {"items": items, "count": sum(part.count() for part in parts)}


@router.post("/ledger/entries", response=schemas.EntryOut)
def record_entry(request: ApiRequest, body: schemas.EntryIn) -> Entry:
    """Record what happened outside an order. Repeating a key returns the stored entry."""
    officer = caller(request, "risk")
    terms = Adjustment(
        body.kind,
        body.note,
        cost=body.cost,
        trader=_trader(body.trader),
        from_trader=_trader(body.from_trader),
        other_account=_account(officer, body.to_connection_id),
        fee=body.fee,
        at=body.at,
    )
    return adjustments.record_entry(
        officer=officer,
        account=account_among(visible_accounts(officer), body.connection_id),
        asset=body.asset,
        quantity=body.quantity,
        terms=terms,
        key=body.idempotency_key,
    )


@router.post("/ledger/entries/{int:entry_id}/reverse", response=schemas.EntryOut)
def reverse_entry(request: ApiRequest, entry_id: int, body: NoteIn) -> Entry:
    """Take back an entry that an officer recorded. The response is the reversal."""
    officer = caller(request, "risk")
    entry = get_object_or_404(visible_entries(officer), pk=entry_id)
    return adjustments.reverse_entry(officer=officer, entry=entry, note=body.note)


@exact
def _comparison(account: Account, user: User) -> dict[str, Any]:
    ledger, items = find_ledger(account, user.pk), []
    if ledger and (found := latest_comparison(ledger)):
        for asset in sorted(found.possible):
            venue, difference = found.reading.total_of(asset), found.difference_in(asset)
            if venue or difference:
                books = venue - difference
                items.append(
                    {"asset": asset, "venue": venue, "books": books, "difference": difference}
                )
    names = ("checked_at", "agreed_at", "last_error", "movements_error")
    return {name: getattr(ledger, name, None) or None for name in names} | {"items": items}


def _account(user: User, connection_id: str | None) -> Account | None:
    return account_among(visible_accounts(user), connection_id) if connection_id else None


def _trader(name: str | None) -> User | None:
    return user_named(name) if name else None
