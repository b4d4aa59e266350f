from django.contrib.auth import views
from django.urls import path

from sibyl.access import password_pages, second_factor_pages, time_zones, token_pages, user_pages

urlpatterns = [
    path(
        "sign-in/",
        views.LoginView.as_view(template_name="access/sign_in.html"),
        name="sign-in",
    ),
    path("sign-out/", views.LogoutView.as_view(), name="sign-out"),
    path("welcome/<uidb64>/<token>/", password_pages.SetPassword.as_view(), name="set-password"),
    path("sign-in/code/", second_factor_pages.ask, name="ask-code"),
    path("security/", second_factor_pages.overview, name="security"),
    path("security/enrol/", second_factor_pages.enrol, name="enrol"),
    path("security/password/", password_pages.change, name="password"),
    path("security/time-zone/", time_zones.choose, name="time-zone"),
    path("security/users/", user_pages.index, name="users"),
    path("security/users/<int:user_id>/", user_pages.detail, name="user"),
    path("security/tokens/", token_pages.tokens, name="tokens"),
    path("security/tokens/<int:token_id>/revoke/", token_pages.revoke, name="revoke-token"),
]
