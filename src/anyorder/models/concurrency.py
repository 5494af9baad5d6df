"""Running requests side by side, off the caller's event loop, in a way that can be cancelled.

A model's methods block, and each request has a thread. What such a thread waits for (an HTTP exchange, an
async function) runs on an event loop, where a timeout or a cancellation can end it at any point.
"""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Self, TypeVar

import anyio
import anyio.lowlevel
import anyio.to_thread

from anyorder.models.protocol import PromptError
from anyorder.models.usage import CallLimitReached

T = TypeVar("T")
_GRACE = 1.0  # seconds for which answers still in flight are awaited after a failure, since they are paid for
_MOST_THREADS = 256  # for the `in_thread` calls of one event loop

_cancellation: "contextvars.ContextVar[Cancellation | None]" = contextvars.ContextVar("cancel", default=None)
callers_loop = contextvars.ContextVar[asyncio.AbstractEventLoop | None]("callers_loop", default=None)
_limiter = anyio.lowlevel.RunVar[anyio.CapacityLimiter]("limiter")
_starting_loop = threading.Lock()


class Cancelled(BaseException):
    """Unwinds a thread whose work was cancelled. Like asyncio's, it passes through `except Exception`."""


class Cancellation:
    """`cancel`, from any thread, stops the model work that was started inside this `with` block."""

    def __init__(self) -> None:
        self.cancelled = False
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], object]] = []
        self._exit = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._exit.enter_context(_on_cancel(self.cancel))  # an outer block's cancellation is this one's too
        self._exit.callback(_cancellation.reset, _cancellation.set(self))
        return self

    def __exit__(self, *error: object) -> None:
        self._exit.close()

    def cancel(self) -> None:
        with self._lock:
            self.cancelled, callbacks = True, list(self._callbacks)
        for callback in callbacks:
            callback()

    @contextlib.contextmanager
    def _calling(self, callback: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._callbacks.append(callback)
        try:
            if self.cancelled:
                callback()
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)


def _on_cancel(callback: Callable[[], object]) -> contextlib.AbstractContextManager[None]:
    current = _cancellation.get()
    return current._calling(callback) if current else contextlib.nullcontext()


def check_cancelled() -> None:
    if (current := _cancellation.get()) and current.cancelled:
        raise Cancelled


def wait(event: threading.Event, seconds: float | None = None) -> None:
    """Until the event is set or the time is up. A cancellation sets the event."""
    with _on_cancel(event.set):
        event.wait(seconds)
    check_cancelled()


def sleep(seconds: float) -> None:
    wait(threading.Event(), seconds)


@functools.cache
def _loop_of_process(process_id: int, purpose: str) -> asyncio.AbstractEventLoop:
    """A forked process has none of its parent's threads, so it starts a loop of its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"anyorder-{purpose}", daemon=True).start()
    return loop


def background_loop(purpose: str) -> asyncio.AbstractEventLoop:
    """One for all calls of a purpose, since async clients are bound to the loop that first used them.

    Purposes do not share one: a user's function that blocks its loop on a model would wait for itself.
    """
    with _starting_loop:
        return _loop_of_process(os.getpid(), purpose)


def run_on_loop(coroutine: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
    """Blocks this thread until the coroutine has run on another thread's event loop."""
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        with _on_cancel(future.cancel):
            return future.result()
    except concurrent.futures.CancelledError:
        raise Cancelled from None
    finally:
        future.cancel()  # after Ctrl-C


def start_thread(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """A daemon, so that neither Ctrl-C nor the program's end waits for a slow server or function."""
    future, context = Future[T](), contextvars.copy_context()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(context.run(function, *arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Runs blocking model work off the event loop. Cancelling it aborts its requests, and sends no more.

    A model that is an async function is called on the caller's loop, to which its clients may be bound.
    """
    cancellation, loop = Cancellation(), None
    with contextlib.suppress(RuntimeError):  # under Trio
        loop = asyncio.get_running_loop()

    def work() -> T:
        callers_loop.set(loop)
        with cancellation:
            return function(*arguments)

    if _limiter.get(None) is None:
        _limiter.set(anyio.CapacityLimiter(_MOST_THREADS))
    # A call from inside another must not queue behind the outer ones, which wait for it.
    limiter = anyio.CapacityLimiter(1) if _cancellation.get() else _limiter.get()
    try:
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=limiter)
    finally:
        cancellation.cancel()


def run_concurrently(
    order: Sequence[int], ask: Callable[[int], T], done: Callable[[int, T], None], *, concurrency: int
) -> None:
    """`ask` runs in threads, and `done` in the caller's.

    Each thread takes its own stretch of `order`, so a request follows the one whose prefix the server has
    just cached. Sent at once, both would miss. A thread that runs dry takes the far half of the longest.
    """
    count = min(concurrency, len(order))
    stretches = [deque(order[len(order) * k // count : len(order) * (k + 1) // count]) for k in range(count)]
    results: queue.SimpleQueue[tuple[int, T] | BaseException | None] = queue.SimpleQueue()
    lock, stop = threading.Lock(), threading.Event()

    def take(mine: deque[int]) -> int | None:
        with lock:
            if not mine:
                longest = max(stretches, key=len)
                mine.extendleft([longest.pop() for _ in range((len(longest) + 1) // 2)])
            return mine.popleft() if mine and not stop.is_set() else None

    def work(mine: deque[int]) -> None:
        while (index := take(mine)) is not None:
            try:
                check_cancelled()
                results.put((index, ask(index)))
            except BaseException as error:
                stop.set()
                results.put(error.at(index) if isinstance(error, PromptError) else error)
        results.put(None)

    in_flight = Cancellation()
    try:
        with _on_cancel(in_flight.cancel):
            context = contextvars.copy_context()
            context.run(_cancellation.set, in_flight)
            for stretch in stretches:
                context.run(start_thread, work, stretch)
            _collect(results, done, count)
    finally:
        in_flight.cancel()


def _collect(
    results: "queue.SimpleQueue[tuple[int, T] | BaseException | None]",
    done: Callable[[int, T], None],
    threads: int,
) -> None:
    """Passes results on until every thread has ended, and then raises the first failure."""
    failure: BaseException | None = None
    deadline = None
    with contextlib.suppress(queue.Empty):
        while threads:
            result = results.get(timeout=None if deadline is None else max(0, deadline - time.monotonic()))
            if result is None:
                threads -= 1
            elif not isinstance(result, BaseException):
                done(*result)
            elif failure is None:
                failure = result
                if not isinstance(failure, CallLimitReached):  # a clean stop loses nothing that was paid for
                    deadline = time.monotonic() + _GRACE
    if failure:
        raise failure
