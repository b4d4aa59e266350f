"""The requests that need a key. A bot sees only what its trader placed through this endpoint."""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.db import DatabaseError
from django.db.models import QuerySet
from django.utils import timezone

from orders.bots.binance import parameters as given
from orders.bots.binance.errors import Refusal, why_not_placed
from orders.bots.binance.replies import (
    TYPES,
    Reply,
    key_of,
    order_reply,
    status_of,
    trade_reply,
    with_fills,
)
from orders.bots.cancels import cancel_order
from orders.execution.market_rules import market_named
from orders.execution.preview import Terms
from orders.execution.replace_preview import preview_replacement
from orders.execution.submit import confirm_order, place_order
from orders.ledger.entries import find_ledger, locked_by_trader
from orders.ledger.opening import is_open, read_funds
from orders.ledger.stored_funds import funds_to_show
from orders.ledger.valuation import current_holdings
from orders.lifecycle.selectors import all_orders, reread
from orders.models import Fill, Order, OrderType, Origin
from orders.models.statuses import UNFINISHED, Status
from orders.venues import venue_for
from orders.venues.errors import VenueError
from orders.venues.parsing import milliseconds, moment
from riskguard.policy.snapshot import policy_of
from sibyl.access.models import Account, Token, User
from sibyl.core import sql
from sibyl.core.amounts import ZERO, exact
from sibyl.core.errors import Invalid, Problem
from sibyl.core.symbols import is_cash

ORDER_TYPES = {name: type for type, name in TYPES.items()} | {"LIMIT_MAKER": OrderType.LIMIT}
OPEN = UNFINISHED | {Status.AWAITING_APPROVAL}


@dataclass(frozen=True)
class Bot:
    token: Token
    trader: User
    account: Account

    def orders(self) -> QuerySet[Order]:
        theirs = all_orders().filter(trader=self.trader, account=self.account)
        return theirs.filter(bot_order_id__isnull=False).exclude(status=Status.PREVIEW)

    def symbol(self, name: str) -> str:
        return market_named(venue_for(self.account, self.trader), name).symbol

    def find(self, name: str, order_id: int | None, client_id: str | None) -> Order | None:
        """It needs no list of markets, so it works in an outage and for a delisted market."""
        if order_id is None and client_id is None:
            raise Invalid("invalid_input", "Name the order by its id or its client id.")
        orders = self.orders().order_by()
        if order_id is not None:
            orders = orders.filter(bot_order_id=order_id)
        if client_id is not None:
            orders = orders.filter(idempotency_key=key_of(self.account.pk, client_id))
        return next((order for order in orders if _is_in(order, name)), None)

    def stored_under(self, key: str) -> Order | None:
        return Order.objects.filter(trader=self.trader, idempotency_key=key).first()


def new_order(bot: Bot, asked: given.NewOrder) -> Reply:
    key, asked_at = _key_for(bot, asked), timezone.now()
    order = place_order(
        trader=bot.trader,
        connection_id=bot.account.pk,
        terms=_terms_of(bot, asked, key),
        idempotency_key=key,
        token=bot.token,
    )
    if problem := why_not_placed(order, asked_at):
        raise problem
    return _placed(order)


