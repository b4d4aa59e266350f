"""Admin pages that belong to no one model."""

from datetime import timedelta

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from riskguard import plugins
from riskguard.admin.forms import MAX_DAYS_TRIED, TrialForm
from riskguard.models import Decision, Limit, Profile
from riskguard.replay import decisions
from sibyl.access.backoffice import admin_page, admin_url, officer_of
from sibyl.core.errors import Problem
from sibyl.core.forms import show_problem


def checks(request: HttpRequest) -> HttpResponse:
    officer_of(request)
    loaded = {plugin.name: (plugin, plugin.health()) for plugin in plugins.loaded()}
    chain = [(check, *loaded.get(check.name, (None, None))) for check in plugins.chain()]
    return admin_page(request, "admin/checks.html", "The checks, as they run", chain=chain)


def try_limits(request: HttpRequest) -> HttpResponse:
    officer_of(request)
    profiles = Profile.objects.order_by("name")
    last_used = Decision.objects.order_by("-at").values_list("profile", flat=True).first()
    profile = profiles.filter(pk=request.GET.get("profile", last_used)).first() or profiles[0]
    rows = list(profile.rows.select_related("trader", "group"))
    chosen = request.GET.get("row")
    row = next((row for row in rows if str(row.pk) == chosen), None)
    if chosen and row is None:
        messages.error(request, "That row has been removed. These are the profile's defaults.")
        return redirect(trial_url(profile))
    target = row or profile
    form = TrialForm(request.POST or None, target)
    result = None
    if form.is_valid():
        try:
            result = decisions.try_limits(target, form.values, form.cleaned_data["days"])
        except Problem as problem:
            show_problem(form, problem)
    # Hide rows that expired before the longest replay period: they would cover no order.
    since = timezone.now() - timedelta(days=MAX_DAYS_TRIED)
    context = {
        "profiles": profiles,
        "profile": profile,
        "rows": [r for r in rows if r == row or r.expires_at is None or r.expires_at > since],
        "row": row,
        "form": form,
        "trial": result,
        "trial_url": trial_url(target),
        "edit_url": admin_url(target),
    }
    return admin_page(request, "admin/try_limits.html", "Try these limits", **context)


def trial_url(target: Profile | Limit) -> str:
    if isinstance(target, Limit):
        return reverse("office-try", query={"profile": target.profile_id, "row": target.pk})
    return reverse("office-try", query={"profile": target.pk})
