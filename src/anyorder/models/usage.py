"""What a model has really spent, and the hard caps on its calls and its cost."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from anyorder.errors import ModelError, option
from anyorder.formatting import counted, dollars
from anyorder.models.prices import Price

if TYPE_CHECKING:
    from anyorder.models.cache.store import Store

BATCH_SHARE = 0.5  # of the price, through a batch API
_COUNTS = ("calls", "cached", "input_tokens", "output_tokens")


@dataclass(frozen=True)
class Usage:
    """What a model has spent since it was loaded. Subtract an earlier value to get one run's share.

    `calls` counts every request for a result that reached the model, retries included. `cached` counts the
    results that cost no call: they were in the cache, or an identical request was already paid for.
    Tokens are as the model reports them, and `output_tokens` includes its thinking.
    `cost` is in dollars, or None where the price or a reply's tokens are unknown.
    """

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None

    def _plus(self, other: "Usage", sign: int) -> "Usage":
        counts = {name: getattr(self, name) + sign * getattr(other, name) for name in _COUNTS}
        costs = [each.cost for each in (self, other) if each.calls or each.cost is not None]
        cost = (self.cost or 0.0) + sign * (other.cost or 0.0) if costs and None not in costs else None
        return Usage(**counts, cost=cost)

    def __add__(self, other: "Usage") -> "Usage":
        return self._plus(other, 1)

    def __sub__(self, other: "Usage") -> "Usage":
        return self._plus(other, -1)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        spent = [counted(self.calls, "call")]
        if self.input_tokens or self.output_tokens:
            spent.append(f"{self.input_tokens:,} input and {self.output_tokens:,} output tokens")
        if self.cost is not None:
            spent.append(dollars(self.cost))
        return ", ".join(spent) + (f"; {counted(self.cached, 'result')} reused" if self.cached else "")


class CallLimitReached(ModelError):
    """The model has reached its `max_calls` or `max_cost`. Every result that was paid for is delivered."""


@dataclass(frozen=True)
class Cap:
    """On what a model spends beyond `since`. `elsewhere` gives what another spent of the same dollars."""

    calls: int | None = None
    dollars: float | None = None
    since: Usage = Usage()
    elsewhere: Callable[[], float] = lambda: 0

    def dollars_left(self, usage: Usage) -> float:
        """Money that cannot be counted is taken as spent."""
        if not self.dollars:
            return math.inf
        if usage.cost is None:
            return 0
        return self.dollars - (usage.cost - (self.since.cost or 0)) - self.elsewhere()

    def is_out_of_money(self, usage: Usage) -> bool:
        return self.dollars_left(usage) <= 0

    def calls_left(self, usage: Usage) -> float:
        return 0 if self.is_out_of_money(usage) else (self.calls or math.inf) - usage.calls + self.since.calls


class Meter:
    """Counts one model's usage, from any thread. `store` is where its results are kept, if anywhere."""

    def __init__(self, name: str, max_calls: int | None = None) -> None:
        self.name, self.cap = name, Cap(max_calls)
        self.store: Store | None = None
        self.price: Price | None = None
        self._run_caps: list[Cap] = []
        self._lock, self._has_uncounted_reply = threading.Lock(), False
        self.usage = Usage()
        self._in_batches = (0, 0)  # of its input and output tokens
        for meters in _collections:
            meters.append(self)

    def set_price(self, price: Price | None) -> None:
        """It also holds for the tokens so far."""
        with self._lock:
            self.price, so_far = price, (self.usage.input_tokens, self.usage.output_tokens)
            is_known = price and not self._has_uncounted_reply
            cost = (
                price(*so_far) - (1 - BATCH_SHARE) * price(*self._in_batches) if price and is_known else None
            )
            self.usage = replace(self.usage, cost=cost)

    def cost_of(self, input_tokens: int, output_tokens: int) -> float | None:
        """Of one reply. One that does not count its tokens is not free."""
        return self.price(input_tokens, output_tokens) if self.price and input_tokens else None

    def add(self, *, calls: int = 0, cached: int = 0) -> None:
        with self._lock:
            self.usage = replace(
                self.usage, calls=self.usage.calls + calls, cached=self.usage.cached + cached
            )

    def add_reply(self, input_tokens: int, output_tokens: int, *, in_batch: bool = False) -> None:
        cost = self.cost_of(input_tokens, output_tokens)
        with self._lock:
            if in_batch:
                cost = cost and BATCH_SHARE * cost
                self._in_batches = (self._in_batches[0] + input_tokens, self._in_batches[1] + output_tokens)
            self._has_uncounted_reply |= not input_tokens
            was = self.usage
            total = None if cost is None or was.cost is None else was.cost + cost
            self.usage = Usage(
                was.calls,
                was.cached,
                was.input_tokens + input_tokens,
                was.output_tokens + output_tokens,
                total,
            )

    @contextmanager
    def capped(self, cap: Cap) -> Iterator[None]:
        """Meanwhile, this cap holds too."""
        self._run_caps.append(cap)
        try:
            yield
        finally:
            self._run_caps.remove(cap)

    def _tightest(self) -> Cap:
        return min([*self._run_caps, self.cap], key=lambda cap: cap.calls_left(self.usage))

    @property
    def is_out_of_money(self) -> bool:
        return self._tightest().is_out_of_money(self.usage)

    def calls_left(self) -> float:
        return min([cap.calls_left(self.usage) for cap in (*self._run_caps, self.cap)])

    def dollars_left(self) -> float:
        return min(cap.dollars_left(self.usage) for cap in [*self._run_caps, self.cap])

    def take_calls(self, wanted: int) -> int:
        """Counts as many of the wanted calls as the caps allow, and returns that number."""
        with self._lock:
            allowed = int(max(0, min(wanted, self.calls_left())))
            self.usage = replace(self.usage, calls=self.usage.calls + allowed)
        return allowed

    def limit_reached(self, cap: Cap | None = None) -> CallLimitReached:
        """`cap` is one that is as good as spent. Of its two limits, the nearer one is named."""
        cap = cap or self._tightest()
        spent = self.usage - cap.since
        if cap.dollars and spent.cost is None:
            return CallLimitReached(
                f"{self.name} gave a reply with no count of its tokens, so {option('max_cost')} cannot hold.",
                f"use {option('max_calls')}; or, from a function, return the client's whole reply.",
            )
        cost = (spent.cost or 0) + cap.elsewhere()
        is_money = not cap.calls or cost / (cap.dollars or math.inf) > spent.calls / cap.calls
        name, limit = ("max_cost", cap.dollars) if is_money else ("max_calls", cap.calls)
        fix = f"raise {option(name)}."
        if self.store and self.store.keeps:
            fix = f"run it again to go on from here, since the results so far are in the cache; or {fix}"
        return CallLimitReached(f"{self.name} has reached {option(name, limit)}.", fix)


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
