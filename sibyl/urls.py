from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from orders.admin import adjustments, home
from orders.bots import signal_endpoint
from orders.bots.binance import endpoint as binance
from riskguard.admin import pages as risk_office
from sibyl import metrics, views
from sibyl.api import api

urlpatterns = [
    # First, so that a program's order is not matched against every page's pattern.
    path("api/v1/", api.urls),
    path("binance/<connection_id>/<path:endpoint>", binance.serve),
    path("signals/<secret>", signal_endpoint.receive, name="signal"),
    path("", include("orders.pages.urls")),
    path("", include("sibyl.access.urls")),
    path("healthz", views.healthz),
    path("metrics", metrics.scrape),
    path("admin/login/", views.admin_sign_in),
    path(
        "admin/password_change/",
        admin.site.admin_view(RedirectView.as_view(pattern_name="password")),
    ),
    path("admin/", admin.site.admin_view(home.home), name="office"),
    path("admin/lift/<int:freeze_id>/", admin.site.admin_view(home.home), name="office-lift"),
    path("admin/queue/", admin.site.admin_view(home.queue), name="office-queue"),
    path("admin/record/", admin.site.admin_view(adjustments.record_entry), name="office-record"),
    path(
        "admin/explain/<int:break_id>/",
        admin.site.admin_view(adjustments.explain_break),
        name="office-explain",
    ),
    path("admin/checks/", admin.site.admin_view(risk_office.checks), name="office-checks"),
    path("admin/try/", admin.site.admin_view(risk_office.try_limits), name="office-try"),
    path("admin/", admin.site.urls),
]

handler403 = views.forbidden
handler404 = views.not_found
