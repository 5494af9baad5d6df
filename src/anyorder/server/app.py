"""The routes."""

import asyncio
import hashlib
import uuid
from datetime import date
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPBearer
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from anyorder._version import __version__
from anyorder.server import bodies
from anyorder.server.batcher import Batcher
from anyorder.server.bodies import Rejected, overloaded
from anyorder.server.clients import key_matches, unless_gone
from anyorder.server.systemone import describing, schema
from anyorder.server.systemone.answering import Answerer, CheckedRequest
from anyorder.server.systemone.parsing import parse

_PARSED_AT_ONCE = 2  # a body of 32 MiB takes many times that as objects


class _RequestIds:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["x-typesafe-request-id"] = uuid.uuid4().hex
            await send(message)

        await self._app(scope, receive, marked)


def make_app(answerer: Answerer, *, api_key: str | None, queue: int) -> FastAPI:
    batcher, parsing = Batcher(answerer, queue), asyncio.Semaphore(_PARSED_AT_ONCE)
    started, arriving = date.today().isoformat(), 0

    # FastAPI's own pages load scripts from the internet.
    app = FastAPI(title="anyorder", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(_RequestIds)

    @app.exception_handler(Rejected)
    async def rejected(_: Request, error: Rejected) -> JSONResponse:
        return JSONResponse({"detail": error.detail}, error.status, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(*_: object) -> Response:
        return Response(status_code=499)  # which nobody reads

    async def check_key(bearer: Any = Depends(HTTPBearer(auto_error=False))) -> None:  # noqa: B008
        if api_key and not (bearer and key_matches(bearer.credentials, api_key)):
            raise Rejected(401, "The API key is missing or wrong.", {"WWW-Authenticate": "Bearer"})

    guarded = [Depends(check_key)] if api_key else []

    def prepare(raw: bytes, encoding: str) -> tuple[bytes, CheckedRequest]:
        request = parse(raw, encoding)
        checked = answerer.prepare(request)
        return hashlib.sha256(request.model_dump_json(exclude={"model"}).encode()).digest(), checked

    async def admit(request: Request) -> tuple[bytes, CheckedRequest]:
        nonlocal arriving
        # Asking for JSON also keeps a web page from posting to a server on loopback.
        if "json" not in request.headers.get("content-type", "").partition(";")[0].lower():
            raise Rejected(415, "The Content-Type must be application/json. Images are not supported.")
        if arriving >= max(queue, 64):  # bodies that are still being read are bounded too
            raise overloaded()
        arriving += 1
        try:
            raw = await bodies.read(request.stream(), request.headers)
            async with parsing:
                return await run_in_threadpool(prepare, raw, bodies.encoding_of(request.headers))
        finally:
            arriving -= 1

    @app.post("/v1/systemone", dependencies=guarded, responses=describing.FAULTS)
    async def system_one(request: Request) -> schema.Reply:
        """Answer typed questions about a state. A choice does not depend on the order of its options."""
        result = await unless_gone(batcher.ask(*await admit(request)), request.receive)
        if result is None:
            raise ClientDisconnect
        if isinstance(result, Rejected):
            raise Rejected(result.status, result.detail, result.headers)  # several clients may share one
        return result

    @app.get("/v1/models", dependencies=guarded, responses={401: describing.FAULTS[401]})
    async def models() -> schema.Models:
        """The one model. Its date is the day on which this server started."""
        about = f"Served by anyorder {__version__} with the method {answerer.method}."
        return schema.Models(
            models=[schema.ModelCard(name=answerer.name, description=about, release_date=started)]
        )

    @app.get("/health")
    async def health() -> dict[str, str | int]:
        """Needs no key. `queued` counts the requests that wait or run."""
        return {"status": "ok", "queued": len(batcher)}

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(describing.to_html(app.openapi()))

    describing.add_request_body(app.openapi())
    return app
