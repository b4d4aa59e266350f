from django.contrib.auth import views
from django.urls import path, reverse_lazy

from sibyl.access import second_factor_pages, token_pages

urlpatterns = [
    path(
        "sign-in/",
        views.LoginView.as_view(template_name="access/sign_in.html"),
        name="sign-in",
    ),
    path("sign-out/", views.LogoutView.as_view(), name="sign-out"),
    path(
        "welcome/<uidb64>/<token>/",
        views.PasswordResetConfirmView.as_view(
            template_name="access/set_password.html",
            post_reset_login=True,
            post_reset_login_backend="django.contrib.auth.backends.ModelBackend",
            success_url=reverse_lazy("ticket"),
        ),
        name="set-password",
    ),
    path("sign-in/code/", second_factor_pages.ask, name="ask-code"),
    path("security/", second_factor_pages.overview, name="security"),
    path("security/enrol/", second_factor_pages.enrol, name="enrol"),
    path("security/tokens/", token_pages.tokens, name="tokens"),
    path("security/tokens/<int:token_id>/revoke/", token_pages.revoke, name="revoke-token"),
]