@exact
def cancel_and_replace(bot: Bot, asked: given.Replacement) -> Reply:
    asked_at = timezone.now()
    old = bot.find(asked.symbol, asked.cancel_order_id, asked.cancel_orig_client_order_id)
    if old is None:
        raise _unknown_order()
    terms = _terms_of(bot, asked, key := _key_for(bot, asked))
    for term in ("side", "order_type", "time_in_force", "post_only"):
        if getattr(terms, term) != getattr(old, term):
            raise Invalid("invalid_input", "A replacement keeps its side, type and timeInForce.")
    total = terms.quantity + (old.filled or ZERO)
    if (stored := bot.stored_under(key)) and stored.total_quantity:
        # The old order may have filled further since the request that this one repeats.
        is_repeat = stored.quantity <= terms.quantity <= stored.total_quantity
        total = stored.total_quantity if is_repeat else total
    elif old.status not in OPEN:
        raise _unknown_order()
    new = preview_replacement(
        trader=bot.trader,
        old=old,
        idempotency_key=key,
        limit_price=terms.limit_price,
        trigger_price=terms.trigger_price,
        quantity=total,
        token=bot.token,
    )
    new = confirm_order(trader=bot.trader, order=new, phrase=None)
    with suppress(DatabaseError):
        old = reread(old)
    if new.status == Status.WITHDRAWN and not new.decision_id:
        raise _unknown_order()
    if problem := why_not_placed(new, asked_at):
        # Only an admitted replacement cancels anything.
        if new.status == Status.BLOCKED:
            raise problem
        fate = "may be canceled" if old.status in OPEN else f"is {old.status}"
        raise Refusal("partly_replaced", f"The old order {fate}. {problem.detail}")
    return {
        "cancelResult": "NOT_ATTEMPTED" if old.status in OPEN else "SUCCESS",
        "newOrderResult": "SUCCESS",
        "cancelResponse": order_reply(old),
        "newOrderResponse": _placed(new),
    }


def read_order(bot: Bot, asked: given.OneOrder) -> Reply:
    if not (order := bot.find(asked.symbol, asked.order_id, asked.orig_client_order_id)):
        raise Refusal("no_such_order", "You placed no such order through this endpoint.")
    return order_reply(order)


def cancel(bot: Bot, asked: given.OneOrder) -> Reply:
    if not (order := bot.find(asked.symbol, asked.order_id, asked.orig_client_order_id)):
        raise _unknown_order()
    return _canceled(order)


def open_orders(bot: Bot, asked: given.OpenOrders) -> list[Reply]:
    return [order_reply(order) for order in _open_orders(bot, asked.symbol)]


def cancel_open_orders(bot: Bot, asked: given.InOneMarket) -> list[Reply]:
    replies, failures = [], list[Problem]()
    for order in _open_orders(bot, asked.symbol):
        try:
            replies.append(_canceled(order))
        except VenueError as error:
            failures.append(error)
        except Refusal:
            continue  # It filled first.
    if failures or not replies:
        raise failures[0] if failures else _unknown_order()
    return replies


def all_its_orders(bot: Bot, asked: given.History) -> list[Reply]:
    # The bot was never told the id of an order that the gate refused at once.
    orders = bot.orders().exclude(status=Status.BLOCKED, approver=None)
    if asked.order_id is not None:
        orders = orders.filter(bot_order_id__gte=asked.order_id)
    orders = orders.filter(symbol=bot.symbol(asked.symbol))
    found = _page(orders, "created_at", asked, from_an_id=asked.order_id is not None)
    return [order_reply(order) for order in found]


def trades(bot: Bot, asked: given.Trades) -> list[Reply]:
    fills = Fill.objects.select_related("order").filter(
        account=bot.account,
        symbol=bot.symbol(asked.symbol),
        order__trader=bot.trader,
        order__bot_order_id__isnull=False,
    )
    if asked.order_id is not None:
        fills = fills.filter(order__bot_order_id=asked.order_id)
    if asked.from_id is not None and (asked.start_time, asked.end_time) != (None, None):
        raise Invalid("invalid_input", "fromId cannot be given with startTime or endTime.")
    if asked.from_id is not None:
        found = list(fills.filter(pk__gte=asked.from_id).order_by("pk")[: asked.limit])
    else:
        found = _page(fills, "counted_at", asked, from_an_id=False)
    return [trade_reply(fill) for fill in found]


