"""Intervals that resample questions: the pairs of one question, and their games, stay together."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from anyorder import stats
from anyorder.judges.pairs import Pair
from anyorder.stats import Estimate, Floats

_Z = 1.96


def _question_numbers(pairs: Sequence[Pair]) -> NDArray[np.intp]:
    """Numbered by content, so that the order of the file cannot move an interval."""
    # With one question for all, such as "Write a story", the pairs are what was sampled.
    shared = len({pair.opening for pair in pairs}) == 1
    keys = [pair.digest.hex() if shared or not pair.question else repr(pair.opening) for pair in pairs]
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    return np.array([numbers[key] for key in keys], dtype=np.intp)


class QuestionBootstrap:
    """Every estimate from one of these shares its resamples, so their differences are paired."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.question_of = _question_numbers(pairs)
        self.questions = n = int(self.question_of.max()) + 1
        # A percentile interval is too narrow on few questions. This widens it to about Student's t.
        self._widening = math.sqrt(n / (n - 1)) * (1 + (_Z**2 + 1) / (4 * (n - 1))) if n > 1 else 1.0

    def weights(self, cells: int = 0) -> Iterator[Floats]:
        return stats.resamples(self.questions, seed=0, cells=cells)

    def widened(self, value: float, draws: Floats) -> Floats:
        return value + self._widening * (draws - value)

    def rates(self, columns: Sequence[Floats]) -> list[Estimate | None]:
        """The mean of each column of shares, one a pair. NaN is not measured; all NaN gives None."""
        totals = np.stack([np.bincount(self.question_of, np.nan_to_num(each)) for each in columns], axis=1)
        counts = np.stack([np.bincount(self.question_of, ~np.isnan(each)) for each in columns], axis=1)
        with np.errstate(invalid="ignore"):
            values = totals.sum(axis=0) / counts.sum(axis=0)
            draws = np.concatenate([lines @ totals / (lines @ counts) for lines in self.weights()])
        estimates: list[Estimate | None] = []
        for value, drawn, questions in zip(values.tolist(), draws.T, (counts > 0).sum(axis=0), strict=True):
            if not questions:
                estimates.append(None)
                continue
            drawn = np.clip(self.widened(value, np.nan_to_num(drawn, nan=value)), 0, 1)
            estimates.append(Estimate(value, drawn, unseen=stats.unseen_share(int(questions))))
        return estimates
