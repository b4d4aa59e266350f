"""Filters that write a field's choices into the statement, instead of sending them as parameters.

Nearly all orders have ended, and most queries want the few that have not. PostgreSQL cannot see
that in a parameter, so its plan for a prepared statement may read every order.
"""

from typing import Any

from django.db.models import Model, lookups


class _WithConstants(lookups.Lookup):
    def process_rhs(self, compiler: Any, connection: Any) -> Any:
        statement, values = super().process_rhs(compiler, connection)
        choices = [choice for choice, _ in self.lhs.output_field.choices]
        if self.rhs_is_direct_value() and all(value in choices for value in values):
            return statement % tuple(f"'{value}'" for value in values), []
        return statement, values


class _Exact(_WithConstants, lookups.Exact):
    pass


class _In(_WithConstants, lookups.In):
    pass


def filter_by_constants(model: type[Model], *names: str) -> None:
    """Each field's choices must be plain words. Any other value stays a parameter."""
    for name in names:
        field: Any = model._meta.get_field(name)
        field.register_lookup(_Exact)
        field.register_lookup(_In)
