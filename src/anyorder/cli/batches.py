"""Cutting a stream into batches without keeping a slow writer waiting."""

import itertools
import queue
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_LARGEST = 64
_IDLE = 0.2  # seconds


def _sizes() -> Iterator[int]:
    """Small at first, so that the first answers come soon."""
    return itertools.chain((4, 8, 16, 32), itertools.repeat(_LARGEST))


def of_file(items: Iterable[T]) -> Iterator[list[T]]:
    stream = iter(items)
    for size in _sizes():
        if not (batch := list(itertools.islice(stream, size))):
            return
        yield batch


def of_pipe(items: Iterable[T]) -> Iterator[list[T]]:
    """The same batches, but one also ends when the input pauses. Items before a bad one are still given."""
    arrived: queue.Queue[list[T] | Exception | None] = queue.Queue(2 * _LARGEST)

    def pump() -> None:
        try:
            for item in items:
                arrived.put([item])
        except Exception as error:
            arrived.put(error)
        else:
            arrived.put(None)

    threading.Thread(target=pump, daemon=True).start()
    for size in _sizes():
        batch: list[T] = []
        while len(batch) < size:
            try:
                event = arrived.get(timeout=_IDLE if batch else None)
            except queue.Empty:
                break
            if isinstance(event, list):
                batch += event
                continue
            if batch:
                yield batch
            if event is None:
                return
            raise event
        yield batch
