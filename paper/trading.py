"""Demo's order book. A fill, its wallets and its hold change in one transaction."""

from decimal import Decimal

from django.utils import timezone

from paper.listings import FEE_RATE, OPENING_BALANCES
from paper.models import Hold, PaperOrder, Wallet
from paper.prices import price_of
from paper.wallets import funds_of
from sibyl.access.models import User
from sibyl.core.amounts import exact
from sibyl.core.locks import write_lock
from sibyl.core.symbols import base_of, quote_of


class InsufficientFunds(Exception):
    pass


@exact
def place(
    trader: User,
    client_id: str,
    symbol: str,
    side: str,
    quantity: Decimal,
    limit_price: Decimal | None,
) -> PaperOrder:
    with write_lock():
        market = price_of(symbol)
        price = limit_price or (market.ask if side == "buy" else market.bid)
        if side == "buy":
            asset, needed = quote_of(symbol), quantity * price * (1 + FEE_RATE)
        else:
            asset, needed = base_of(symbol), quantity
        if needed > funds_of(trader)[asset].free:
            raise InsufficientFunds
        order = PaperOrder.objects.create(
            trader=trader,
            client_id=client_id,
            symbol=symbol,
            side=side,
            quantity=quantity,
            limit_price=limit_price,
        )
        if limit_price is None:
            _fill(order, price)
        else:
            Hold.objects.create(order=order, trader=trader, asset=asset, amount=needed)
    return order


def match(client_id: str) -> None:
    """Fill a resting order, whole and at its limit, if the market has reached it."""
    with write_lock():
        order = _resting(client_id)
        if order is None or order.limit_price is None:
            return
        market, limit = price_of(order.symbol), order.limit_price
        if market.ask <= limit if order.side == "buy" else market.bid >= limit:
            _release_hold(order)
            _fill(order, limit)


def cancel(client_id: str) -> None:
    with write_lock():
        if order := _resting(client_id):
            _release_hold(order)
            order.state = PaperOrder.State.CANCELED
            order.save()


def find(client_id: str) -> PaperOrder | None:
    return PaperOrder.objects.filter(client_id=client_id).first()


def _resting(client_id: str) -> PaperOrder | None:
    return PaperOrder.objects.filter(client_id=client_id, state=PaperOrder.State.OPEN).first()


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
    wallet, _ = Wallet.objects.get_or_create(
        trader_id=trader_id, asset=asset, defaults={"total": OPENING_BALANCES[asset]}
    )
    wallet.total += amount
    wallet.save()
