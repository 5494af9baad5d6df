"""Which orders an audit tries."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anyorder.audits.search import ties
from anyorder.equivariance.sets import ElementSet, Move, Sets, label_set
from anyorder.equivariance.values.containers import Ints
from anyorder.errors import DataError, option

SAMPLINGS = ("auto", "random", "exhaustive", "adversarial")
DEFAULT_TRIALS = 120
MOST_EXHAUSTIVE = 40_320  # unless `trials` allows more


@dataclass(frozen=True)
class AuditTrial:
    move: Move
    uniform: bool  # a fair draw, or one of all the orders: only these say how common a fault is


def count_orders(sets: Sets) -> int | None:
    """None where there are too many to list."""
    sizes = [len(group) for elements in sets.values() for group in elements.groups]
    return math.prod(map(math.factorial, sizes)) if sum(math.lgamma(n + 1) for n in sizes) < 40 else None


def _drawn(elements: ElementSet, generator: np.random.Generator) -> Ints:
    if len(elements.groups[0]) == elements.n:
        return generator.permutation(elements.n)
    # Sorting by group keeps a fair shuffle fair within each.
    positions = np.concatenate(elements.groups)
    shuffled, order = generator.permutation(positions), np.arange(elements.n)
    order[positions] = shuffled[np.argsort(elements.group_of[shuffled], kind="stable")]
    return order


def _every_order(sets: dict[str, ElementSet]) -> Iterator[Move]:
    """But the identity."""
    groups = [itertools.permutations(group.tolist()) for each in sets.values() for group in each.groups]
    for parts in itertools.islice(itertools.product(*groups), 1, None):
        rest = iter(parts)
        yield {name: each.arranged(itertools.islice(rest, len(each.groups))) for name, each in sets.items()}


def _in_turn(streams: Iterable[Iterator[Move]]) -> Iterator[Move]:
    waiting = list(streams)
    while waiting:
        for stream in list(waiting):
            if (move := next(stream, None)) is None:
                waiting.remove(stream)
            else:
                yield move


def _of(name: str, orders: Iterable[Ints]) -> Iterator[Move]:
    return ({name: order} for order in orders)


def _ends(
    elements: ElementSet, keys: Sequence[ties.Key], most: int, generator: np.random.Generator
) -> Iterator[Ints]:
    movable = np.flatnonzero(elements.group_of >= 0)
    others = generator.choice(movable, min(most, len(movable)), replace=False).tolist()
    for element in dict.fromkeys([*ties.odd_elements(keys), int(movable[-1]), int(movable[0]), *others]):
        yield from ties.to_the_ends(elements, element)


class TrialPlan:
    def __init__(self, sets: Sets, sampling: str, trials: int | None, seed: int) -> None:
        self._sets = {name: elements for name, elements in sets.items() if elements.groups}
        self._generator = np.random.default_rng(seed)
        self._budget = trials or DEFAULT_TRIALS
        self.orders = count_orders(sets)
        limit = trials or (MOST_EXHAUSTIVE if sampling == "exhaustive" else DEFAULT_TRIALS)
        fits = self.orders is not None and self.orders <= limit
        if sampling == "exhaustive" and not fits:
            raise DataError(
                f"There are {self.orders or 'too many'} orders, and the limit is {limit}.",
                f"raise {option('trials')}, give fewer elements, or use {option('sampling', 'auto')}.",
            )
        self.sampling = "exhaustive" if (sampling == "auto" and fits) or not self._sets else sampling

    def _aimed(self, values: Iterable[tuple[str, Any]]) -> Iterator[Move]:
        keys = [
            (name, key) for name, value in values if name in self._sets for key in ties.numeric_keys(value)
        ]
        keys += [
            (label_set(name), key)
            for name, key in keys
            if label_set(name) in self._sets and self._sets[label_set(name)].n == len(key)
        ]
        budget, generator = self._budget, self._generator
        swaps = _in_turn(
            _of(name, ties.tie_swaps(self._sets[name], key, budget, generator)) for name, key in keys
        )
        if self.sampling == "adversarial":
            if not keys:
                raise DataError(
                    "Adversarial sampling swaps tied elements, but these have no values to compare.",
                    f"give key= a value for each element, or use {option('sampling', 'auto')}.",
                )
            yield from itertools.islice(swaps, budget)
            return
        yield {name: each.arranged(map(np.flip, each.groups)) for name, each in self._sets.items()}
        yield from itertools.islice(swaps, budget // 6)
        ends = (
            _of(name, _ends(elements, [key for owner, key in keys if owner == name], budget, generator))
            for name, elements in self._sets.items()
        )
        yield from itertools.islice(_in_turn(ends), budget // 3)

    def trials(self, keys: Iterable[tuple[str, Any]]) -> Iterator[AuditTrial]:
        if self.sampling == "exhaustive":
            yield from (AuditTrial(move, True) for move in _every_order(self._sets))
            return
        left = self._budget
        for move in () if self.sampling == "random" else self._aimed(keys):
            left -= 1
            yield AuditTrial(move, False)
        for _ in range(0 if self.sampling == "adversarial" else left):
            yield AuditTrial({name: _drawn(each, self._generator) for name, each in self._sets.items()}, True)
