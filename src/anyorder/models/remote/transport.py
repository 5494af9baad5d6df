"""JSON over HTTP, with a time limit on each whole attempt, and errors that hold no key."""

import asyncio
import contextlib
import functools
import json
import re
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

import anyio
import httpx

from anyorder._version import __version__
from anyorder.errors import AnyOrderError, ModelError, option
from anyorder.masking import masked
from anyorder.models import retries
from anyorder.models.protocol import ModelChanged, PromptError, RequestFailed, Unavailable
from anyorder.models.remote import endpoints, faults
from anyorder.models.remote.formats.tokens import token_counts
from anyorder.models.retries import Retrier, TransientFault, logger
from anyorder.models.settings import merged
from anyorder.models.spec import ModelSpec
from anyorder.models.usage import Meter

T = TypeVar("T")
# Such a name picks a model for each request. Whoever gives it means to measure that choice too.
_ROUTER = re.compile(r"(^|[/_-])(auto|router)(:\w+)?$|^openrouter/", re.IGNORECASE)
_CONNECT_TIMEOUT = 10.0
_QUOTED = 5000  # characters of a reply that are masked before fewer are shown; no key is that long
_MISREAD = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)

_certificates = functools.cache(httpx.create_ssl_context)  # reading them takes longer than a request


class BatchReply(NamedTuple):
    """A request that was never run has the status 0, and the reason as its `body`."""

    route: str
    status: int
    body: str


@dataclass
class Withheld(Exception):
    """The request that `infer` would have sent."""

    route: str
    body: Mapping[str, Any]


# For a batch, a back end answers each request twice: to show what it would send, and to read the reply.
is_withholding = ContextVar("is_withholding", default=False)
batch_reply = ContextVar[BatchReply | None]("batch_reply", default=None)


def json_bytes(value: object) -> bytes:
    # Half of a surrogate pair has no UTF-8 form, and this writes it as the escape that JSON has for it.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def _close(client: httpx.AsyncClient, loop: asyncio.AbstractEventLoop) -> None:
    loop.call_soon_threadsafe(lambda: loop.create_task(client.aclose()))


