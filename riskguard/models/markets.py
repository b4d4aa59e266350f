from django.db import models


class MarketList(models.Model):
    """The markets that a venue last listed, so that checking a scope never waits for a venue."""

    venue = models.CharField(primary_key=True, max_length=40)
    symbols = models.JSONField(default=list)
    # None until they are first read, and for Demo, whose markets never change.
    read_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"The markets of {self.venue}"
