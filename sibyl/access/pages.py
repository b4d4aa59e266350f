"""What every signed-in page shares."""

from collections.abc import Callable
from functools import wraps
from pathlib import PurePosixPath
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import is_valid_path
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRefresh
from django_htmx.middleware import HtmxDetails

from sibyl.access.models import User
from sibyl.core.errors import Problem


class PageRequest(HttpRequest):
    user: User
    htmx: HtmxDetails
    owes_second_factor: bool


def page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Require a sign-in, keep the page out of caches, and show any refusal as a page."""

    @never_cache
    @wraps(view)
    def guarded(request: PageRequest, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            # Reload the page: a redirect would make HTMX swap the sign-in form into a table.
            if request.htmx:
                return HttpResponseClientRefresh()
            return redirect_to_login(request.get_full_path())
        try:
            response = view(request, **kwargs)
        except Problem as problem:
            context = {"detail": problem.detail}
            return render(request, "problem.html", context, status=problem.status)
        if response.status_code == 405 and request.method == "GET":
            # A reload or a new sign-in has led to the address of a button.
            return redirect(_page_above(request.path))
        return response

    return guarded


def is_in_panel(request: HttpRequest) -> bool:
    """Whether the trading screen asks for this page, to show it in place of the ticket."""
    return request.headers.get("HX-Target") == "panel"


def layout(request: HttpRequest) -> dict[str, Any]:
    """A context processor, for the pages that can also open in the trading screen's panel."""
    in_panel = is_in_panel(request)
    return {"in_panel": in_panel, "layout": "panel.html" if in_panel else "base.html"}


def _page_above(path: str) -> str:
    parents = (f"{str(parent).rstrip('/')}/" for parent in PurePosixPath(path).parents)
    return next(filter(is_valid_path, parents))
