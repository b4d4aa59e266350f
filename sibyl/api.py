"""The root of the REST API: exact JSON in and out, and one shape of error."""

import logging
from typing import Any

from csp.decorators import csp_update
from django.core.exceptions import SuspiciousOperation
from django.core.exceptions import ValidationError as ModelError
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.operation import Operation
from ninja.parser import Parser
from ninja.renderers import JSONRenderer

import orders.api.accounts
import orders.api.controls
import orders.api.events
import orders.api.ledger
import orders.api.limit_requests
import orders.api.orders
import orders.api.plans
import paper.api
import riskguard.api.endpoints
from sibyl.access.bearer import BearerToken
from sibyl.core.errors import Problem, TooMany, in_one_sentence
from sibyl.core.responses import error_response, token_required
from sibyl.core.schemas import ApiEncoder, describe_faults, parse_exactly

logger = logging.getLogger(__name__)


class ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return parse_exactly(request.body)


class ExactRenderer(JSONRenderer):
    encoder_class = ApiEncoder


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Leave out the module, which may move: generated clients name methods after this id."""
        return operation.view_func.__name__


api = Api(
    title="Sibyl",
    version="1",
    description="An error means that nothing was sent. A recorded outcome is a 200, and the "
    "order's `status` says which. After a timeout, repeat the same request: that is always safe.",
    auth=BearerToken(),
    parser=ExactParser(),
    renderer=ExactRenderer(),
    # Swagger's stylesheet embeds its icons as data: URLs.
    docs_decorator=csp_update({"img-src": ["data:"]}),
)
api.add_router("", orders.api.orders.router)
api.add_router("", orders.api.plans.router)
api.add_router("", orders.api.accounts.router)
api.add_router("", orders.api.ledger.router)
api.add_router("", orders.api.controls.router)
api.add_router("", orders.api.limit_requests.router)
api.add_router("", orders.api.events.router)
api.add_router("/risk", riskguard.api.endpoints.router)
api.add_router("/paper", paper.api.router)


@api.exception_handler(Problem)
def refused(request: HttpRequest, problem: Problem) -> HttpResponse:
    return error_response(problem.status, problem.code, problem.detail)


@api.exception_handler(TooMany)
def too_many(request: HttpRequest, problem: TooMany) -> HttpResponse:
    response = refused(request, problem)
    response["Retry-After"] = problem.retry_after_seconds
    return response


@api.exception_handler(AuthenticationError)
def unauthenticated(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return token_required()


@api.exception_handler(Http404)
def not_found(request: HttpRequest, error: Http404) -> HttpResponse:
    return error_response(404, "not_found", "There is nothing with this id.")


@api.exception_handler(HttpError)
def unparsable(request: HttpRequest, error: HttpError) -> HttpResponse:
    return error_response(422, "invalid_json", "The body must be JSON, with each field once.")


@api.exception_handler(ValidationError)
def invalid_input(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return error_response(422, "invalid_input", describe_faults(error.errors))


@api.exception_handler(ModelError)
def invalid_row(request: HttpRequest, error: ModelError) -> HttpResponse:
    return error_response(422, "invalid_input", in_one_sentence(error))


@api.exception_handler(SuspiciousOperation)
def too_much(request: HttpRequest, error: SuspiciousOperation) -> HttpResponse:
    return error_response(422, "invalid_input", "The request has too many parameters.")


@api.exception_handler(Exception)
def failed(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.error("%s %r failed", request.method, request.path, exc_info=error)
    return error_response(500, "server_error", "Sibyl failed. Repeating the request is safe.")
