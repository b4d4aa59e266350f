from django.contrib.auth import views
from django.urls import path, reverse_lazy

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
            success_url=reverse_lazy("ticket"),
        ),
        name="set-password",
    ),
]
