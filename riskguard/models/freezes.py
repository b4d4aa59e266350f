from django.db import models
from django.utils import timezone

from riskguard.models.scoped import Scoped, scope_columns
from sibyl.access.models import Account, Mode


class Level(models.TextChoices):
    HALT = "halt", "Halt: no new orders"
    REDUCE_ONLY = "reduce_only", "Reduce only: exits still pass"


class Freeze(Scoped):
    """A block on new orders. An empty scope covers everyone. Lifted ones are kept as records."""

    mode = models.CharField(
        max_length=5, choices=Mode, blank=True, help_text="Empty covers live, test and paper."
    )
    level = models.CharField(max_length=12, choices=Level, default=Level.HALT)
    reason = models.CharField(max_length=500)
    author = models.CharField(max_length=150)
    # Imposed by the gate, at a trader's third strike.
    is_automatic = models.BooleanField("automatic", default=False, editable=False)
    created_at = models.DateTimeField(default=timezone.now)
    lifted_at = models.DateTimeField(null=True, blank=True, db_index=True)
    lifted_by = models.CharField(max_length=150, blank=True)
    lift_reason = models.CharField(max_length=500, blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                "level",
                "mode",
                "is_automatic",
                *scope_columns(),
                condition=models.Q(lifted_at=None),
                name="one_freeze_per_scope_and_level",
            )
        ]

    def __str__(self) -> str:
        return self._in_words(self.level, "exits")

    def level_on(self, account: Account) -> str:
        """Return the level that applies on this account.

        A gate-only account has no exits, so an automatic freeze is a full halt there.
        """
        return Level.HALT if self.is_automatic and account.is_gate_only else self.level

    def describe_on(self, account: Account) -> str:
        return self._in_words(self.level_on(account), "sells" if account.is_gate_only else "exits")

    def _in_words(self, level: str, spared: str) -> str:
        what = f"{self.mode} trading".strip().capitalize()
        but = "" if level == Level.HALT else f", except for {spared}"
        return f"{what} is frozen for {self.trader or 'everyone'}{self.where}{but}"
