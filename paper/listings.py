"""Demo's markets and opening balances."""

from dataclasses import dataclass
from decimal import Decimal

FEE_RATE = Decimal("0.001")

OPENING_BALANCES = {
    "USDT": Decimal("24850"),
    "BTC": Decimal("0.84"),
    "ETH": Decimal("8.2"),
    "SOL": Decimal("74"),
    "LINK": Decimal("210"),
    "ADA": Decimal("1200"),
}


@dataclass(frozen=True)
class Listing:
    base_price: Decimal
    price_step: Decimal
    quantity_step: Decimal
    min_cost: Decimal


LISTINGS = {
    symbol: Listing(*map(Decimal, figures))
    for symbol, *figures in [
        ("BTC/USDT", "67432.80", "0.01", "0.00001", "5"),
        ("ETH/USDT", "3521.64", "0.01", "0.0001", "5"),
        ("SOL/USDT", "172.38", "0.01", "0.001", "5"),
        ("LINK/USDT", "17.42", "0.001", "0.01", "5"),
        ("ADA/USDT", "0.452", "0.0001", "0.1", "5"),
        ("ETH/BTC", "0.05222", "0.00001", "0.0001", "0.0001"),
    ]
}
