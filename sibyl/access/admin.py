from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.http import HttpRequest
from django_otp.plugins.otp_totp.models import TOTPDevice

from sibyl.access import audit_admin  # noqa: F401 (importing it registers its pages)
from sibyl.access.backoffice import AdminAction, RecordAdmin, actor
from sibyl.access.locking_admin import LockingAdmin
from sibyl.access.models import Token, User
from sibyl.access.tokens import revoke_token
from sibyl.access.users import other_officers, record_user_change, require_superuser
from sibyl.core.audit import record_change, stored_values

admin.site.site_header = admin.site.site_title = "Sibyl risk office"
admin.site.index_title = "Today"
admin.site.index_template = "admin/home.html"
admin.site.enable_nav_sidebar = False
admin.site.unregister(Group)
# Its admin page would let a superuser remove anyone's second factor, unaudited.
admin.site.unregister(TOTPDevice)

HELP = {
    "is_active": {
        "help_text": "Making a user inactive ends their sessions and revokes their tokens."
    },
    "is_superuser": {"help_text": "May invite users, reset their sign-in and change their roles."},
}


@admin.register(User)
class UserAdmin(LockingAdmin[User]):
    """For superusers, who invite people under Security."""

    list_display = [
        "username",
        "is_trader",
        "is_officer",
        "is_superuser",
        "is_active",
        "last_login",
    ]
    fields = [
        "username",
        "is_active",
        "is_trader",
        "is_officer",
        "is_superuser",
        "groups",
        "last_login",
    ]
    search_fields = ["username"]
    filter_horizontal = ["groups"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        require_superuser(actor(request))
        form.before = stored_values(obj)
        obj.save()

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        # Groups are saved after the user, so the change is recorded here.
        super().save_related(request, form, formsets, change)
        record_user_change(form.instance, actor=actor(request), before=form.before)

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return super().formfield_for_dbfield(
            db_field, request, **kwargs | HELP.get(db_field.name, {})
        )

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        fields = ["username", "last_login"]
        if obj == request.user:
            # Only another superuser can remove one, so that one always remains.
            fields += ["is_active", "is_superuser"]
            # Changing one's own groups would be a way to loosen one's own limits.
            if other_officers(actor(request)).exists():
                fields.append("groups")
        return fields


@admin.register(Group)
class GroupAdmin(LockingAdmin[Group]):
    actions = None
    fields = ["name"]

    def save_model(self, request: HttpRequest, obj: Group, form: Any, change: bool) -> None:
        before = stored_values(obj)
        obj.save()
        record_change("group_changed", obj, actor=request.user, before=before)

    def delete_model(self, request: HttpRequest, obj: Group) -> None:
        before = stored_values(obj)
        Group.objects.filter(pk=obj.pk).delete()
        record_change("group_changed", obj, actor=request.user, before=before)


def _revoke(officer: User, token: Token, answer: str) -> str:
    revoke_token(token, actor=officer)
    return "The token no longer works."


@admin.register(Token)
class TokenAdmin(RecordAdmin[Token]):
    list_display = ["id", "user", "name", "scopes", "expires_at", "last_used_at", "revoked_at"]
    details = ["issued_by", "created_at"]
    row_actions = [
        AdminAction("revoke", "Revoke", _revoke, applies=lambda token: token.revoked_at is None)
    ]
