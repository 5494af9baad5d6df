"""The scheduler: it merges the requests of many plans into one batch a round, and runs each once.

It does no I/O of its own. A driver hands each batch to the caller's `execute`, plain or async.
"""

import math
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from anyorder.orders import Order

Row = TypeVar("Row")
Result = TypeVar("Result")
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Request(Generic[Row]):
    """One row, to be run in each of these orders. A row is whatever `execute` needs to run it."""

    row: Row
    orders: Sequence[Order]


# A plan yields its requests for a round, and is sent each one's results, one for each order.
Plan = Generator[list[Request[Row]], list[list[Result]], T]
Batch = list[tuple[Row, Order]]


def together(plans: Sequence[Plan[Row, Result, T]], at_once: float = math.inf) -> Plan[Row, Result, list[T]]:
    """One plan that advances all of these, with the requests of each round merged.

    Past `at_once` of them, the next starts when another has finished.
    """
    finished: dict[int, T] = {}
    unstarted = deque(range(len(plans)))
    to_send: dict[int, Any] = {}
    waiting: dict[int, list[Request[Row]]]

    def advance(index: int, results: Any) -> None:
        try:
            waiting[index] = plans[index].send(results)
        except StopIteration as stop:
            finished[index] = stop.value

    while True:
        waiting = {}
        for index, results in to_send.items():
            advance(index, results)
        while unstarted and len(waiting) < at_once:
            advance(unstarted.popleft(), None)
        if not waiting:
            return [finished[index] for index in range(len(plans))]
        arrived = iter((yield [request for requests in waiting.values() for request in requests]))
        to_send = {index: [next(arrived) for _ in requests] for index, requests in waiting.items()}


class Scheduler(Generic[Row, Result]):
    """Remembers every result, so that later plans share them. Rows with one `key` are the same row.

    To run one order twice, as a measure of noise does, make a sample number part of the row.
    """

    def __init__(self, key: Callable[[Row], Hashable] = lambda row: row) -> None:
        self._key = key
        self._results: dict[Hashable, dict[Order, Result]] = defaultdict(dict)

    def forget(self, row: Row) -> None:
        """Frees the row's results. Call it between runs: whatever is asked for again is run again."""
        self._results.pop(self._key(row), None)

    def run(
        self, plans: Sequence[Plan[Row, Result, T]], execute: Callable[[Batch[Row]], Sequence[Result]]
    ) -> list[T]:
        """What each plan returns. `execute` gives one result for each (row, order) of a batch."""
        finished: list[T] = []
        for batch, results in self._rounds(together(plans), finished):
            results.extend(execute(batch))
        return finished

    async def arun(
        self,
        plans: Sequence[Plan[Row, Result, T]],
        execute: Callable[[Batch[Row]], Awaitable[Sequence[Result]]],
    ) -> list[T]:
        """`run`, with an async `execute`."""
        finished: list[T] = []
        for batch, results in self._rounds(together(plans), finished):
            results.extend(await execute(batch))
        return finished

    def _rounds(
        self, plan: Plan[Row, Result, list[T]], finished: list[T]
    ) -> Iterator[tuple[Batch[Row], list[Result]]]:
        """Each round's batch, with a list for the driver to fill with its results."""
        results: Any = None
        while True:
            try:
                asked = [(self._results[self._key(each.row)], each) for each in plan.send(results)]
            except StopIteration as stop:
                finished += stop.value
                return
            missing = {
                (id(known), order): (known, request.row, order)
                for known, request in asked
                for order in request.orders
                if order not in known
            }
            if missing:
                arrived: list[Result] = []
                yield [(row, order) for _, row, order in missing.values()], arrived
                for (known, _, order), result in zip(missing.values(), arrived, strict=True):
                    known[order] = result
            results = [[known[order] for order in request.orders] for known, request in asked]
