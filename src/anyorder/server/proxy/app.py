"""The proxy as an ASGI application: admit a request, reorder its tools, and relay the reply."""

import httpx
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from anyorder.orders import identity
from anyorder.requests.restraints import reason_to_send_once
from anyorder.server import bodies
from anyorder.server.bodies import Rejected
from anyorder.server.clients import unless_gone
from anyorder.server.proxy.client import Client
from anyorder.server.proxy.headers import RawHeaders, end_to_end, notes, without
from anyorder.server.proxy.keys import Keys
from anyorder.server.proxy.replies import Summariser, summariser_for
from anyorder.server.proxy.rewriting import parse_request
from anyorder.server.proxy.upstream import Upstream
from anyorder.server.proxy.voting import VotedRequest, choose_reply

MAX_HELD = 256 * 2**20  # bytes, of all the bodies in memory together


class Proxy:
    def __init__(self, upstream: Upstream, keys: Keys, *, orders: int, queue: int) -> None:
        self._upstream, self._keys, self._orders, self._queue = upstream, keys, orders, queue
        self._under_way = self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._start_and_stop(receive, send)
            return
        client = Client(scope, receive, send)
        self._under_way += 1
        try:
            await unless_gone(self._answer(client), client.receive_after_body)
        finally:
            self._under_way -= 1
            self._held -= client.held

    async def _start_and_stop(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._upstream.close()
        await send({"type": "lifespan.shutdown.complete"})

    async def _answer(self, client: Client) -> None:
        try:
            headers = end_to_end(self._keys.admit(client.scope["headers"]))
            if self._under_way > self._queue:
                raise bodies.overloaded()
            url = self._upstream.address(client.scope)
            if client.scope["method"] == "POST" and (summariser := summariser_for(client.scope["path"])):
                await self._chat(client, url, headers, summariser)
            else:
                await self._pass_through(client, url, headers)
        except ClientDisconnect:
            pass
        except Rejected as error:
            await client.fail(error)

    async def _pass_through(self, client: Client, url: httpx.URL, headers: RawHeaders) -> None:
        """An upload of any size goes on in pieces, and is never held."""
        has_body = "content-length" in client.headers or "transfer-encoding" in client.headers
        body = client.body() if has_body else await self._read(client)
        async with self._upstream.exchange(client.scope["method"], url, headers, body) as response:
            await client.relay(response, [])

    async def _chat(
        self, client: Client, url: httpx.URL, headers: RawHeaders, summariser: Summariser
    ) -> None:
        body, headers = await self._read(client), without(headers, b"content-length", b"content-encoding")
        added = notes(order="untouched", calls=1)
        if request := parse_request(body):
            added = notes(order="canonical", calls=1)
            if self._orders > 1:
                if not (reason := reason_to_send_once(request.fields, request.tools, client.headers)):
                    voted = VotedRequest(self._upstream, url, headers, request, summariser)
                    await client.reply(await choose_reply(voted, self._orders))
                    return
                added += notes(reason=reason)
            body = request.body(identity(len(request.tools)))
        del request  # many times the body's size, and a stream can last for minutes
        async with self._upstream.exchange("POST", url, headers, body) as response:
            self._upstream.refuse_redirect(response)
            await client.relay(response, added)

    def _hold(self, client: Client, size: int) -> None:
        client.held += size
        self._held += size
        if self._held > MAX_HELD:
            raise bodies.overloaded()

    async def _read(self, client: Client) -> bytes:
        """The whole body, unpacked."""
        raw = await bodies.read(client.body(), client.headers, lambda size: self._hold(client, size))
        body = bodies.unpack(raw, bodies.encoding_of(client.headers))
        self._hold(client, len(body) - len(raw))
        return body
