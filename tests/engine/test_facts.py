"""The engine's facts are exact, and no check can change them."""

import decimal
from contextlib import suppress
from copy import deepcopy
from dataclasses import FrozenInstanceError, asdict, fields, is_dataclass
from decimal import Decimal as D

import pytest

from riskguard.engine.facts import Budget, Freeze, Scope, Usage
from riskguard.engine.headroom import least_headroom
from riskguard.engine.limit_table import Limits
from riskguard.engine.usage import Meter
from riskguard.plugins.in_process import InProcess
from sibyl.core.amounts import exact
from tests.engine.cases import NOW, ago, ask_gate, finding


def test_a_message_has_every_digit():
    huge = "9" * 18
    limits = {"max_order_value": D(10) ** 40}
    found = finding("order_value", quantity=huge, price=f"{huge}.5", limits=limits)
    assert "worth 999,999,999,999,999,998,500,000,000,000,000,000.50 USD" in found.message


def test_exact_arithmetic_raises_when_nested_and_leaves_the_callers_context_as_it_was():
    before = decimal.getcontext()
    with pytest.raises(decimal.Inexact):
        exact(lambda: exact(D)(1) / 3)()
    assert decimal.getcontext() is before


def test_a_meter_counts_the_second_that_it_is_asked_about_even_if_the_clock_went_back():
    meter = Meter()
    for seconds in (2, 1.1, 1):
        meter.stamp(ago(seconds))
    assert meter.usage(NOW).orders_this_second == 0
    meter.stamp(NOW)
    counts = [meter.usage(ago(seconds)).orders_this_second for seconds in (0, 1, 2, 3, 0)]
    assert counts == [1, 2, 1, 0, 1]


def wipe(fact):
    """Try to empty everything that can be reached from a fact."""
    if isinstance(fact, list | tuple):
        for each in fact:
            wipe(each)
    with suppress(AttributeError):
        fact.clear()
    if is_dataclass(fact):
        for field in fields(fact):
            wipe(getattr(fact, field.name))
            with suppress(FrozenInstanceError):
                setattr(fact, field.name, None)


class Meddler:
    name, slot, strike = "meddler", 1, False

    def evaluate(self, case):
        wipe(case)


def test_a_plugin_cannot_change_what_later_checks_see():
    def new_case():
        freezes = [Freeze(Scope(), False, "Frozen", "a drill")]
        return ask_gate(rates={"BTC": D(1)}, caps=[Limits()], freezes=freezes).case

    case = new_case()
    assert InProcess(f"{__name__}:Meddler", set()).evaluate(case).result == "passed"
    assert case == new_case()


def test_a_plugin_can_copy_its_case_and_turn_it_into_plain_data():
    case = ask_gate(rates={"BTC": D(1)}).case
    assert (deepcopy(case), asdict(case)["rules"]["rates"]) == (case, {"BTC": 1})


@pytest.mark.parametrize(
    ("field", "tightest"), [("max_quantity", "10"), ("duplicate_window_seconds", "20")]
)
def test_the_least_headroom_goes_by_the_limits_own_direction(field, tightest):
    budgets = [Budget(str(value), Limits(**{field: value}), Usage()) for value in (15, 10, 20)]
    assert least_headroom(budgets, field).name == tightest
