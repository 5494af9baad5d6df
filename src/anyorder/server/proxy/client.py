"""One client's request, and the way back to it."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass

import anyio
import httpx
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from anyorder.server.bodies import Rejected
from anyorder.server.proxy.headers import RawHeaders, end_to_end
from anyorder.server.proxy.replies import ReplySummary

_TYPES = {401: "authentication_error", 413: "request_too_large", 502: "api_error", 529: "overloaded_error"}


@dataclass(frozen=True)
class WholeReply:
    """A stream is kept as its bytes, so the client gets the provider's own events."""

    status: int
    headers: RawHeaders
    body: bytes
    summary: ReplySummary


def refusal(error: Rejected) -> WholeReply:
    """In the one shape that OpenAI's and Anthropic's clients both read."""
    kind = _TYPES.get(error.status, "invalid_request_error")
    fields = {"type": kind, "message": f"anyorder proxy: {error.detail}", "param": None, "code": None}
    headers = Headers({"content-type": "application/json", **error.headers}).raw
    body = json.dumps({"type": "error", "error": fields}).encode()
    return WholeReply(error.status, headers, body, ReplySummary(None))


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

    async def receive_after_body(self) -> None:
        await self._body_ended.wait()
        await self._receive()

    async def _start(self, status: int, headers: RawHeaders) -> None:
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def _write(self, chunk: bytes, *, last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": not last})

    async def reply(self, reply: WholeReply) -> None:
        await self._start(reply.status, [*reply.headers, (b"content-length", b"%d" % len(reply.body))])
        await self._write(reply.body, last=True)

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
            await self.reply(refusal(error))
        elif _takes_another_event(self._relayed):
            await self._write(b"\n\nevent: error\ndata: " + refusal(error).body + b"\n\n", last=True)


def _takes_another_event(headers: httpx.Headers) -> bool:
    plain = "content-encoding" not in headers and "content-length" not in headers
    return plain and headers.get("content-type", "").startswith("text/event-stream")
