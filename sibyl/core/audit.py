from typing import Any

from django.db.models import Model
from django.forms.models import model_to_dict

from sibyl.core.models import AuditEvent


def stored_values(instance: Model) -> dict[str, Any]:
    """The editable fields as the database has them now; empty for a row that is not there."""
    stored = type(instance)._default_manager.filter(pk=instance.pk).first()
    if stored is None:
        return {}
    return {
        name: [str(item) for item in value] if isinstance(value, list) else value
        for name, value in model_to_dict(stored, exclude=["password"]).items()
    }


def record_change(
    kind: str, instance: Model, *, actor: object, before: dict[str, Any], reason: str = ""
) -> None:
    """Keep who changed a row, when, why, and its values before and after."""
    after = stored_values(instance)
    if after != before:
        AuditEvent.objects.create(
            kind=kind,
            actor=str(actor),
            subject=str(instance),
            reason=reason,
            before=before,
            after=after,
        )
