"""Pages show times in the user's own zone: the one that they chose, or else their browser's."""

from functools import cache
from urllib.parse import unquote
from zoneinfo import available_timezones

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from sibyl.access.middleware import SESSIONLESS
from sibyl.access.pages import PageRequest, page
from sibyl.core.locks import write_lock
from sibyl.core.middleware import Handler

# A script on every page sets it.
COOKIE = "sibyl_zone"

zone_names = cache(available_timezones)


def use_own_time_zone(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith(SESSIONLESS):
            return get_response(request)
        name = getattr(request.user, "time_zone", "") or unquote(request.COOKIES.get(COOKIE, ""))
        with timezone.override(name if name and name in zone_names() else None):
            return get_response(request)

    return middleware


class ZoneForm(forms.Form):
    time_zone = forms.ChoiceField(
        required=False,
        choices=lambda: [("", "That of my browser"), *((z, z) for z in sorted(zone_names()))],
    )


@page
@require_http_methods(["GET", "POST"])
def choose(request: PageRequest) -> HttpResponse:
    user = request.user
    form = ZoneForm(request.POST or None, initial={"time_zone": user.time_zone})
    if not form.is_valid():
        status = 422 if form.errors else 200
        return render(request, "access/time_zone.html", {"form": form}, status=status)
    with write_lock():
        user.time_zone = form.cleaned_data["time_zone"]
        user.save(update_fields=["time_zone"])
    messages.info(request, "Your time zone is saved.")
    return redirect("time-zone")
