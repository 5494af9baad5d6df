"""Paying once for each distinct request: within a batch, among threads, and on disk between runs."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from anyorder.models import concurrency
from anyorder.models.cache.entries import EntryKind
from anyorder.models.cache.identity import Batch, Identity
from anyorder.models.cache.store import digest
from anyorder.models.protocol import PromptError
from anyorder.models.usage import Meter, Usage

T = TypeVar("T")
Done = Callable[[int, T], None]
Compute = Callable[[list[int], Done[T]], object]


@dataclass
class _InFlight:
    """A request that one thread is computing, for which others may wait."""

    result: Any = None  # stays None if that thread fails or is cancelled
    waiters: list[threading.Event] = field(default_factory=list)


class ResultCache:
    def __init__(self, identity: Identity, meter: Meter, *, on_disk: bool = True) -> None:
        self._identity, self._meter = identity, meter
        self._store = identity.store if on_disk else None
        self._lock = threading.Lock()
        self._in_flight: dict[bytes, _InFlight] = {}

    def fetch(self, kind: EntryKind[T], requests: Sequence[Any], compute: Compute[T], done: Done[T]) -> None:
        """Calls `done` with each request's index and result: a stored one, or else what `compute` reports.

        `compute` is given the indices that were missed, and reports by their position in that list.
        """
        with self._identity.batch(kind.name) as batch:
            self._fetch(batch, kind, requests, compute, done)

    def _fetch(
        self, batch: Batch, kind: EntryKind[T], requests: Sequence[Any], compute: Compute[T], done: Done[T]
    ) -> None:
        pending: dict[bytes, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            pending[digest(batch.fingerprint, kind.name, request)].append(index)

        def deliver(key: bytes, result: T, *, paid: bool) -> None:
            indices = pending.pop(key)
            if reused := len(indices) - paid:
                self._meter.add(Usage(cached=reused))
            for index in indices:
                done(index, result)

        while pending:
            with self._lock:
                theirs = {key: self._in_flight[key] for key in pending if key in self._in_flight}
                mine = {key: _InFlight() for key in pending if key not in theirs}
                self._in_flight |= mine
            try:
                self._resolve(batch, mine, pending, kind, compute, deliver)
            finally:
                for key in list(mine):
                    self._release(key, mine)
            for key, flight in theirs.items():
                if (result := self._await(key, flight)) is not None:
                    deliver(key, result, paid=False)

    def _resolve(
        self,
        batch: Batch,
        mine: dict[bytes, _InFlight],
        pending: dict[bytes, list[int]],
        kind: EntryKind[T],
        compute: Compute[T],
        deliver: Callable[..., None],
    ) -> None:
        for key in list(mine) if self._store else ():
            value = self._store and self._store.get(key)
            if value is not None and kind.is_sound(result := kind.decode(value)):
                self._release(key, mine, result)
                deliver(key, result, paid=False)
        keys = list(mine)
        missed = [pending[key][0] for key in keys]

        def save(position: int, result: T) -> None:
            key = keys[position]
            if kind.is_sound(result):
                batch.admit(key)
                if self._store:  # at once, so that an interrupted batch keeps it
                    self._store.put(key, kind.name, kind.encode(result))
            self._release(key, mine, result)
            deliver(key, result, paid=True)

        try:
            if missed:
                compute(missed, save)
        except PromptError as error:
            error.at(missed[error.index])
            raise

    def _release(self, key: bytes, mine: dict[bytes, _InFlight], result: Any = None) -> None:
        with self._lock:
            flight = mine.pop(key)
            flight.result = result
            del self._in_flight[key]
        for waiter in flight.waiters:
            waiter.set()

    def _await(self, key: bytes, flight: _InFlight) -> Any:
        released = threading.Event()
        with self._lock:
            if self._in_flight.get(key) is not flight:
                return flight.result
            flight.waiters.append(released)
        concurrency.wait(released)
        return flight.result
