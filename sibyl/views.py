from datetime import timedelta

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from sibyl.core import leases
from sibyl.core.models import Lease
from sibyl.core.responses import error_response

HEALTH_CHECK = "health check"


@never_cache
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        # Write, as a full disk can still be read. The lease keeps that to once a second.
        if leases.is_free(Lease.objects.filter(key=HEALTH_CHECK).first()):
            leases.claim(HEALTH_CHECK, timedelta(seconds=1))
    except DatabaseError:
        return error_response(503, "database_unavailable", "The database cannot be written to.")
    return JsonResponse({"status": "ok"})


def admin_sign_in(request: HttpRequest) -> HttpResponse:
    """The admin has no sign-in form of its own."""
    if request.user.is_authenticated:
        raise PermissionDenied
    return redirect_to_login(request.GET.get("next", "/admin/"))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return render(request, "problem.html", {"detail": "Your role does not allow this."}, status=403)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        return error_response(404, "not_found", "There is nothing at this address.")
    return render(request, "problem.html", {"detail": "There is no page here."}, status=404)
