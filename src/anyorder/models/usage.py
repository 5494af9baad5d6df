"""What a model has really spent, and the hard cap on its calls."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

from anyorder.errors import ModelError, option
from anyorder.formatting import counted


@dataclass(frozen=True)
class Usage:
    """What a model has spent since it was loaded. Subtract an earlier value to get one run's share.

    `calls` counts every request for a result that reached the model, retries included. `cached` counts the
    results that cost no call: they were in the cache, or an identical request was already paid for.
    Tokens are as the model reports them, and `output_tokens` includes its thinking.
    """

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value - getattr(other, name) for name, value in vars(self).items()})

    def to_dict(self) -> dict[str, int]:
        return asdict(self)

    def __str__(self) -> str:
        calls = counted(self.calls, "call")
        tokens = f"{self.input_tokens:,} input and {self.output_tokens:,} output tokens"
        spent = f"{calls}, {tokens}" if self.input_tokens or self.output_tokens else calls
        return f"{spent}; {counted(self.cached, 'result')} reused" if self.cached else spent


class CallLimitReached(ModelError):
    """The model has made its `max_calls`. Every result that was paid for has been delivered and cached."""


class Meter:
    """Counts one model's usage, from any thread."""

    def __init__(self, name: str, max_calls: int | None = None, *, resumable: bool = True) -> None:
        self.name, self._max_calls, self._resumable = name, max_calls, resumable
        self._lock = threading.Lock()
        self.usage = Usage()
        for meters in _collections:
            meters.append(self)

    def add(self, usage: Usage) -> None:
        with self._lock:
            self.usage += usage

    @contextmanager
    def capped(self, total: int | None) -> Iterator[None]:
        """Meanwhile, it makes no more than `total` calls since it was loaded."""
        own = self._max_calls
        self._max_calls = min(filter(None, (own, total)), default=None)
        try:
            yield
        finally:
            self._max_calls = own

    def take_calls(self, wanted: int) -> int:
        """Counts as many of the wanted calls as the cap allows, and returns that number."""
        with self._lock:
            allowed = wanted if self._max_calls is None else min(wanted, self._max_calls - self.usage.calls)
            self.usage = replace(self.usage, calls=self.usage.calls + allowed)
        return allowed

    def limit_reached(self) -> CallLimitReached:
        fix = f"raise {option('max_calls')}."
        if self._resumable:
            fix = f"run it again to go on from here, since the results so far are in the cache; or {fix}"
        return CallLimitReached(f"{self.name} has reached {option('max_calls', self._max_calls)}.", fix)


_collections: list[list[Meter]] = []


@contextmanager
def collecting_meters() -> Iterator[list[Meter]]:
    """The meter of each model that is made meanwhile, in any thread."""
    _collections.append([])
    try:
        yield _collections[-1]
    finally:
        _collections.pop()


def usage_of(model: object) -> Usage:
    """What it has spent so far. A name has spent nothing, so a run that loads its model counts that too."""
    return getattr(model, "usage", None) or Usage()
