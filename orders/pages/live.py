"""The stream that tells a browser's open pages to refresh, and moves the prices on its tickets.

It says only that something changed. Each page then asks for its own content, as on a timer.
"""

import json
from contextlib import suppress
from datetime import timedelta
from functools import partial
from time import monotonic
from typing import NamedTuple

from django.contrib.sessions.models import Session
from django.http import HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_GET

from orders.execution.market_rules import active_market
from orders.lifecycle.event_reader import EventReader, audience_of
from orders.venues import streamed_quotes, venue_for
from orders.venues.types import Market, Quote
from sibyl.access.accounts import trading_account
from sibyl.access.models import Account, User
from sibyl.access.pages import PageRequest, page
from sibyl.core.errors import Problem
from sibyl.core.events import cursor_from
from sibyl.core.models import EventType
from sibyl.core.templatetags.formats import amount
from sibyl.core.waiting import KEEP_ALIVE_SECONDS, Round, event_stream

# A page may have been rendered a little before its stream opens.
LOOK_BACK = timedelta(seconds=3)
QUOTE_SECONDS = 0.25
# The browser then connects again, which checks its whole sign-in.
LIFETIME_SECONDS = 600
MAX_TICKETS = 20
# No page shows another's draft, and a program may make many.
TYPES = set(EventType.values) - {EventType.DRAFT_CREATED}


class Ticket(NamedTuple):
    account: Account
    market: Market


@page
@require_GET
def live(request: PageRequest) -> HttpResponse:
    """Each `market` is an account's id and a symbol, with a space between them."""
    reader = EventReader(request.user.pk, cursor_from(LOOK_BACK), TYPES)
    tickets = {}
    for name in request.GET.getlist("market")[:MAX_TICKETS]:
        with suppress(Problem):
            tickets[name] = _ticket(request.user, *name.partition(" ")[::2])
    return event_stream(b"", PageStream(reader, request.session.session_key or "", tickets))


def _ticket(user: User, account_id: str, symbol: str) -> Ticket:
    account = trading_account(user, account_id)
    return Ticket(account, active_market(venue_for(account, user), symbol))


class PageStream:
    def __init__(self, reader: EventReader, session_key: str, tickets: dict[str, Ticket]) -> None:
        self.user_id, self._reader, self._session_key = reader.user_id, reader, session_key
        self._tickets, self._shown = tickets, dict[str, bytes]()
        self._opened_at = self._checked_at = monotonic()
        self._quoted_in = 0

    def poll(self, round: Round) -> bytes | HttpResponse | None:
        if round.is_last or round.now - self._opened_at > LIFETIME_SECONDS:
            return HttpResponse()
        part = b""
        if round.now - self._checked_at >= KEEP_ALIVE_SECONDS:
            if not round.once(("session", self._session_key), self._is_signed_in):
                return HttpResponse()
            self._checked_at, part = round.now, b"event: alive\ndata:\n\n"
        if self._reader.read(round):
            part += b"event: change\ndata:\n\n"
        # All streams take their quotes in the same round, which then reads each only once.
        if self._tickets and (period := int(round.now / QUOTE_SECONDS)) != self._quoted_in:
            self._quoted_in = period
            part += self._new_quotes(round)
        return part or None

    def _is_signed_in(self) -> bool:
        return Session.objects.filter(pk=self._session_key, expire_date__gt=timezone.now()).exists()

    def _new_quotes(self, round: Round) -> bytes:
        part, accounts = b"", audience_of(self.user_id, round).modes
        for name, ticket in self._tickets.items():
            if ticket.account.pk in accounts:
                message = round.once(("quote", name), partial(_quote_message, name, ticket, round))
                part += message * (message != self._shown.get(name))
                self._shown[name] = message
        return part


def _quote_message(name: str, ticket: Ticket, round: Round) -> bytes:
    if (quote := _free_quote(ticket, round)) is None:
        return b""
    bid, ask = (amount(price, ticket.market.price_step) for price in (quote.bid, quote.ask))
    shown = {"market": name, "bid": bid, "ask": ask, "at": quote.at.isoformat()}
    return f"event: quote\ndata: {json.dumps(shown)}\n\n".encode()


def _free_quote(ticket: Ticket, round: Round) -> Quote | None:
    """One that takes no request to a venue."""
    account, symbol = ticket.account, ticket.market.symbol
    if account.is_demo:
        return venue_for(account, None).quote(symbol)
    at_the_venue = partial(streamed_quotes.fresh_quotes, account.venue)
    return round.once(("quotes", account.venue), at_the_venue).get(symbol)
