"""Long polls and event streams, once their views have returned."""

import asyncio
from collections import Counter
from collections.abc import Callable

from django.http import HttpResponse

from sibyl.core.waiting import EVENT_STREAM, Waiter
from sibyl.server.hub import Hub
from sibyl.server.messages import (
    Message,
    Receive,
    Send,
    as_messages,
    body_message,
    busy,
    until_disconnected,
)

MAX_FOR_A_USER = 256


class OpenResponses:
    def __init__(self, most: int, is_stopping: Callable[[], bool]) -> None:
        """`most` leaves connections for other requests. One user may have up to half of them."""
        self._hub, self._most = Hub(is_stopping), most
        self._by_user: Counter[int] = Counter()

    async def finish(
        self, response: HttpResponse, waiter: Waiter, receive: Receive, send: Send
    ) -> list[Message]:
        """Serve the response until it ends or its client leaves. Return what is left to send."""
        most_for_a_user = min(MAX_FOR_A_USER, self._most // 2)
        if self._by_user.total() >= self._most or self._by_user[waiter.user_id] >= most_for_a_user:
            return busy("Too many requests are waiting for events.")
        del response["Content-Length"]
        is_stream = response["Content-Type"] == EVENT_STREAM
        serving = asyncio.create_task(
            self._stream(response, waiter, send) if is_stream else self._answer(response, waiter)
        )
        leaving = asyncio.create_task(until_disconnected(receive))
        self._by_user[waiter.user_id] += 1
        try:
            await asyncio.wait([serving, leaving], return_when=asyncio.FIRST_COMPLETED)
            return serving.result() if serving.done() else []
        finally:
            self._by_user[waiter.user_id] -= 1
            serving.cancel()
            leaving.cancel()

    async def _answer(self, response: HttpResponse, waiter: Waiter) -> list[Message]:
        answer = await self._hub.next_part(waiter)
        assert isinstance(answer, HttpResponse)
        # The first response has the middleware's headers.
        response.status_code, response.content = answer.status_code, answer.content
        for name, value in answer.items():
            response[name] = value
        return as_messages(response)

    async def _stream(self, response: HttpResponse, waiter: Waiter, send: Send) -> list[Message]:
        part: bytes | HttpResponse = response.content
        try:
            await send(as_messages(response)[0])
            while isinstance(part, bytes):
                await send(body_message(part, more=True))
                part = await self._hub.next_part(waiter)
        except (TimeoutError, RuntimeError):  # The client stalled, or has left.
            return []
        return [body_message(part.content if part.status_code == 200 else b"")]
