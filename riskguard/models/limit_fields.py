"""One model field for each limit in `LIMITS`."""

from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from riskguard.engine.limit_table import LIMITS, Limits, LimitSpec, Unit
from sibyl.core.fields import AmountField

NOT_NEGATIVE = MinValueValidator(0)
LARGEST = {Unit.ORDERS: 1_000_000_000, Unit.SECONDS: 24 * 60 * 60}


class LimitFields(models.Model):
    """`add_limit_fields` gives each subclass its columns."""

    class Meta:
        abstract = True

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in LIMITS})


def add_limit_fields(model: type[LimitFields], *, holds_defaults: bool) -> None:
    for name, spec in LIMITS.items():
        _field_for(spec, holds_defaults).contribute_to_class(model, name)


def _field_for(spec: LimitSpec, holds_defaults: bool) -> "models.Field[Any, Any]":
    if spec.unit is Unit.SWITCH:
        if holds_defaults:
            return models.BooleanField(default=spec.default, help_text=spec.help_text)
        return models.BooleanField(null=True, blank=True)
    options: dict[str, Any] = {"null": True, "blank": True, "help_text": spec.help_text}
    if holds_defaults and spec.default is not None:
        options["default"] = spec.default
    if spec.unit in LARGEST:
        largest = MaxValueValidator(LARGEST[spec.unit])
        return models.PositiveIntegerField(validators=[largest], **options)
    return AmountField(validators=[NOT_NEGATIVE], **options)
