"""Searching an account's markets, and a trader's favourites."""

from collections.abc import Sequence

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from orders.execution.market_search import find_markets
from orders.models import Favourite
from orders.pages.trading_screen import account_in, market_in
from orders.venues import venue_for
from sibyl.access.models import Account, User
from sibyl.access.pages import PageRequest, page
from sibyl.core.errors import Problem
from sibyl.core.locks import write_lock

MATCHES_SHOWN, MAX_FAVOURITES = 12, 50
# Another market has other prices and sizes, so only these stay on the ticket.
KEPT = ("side", "order_type")


@page
@require_GET
def search(request: PageRequest) -> HttpResponse:
    """For HTMX, the matches. Otherwise, the ticket of the best one."""
    account, typed = account_in(request), request.GET.get("q", "")
    favourites, error = favourites_of(request.user), ""
    try:
        venue = venue_for(account, request.user)
        found = find_markets(venue, typed, MATCHES_SHOWN, set(favourites))
    except Problem as problem:
        found, error = [], problem.detail
    kept = {name: value for name in KEPT if (value := request.GET.get(name))}
    if not request.htmx:
        return redirect(_ticket_url(account, found[0].symbol if found else typed, **kept))
    matches = [(each.symbol, _ticket_url(account, each.symbol, **kept)) for each in found]
    context = {"matches": matches, "favourites": favourites, "error": error}
    return render(request, "orders/_matches.html", context)


@page
@require_POST
def star(request: PageRequest) -> HttpResponse:
    account = account_in(request)
    symbol = market_in(request.user, account, request.GET.get("symbol", "")).symbol
    theirs = Favourite.objects.filter(trader=request.user)
    with write_lock():
        if "add" not in request.POST:
            theirs.filter(symbol=symbol).delete()
        elif theirs.exclude(symbol=symbol).count() < MAX_FAVOURITES:
            theirs.get_or_create(trader=request.user, symbol=symbol)
        else:
            messages.error(request, f"You have {MAX_FAVOURITES} favourites. Remove one first.")
    return redirect(reverse("ticket", query=request.GET))


def favourites_of(trader: User) -> Sequence[str]:
    return list(Favourite.objects.filter(trader=trader).values_list("symbol", flat=True))


def _ticket_url(account: Account, symbol: str, **terms: str) -> str:
    return reverse("ticket", query={"account": account.pk, "symbol": symbol, **terms})
