"""A new page or admin action that accepts a post needs a double click in a browser."""

import re
from uuid import uuid4

from django.contrib import admin
from django.urls import get_resolver

from orders.pages.accounts import ACTIONS
from tests.browser.test_double_clicks import DOUBLE_CLICKED

FOR_PROGRAMS = ("api/", "binance/", "signals/")
NO_FORM = "It only reads, and no form posts to it."
EXEMPT = {
    "office-queue": NO_FORM,
    "office-checks": NO_FORM,
    "admin:audit-export": NO_FORM,
    "admin:login": "It redirects to the sign-in page.",
    "admin/login/": "It redirects to the sign-in page.",
    "admin/password_change/": "It redirects to the password page.",
    "admin:riskguard_assignment_add": "Every account has a profile already, so it saves nothing.",
}


def views(patterns, route="", namespace=""):
    for each in patterns:
        whole = route + str(each.pattern)
        if hasattr(each, "url_patterns"):
            inner = f"{each.namespace}:" if each.namespace else namespace
            yield from views(each.url_patterns, whole, inner)
        else:
            yield namespace + each.name if each.name else whole, whole, each.callback


def accepts_a_post(browser, route):
    """A view that limits its methods lists them when it refuses one."""
    path = re.sub(r"<.*?>", lambda part: str(uuid4()) if "uuid:" in part[0] else "1", route)
    response = browser.trace(f"/{path}")
    return response.status_code != 405 or "POST" in response["Allow"]


def pages_that_accept_a_post(browser):
    for name, route, view in views(get_resolver().url_patterns):
        is_djangos = hasattr(view, "admin_site") or hasattr(view, "model_admin")
        if is_djangos or name.endswith("_act") or route.startswith(FOR_PROGRAMS):
            continue
        if name == "account-change":
            yield from (f"{name}/{action}" for action in ACTIONS)
        elif route.startswith("admin/") or accepts_a_post(browser, route):
            yield name


def admin_forms(request):
    for model, pages in admin.site._registry.items():
        prefix = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        for verb in ("add", "change", "delete"):
            if getattr(pages, f"has_{verb}_permission")(request):
                yield f"{prefix}_{verb}"
        yield from (f"{prefix}_changelist/{name}" for name in pages.get_actions(request))
        yield from (f"{prefix}_act/{each.name}" for each in getattr(pages, "row_actions", ()))


def test_whatever_accepts_a_post_is_double_clicked_or_exempt(desk_for, signed_in):
    browser = signed_in(desk_for("root", "trader", "officer", superuser=True))
    request = browser.get("/admin/").wsgi_request

    accepting = {*pages_that_accept_a_post(browser), *admin_forms(request)}

    assert accepting - DOUBLE_CLICKED == set(EXEMPT)
