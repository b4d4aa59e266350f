"""ASGI's messages."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from django.http import HttpResponse

from sibyl.core.responses import error_response

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


def busy(why: str) -> list[Message]:
    response = error_response(503, "server_busy", f"{why} Try again shortly.")
    response["Retry-After"] = 1
    return as_messages(response)


def as_messages(response: HttpResponse) -> list[Message]:
    return [start_message(response.status_code, response.items()), body_message(response.content)]


def start_message(status: int, headers: Iterable[tuple[str, str]]) -> Message:
    encoded = [(name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers]
    return {"type": "http.response.start", "status": status, "headers": encoded}


def body_message(body: bytes, *, more: bool = False) -> Message:
    return {"type": "http.response.body", "body": body, "more_body": more}


async def until_disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
