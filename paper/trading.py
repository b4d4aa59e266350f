"""Demo's order book. A fill, its wallets and its hold change in one transaction."""

from decimal import Decimal

from django.utils import timezone

from paper.listings import FEE_RATE, OPENING_BALANCES
from paper.models import Hold, PaperOrder, Wallet
from paper.prices import price_of
from paper.wallets import funds_of
from sibyl.core import sql
from sibyl.core.amounts import exact
from sibyl.core.locks import write_lock
from sibyl.core.symbols import base_of, quote_of


class InsufficientFunds(Exception):
    pass


class WouldTake(Exception):
    pass


def place(order: PaperOrder, *, post_only: bool, is_immediate: bool) -> PaperOrder:
    """Place an unsaved order. Demo has no depth, so both IOC and FOK fill fully or expire."""
    with write_lock():
        market = _market_for(order)
        price = order.limit_price or order.trigger_price or market
        if not _can_afford(order, price):
            raise InsufficientFunds
        if post_only and _reaches_limit(order, market):
            raise WouldTake
        if order.trigger_price or (order.limit_price and not is_immediate):
            order.save()
            asset, amount = order.needs()
            Hold(order=order, trader=order.trader, asset=asset, amount=amount).save()
        elif _reaches_limit(order, market):
            _fill(order, market)
        else:
            _end(order, PaperOrder.State.EXPIRED)
    return order


def match(client_id: str) -> None:
    """Trigger a stop that the market has reached, and fill a resting order if marketable."""
    with write_lock():
        if (order := _resting(client_id)) is None:
            return
        market = _market_for(order)
        price = order.limit_price or market
        if (trigger := order.trigger_price) and not order.triggered_at:
            if market < trigger if order.side == "buy" else market > trigger:
                return
            order.triggered_at, price = timezone.now(), market
            order.save()
        if _reaches_limit(order, market):
            _release_hold(order)
            # The price may have gapped past a buy stop's trigger, so its hold may be too small.
            if _can_afford(order, price):
                _fill(order, price)
            else:
                _end(order, PaperOrder.State.EXPIRED)


def cancel(client_id: str) -> None:
    with write_lock():
        if order := _resting(client_id):
            _release_hold(order)
            _end(order, PaperOrder.State.CANCELED)


def find(client_id: str) -> PaperOrder | None:
    return sql.row_where(PaperOrder, client_id=client_id)


def _resting(client_id: str) -> PaperOrder | None:
    order = find(client_id)
    return order if order and order.state == PaperOrder.State.OPEN else None


def _market_for(order: PaperOrder) -> Decimal:
    price = price_of(order.symbol)
    return price.ask if order.side == "buy" else price.bid


def _reaches_limit(order: PaperOrder, market: Decimal) -> bool:
    limit = order.limit_price or market
    return market <= limit if order.side == "buy" else market >= limit


def _can_afford(order: PaperOrder, price: Decimal) -> bool:
    asset, needed = order.needs(price)
    return needed <= funds_of(order.trader)[asset].free


def _end(order: PaperOrder, state: PaperOrder.State) -> None:
    order.state = state
    order.save()


def _release_hold(order: PaperOrder) -> None:
    Hold.objects.filter(order=order).update(released_at=timezone.now())


@exact
def _fill(order: PaperOrder, price: Decimal) -> None:
    cost = order.quantity * price
    fee = cost * FEE_RATE
    sign = 1 if order.side == "buy" else -1
    _add(order.trader_id, base_of(order.symbol), sign * order.quantity)
    _add(order.trader_id, quote_of(order.symbol), -sign * cost - fee)
    order.state, order.filled_at = PaperOrder.State.FILLED, timezone.now()
    order.fill_price, order.fee = price, fee
    order.save()


@exact
def _add(trader_id: int, asset: str, amount: Decimal) -> None:
    wallet = sql.row_where(Wallet, trader_id=trader_id, asset=asset) or Wallet(
        trader_id=trader_id, asset=asset, total=OPENING_BALANCES[asset]
    )
    wallet.total += amount
    sql.save_fields(wallet, "total")
