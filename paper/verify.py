"""Demo's wallets and holds, checked against its orders."""

from collections import defaultdict
from decimal import Decimal

from paper.listings import OPENING_BALANCES
from paper.models import Hold, PaperOrder, Wallet
from sibyl.core.amounts import exact, plain
from sibyl.core.symbols import base_of, quote_of


def discrepancies() -> list[str]:
    return [*_wallets(), *_holds()]


@exact
def _wallets() -> list[str]:
    moved: defaultdict[tuple[str, str], Decimal] = defaultdict(Decimal)
    filled = PaperOrder.objects.filter(state=PaperOrder.State.FILLED).select_related("trader")
    for order in filled.iterator():
        bought = order.quantity if order.side == "buy" else -order.quantity
        paid = bought * (order.fill_price or 0) + (order.fee or 0)
        moved[order.trader.username, base_of(order.symbol)] += bought
        moved[order.trader.username, quote_of(order.symbol)] -= paid
    stored = {
        (w.trader.username, w.asset): w.total for w in Wallet.objects.select_related("trader")
    }
    faults = []
    for trader, asset in sorted(moved.keys() | stored.keys()):
        opening = OPENING_BALANCES.get(asset, Decimal(0))
        has, expected = stored.get((trader, asset), opening), opening + moved[trader, asset]
        if has != expected:
            faults.append(
                f"Wallet: {trader} has {plain(has)} {asset}; the fills give {plain(expected)}."
            )
    return faults


@exact
def _holds() -> list[str]:
    held = {hold.order_id: hold for hold in Hold.objects.filter(released_at=None)}
    faults = []
    for order in PaperOrder.objects.filter(state=PaperOrder.State.OPEN).select_related("trader"):
        asset, amount = order.needs()
        hold = held.pop(order.pk, None)
        if hold is None or (hold.asset, hold.amount) != (asset, amount):
            has = f"{plain(hold.amount)} {hold.asset}" if hold else "nothing"
            faults.append(
                f"Hold: {order.trader}'s {order} holds {has}, not {plain(amount)} {asset}."
            )
    return faults + [
        f"Hold: {hold.trader} still holds {hold}, which has ended." for hold in held.values()
    ]
