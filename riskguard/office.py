"""Admin pages that belong to no one model."""

from django.http import HttpRequest, HttpResponse

from riskguard import plugins, trial
from riskguard.forms import TrialForm
from riskguard.models import Decision, Profile
from sibyl.access.backoffice import admin_page, officer_of
from sibyl.core.errors import Problem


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
    form = TrialForm(request.POST or None, instance=profile)
    result = None
    if form.is_valid():
        try:
            result = trial.try_limits(form.instance, form.cleaned_data["days"])
        except Problem as problem:
            form.add_error(problem.field, problem.detail)
    context = {"profiles": profiles, "profile": profile, "form": form, "trial": result}
    return admin_page(request, "admin/try_limits.html", "Try these limits", **context)
