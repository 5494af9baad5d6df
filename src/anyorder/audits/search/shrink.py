"""From an order that fails to a simpler one that fails too."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from anyorder.equivariance.sets import Move, Sets, displaced, swap
from anyorder.equivariance.values.containers import Ints

CALLS = 400  # to simplify one order
SMALLER_TRIES = 100  # to drop elements
_ALL_PAIRS = 12  # elements


class _Budget:
    def __init__(self, test: Callable[[Any], bool], tries: int) -> None:
        self._test, self.left = test, tries

    def __call__(self, candidate: Any) -> bool:
        self.left -= 1
        return self.left >= 0 and self._test(candidate)


def fewest(items: Ints, holds: Callable[[Ints], bool], *, finest: int) -> Ints:
    """Delta debugging: drop ever smaller runs of `items` while `holds`, down to a `finest`-th of them."""
    parts = 2
    while len(items):
        runs = np.array_split(np.arange(len(items)), min(parts, len(items)))
        rest = next((rest for run in runs if holds(rest := np.delete(items, run))), None)
        if rest is not None:
            items, parts = rest, max(2, parts - 1)
        elif parts >= min(len(items), finest):
            break
        else:
            parts *= 2
    return items


def moving_only(order: Ints, elements: Ints) -> Ints:
    """The others are cut out of their cycles, and stand at home."""
    home = np.ones(len(order), dtype=bool)
    home[elements] = False
    onward = order.copy()
    for _ in range(len(order).bit_length()):
        skipping = np.flatnonzero(home[onward])
        onward[skipping] = onward[onward[skipping]]
    return np.where(home, np.arange(len(order)), onward)


def _in_place(order: Ints, elements: Ints) -> Ints:
    """`elements` keep their order among themselves, in their own places. The others stand at home."""
    result = np.arange(len(order))
    result[elements] = order[np.isin(order, elements)]
    return result


def _swaps(order: Ints) -> Iterator[Ints]:
    """Single swaps that may be the heart of it: those at the ends first."""
    moved = displaced(order).tolist()
    pairs = [(moved[0], order[moved[0]]), (moved[-1], order[moved[-1]])]
    pairs += itertools.combinations(moved, 2) if len(moved) <= _ALL_PAIRS else []
    return (swap(len(order), a, b) for a, b in dict.fromkeys(pairs))


def _simplest(order: Ints, fails: Callable[[Ints], bool]) -> Ints:
    def changed_and_fails(candidate: Ints) -> bool:
        return bool(len(displaced(candidate))) and fails(candidate)

    # Some faults hang on who stands where, and some on who comes before whom.
    for restrict in (moving_only, _in_place):
        if len(displaced(order)) <= 2:
            return order
        whole = order
        if changed_and_fails(restrict(whole, displaced(whole))):
            kept = fewest(displaced(whole), lambda some: changed_and_fails(restrict(whole, some)), finest=32)  # noqa: B023
            order = restrict(whole, kept)
        if len(displaced(order)) > 2:
            order = next(filter(fails, _swaps(order)), order)
    return order


def simplest(move: Move, sets: Sets, fails: Callable[[Move], bool]) -> Move:
    """As few sets as will do, and in each as few displaced elements."""
    test = _Budget(fails, CALLS)
    names = [name for name, order in move.items() if len(displaced(order))]
    kept = fewest(
        np.arange(len(names)),
        lambda some: bool(len(some)) and test({names[k]: move[names[k]] for k in some}),
        finest=32,
    )
    simpler = {names[k]: move[names[k]] for k in kept}

    def fails_with(name: str, order: Ints) -> bool:
        return sets[name].allows(order) and test(simpler | {name: order})

    for name in simpler:
        if test.left > 0:
            simpler[name] = _simplest(simpler[name], functools.partial(fails_with, name))
    return simpler


def fewer_elements(order: Ints, fails_on: Callable[[Ints], bool]) -> Ints:
    """The elements to keep. Those that `order` displaces are among them."""
    needed, test = displaced(order), _Budget(fails_on, SMALLER_TRIES)
    spare = np.setdiff1d(np.arange(len(order)), needed)
    if not len(spare) or test(needed):
        return needed
    finest = 32 if len(spare) <= 200 else 4  # many elements make slow calls
    return np.union1d(needed, fewest(spare, lambda some: test(np.union1d(needed, some)), finest=finest))
