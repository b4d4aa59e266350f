from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from sibyl.core.responses import error_response

Handler = Callable[[HttpRequest], HttpResponse]


def limit_body(get_response: Handler) -> Handler:
    """Refuse an oversized body before anything reads it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        length = request.META.get("CONTENT_LENGTH")
        if length and int(length) > limit:
            detail = f"A request body may be {limit // 1024} KB at most."
            return error_response(413, "body_too_large", detail)
        # Django would read a chunked body as an empty one.
        if not length and "HTTP_TRANSFER_ENCODING" in request.META:
            return error_response(411, "length_required", "Send the body with a Content-Length.")
        return get_response(request)

    return middleware


def refuse_nul(get_response: Handler) -> Handler:
    """Refuse a URL that contains NUL, on which PostgreSQL fails even in a lookup."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return error_response(422, "invalid_input", "An address cannot hold a NUL character.")
        return get_response(request)

    return middleware


def api_errors_as_json(get_response: Handler) -> Handler:
    """Replace ninja's plain-text 405 response with the API's JSON error."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.status_code != 405 or not request.path.startswith("/api/"):
            return response
        replaced = error_response(405, "wrong_method", f"This takes {response['Allow']}.")
        replaced["Allow"] = response["Allow"]
        return replaced

    return middleware
