"""Model and form fields for amounts and markets."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import ValidationError
from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.functions import Cast

from sibyl.core.amounts import parse_typed_amount, plain, positive
from sibyl.core.symbols import parse_symbol

T = TypeVar("T")
_Set = TypeVar("_Set", contravariant=True)
_Get = TypeVar("_Get", covariant=True)


def validated(parse: Callable[[Any], T], value: object) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise ValidationError(str(error)) from None


def validate_positive(amount: Decimal) -> None:
    validated(positive, amount)


class TypedAmountField(forms.Field):
    widget = forms.TextInput(attrs={"inputmode": "decimal", "autocomplete": "off"})

    def to_python(self, value: Any) -> Decimal | None:
        text = "" if value is None else str(value).strip()
        return validated(parse_typed_amount, text) if text else None

    def prepare_value(self, value: Any) -> Any:
        return plain(value) if isinstance(value, Decimal) else value


class TypedSymbolField(forms.CharField):
    def __init__(self, *, parse: Callable[[str], str] = parse_symbol, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._parse = parse

    def to_python(self, value: Any) -> str:
        text = super().to_python(value)
        return validated(self._parse, text) if text else ""


class AmountField(models.Field[_Set, _Get]):
    """A Decimal that keeps every digit, which DecimalField does not on SQLite.

    There it is text, so add and compare amounts in Python, never in SQL.
    """

    _pyi_private_set_type: Decimal
    _pyi_private_get_type: Decimal
    _pyi_lookup_exact_type: Decimal
    empty_strings_allowed = False

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "text" if connection.vendor == "sqlite" else "numeric"

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Decimal | None:
        return self.to_python(value)

    def to_python(self, value: Any) -> Decimal | None:
        if isinstance(value, float):
            raise TypeError("An amount is never a float.")
        return None if value is None else Decimal(value)

    def get_prep_value(self, value: Any) -> str | None:
        amount = self.to_python(value)
        return None if amount is None else plain(amount)

    def formfield(self, *args: Any, **kwargs: Any) -> forms.Field | None:
        return super().formfield(**{"form_class": TypedAmountField, **kwargs})


def roughly(field: str) -> Cast:
    """Cast an amount to a float for SQL. Use only in check constraints, as a second safeguard."""
    return Cast(field, models.FloatField())
