import decimal
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper.models import PinnedPrice
from sibyl.core.amounts import (
    divide_down,
    divide_up,
    exact,
    parse_amount,
    parse_typed_amount,
    plain,
    readable,
)
from sibyl.core.symbols import parse_symbol

LARGEST = "999999999999999999.999999999999999999"
amounts = st.integers(1, 10**36 - 1).map(lambda digits: Decimal(f"{digits}e-18"))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" 0.01 ", "0.01"),
        (".5", "0.5"),
        ("5.", "5"),
        ("1.000", "1"),
        ("0,5", "0.5"),
        ("0,001", "0.001"),
        ("12,34", "12.34"),
        ("1234,567", "1234.567"),
        ("67,432.80", "67432.8"),
        ("67.432,80", "67432.8"),
        ("1,000,000", "1000000"),
        ("1.000.000", "1000000"),
        ("1 000", "1000"),
        ("1\N{NARROW NO-BREAK SPACE}000,25", "1000.25"),
        ("1'000.25", "1000.25"),
        ("1,00,000", "100000"),
        ("1.7E-7", "0.00000017"),
    ],
)
def test_an_amount_is_read_as_people_type_it(typed, meant):
    assert plain(parse_typed_amount(typed)) == meant


@pytest.mark.parametrize(
    ("typed", "choices"), [("1,000", "1000 or 1"), ("67,432", "67432 or 67.432")]
)
def test_an_amount_with_two_meanings_gets_both_named(typed, choices):
    with pytest.raises(ValueError, match=f"could mean {choices}\\. "):
        parse_typed_amount(typed)


@pytest.mark.parametrize(
    "typed",
    ["abc", "NaN", "inf", "1e400", "1e-19", "1,2,3", "1.2.3", "1 5", "1_000", "1,000,5", "٣"],
)
def test_what_is_no_amount_is_refused(typed):
    with pytest.raises(ValueError, match="Enter a number"):
        parse_typed_amount(typed)


@pytest.mark.parametrize("value", [0.1, True, None, [1], "1,5"])
def test_a_program_must_send_an_exact_number(value):
    with pytest.raises(ValueError, match="Enter a number"):
        parse_amount(value)


@given(amounts)
def test_what_a_page_shows_can_be_typed_back(amount):
    assert parse_amount(plain(amount)) == amount
    assert parse_typed_amount(readable(amount, places=2)) == amount


@given(amounts, amounts)
@exact
def test_a_quotient_lies_between_its_two_roundings(dividend, divisor):
    assert divide_down(dividend, divisor) * divisor <= dividend
    assert divide_up(dividend, divisor) * divisor >= dividend
    assert divide_up(dividend, divisor) - divide_down(dividend, divisor) <= Decimal("1e-18")


def test_exact_arithmetic_keeps_every_digit_or_raises():
    square = exact(lambda: Decimal(LARGEST) * Decimal(LARGEST))()
    assert plain(square).replace(".", "") == str(int(LARGEST.replace(".", "")) ** 2)
    with pytest.raises(decimal.Inexact):
        exact(lambda: Decimal(1) / 3)()


def test_the_database_keeps_every_digit_and_takes_no_float(database):
    PinnedPrice.objects.create(symbol="X/Y", bid=Decimal("1.7e-7"), ask=Decimal(LARGEST))
    stored = PinnedPrice.objects.get()
    assert (plain(stored.bid), plain(stored.ask)) == ("0.00000017", LARGEST)
    with pytest.raises(TypeError):
        PinnedPrice.objects.update(bid=0.1)


@pytest.mark.parametrize("typed", ["BTC/USDT", " btc/usdt ", "btc-usdt", "BTC_USDT", "BTC / USDT"])
def test_a_market_is_read_as_people_type_it(typed):
    assert parse_symbol(typed) == "BTC/USDT"
