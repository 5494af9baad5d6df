"""How long a prompt can get before a model stops using all of it."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from anyorder import stats
from anyorder.positions.analysis import grids
from anyorder.positions.analysis.grids import Saved
from anyorder.stats import Floats

KEEP = 0.85  # the share of the score of the piece alone that every position must keep


def _surpluses(run: Saved) -> Floats:
    """For each position, every example's score less what it has to keep."""
    alone = np.array(run["scores_alone"], dtype=np.float64)
    return np.array(run["scores"], dtype=np.float64).T - KEEP * alone


def _holds(run: Saved) -> bool:
    return bool(run["can_do"] and min(run["accuracies"]) >= KEEP * run["controls"]["piece_alone"] - 1e-9)


def _surely_holds(run: Saved) -> bool:
    """Every position must pass, so their number needs no correction."""
    return all(grids.upper_bound(-each, (-1, KEEP), stats.TAIL) <= 0 for each in _surpluses(run))


def _surely_fails(run: Saved, lengths: int) -> bool:
    """Any one position at any length would do, so the level is shared among them all."""
    surpluses = _surpluses(run)
    tail = stats.TAIL / (len(surpluses) * lengths)
    return any(grids.upper_bound(each, (-KEEP, 1), tail) < 0 for each in surpluses)


def effective_length(runs: Mapping[int, Saved | None]) -> tuple[int | None, list[int] | None]:
    """The greatest length up to which the worst position keeps `KEEP` of the score alone, and its interval.

    `runs` are one task's by rising length, with None where too many replies failed. The length is None, and
    an end of the interval 0, where even the shortest falls short. With no fair control, both are None.
    """
    if not any(run and run["can_do"] for run in runs.values()):
        return None, None

    def last(passes: Sequence[object]) -> int:
        return [0, *runs][len(list(itertools.takewhile(bool, passes)))]

    length = last([run and _holds(run) for run in runs.values()])
    low = last([run and _holds(run) and _surely_holds(run) for run in runs.values()])
    high = last([not (run and _surely_fails(run, len(runs))) for run in runs.values()])
    return length or None, [low, max(length, high)]
