from django.db import models

from sibyl.access.models import User
from sibyl.core.symbols import MAX_SYMBOL_LENGTH


class Favourite(models.Model):
    """A market that a trader has starred. It shows on each of their accounts that lists it."""

    trader = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    symbol = models.CharField("market", max_length=MAX_SYMBOL_LENGTH)

    class Meta:
        ordering = ["symbol"]
        constraints = [
            models.UniqueConstraint(fields=["trader", "symbol"], name="each_favourite_once")
        ]

    def __str__(self) -> str:
        return self.symbol
