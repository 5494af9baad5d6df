"""Permutation tests. If order does not matter, a case's calls are exchangeable, so they are exact."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from anyorder.core.comparison import Comparison
from anyorder.core.outputs import differing
from anyorder.core.picks import independent_picks, positions_of
from anyorder.stats import Floats


def _assignments(calls: int, count: int, generator: np.random.Generator) -> NDArray[np.intp]:
    """Of calls to orders: the true one, and then `count` at random."""
    lines = np.tile(np.arange(calls), (1 + count, 1))
    generator.permuted(lines[1:], axis=1, out=lines[1:])
    return lines


def _p_value(statistics: Floats) -> float:
    return float((statistics >= statistics[0] - 1e-9).mean())


def flips_p_value(comparisons: Sequence[Comparison], count: int, seed: int) -> float:
    """Whether calls in different orders are further apart than calls in one."""
    generator, effects = np.random.default_rng(seed), np.zeros(1 + count)
    for each in comparisons:
        if not each.distances.any():
            continue
        distances = each.distances[np.ix_(each.independent, each.independent)]
        other_order = differing([each.answers[index].order for index in each.independent])
        first, second = np.nonzero(np.triu(1 - other_order, 1))
        if distances.any() and other_order.any() and len(first):
            calls = _assignments(len(distances), count, generator)
            repeats = distances[calls[:, first], calls[:, second]].sum(axis=1)
            effects += (distances.sum() - 2 * repeats) / other_order.sum() - repeats / len(first)
    return _p_value(effects)


def picks_p_value(comparisons: Sequence[Comparison], count: int, seed: int) -> float:
    """Whether some position gets too many picks. The last counts too, since lists may differ in length."""
    cases = [picks for picks in map(independent_picks, comparisons) if len({k for _, k in picks}) > 1]
    if not cases:
        return 1.0
    generator, longest = np.random.default_rng(seed), max(len(picks[0][0]) for picks in cases)
    counts = np.zeros((1 + count, 1 + longest))
    cells, line_starts = counts.ravel(), np.arange(1 + count) * (1 + longest)
    for picks in cases:
        assigned, last = _assignments(len(picks), count, generator), len(picks[0][0]) - 1
        for positions, orders in zip(positions_of(picks), assigned.T, strict=True):
            landed = positions[orders]
            cells[line_starts + landed] += 1
            counts[:, -1] += landed == last
    # The 1 keeps a position that is hardly ever picked from deciding the test by one pick.
    scores = (counts - counts.mean(axis=0)) / np.sqrt(counts.var(axis=0) + 1)
    return _p_value(scores.max(axis=1))
