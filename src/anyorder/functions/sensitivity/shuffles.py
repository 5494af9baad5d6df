"""The orders in which a study tries a case, drawn so that every place is visited over the study."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from anyorder.equivariance.sets import Move, move_key
from anyorder.equivariance.values.containers import Ints
from anyorder.functions.reordering import Reorderable
from anyorder.orders import row_random

_MANY = 12  # elements have more orders than any study tries


def _shuffle(n: int, case: int, seed: int, name: str) -> Ints:
    """A row of a random Latin square: over n cases in a row, each element visits each place once."""
    square, offset = divmod(case, n)
    generator = row_random(seed, f"{name}:{square}")
    elements, places = (np.argsort([generator.random() for _ in range(n)]) for _ in range(2))
    return np.asarray(elements[(places + offset) % n])


def shuffles(call: Reorderable, case: int, seed: int) -> Iterator[Move]:
    for draw in itertools.count():
        move = {name: order.copy() for name, order in call.given.items()}
        for name, elements in call.movable.items():
            for index, group in enumerate(elements.groups):
                move[name][group] = group[_shuffle(len(group), case, seed, f"{name}:{index}:{draw}")]
        yield move


def study_moves(call: Reorderable, count: int, case: int, seed: int) -> list[Move]:
    """The given order and shuffles, each with its reverse, so that any two elements meet both ways.

    A shuffle comes second, since the given order and its reverse share their ends and their neighbours.
    """
    groups = [group for elements in call.movable.values() for group in elements.groups]
    possible = math.prod(math.factorial(min(len(group), _MANY)) for group in groups)
    drawn, backwards = shuffles(call, case, seed), call.rearranged(call.given, np.flip)
    moves = {move_key(call.given): call.given, move_key(backwards): backwards}
    while len(moves) < min(max(count, 3), possible):
        move = next(drawn)
        moves |= {move_key(each): each for each in (move, call.rearranged(move, np.flip))}
    given, backwards, *others = moves.values()
    return [given, *others[:2], backwards, *others[2:]][:count]
