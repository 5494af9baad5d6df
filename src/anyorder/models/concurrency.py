"""Where the work of models runs, and how blocking and async callers reach it.

All of it runs on one event loop in the background. So a model's limits and connections are shared by every
thread and loop that calls it, and a blocking call works inside a running loop, as in a notebook.
The user's own code never runs on that loop, which it could block.
"""

import asyncio
import contextlib
import functools
import math
import os
import queue
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import anyio
import anyio.lowlevel
import anyio.to_thread

from anyorder.models.protocol import PromptError
from anyorder.models.usage import CallLimitReached

T = TypeVar("T")
_GRACE = 1.0  # seconds for which answers still in flight are awaited after a failure, since they are paid for
_MOST_THREADS = 256  # for the `in_thread` calls of one event loop

_Jobs = queue.SimpleQueue[Callable[[], object] | None]

# Of the caller on whose behalf this code runs:
_jobs = ContextVar[_Jobs]("jobs")  # what its thread is to do
_callers_loop = ContextVar[asyncio.AbstractEventLoop | None]("callers_loop", default=None)  # if it awaits
_wanted = ContextVar[Future[None] | None]("wanted", default=None)  # cancelled once nobody awaits its thread
_depth = ContextVar("depth", default=0)  # how many of the user's async functions it is inside

_Limiter = anyio.lowlevel.RunVar[anyio.CapacityLimiter]
_outer_threads, _all_threads = _Limiter("outer_threads"), _Limiter("all_threads")
_starting = threading.Lock()


@functools.cache
def _start_loop(process_id: int, depth: int) -> asyncio.AbstractEventLoop:
    """Never stopped, unlike anyio's portal: the program's end must not wait for a function that hangs."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:  # asyncio raises these out of the loop too, after it has handed them to the caller
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=run, name=f"anyorder-{depth}", daemon=True).start()
    return loop


def background_loop(depth: int = 0) -> asyncio.AbstractEventLoop:
    """A forked process has none of its parent's threads, so it starts its own."""
    with _starting:
        return _start_loop(os.getpid(), depth)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Runs model work for a blocking caller, whose thread meanwhile does the jobs that are left to it."""
    if (wanted := _wanted.get()) and wanted.cancelled():
        work.close()
        raise asyncio.CancelledError
    jobs, context = _Jobs(), copy_context()
    context.run(_jobs.set, jobs)
    if _running_loop():  # which this call blocks
        context.run(_callers_loop.set, None)
    future = context.run(asyncio.run_coroutine_threadsafe, work, background_loop())
    try:
        future.add_done_callback(lambda _: jobs.put(None))
        if wanted:
            wanted.add_done_callback(lambda _: future.cancel())
        while job := jobs.get():
            job()
        if future.cancelled():
            raise asyncio.CancelledError  # which passes through `except Exception`
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C, or a job that raised


def _limiter(of_loop: _Limiter, size: float) -> anyio.CapacityLimiter:
    if of_loop.get(None) is None:
        of_loop.set(anyio.CapacityLimiter(size))
    return of_loop.get()


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Runs blocking code that calls models, for an async caller. Cancelling it stops their requests."""
    loop = _running_loop()

    def run() -> T:
        _callers_loop.set(loop)
        return function(*arguments)

    # A call from inside another must not queue behind the outer ones, which wait for it.
    async with contextlib.nullcontext() if _depth.get() else _limiter(_outer_threads, _MOST_THREADS):
        return await in_worker_thread(run)


def check_cancelled() -> None:
    """For blocking code, between its steps."""
    if (wanted := _wanted.get()) and wanted.cancelled():
        raise asyncio.CancelledError


async def in_worker_thread(function: Callable[[], T]) -> T:
    """A thread cannot be stopped. It is left behind, and its next call of a model ends it."""
    wanted: Future[None] = Future()

    def run() -> T:
        _wanted.set(wanted)
        return function()

    try:
        return await anyio.to_thread.run_sync(
            run, abandon_on_cancel=True, limiter=_limiter(_all_threads, math.inf)
        )
    except anyio.get_cancelled_exc_class():
        wanted.cancel()
        raise


async def in_callers_thread(function: Callable[[], T]) -> T:
    future, context = Future[T](), copy_context()

    def job() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(context.run(function))
            except StopIteration as error:  # which a future of asyncio's cannot hold
                future.set_exception(RuntimeError(repr(error)))
            except Exception as error:
                future.set_exception(error)

    _jobs.get().put(job)
    return await asyncio.wrap_future(future)


def call_back(callback: Callable[..., object], *arguments: Any) -> None:
    """In the caller's thread, so that a slow callback delays no request."""
    if _running_loop() is _start_loop(os.getpid(), 0):
        _jobs.get().put(functools.partial(callback, *arguments))
    else:
        callback(*arguments)


async def on_callers_loop(awaitable: Awaitable[T]) -> T:
    """Of the user's async function, whose clients are bound to the loop that first used them.

    Blocking callers share a loop. It is one for each depth, since a function may block its own on a model.
    """
    depth = _depth.get() + 1

    async def run() -> T:
        _depth.set(depth)
        return await awaitable

    loop = _callers_loop.get() or background_loop(depth)
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), loop))


def awaited(awaitable: Awaitable[T]) -> T:
    """What the user's async function returned, for blocking code."""
    return block_on(on_callers_loop(awaitable))


async def for_each(order: Sequence[int], ask: Callable[[int], Awaitable[None]], *, concurrency: int) -> None:
    """Each task takes a stretch of `order`, so a request follows one whose prefix the server has cached.

    Sent at once, both would miss. A task that runs dry takes the far half of the longest stretch.
    The first error is raised, once the other tasks have had a moment to finish.
    """
    count = min(concurrency, len(order))
    stretches = [deque(order[len(order) * k // count : len(order) * (k + 1) // count]) for k in range(count)]
    errors: list[BaseException] = []

    async def work(mine: deque[int]) -> None:
        while not errors and any(stretches):
            if not mine:
                longest = max(stretches, key=len)
                mine.extendleft([longest.pop() for _ in range(math.ceil(len(longest) / 2))])
            index = mine.popleft()
            try:
                await ask(index)
            except anyio.get_cancelled_exc_class() as error:
                errors.append(error)  # the user's function may raise it too
                raise
            except BaseException as error:
                # A clean stop waits for all that was paid for.
                if not errors and not isinstance(error, CallLimitReached):
                    tasks.cancel_scope.deadline = anyio.current_time() + _GRACE
                errors.append(error.at(index) if isinstance(error, PromptError) else error)

    async with anyio.create_task_group() as tasks:
        for stretch in stretches:
            tasks.start_soon(work, stretch)
    if errors:
        raise errors[0]
