"""The queue before the model: bounded, with identical requests merged, and served in batches."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from anyorder.server.answering import Job
from anyorder.server.schema import Rejected, Reply

BATCH_ROWS = 16  # enough to fill the engine's packs; more would only make the first of them wait

Answer = Callable[[Sequence[Job]], list[Reply | Rejected]]


def overloaded(why: str) -> Rejected:
    return Rejected(529, f"The server is {why}.", {"Retry-After": "1"})


@dataclass
class _Entry:
    job: Job
    result: asyncio.Future[Reply | Rejected]
    clients: int = 0


class Batcher:
    """Lives on the event loop. The model runs in one thread, on whatever has gathered meanwhile."""

    def __init__(self, answer: Answer, limit: int) -> None:
        self._answer, self._limit = answer, limit
        self._waiting: dict[bytes, _Entry] = {}
        self._running: dict[bytes, _Entry] = {}
        self._thread = ThreadPoolExecutor(1, "anyorder-model")
        self._task: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        return len(self._waiting) + len(self._running)

    async def ask(self, key: bytes, job: Job) -> Reply | Rejected:
        """A client that gave up and sends its request again joins the work that is under way."""
        entry = self._running.get(key) or self._waiting.get(key)
        if entry is None:
            if len(self) >= self._limit and not self._drop_one_abandoned():
                return overloaded("overloaded")
            entry = self._waiting[key] = _Entry(job, asyncio.get_running_loop().create_future())
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._work())
        entry.clients += 1
        try:
            return await asyncio.shield(entry.result)
        finally:
            entry.clients -= 1

    def _drop_one_abandoned(self) -> bool:
        key = next((key for key, entry in self._waiting.items() if not entry.clients), None)
        return key is not None and bool(self._waiting.pop(key))

    def _take(self) -> None:
        """The oldest requests, but none whose clients have all gone."""
        self._waiting = {key: entry for key, entry in self._waiting.items() if entry.clients}
        totals = itertools.accumulate(len(entry.job.rows) for entry in self._waiting.values())
        count = max(1, sum(total <= BATCH_ROWS for total in totals))
        self._running = {key: self._waiting.pop(key) for key in list(self._waiting)[:count]}

    async def _work(self) -> None:
        while self._waiting:
            self._take()
            entries = list(self._running.values())
            jobs = [entry.job for entry in entries]
            results = await asyncio.get_running_loop().run_in_executor(self._thread, self._answer, jobs)
            self._running = {}
            for entry, result in zip(entries, results, strict=True):
                entry.result.set_result(result)

    def close(self) -> None:
        self._thread.shutdown(wait=False)
