"""JSON over HTTP, with a cap on requests at once, retries, and errors that hold no key."""

import contextlib
import json
import random
import re
import threading
import time
import weakref
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import tenacity

from anyorder._version import __version__
from anyorder.errors import AnyOrderError, ModelError
from anyorder.models.protocol import PromptError, Unavailable
from anyorder.models.remote import endpoints
from anyorder.models.spec import ModelSpec

ATTEMPTS = 6
FIRST_WAIT = 0.5  # seconds, doubling to 8
LONGEST_WAIT = 120.0
_CONNECT_TIMEOUT = 10.0
_QUOTA = re.compile("insufficient.(quota|credits)|exceeded your current quota|billing_hard_limit", re.I)
_TOO_LONG = re.compile(
    "context[ _](length|size|window)|max_tokens_exceeded|maximum model length|prompt (is )?too long",
    re.I,
)


class Refused(ModelError):
    """The server turned a request down, and would do so again."""

    status = 0


class _Passing(Exception):
    """A fault that may not recur."""

    def __init__(self, cause: str, fix: str, *, wait: float | None = None, attempts: int = ATTEMPTS) -> None:
        self.cause, self.fix, self.wait, self.attempts = cause, fix, wait, attempts


def _asked_wait(headers: httpx.Headers) -> float | None:
    for name, scale in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * scale)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _fault(state: tenacity.RetryCallState) -> _Passing:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, _Passing)
    return error


def _wait(state: tenacity.RetryCallState) -> float:
    if (asked := _fault(state).wait) is not None:
        return asked
    return min(8.0, FIRST_WAIT * 2.0 ** (state.attempt_number - 1)) * (1 - random.SystemRandom().random() / 4)


def _stop(state: tenacity.RetryCallState) -> bool:
    return state.attempt_number >= _fault(state).attempts or (_fault(state).wait or 0) > LONGEST_WAIT


def _message(response: httpx.Response) -> str:
    try:
        found = response.json()
    except ValueError:
        return response.text
    for key in ("error", "detail", "message"):
        found = found.get(key, found) if isinstance(found, dict) else found
    return found if isinstance(found, str) else json.dumps(found)


class Transport:
    def __init__(self, spec: ModelSpec) -> None:
        self._endpoint = endpoints.resolve(spec)
        self._kind, self._timeout, self.url = spec.server, spec.timeout, self._endpoint.url
        self._slots = threading.BoundedSemaphore(spec.concurrency)
        key = {"Authorization": f"Bearer {self._endpoint.key}"} if self._endpoint.key else {}
        self._client = httpx.Client(
            headers={"User-Agent": f"anyorder/{__version__}", **key},
            timeout=httpx.Timeout(spec.timeout, connect=min(spec.timeout, _CONNECT_TIMEOUT)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=spec.concurrency),
            # A proxy for the internet must not be handed what is meant for this machine.
            mounts=dict.fromkeys(("all://127.0.0.1", "all://localhost", "all://[::1]")),
        )
        weakref.finalize(self, self._client.close)

    def hidden(self, text: str) -> str:
        """Servers quote a wrong key back."""
        return text.replace(self._endpoint.key, "[key]") if self._endpoint.key else text

    @contextlib.contextmanager
    def understanding(self) -> Iterator[None]:
        """Round code that picks a reply apart."""
        try:
            yield
        except AnyOrderError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ModelError(
                f"{self.url} gave a reply that is not that of {self._kind} ({type(error).__name__}).",
                "check the prefix of the model's name, and --base-url.",
            ) from error

    def call(self, route: str, body: dict[str, Any] | None = None) -> Any:
        """A POST, or with no body a GET."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Passing), wait=_wait, stop=_stop, reraise=True
        )
        try:
            with self._slots:  # held while waiting too: a server that asks for calm gets no other request
                return retrying(self._once, route, body)
        except _Passing as fault:
            raise Unavailable(
                fault.cause, f"{fault.fix} What was answered so far is in the cache, if on."
            ) from None

    def _once(self, route: str, body: dict[str, Any] | None) -> Any:
        try:
            response = self._client.request("GET" if body is None else "POST", self.url + route, json=body)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = f"Cannot reach {self.url}: {self.hidden(str(error))}."
            raise _Passing(
                cause, "start the server, or check --base-url and the network.", attempts=3
            ) from None
        except httpx.TimeoutException:
            cause = f"{self.url} gave no answer within {self._timeout:g} seconds."
            raise _Passing(cause, "raise --timeout, or lower --concurrency.", attempts=3) from None
        except httpx.HTTPError as error:
            raise _Passing(f"{self.url} broke off ({type(error).__name__}).", "see its log.") from None
        if not response.is_success:
            raise self._failure(route, response)
        with self.understanding():
            return response.json()

    def _failure(self, route: str, response: httpx.Response) -> Exception:
        status, endpoint = response.status_code, self._endpoint
        said = " ".join(self.hidden(_message(response)).split())[:300].rstrip(".")
        cause = f"{self.url}{route} answered {status}: {said}."
        if status in (401, 403):  # their text may hold a part of the key
            fix = f"set {endpoint.key_variable} to a key that it accepts."
            if endpoint.withheld:
                fix = f"name its key with --api-key-env. {endpoint.key_variable} goes to its vendor alone."
            error = Refused(
                f"{self.url} refused {'the key' if endpoint.key else 'a request with no key'}.", fix
            )
        elif status == 402 or _QUOTA.search(response.text):
            error = Refused(cause, "add credit to the account, and run again.")
        elif status == 413 or (status != 429 and _TOO_LONG.search(response.text)):
            longer = " (OLLAMA_CONTEXT_LENGTH)" * (self._kind == "ollama")
            return PromptError(
                f"its prompt is too long for the server: {said}.",
                f"shorten it, or raise the context length{longer}.",
            )
        elif (status in (408, 409, 429) or status >= 500) and response.headers.get(
            "x-should-retry"
        ) != "false":
            wait = _asked_wait(response.headers)
            cause += f" It asks for a wait of {wait:,.0f} seconds." if wait and wait > LONGEST_WAIT else ""
            return _Passing(cause, "run again later, or with a lower --concurrency.", wait=wait)
        else:
            error = Refused(cause, "check the model's name and --base-url.")
        error.status = status
        return error