class Transport:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._endpoint = spec, endpoints.resolve(spec)
        self.url, self.model_name = self._endpoint.url, spec.served_name
        self.is_router = bool(_ROUTER.search(spec.served_name))
        self.is_known_by_name = self._endpoint.is_vendor or self.is_router
        self.snapshots: dict[str, str] = {}  # by route, since each may have its own name for one model
        self._in_doubt = False
        self.meter = Meter(spec.name, spec.max_calls)
        self._retrier = Retrier(self.meter, spec.concurrency)
        self._headers = {"User-Agent": f"anyorder/{__version__}"} | self._endpoint.headers
        # By event loop, since a forked process must not use its parent's connections.
        self._idle_clients: dict[asyncio.AbstractEventLoop, list[httpx.AsyncClient]] = defaultdict(list)

    @contextlib.contextmanager
    def _client(self) -> Iterator[httpx.AsyncClient]:
        """One for each request in flight: a shared pool looks over all its connections for every request."""
        loop = asyncio.get_running_loop()
        idle = self._idle_clients[loop]
        if not idle:
            idle.append(
                httpx.AsyncClient(
                    headers=self._headers,
                    verify=_certificates(),
                    timeout=httpx.Timeout(None, connect=_CONNECT_TIMEOUT),
                    # A proxy for the internet must not be handed what is meant for this machine.
                    mounts=dict.fromkeys(("all://127.0.0.1", "all://localhost", "all://[::1]")),
                )
            )
            weakref.finalize(self, _close, idle[-1], loop)
        client = idle.pop()
        try:
            yield client
        finally:
            idle.append(client)

    def _foreign_reply(self, error: Exception) -> ModelError:
        return ModelError(
            f"{self.url} gave a reply that is not that of {self._spec.kind} ({type(error).__name__}).",
            f"check the prefix of the model's name, and {option('base_url')}.",
        )

    @contextlib.contextmanager
    def parsing(self) -> Iterator[None]:
        """Goes round code that picks a reply apart."""
        try:
            yield
        except AnyOrderError:
            raise
        except _MISREAD as error:
            raise self._foreign_reply(error) from error

    async def call(self, route: str, **fields: Any) -> Any:
        """A request that runs no model, and so is not counted. With no fields it is a GET."""
        body = {"model": self.model_name, **fields} if fields else None
        return await self._retrier.call(lambda: self._attempt(route, body, None), paid=False)

    async def once(self, method: str, route: str, **parts: Any) -> bytes:
        """One attempt at a request that is not counted. `parts` are a `query`, and httpx's for a body."""
        response = await self._exchange(method, route, paid=False, **parts)
        self._check_status(route, response)
        return response.content

    async def infer(
        self, route: str, fields: Mapping[str, Any], read: Callable[[Any], T], *, may_drop_cap: bool = False
    ) -> T:
        """A request that runs the model, with the user's `extra_body`.

        Returns what `read` makes of the reply. One that `read` cannot parse is asked for again.
        With `may_drop_cap`, a rate limit that counts the cap on tokens is raised at once, as `CapCounted`.
        """
        extra = dict(self._spec.extra_body or {})
        extra.pop("reasoning_effort", None)  # `settings_of` has put it in the route's own place
        body = merged({"model": self.model_name, **fields}, extra)
        if is_withholding.get():
            raise Withheld(route, body)
        if delivered := batch_reply.get():
            batch_reply.set(None)  # any further attempt is a direct one
            return cast(T, self._read_batch_reply(delivered, read))

        async def attempt() -> T:
            try:
                return cast(T, await self._attempt(route, body, read))
            except TransientFault as fault:
                if isinstance(fault.error, faults.CapCounted):
                    if may_drop_cap:
                        raise fault.error from None
                    fault.may_be_of_a_setting = bool(self._spec.max_tokens)
                raise

        return await self._retrier.call(attempt, paid=True)

    async def _attempt(
        self, route: str, body: Mapping[str, Any] | None, read: Callable[[Any], Any] | None
    ) -> Any:
        method, content = ("GET", None) if body is None else ("POST", json_bytes(body))
        response = await self._exchange(method, route, paid=read is not None, content=content)
        return self._read(route, response, read)

    def _read_batch_reply(self, reply: BatchReply, read: Callable[[Any], Any]) -> Any:
        """Any fault fails this request alone: the others have their replies."""
        self.meter.add(calls=1)
        if not reply.status:
            raise RequestFailed(f"its batch has no reply to it: {masked(reply.body)}.", "run it again.")
        try:
            return self._read(reply.route, httpx.Response(reply.status, text=reply.body), read, in_batch=True)
        except (RequestFailed, PromptError):
            raise
        except (TransientFault, ModelError) as fault:
            error = fault.error if isinstance(fault, TransientFault) else fault
            raise RequestFailed(error.cause, error.fix) from None

    def _check_status(self, route: str, response: httpx.Response) -> None:
        if not response.is_success:
            raise faults.diagnose(
                response.status_code, response.text, response.headers, route, self._endpoint
            )

    def _read(
        self, route: str, response: httpx.Response, read: Callable[[Any], Any] | None, in_batch: bool = False
    ) -> Any:
        self._check_status(route, response)
        try:
            reply = response.json()
            tokens, fault = token_counts(reply), faults.error_inside(reply)
            if tokens["input_tokens"] or (read and not fault):
                self.meter.add_reply(tokens["input_tokens"], tokens["output_tokens"], in_batch=in_batch)
            if fault:
                raise faults.diagnose(*fault, response.headers, route, self._endpoint)
            if read and isinstance(reply, dict) and reply.get("model") and not self.is_router:
                self._check_snapshot(route, str(reply["model"]))
            return read(reply) if read else reply
        except AnyOrderError:
            raise
        except _MISREAD as error:
            if not self._retrier.successes:
                raise TransientFault(self._foreign_reply(error), retries.QUICK) from error
            start = " ".join(masked(response.text[:_QUOTED], self._endpoint.key).split())[:80]
            failed = RequestFailed(f"{self.url} gave a reply with no answer in it: {start}", "see its log.")
            raise TransientFault(failed, retries.USUAL) from error

    def _check_snapshot(self, route: str, named: str) -> None:
        if route not in self.snapshots and {*self.snapshots.values()} - {named}:
            self._in_doubt = True
        if (first := self.snapshots.setdefault(route, named)) != named:
            raise ModelChanged.of(self._spec.name, f"from {first} to {named}")

    def take_doubt(self) -> bool:
        """Whether the server was down since the last call, or a new route named another model."""
        doubt, self._in_doubt = self._in_doubt, False
        return doubt

    async def _send(
        self, method: str, route: str, query: Mapping[str, str] | None = None, **body: Any
    ) -> httpx.Response:
        url = httpx.URL(self.url + route + self._endpoint.query).copy_merge_params(query or {})
        headers = {} if "files" in body else {"Content-Type": "application/json"}
        # httpx's own limits are on each read, so a reply that drips would never end.
        with anyio.fail_after(self._spec.timeout), self._client() as client:
            return await client.request(method, url, headers=headers, **body)

    async def _exchange(self, method: str, route: str, *, paid: bool, **parts: Any) -> httpx.Response:
        started = time.monotonic()
        try:
            response = await self._send(method, route, **parts)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            self.meter.add(calls=-paid)  # it never arrived
            self._in_doubt = True
            why = masked(str(error), self._endpoint.key).rstrip(".") or type(error).__name__
            fix = f"start the server, or check {option('base_url')} and the network. {self._endpoint.hint}"
            unreachable = Unavailable(f"Cannot reach {self.url}: {why}.", fix.strip())
            raise TransientFault(unreachable, retries.QUICK) from None
        except TimeoutError:
            late = RequestFailed(
                f"{self.url} gave no answer within {self._spec.timeout:g} seconds.",
                f"raise {option('timeout')}, or lower {option('concurrency')}.",
            )
            raise TransientFault(late.of_kind("timeout"), retries.QUICK) from None
        except httpx.HTTPError as error:
            broken = RequestFailed(f"{self.url} broke off ({type(error).__name__}).", "see its log.")
            raise TransientFault(broken, retries.USUAL) from None
        logger.debug("%s%s: %d in %.2f s", self.url, route, response.status_code, time.monotonic() - started)
        if not response.is_success:
            retries.faults.info("%s answered %d.", self.url, response.status_code)
        return response
