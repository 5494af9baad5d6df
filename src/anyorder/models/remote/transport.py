"""JSON over HTTP, with a cap on requests at once, retries, and errors that hold no key."""

import contextlib
import json
import random
import re
import threading
import time
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import tenacity

from anyorder._version import __version__
from anyorder.errors import AnyOrderError, ModelError
from anyorder.models.protocol import PromptError, Refused, Unavailable
from anyorder.models.remote import endpoints
from anyorder.models.spec import ModelSpec

ATTEMPTS = 6
FIRST_WAIT = 0.5  # seconds, doubling to 8
LONGEST_WAIT = 120.0
_CONNECT_TIMEOUT = 10.0
_SHORTEST_KEY = 8
_SHARED_CONTEXT = "Context size has been exceeded"  # by llama-server's slots together
_QUOTA = re.compile("insufficient.(quota|credits)|exceeded your current quota|billing_hard_limit", re.I)
_TOO_LONG = re.compile(
    "context[ _](length|size|window)|max_tokens_exceeded|maximum model length|prompt (is )?too long",
    re.I,
)


@dataclass
class _Passing(Exception):
    """A fault that may not recur. `crowded` means that our own other requests may be its cause."""

    error: ModelError
    wait: float | None = None
    attempts: int = ATTEMPTS
    crowded: bool = False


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
    """On top of any wait that the server asked for, so that the lanes do not all wake at once."""
    usual = min(8.0, FIRST_WAIT * 2.0 ** min(state.attempt_number - 1, 9))
    return random.SystemRandom().uniform(
        *(0.75 * usual, usual) if _fault(state).wait is None else (0, usual / 8)
    )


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
        self._answered, self._not_before = 0, 0.0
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

    def _hidden(self, text: str) -> str:
        """Servers quote a wrong key back. A key of a few letters is a dummy, and would blot out words."""
        key = self._endpoint.key or ""
        return text.replace(key, "[key]") if len(key) >= _SHORTEST_KEY else text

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
        failures, answered = 0, self._answered

        def stop(state: tenacity.RetryCallState) -> bool:
            nonlocal failures, answered
            fault = _fault(state)
            # While other requests get through, a rate limit is only a matter of turns.
            failures = 1 if fault.crowded and self._answered > answered else failures + 1
            answered = self._answered
            return failures >= fault.attempts or (fault.wait or 0) > LONGEST_WAIT

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Passing), wait=_wait, stop=stop, reraise=True
        )
        try:
            with self._slots:
                return retrying(self._once, route, body)
        except _Passing as fault:
            raise fault.error from None

    def _once(self, route: str, body: dict[str, Any] | None) -> Any:
        while (early := self._not_before - time.monotonic()) > 0:
            time.sleep(early)
        try:
            response = self._client.request("GET" if body is None else "POST", self.url + route, json=body)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = f"Cannot reach {self.url}: {self._hidden(str(error))}."
            fix = "start the server, or check --base-url and the network."
            raise _Passing(Unavailable(cause, fix), attempts=3) from None
        except httpx.TimeoutException:
            cause = f"{self.url} gave no answer within {self._timeout:g} seconds."
            raise _Passing(
                ModelError(cause, "raise --timeout, or lower --concurrency."), attempts=3
            ) from None
        except httpx.HTTPError as error:
            raise _Passing(
                ModelError(f"{self.url} broke off ({type(error).__name__}).", "see its log.")
            ) from None
        if not response.is_success:
            raise self._failure(route, response)
        self._answered += 1
        with self.understanding():
            return response.json()

    def _wrong_key(self) -> Unavailable:
        """Without the server's own text, which may hold a part of the key."""
        endpoint = self._endpoint
        fix = f"set {endpoint.key_variable} to a key that it accepts."
        if endpoint.withheld:
            fix = f"name its key with --api-key-env. {endpoint.key_variable} goes to its vendor alone."
        return Unavailable(
            f"{self.url} refused {'the key' if endpoint.key else 'a request with no key'}.", fix
        )

    def _failure(self, route: str, response: httpx.Response) -> Exception:
        status = response.status_code
        said = " ".join(self._hidden(_message(response)).split())[:300].rstrip(".")
        cause = f"{self.url}{route} answered {status}: {said}."
        crowded = status == 429 or (status >= 500 and _SHARED_CONTEXT in said)
        if status == 401 or (status == 403 and "logprobs" not in said):
            return self._wrong_key()
        if status == 402 or _QUOTA.search(response.text):
            return Unavailable(cause, "add credit to the account, and run again.")
        if status == 413 or (not crowded and _TOO_LONG.search(response.text)):
            longer = " (OLLAMA_CONTEXT_LENGTH)" * (self._kind == "ollama")
            fix = f"shorten it, or raise the context length{longer}."
            return PromptError(f"its prompt is too long for the server: {said}.", fix)
        if (status in (408, 409, 429) or status >= 500) and response.headers.get("x-should-retry") != "false":
            if (wait := _asked_wait(response.headers)) and wait > LONGEST_WAIT:
                cause += f" It asks for a wait of {wait:,.0f} seconds."
            elif wait:  # it holds for every lane
                self._not_before = max(self._not_before, time.monotonic() + wait)
            kind = Unavailable if status in (429, 502, 503, 529) else ModelError
            return _Passing(
                kind(cause, "run again later, or with a lower --concurrency."), wait, crowded=crowded
            )
        return (Refused if status in (400, 403, 422) else ModelError)(
            cause, "check the model's name and --base-url."
        )
