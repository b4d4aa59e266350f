from django.db import models
from django.utils import timezone

from riskguard.models.scoped import Scoped, scope_columns
from sibyl.access.models import Mode


class Level(models.TextChoices):
    HALT = "halt", "Halt: no new orders"
    REDUCE_ONLY = "reduce_only", "Reduce only: sells still pass"


class Freeze(Scoped):
    """One that names nothing covers everyone. A lifted one stays, as a record."""

    mode = models.CharField(
        max_length=5, choices=Mode, blank=True, help_text="Empty covers live, test and paper."
    )
    level = models.CharField(max_length=12, choices=Level, default=Level.HALT)
    reason = models.CharField(max_length=500)
    author = models.CharField(max_length=150)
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
                *scope_columns(),
                condition=models.Q(lifted_at=None),
                name="one_freeze_per_scope_and_level",
            )
        ]

    def __str__(self) -> str:
        what = "Trading" if self.level == Level.HALT else "Buying"
        what = f"{self.mode} {what}".strip().capitalize()
        return f"{what} is frozen for {self.trader or 'everyone'}{self.where}"
