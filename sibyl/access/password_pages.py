"""Setting a password through a link, and changing one's own."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import authenticate, update_session_auth_hash, views
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from sibyl.access.lockouts import clear_lockout
from sibyl.access.models import User
from sibyl.access.pages import PageRequest, page
from sibyl.core.errors import Conflict
from sibyl.core.locks import write_lock


class LinkPasswordForm(SetPasswordForm):  # type: ignore[type-arg]
    def save(self, commit: bool = True) -> User:
        linked_hash = self.user.password
        user: User = super().save(commit=False)
        with write_lock():
            _save_password(user, unless_changed_from=linked_hash)
        return user


def _save_password(user: User, *, unless_changed_from: str) -> None:
    """Hashing is slow, and a reset or a change of role in the meantime must stay in force."""
    if not User.objects.filter(pk=user.pk, password=unless_changed_from, is_active=True).exists():
        raise Conflict("changed", "Your password was changed or reset in the meantime.")
    user.save(update_fields=["password"])


class SetPassword(views.PasswordResetConfirmView):
    form_class = LinkPasswordForm
    template_name = "access/set_password.html"
    post_reset_login = True
    post_reset_login_backend = "django.contrib.auth.backends.ModelBackend"
    success_url = reverse_lazy("ticket")

    def get_user(self, uidb64: str) -> Any:
        user = super().get_user(uidb64)
        return user if user and user.is_active else None

    def form_valid(self, form: Any) -> HttpResponse:
        try:
            return super().form_valid(form)
        except Conflict:
            return redirect(self.request.path)  # That page now says that the link has ended.


class ChangePasswordForm(PasswordChangeForm):
    def __init__(self, request: PageRequest) -> None:
        super().__init__(request.user, request.POST or None)
        self.request = request
        self.fields["old_password"].label = "Current password"

    def clean_old_password(self) -> str:
        """Check it as a sign-in does, so that guesses count towards a lockout."""
        typed: str = self.cleaned_data["old_password"]
        user = authenticate(self.request, username=self.user.username, password=typed)
        if user is None:
            raise forms.ValidationError("That is not your current password.")
        self.checked_hash = user.password
        return typed


@sensitive_post_parameters()
@page
@require_http_methods(["GET", "POST"])
def change(request: PageRequest) -> HttpResponse:
    form = ChangePasswordForm(request)
    if not form.is_valid():
        status = 422 if form.errors else 200
        return render(request, "access/password.html", {"form": form}, status=status)
    # Hash it before taking the lock, which orders wait for.
    user = form.save(commit=False)
    with write_lock():
        _save_password(user, unless_changed_from=form.checked_hash)
        clear_lockout(user, actor=user)
    update_session_auth_hash(request, user)
    messages.info(request, "Your password is changed, and your other sessions have ended.")
    return redirect("password")
