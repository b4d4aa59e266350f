"""The one shape of an error in JSON."""

from django.http import HttpResponse, JsonResponse


def error_response(status: int, code: str, detail: str) -> HttpResponse:
    return JsonResponse({"code": code, "detail": detail}, status=status)


def token_required() -> HttpResponse:
    response = error_response(401, "unauthenticated", "Send a valid token: Authorization: Bearer …")
    response["WWW-Authenticate"] = "Bearer"
    return response
