"""What both servers do with a client: ask it for their key, and stop its work when it leaves."""

import hmac
import os
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

T = TypeVar("T")
KEY_VARIABLE = "ANYORDER_API_KEY"


def api_key() -> str | None:
    return os.environ.get(KEY_VARIABLE, "").strip() or None


def key_matches(given: str, key: str) -> bool:
    """In constant time, so that the reply's timing gives nothing of the key away."""
    return hmac.compare_digest(given.encode(), key.encode())


async def unless_gone(work: Awaitable[T], receive: Callable[[], Awaitable[object]]) -> T | None:
    """After its body, all that a request can still `receive` is that its client has left. That gives None."""

    async def cancel_when_gone() -> None:
        await receive()
        group.cancel_scope.cancel()

    result = None
    async with anyio.create_task_group() as group:
        group.start_soon(cancel_when_gone)
        result = await work
        group.cancel_scope.cancel()
    return result