@exact
def account_info(bot: Bot, asked: given.AccountInfo) -> Reply:
    """The trader's own positions, and the account's free cash."""
    account, trader = bot.account, bot.trader
    funds = (funds_to_show if is_open(account, trader) else read_funds)(account, trader)
    ledger, balances = find_ledger(account, trader.pk), []
    holdings = current_holdings(ledger) if ledger and not account.is_demo else {}
    for asset, at_the_venue in sorted(funds.items()):
        free, locked = at_the_venue.free, at_the_venue.used
        if not account.is_demo:
            locked = locked_by_trader(ledger, asset).get(trader.pk, ZERO) if ledger else ZERO
            if not is_cash(asset, policy_of(account).rules.currency):
                own = holdings.get(asset, {}).get(trader.pk)
                held = max(own.quantity, ZERO) if own else ZERO
                free, locked = min(max(held - locked, ZERO), free), min(locked, held)
        if free or locked or not asked.omit_zero_balances:
            balances.append({"asset": asset, "free": free, "locked": locked})
    return {
        "accountType": "SPOT",
        "canTrade": account.is_active and "confirm" in bot.token.scopes,
        "canWithdraw": False,
        "canDeposit": False,
        "permissions": ["SPOT"],
        "updateTime": milliseconds(timezone.now()),
        "balances": balances,
    }


def _key_for(bot: Bot, asked: given.NewOrder) -> str:
    return key_of(bot.account.pk, asked.new_client_order_id or uuid.uuid4().hex)


def _terms_of(bot: Bot, asked: given.NewOrder, key: str) -> Terms:
    try:
        symbol = bot.symbol(asked.symbol)
    except Problem:
        # An error must mean that nothing was sent, and this request may repeat one that was.
        if not ((stored := bot.stored_under(key)) and _is_in(stored, asked.symbol)):
            raise
        symbol = stored.symbol
    has_one_size = bool(asked.quantity) != bool(asked.quote_order_qty)
    if not has_one_size or (asked.quote_order_qty and asked.type != "MARKET"):
        raise Invalid("invalid_input", "Give quantity or, for a MARKET order, quoteOrderQty.")
    return Terms(
        symbol,
        asked.side.lower(),
        ORDER_TYPES[asked.type],
        asked.quantity or ZERO,
        asked.price,
        asked.stop_price,
        asked.time_in_force,
        post_only=asked.type == "LIMIT_MAKER",
        quote_amount=asked.quote_order_qty,
    )


def _placed(order: Order) -> Reply:
    """This must not fail, as a bot would send the order again."""
    fills = []
    if order.filled:
        with suppress(DatabaseError):
            fills = sorted(sql.rows_where(Fill, order_id=order.pk), key=lambda fill: fill.pk)
    return with_fills(order, fills)


def _canceled(order: Order) -> Reply:
    order, was_asked_for = cancel_order(order)
    if status_of(order) in ("NEW", "PARTIALLY_FILLED", "PENDING_NEW"):
        detail = "The venue does not show this order as canceled yet. Sibyl goes on trying."
        raise VenueError("cancel_pending", detail)
    if not was_asked_for or status_of(order) in ("FILLED", "REJECTED"):
        raise _unknown_order()
    reply = order_reply(order)
    return reply | {"origClientOrderId": reply["clientOrderId"]}


def _open_orders(bot: Bot, name: str | None) -> list[Order]:
    # Filtering by trader or sorting in SQL would scan the history, not the few open orders.
    unfinished = all_orders().filter(status__in=OPEN, account=bot.account, origin=Origin.LOCAL)
    theirs = [
        order
        for order in unfinished.order_by()
        if order.trader_id == bot.trader.pk and order.bot_order_id and _is_in(order, name)
    ]
    return sorted(theirs, key=lambda order: order.bot_order_id or 0)


def _page(rows: QuerySet[Any], time: str, asked: given.History, *, from_an_id: bool) -> list[Any]:
    """Oldest first: the first rows after a start, or else the latest."""
    if asked.start_time:
        rows = rows.filter(**{f"{time}__gte": moment(asked.start_time)})
    if asked.end_time is not None:
        rows = rows.filter(**{f"{time}__lt": moment(asked.end_time + 1)})
    if from_an_id or asked.start_time is not None:
        return list(rows.order_by(time)[: asked.limit])
    return list(rows.order_by(f"-{time}")[: asked.limit])[::-1]


def _is_in(order: Order, name: str | None) -> bool:
    return name in (None, order.base + order.quote)


def _unknown_order() -> Refusal:
    return Refusal("unknown_order", "You have no such open order from this endpoint.")
