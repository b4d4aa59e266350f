from ninja import Router, Schema

from paper.prices import Price, pin_price
from paper.wallets import funds_of
from sibyl.access.bearer import ApiRequest, caller
from sibyl.core.schemas import Amount, BalancesOut, Input, PositiveAmount, Symbol, by_asset

router = Router(tags=["Demo"])


class PinIn(Input):
    symbol: Symbol
    bid: PositiveAmount | None
    ask: PositiveAmount | None


class PriceOut(Schema):
    symbol: str
    bid: Amount
    ask: Amount
    pinned: bool


@router.get("/balances", response=BalancesOut)
def demo_balances(request: ApiRequest) -> BalancesOut:
    return by_asset(funds_of(caller(request, "read")))


@router.post("/prices", response=PriceOut)
def pin(request: ApiRequest, body: PinIn) -> Price:
    """Pin a Demo price for every trader. Nulls let it drift again."""
    return pin_price(caller(request, "risk"), body.symbol, body.bid, body.ask)
