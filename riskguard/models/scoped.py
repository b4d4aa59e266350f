from typing import Any

from django.db import models
from django.db.models import Value
from django.db.models.functions import Coalesce

from sibyl.access.models import Account, User
from sibyl.core.symbols import MAX_SYMBOL_LENGTH


class Scoped(models.Model):
    """A row that may name a trader, an account and a market."""

    trader = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    account = models.ForeignKey(Account, models.PROTECT, null=True, blank=True, related_name="+")
    symbol = models.CharField(
        "market", max_length=MAX_SYMBOL_LENGTH, blank=True, help_text="Such as BTC/USDT."
    )

    class Meta:
        abstract = True

    @property
    def where(self) -> str:
        """Such as " in BTC/USDT on demo"."""
        market = f" in {self.symbol}" if self.symbol else ""
        return market + (f" on {self.account_id}" if self.account_id else "")


def scope_columns() -> list[Any]:
    """For a unique constraint, in which NULLs would all differ from each other."""
    return [
        Coalesce("trader", Value(0), output_field=models.BigIntegerField()),
        Coalesce("account", Value(""), output_field=models.CharField()),
        models.F("symbol"),
    ]
