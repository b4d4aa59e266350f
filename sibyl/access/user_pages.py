"""The superusers' pages for inviting users and resetting their sign-in."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from sibyl.access import users
from sibyl.access.lockouts import stored_name
from sibyl.access.models import SecondFactor, User
from sibyl.access.pages import PageRequest, page
from sibyl.access.repeated_forms import shows_secret
from sibyl.core.errors import Problem
from sibyl.core.forms import show_problem

ROLES = {"trader": "Trader", "officer": "Risk officer", "superuser": "Superuser: manages users"}


class InviteForm(forms.Form):
    name = forms.CharField(
        label="Username",
        max_length=150,
        widget=forms.TextInput(
            {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}
        ),
    )
    roles = forms.MultipleChoiceField(
        choices=ROLES,
        initial=["trader"],
        widget=forms.CheckboxSelectMultiple({"class": "ticks"}),
        error_messages={"required": "Choose at least one role."},
    )

    def clean_name(self) -> str:
        name = stored_name(self.cleaned_data["name"])
        User._meta.get_field("username").run_validators(name)
        return name


@page
@require_http_methods(["GET", "POST"])
def index(request: PageRequest) -> HttpResponse:
    superuser, form = users.require_superuser(request.user), InviteForm(request.POST or None)
    if form.is_valid():
        try:
            return _show_link(request, users.invite_user(superuser=superuser, **form.cleaned_data))
        except Problem as problem:
            show_problem(form, problem)
    context = {"form": form, "people": _people().order_by("-is_active", "username")}
    return render(request, "access/users.html", context, status=422 if form.errors else 200)


@page
@require_http_methods(["GET", "POST"])
def detail(request: PageRequest, user_id: int) -> HttpResponse:
    superuser = users.require_superuser(request.user)
    person = get_object_or_404(_people(), pk=user_id)
    if request.method == "GET":
        tokens = sum(token.works for token in person.tokens.all())
        return render(request, "access/user.html", {"person": person, "tokens": tokens})
    try:
        match request.POST.get("reset"):
            case "password":
                users.reset_password(user=person, superuser=superuser)
                return _show_link(request, person)
            case "second-factor":
                users.reset_second_factor(user=person, superuser=superuser)
                messages.info(request, f"{person} is signed out, and has no second factor now.")
            case "lockout":
                users.unlock(user=person, superuser=superuser)
                messages.info(request, f"{person} is not locked out.")
    except Problem as problem:
        messages.error(request, problem.detail)
    return redirect("user", person.pk)


def _people() -> QuerySet[User]:
    has_one = Exists(SecondFactor.objects.filter(user=OuterRef("pk")))
    return User.objects.annotate(has_second_factor=has_one)


def _show_link(request: PageRequest, person: User) -> HttpResponse:
    path = users.password_path(person)
    link = settings.SIBYL_URL + path if settings.SIBYL_URL else request.build_absolute_uri(path)
    context = {"person": person, "link": link}
    return shows_secret(render(request, "access/password_link.html", context))
