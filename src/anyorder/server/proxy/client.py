"""One client's request, and the way back to it."""

from collections.abc import AsyncIterator

import anyio
import httpx
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from anyorder.server.bodies import Rejected
from anyorder.server.proxy.errors import error_body, error_headers
from anyorder.server.proxy.headers import RawHeaders, end_to_end


class Client:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self._receive, self._send = scope, receive, send
        self.headers = Headers(scope=scope)
        self.held = 0  # bytes of its body in memory
        self._body_ended = anyio.Event()
        self._relayed: httpx.Headers | None = None  # of the reply that it has begun to get

    async def body(self) -> AsyncIterator[bytes]:
        async for chunk in Request(self.scope, self._receive).stream():
            yield chunk
        self._body_ended.set()

    async def cancel_when_gone(self, work: anyio.CancelScope) -> None:
        """After its body, all that a request can still receive is that its client has left."""
        await self._body_ended.wait()
        await self._receive()
        work.cancel()

    async def _start(self, status: int, headers: RawHeaders) -> None:
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def _write(self, chunk: bytes, *, last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": not last})

    async def reply(self, status: int, headers: RawHeaders, body: bytes) -> None:
        await self._start(status, [*headers, (b"content-length", str(len(body)).encode())])
        await self._write(body, last=True)

    async def relay(self, response: httpx.Response, added: RawHeaders) -> None:
        """Each piece goes on as it comes, still packed if it came packed."""
        self._relayed = response.headers
        await self._start(response.status_code, end_to_end(response.headers.raw) + added)
        async for chunk in response.aiter_raw():
            await self._write(chunk)
        await self._write(b"", last=True)

    async def fail(self, error: Rejected) -> None:
        """Clients take a stream that just ends for a success, so it gets an error as its last event.

        Any other reply that has begun is left unfinished, which closes the connection.
        """
        if self._relayed is None:
            await self.reply(error.status, error_headers(error), error_body(error))
        elif _takes_another_event(self._relayed):
            await self._write(b"\n\nevent: error\ndata: " + error_body(error) + b"\n\n", last=True)


def _takes_another_event(headers: httpx.Headers) -> bool:
    plain = "content-encoding" not in headers and "content-length" not in headers
    return plain and headers.get("content-type", "").startswith("text/event-stream")
