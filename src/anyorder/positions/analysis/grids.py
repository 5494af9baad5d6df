"""Scores as a grid: a line for each example, a column for each position, and NaN where a reply failed."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.stats import Floats

GradedReply = dict[str, Any]  # a line of the file of replies
Saved = Mapping[str, Any]  # a taxonomy, or a part of one
SHUFFLES = 4999


def grid(replies: Sequence[GradedReply], condition: str, key: str = "score") -> Floats:
    """`replies` are one task's at one length. An example that lacks the condition is a line of NaN."""
    lines: dict[int, list[Any]] = {reply["example"]: [] for reply in replies}
    for reply in replies:
        if reply["condition"] == condition:
            lines[reply["example"]].append(reply[key])
    width = max(map(len, lines.values()))
    return np.array([line or [None] * width for line in lines.values()], dtype=np.float64)


def answered(values: Floats) -> Floats:
    return np.asarray(values[~np.isnan(values)])


def fewest_answers(scores: Floats) -> int:
    """In any column."""
    return int((~np.isnan(scores)).sum(axis=0).min())


def means(scores: Floats) -> Floats:
    """Of each column's answers; NaN where it has none."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(scores, axis=0) / (~np.isnan(scores)).sum(axis=0))


def saved(values: Floats) -> Any:
    """As JSON holds them, with None for NaN."""
    return np.where(np.isnan(values), np.array(None), values).tolist()


def completed(scores: Floats) -> Floats:
    """A grid without gaps whose columns have the same means, and the same standard errors of them.

    A gap gets its column's mean, and the answers are spread out to make up for that (the linearised
    ratio estimator). So examples can be resampled whole, and stay paired across positions.
    """
    missing = np.isnan(scores)
    if not missing.any():
        return scores
    centre = means(scores)
    return np.asarray(centre + np.where(missing, 0, scores - centre) / (~missing).mean(axis=0))


def upper_bound(values: Floats, limits: stats.Interval, tail: float) -> float:
    """A one-sided confidence bound on the mean of values within `limits`, such as paired differences.

    Resampling is too sure of a few examples that mostly agree. So the variance counts one more example at
    each limit (as Bonett and Price do), and the bound leaves room for a share of examples never seen.
    """
    values, most = answered(values), limits[1]
    if not len(values):
        return most
    mean, padded = float(values.mean()), np.append(values, limits)
    normal = NormalDist().inv_cdf(1 - tail) * float(padded.std()) / math.sqrt(len(values))
    unseen = (most - mean) * (1 - tail ** (1 / len(values)))
    return min(most, mean + max(normal, unseen))


def p_value(observed: float, by_chance: Floats) -> float:
    return (1 + int((by_chance >= observed - 1e-9).sum())) / (1 + len(by_chance))


def sign_flip_p(differences: Floats, seed: int) -> float:
    """Two-sided: the share of random sign flips whose mean is as far from zero."""
    generator, total = np.random.default_rng(seed), np.zeros(SHUFFLES)
    for difference in differences:
        total += difference * generator.choice([-1.0, 1.0], SHUFFLES)
    return p_value(abs(differences.sum()), np.abs(total))
