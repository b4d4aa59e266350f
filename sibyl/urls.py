from django.contrib import admin
from django.urls import include, path

from sibyl import views
from sibyl.api import api

urlpatterns = [
    path("", include("orders.pages.urls")),
    path("", include("sibyl.access.urls")),
    path("healthz", views.healthz),
    path("api/v1/", api.urls),
    path("admin/login/", views.admin_sign_in),
    path("admin/", admin.site.urls),
]

handler403 = views.forbidden
handler404 = views.not_found
