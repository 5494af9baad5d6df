"""Making one call of a server or a function: under the limits on concurrency and calls, with retries."""

import contextlib
import logging
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import anyio
from anyio import sleep

from anyorder.errors import ModelError
from anyorder.models.protocol import RequestFailed, Unavailable
from anyorder.models.usage import Meter

T = TypeVar("T")
FIRST_WAIT = 0.5  # seconds before a second attempt
LONGEST_WAIT = 120.0  # seconds that a server may ask for
_NOTICEABLE_WAIT = 10.0
# The waits between attempts, as multiples of the first.
QUICK = (1, 2)
USUAL = (1, 2, 4, 8, 16)
RATE_LIMITED = (2, 6, 18, 54, 120)  # at half a second, these outlast a limit that is counted by the minute

logger = logging.getLogger("anyorder.models")
faults = logging.getLogger("anyorder.faults")  # its records quote nothing, so a server can show them


@dataclass
class TransientFault(Exception):
    """A fault that may not recur. `error` is what to raise if it does, after all of `waits`."""

    error: ModelError
    waits: Sequence[float]
    asked_wait: float | None = None  # in seconds, by the server, in place of ours
    crowded: bool = False  # our own other requests may be its cause
    may_be_of_a_setting: bool = False  # which a probe lacks, so that its answer would prove nothing


class Retrier:
    """Shared by all the calls of one model."""

    def __init__(self, meter: Meter, concurrency: int) -> None:
        self._meter = meter
        self._slots = anyio.Semaphore(concurrency, fast_acquire=True)
        self._not_before = 0.0
        self.successes = 0
        self._last_answered: Callable[[], Awaitable[object]] | None = None

    async def call(self, attempt: Callable[[], Awaitable[T]], *, paid: bool) -> T:
        """`attempt` raises `TransientFault` to be tried again. A `paid` one counts as a call each time."""
        failures, successes, successes_at_start = 0, self.successes, self.successes
        async with self._slots:
            while True:
                try:
                    result = await self._attempt(attempt, paid=paid)
                except TransientFault as fault:
                    # Only at first, or a request that is always refused would stall all the others.
                    if fault.asked_wait and not failures:
                        self._hold_all(fault.asked_wait)
                    # While other requests get through, a rate limit is only a matter of turns.
                    failures = 1 if fault.crowded and self.successes > successes else failures + 1
                    successes = self.successes
                    if failures > len(fault.waits) or (fault.asked_wait or 0) > LONGEST_WAIT:
                        error = await self._final_error(fault, successes - successes_at_start)
                        raise error from fault.__cause__
                    await sleep(self._wait_after(fault, failures))
                else:
                    self.successes += 1
                    self._last_answered = attempt if paid else self._last_answered
                    return result

    async def _attempt(self, attempt: Callable[[], Awaitable[T]], *, paid: bool) -> T:
        while (early := self._not_before - time.monotonic()) > 0:
            await sleep(early)
        if paid and not self._meter.take_calls(1):
            raise self._meter.limit_reached()
        return await attempt()

    def _hold_all(self, seconds: float) -> None:
        if seconds <= LONGEST_WAIT:
            self._not_before = max(self._not_before, time.monotonic() + seconds)

    async def _final_error(self, fault: TransientFault, others_answered: int) -> ModelError:
        """If the server answers others, this request is to blame, and fails alone."""
        if not isinstance(fault.error, Unavailable):
            return fault.error
        can_be_tested = fault.crowded and not fault.may_be_of_a_setting
        if others_answered > 1 or (can_be_tested and await self._still_answers()):
            return RequestFailed(fault.error.cause, fault.error.fix)
        return fault.error

    async def _still_answers(self) -> bool:
        """The last call that was answered is made once more."""
        if not self._last_answered:
            return self._meter.usage.cached > 0  # a second run is left with just the requests that failed
        with contextlib.suppress(TransientFault, RequestFailed, Unavailable):
            await self._attempt(self._last_answered, paid=True)
            return True
        return False

    def _wait_after(self, fault: TransientFault, failures: int) -> float:
        """Random, so that the requests do not all come back at once."""
        share = random.SystemRandom().random()
        wait = FIRST_WAIT * fault.waits[failures - 1] * (0.75 + share / 4)
        if fault.asked_wait is not None:
            wait = fault.asked_wait + FIRST_WAIT * fault.waits[0] * share / 8
        level = logging.WARNING if wait >= _NOTICEABLE_WAIT else logging.INFO
        logger.log(level, "%s Trying again in %.1f s.", fault.error.cause, wait)
        return wait
