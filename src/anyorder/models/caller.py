"""Calling the user's function, plain or async: several at once, with retries, under a cap on calls."""

import inspect
import sys
import traceback
import weakref
from collections.abc import Callable, Coroutine, Generator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio

from anyorder.errors import AnyOrderError
from anyorder.formatting import shortened
from anyorder.masking import masked, remember_quoted
from anyorder.models import concurrency, retries
from anyorder.models.protocol import ModelChanged, Refused, RequestFailed, Unavailable
from anyorder.models.remote.faults import fix_for_account
from anyorder.models.retries import Retrier, TransientFault
from anyorder.models.usage import CallLimitReached, Meter, Usage

OnResult = Callable[[int, Any], None]
_CAP_FOR_A_THREAD = 64 * 10**6  # bytes, so that their stacks of 8 MB leave most of it free
_WOULD_RECUR = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    ImportError,
    LookupError,
    NameError,
    NotImplementedError,
    TypeError,
    ValueError,
)


def _threads_that_fit(wanted: int) -> int:
    """Each reserves a stack, which counts against `ulimit -v`."""
    if sys.platform != "linux":
        return wanted
    import resource

    cap, _ = resource.getrlimit(resource.RLIMIT_AS)
    return wanted if cap == resource.RLIM_INFINITY else max(1, min(wanted, cap // _CAP_FOR_A_THREAD))


@dataclass(frozen=True)
class Failed:
    """In place of a result: what the function raised on its last attempt."""

    error: BaseException


class _Cancellable:
    """A cancellation may come before the coroutine starts. Unless it is closed, Python then warns of it."""

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self._coroutine = coroutine
        weakref.finalize(self, coroutine.close).atexit = False

    def __await__(self) -> Generator[Any, None, Any]:
        return self._coroutine.__await__()


class Caller:
    """`function` takes one item. With `concurrency=1` and no `timeout`, it runs in the caller's thread."""

    def __init__(
        self,
        function: Callable[[Any], Any],
        name: str,
        concurrency: int = 8,
        max_calls: int | None = None,
        *,
        timeout: float | None = None,
    ) -> None:
        self._function, self._name, self._concurrency, self._timeout = function, name, concurrency, timeout
        self.meter = Meter(name, max_calls)
        self._retrier = Retrier(self.meter, concurrency)
        self._threads = anyio.Semaphore(_threads_that_fit(concurrency), fast_acquire=True)

    @property
    def usage(self) -> Usage:
        return self.meter.usage

    def map(self, items: Sequence[Any], on_result: OnResult | None = None) -> list[Any]:
        """A result or a `Failed` for each item. `on_result` gets (index, result) as each arrives.

        What no item can survive raises `ModelError`: the cap, a wrong key, or a rate limit that lasts.
        """
        results: list[Any] = [None] * len(items)

        async def call(index: int) -> None:
            try:
                results[index] = await self.call(items[index])
            except (CallLimitReached, ModelChanged, Unavailable):
                raise
            except AnyOrderError as error:
                results[index] = Failed((isinstance(error, RequestFailed) and error.__cause__) or error)
            if on_result:
                concurrency.call_back(on_result, index, results[index])

        concurrency.block_on(concurrency.for_each(range(len(items)), call, concurrency=self._concurrency))
        return results

    async def call(self, item: Any) -> Any:
        """For code on the background loop. Raises `RequestFailed` from what the function raised."""
        return await self._retrier.call(partial(self._attempt, item), paid=True)

    async def _attempt(self, item: Any) -> Any:
        is_alone = self._concurrency == 1 and self._timeout is None
        in_thread = concurrency.in_callers_thread if is_alone else concurrency.in_worker_thread
        try:
            async with self._threads:
                with self._deadline():
                    returned = await in_thread(partial(self._begin, item))
            if not inspect.isawaitable(returned):
                return returned
            with self._deadline():
                return await concurrency.on_callers_loop(returned)
        except AnyOrderError:  # of a model that the function calls in turn
            raise
        except Exception as error:
            remember_quoted(error)
            retries.faults.info("%s raised %s.", self._name, type(error).__name__)
            retries.logger.debug("%s raised an exception.\n%s", self._name, masked(traceback.format_exc()))
            raise self._fault(error) from error

    def _deadline(self) -> AbstractContextManager[object]:
        return nullcontext() if self._timeout is None else anyio.fail_after(self._timeout)

    def _begin(self, item: Any) -> Any:
        returned = self._function(item)
        return _Cancellable(returned) if inspect.iscoroutine(returned) else returned

    def _fault(self, error: Exception) -> Exception:
        """The vendors' SDKs and LiteLLM raise errors that carry the HTTP status."""
        said = shortened(" ".join(str(error).split()), 300)
        cause = f"{self._name} raised {type(error).__name__}: {said}"
        cause, fix = cause.rstrip(".: ") + ".", "fix that, and run it again."
        status = getattr(error, "status_code", None)
        if isinstance(status, int) and (remedy := fix_for_account(status, str(error))):
            return Unavailable(cause, remedy)
        if status in (401, 404):
            return Unavailable(cause, fix)
        if status in (400, 403, 413, 422):
            return Refused(cause, fix)
        if status is None and isinstance(error, _WOULD_RECUR):
            return RequestFailed(cause, fix)
        if status == 429:
            return TransientFault(
                Unavailable(cause, "lower its concurrency."), retries.RATE_LIMITED, crowded=True
            )
        failed = RequestFailed(cause, fix).of_kind("timeout" if isinstance(error, TimeoutError) else "error")
        return TransientFault(failed, retries.QUICK)
