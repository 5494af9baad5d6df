"""Which positions get the picks, against what they would get if position did not matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder.core.comparison import Comparison
from anyorder.core.outputs import Pick
from anyorder.orders import invert

Positions = NDArray[np.intp]


def positions_of(picks: Sequence[Pick]) -> Positions:
    """`[i, j]` is where the element that call i picked stood in call j."""
    where = {order: invert(order) for order, _ in picks}
    return np.array([[where[order][element] for order, _ in picks] for _, element in picks], dtype=np.intp)


def independent_picks(comparison: Comparison) -> list[Pick]:
    return [pick for index in comparison.independent if (pick := comparison.picks[index])]


@dataclass(frozen=True)
class Picks:
    """By position, from 0. `expected` is what a position would get if each pick fell in any of its case's
    orders. It is not flat where lists differ in length, or where the best element never visits a position.

    `excess` is the most that a position takes above its fair share, and `favourite` is that position.
    """

    counts: Sequence[int] = ()
    expected: Sequence[float] = ()
    excess: float = 0.0
    favourite: int | None = None
    guessing_noise: float | None = None

    def to_list(self) -> list[dict[str, Any]]:
        total = sum(self.counts)
        return [
            {"position": position, "picks": count, "share": count / total, "expected": expected / total}
            for position, (count, expected) in enumerate(zip(self.counts, self.expected, strict=True))
        ]


def count_picks(comparisons: Sequence[Comparison]) -> Picks:
    cases = [picks for picks in map(independent_picks, comparisons) if picks]
    # An output that only now and then equals an element does not name one.
    if 10 * sum(map(len, cases)) <= sum(len(each.independent) for each in comparisons):
        return Picks()
    longest = max(len(picks[0][0]) for picks in cases)
    counts, expected, moved, movable = np.zeros(longest, dtype=np.intp), np.zeros(longest), 0.0, 0.0
    for picks in cases:
        positions = positions_of(picks)
        counts += np.bincount(positions.diagonal(), minlength=longest)
        expected += np.bincount(positions.ravel(), minlength=longest) / len(picks)
        moved += (positions != positions.diagonal()[:, None]).sum() / len(picks)
        movable += len(picks) * (1 - 1 / len(picks[0][0]))
    # A few orders move an element less than all of them would, which hides that part of a bias.
    excess = (counts - expected) / counts.sum() * (max(1.0, movable / moved) if moved else 1.0)
    favourite = int(excess.argmax()) if excess.max() > 1e-9 else None
    return Picks(counts.tolist(), expected.tolist(), float(excess.max()), favourite, movable / counts.sum())
