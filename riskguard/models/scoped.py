from typing import Any

from django.db import models
from django.db.models import Value
from django.db.models.functions import Coalesce

from sibyl.access.models import Account, User
from sibyl.core.symbols import MAX_SYMBOL_LENGTH, names_market

SYMBOL_HELP = "Such as BTC/USDT, or BTC for every market that has it as base or quote."


class Scoped(models.Model):
    """A row that may name a trader, an account, and a market or an asset."""

    trader = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    account = models.ForeignKey(Account, models.PROTECT, null=True, blank=True, related_name="+")
    symbol = models.CharField(
        "market or asset",
        max_length=MAX_SYMBOL_LENGTH,
        blank=True,
        help_text=SYMBOL_HELP,
    )
    # Set on save: whether a venue in the scope lists an asset named `symbol`.
    is_asset = models.BooleanField(default=False, editable=False)

    class Meta:
        abstract = True

    def covers_market(self, symbol: str) -> bool:
        return not self.symbol or names_market(self.symbol, symbol, self.is_asset)

    @property
    def where(self) -> str:
        return place_in_words(self.symbol, self.account_id)


def place_in_words(symbol: str | None, account_id: str | None) -> str:
    """Such as " in BTC/USDT on demo"."""
    return (f" in {symbol}" if symbol else "") + (f" on {account_id}" if account_id else "")


def scope_columns() -> list[Any]:
    """Return the scope's columns for a unique constraint, coalesced because NULLs never clash."""
    return [
        Coalesce("trader", Value(0), output_field=models.BigIntegerField()),
        Coalesce("account", Value(""), output_field=models.CharField()),
        models.F("symbol"),
    ]
