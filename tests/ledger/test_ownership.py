"""The arithmetic of owners and costs, on any sequence of entries."""

from collections import Counter
from decimal import Decimal
from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from orders.ledger.holding import NOTHING, Holding, profit_between
from orders.ledger.ownership import apply
from orders.models import Entry
from sibyl.core.amounts import exact

AMOUNTS = st.decimals("0.001", "1000", places=3)
KINDS = ["fill", "fill", "opening", "deposit", "withdrawal", "assignment", "income", "expense"]
OWNERS = st.sampled_from([None, 1, 2])


@st.composite
def entries(draw):
    kind = draw(st.sampled_from(KINDS))
    terms = {"giver_id": draw(OWNERS), "receiver_id": draw(OWNERS), "rate": draw(AMOUNTS)}
    quantity = draw(AMOUNTS) * (-1 if kind in ("withdrawal", "expense") else 1)
    if kind == "fill":
        sign = draw(st.sampled_from([1, -1]))
        quantity, terms["quote_quantity"] = quantity * sign, -sign * draw(AMOUNTS)
        terms["fee"] = draw(st.none() | st.decimals("-1", "1", places=3))
        terms["fee_asset"] = draw(st.sampled_from(["X", "USD", "BNB"]))
    return Entry(kind=kind, asset="X", quote_asset="USD", quantity=quantity, **terms)


@given(st.lists(entries(), max_size=15))
@exact
def test_entries_balance_and_the_owners_together_hold_what_they_add_up_to(sequence):
    holdings, totals = {}, Counter()
    for entry in sequence:
        legs = Counter()
        for leg in entry.legs:
            legs[leg.asset] += leg.quantity
        assert not any(legs.values())
        apply(holdings, entry)
        totals.update(entry.changes)

    for asset, total in totals.items():
        owned = holdings.get(asset, {}).values()
        assert sum(each.balance for each in owned) == total
        for each in owned:
            assert each.quantity >= 0
            assert sum(each.flows.values()) == each.balance
            assert Holding.from_json(each.as_json()) == each


@given(st.lists(st.tuples(st.booleans(), AMOUNTS, AMOUNTS, AMOUNTS), max_size=12), AMOUNTS)
def test_realised_and_open_profit_add_up_to_the_cash_and_what_is_held(trades, price):
    holdings, cash = {"USD": {1: Holding(Decimal(10**6), Decimal(10**6))}, "X": {1: NOTHING}}, 0
    same = {"kind": "fill", "asset": "X", "quote_asset": "USD", "fee_asset": "USD", "rate": 1}
    for is_buy, quantity, amount, fee in trades:
        if fee < amount and (is_buy or quantity <= holdings["X"][1].quantity):
            sign = 1 if is_buy else -1
            sides = {"quantity": sign * quantity, "quote_quantity": -sign * amount}
            apply(holdings, Entry(**same, **sides, fee=fee, giver_id=1, receiver_id=1))
            cash += Fraction(-sign * amount) - Fraction(fee)

    holding = holdings["X"][1]
    worth = Fraction(holding.quantity) * Fraction(price)
    assert Fraction(holding.realised) + worth - Fraction(holding.cost) == cash + worth
    assert profit_between(NOTHING, holding, None, price) == cash + worth
