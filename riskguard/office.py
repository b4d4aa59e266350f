"""Admin pages that belong to no one model."""

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from riskguard import plugins, trial
from riskguard.forms import TrialForm
from riskguard.models import Decision, Profile
from sibyl.access.backoffice import officer_of
from sibyl.core.errors import Problem


def checks(request: HttpRequest) -> HttpResponse:
    officer_of(request)
    loaded = {plugin.name: (plugin, plugin.health()) for plugin in plugins.loaded()}
    chain = [(check, *loaded.get(check.name, (None, None))) for check in plugins.chain()]
    context = {"title": "The checks, as they run", "chain": chain}
    return render(request, "admin/checks.html", admin.site.each_context(request) | context)


def try_limits(request: HttpRequest) -> HttpResponse:
    officer_of(request)
    profiles = Profile.objects.order_by("name")
    last_used = Decision.objects.order_by("-at").values_list("profile", flat=True).first()
    profile = profiles.filter(pk=request.GET.get("profile", last_used)).first() or profiles[0]
    form = TrialForm(request.POST or None, instance=profile)
    context = {"title": "Try these limits", "profiles": profiles, "profile": profile, "form": form}
    if form.is_valid():
        try:
            context["trial"] = trial.try_limits(form.instance, form.cleaned_data["days"])
        except Problem as problem:
            form.add_error(problem.field, problem.detail)
    return render(request, "admin/try_limits.html", admin.site.each_context(request) | context)
