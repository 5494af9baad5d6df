"""How sure a curve is. Scores come as a grid."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.positions import shapes
from anyorder.positions.analysis import grids
from anyorder.stats import Floats

SURE = 0.9  # the share of resamples that must agree on a class
FEW_EXAMPLES = 10  # resampling fewer gives intervals that are too narrow
_GOOD_FIT = 0.7  # the share of a curve's variance that its shape explains
_MOST_NEEDED = 100_000


def alarm_level(curves: int) -> float:
    """For each curve of a model, so that all of them together raise a false alarm in at most 2.5% of runs."""
    return 0.025 / max(curves, 4)


def contrast(scores: Floats, weights: Floats, seed: int) -> stats.Estimate:
    """A weighted sum of the positions' means, paired over examples."""
    estimate = stats.mean(grids.completed(scores) @ weights, seed=seed)
    limits = (float(weights[weights < 0].sum()), float(weights[weights > 0].sum()))
    unseen = stats.unseen_share(grids.fewest_answers(scores))
    return stats.Estimate(estimate.value, estimate.draws, unseen, limits)


def resampled(scores: Floats, seed: int) -> Floats:
    """A curve for each resample of the examples."""
    return np.stack([stats.mean(column, seed=seed).draws for column in grids.completed(scores).T], axis=1)


def _heights_by_chance(scores: Floats, seed: int) -> Floats:
    """Were the model unbiased, an example's scores could as well be in any order. Its failures stay put."""
    generator, total = np.random.default_rng(seed), np.zeros((grids.SHUFFLES, scores.shape[1]))
    for line in scores:
        known = ~np.isnan(line)
        if len(set(line[known])) > 1:
            total[:, known] += generator.permuted(np.tile(line[known], (grids.SHUFFLES, 1)), axis=1)
        else:
            total[:, known] += line[known]
    return shapes.best_fit(total / (~np.isnan(scores)).sum(axis=0))[1]


def _p_value(curve: Floats, chance: Floats) -> float:
    return grids.p_value(shapes.best_fit(curve[None])[1][0], chance)


def depends_on_position(values: Floats, *, level: float, seed: int) -> bool:
    return _p_value(grids.means(values), _heights_by_chance(values, seed)) <= level


def bias_at_most(scores: Floats) -> float:
    """An upper 95% confidence bound on the true gap between the best position and the worst.

    That gap is one pair's difference, so the greatest of all pairs' bounds covers it with no correction
    for the number of pairs.
    """
    pairs = itertools.permutations(scores.T, 2)
    bound = max(grids.upper_bound(a - b, (-1, 1), 2 * stats.TAIL) for a, b in pairs)
    return max(bound, float(np.ptp(grids.means(scores))))


@dataclass(frozen=True)
class _CurveEvidence:
    curve: Floats
    draws: Floats
    chance: Floats
    examples: int
    margin: float
    level: float

    @cached_property
    def best(self) -> int:
        return int(shapes.classes(self.curve[None], self.margin)[0])

    @property
    def least(self) -> float:
        """Examples that all agree prove little: n of them leave room for a difference of 3/n."""
        return max(FEW_EXAMPLES, 3 / max(self.margin, 1e-9) * (self.best == shapes.FLAT))

    def would_decide(self, examples: float) -> bool:
        """If the true curve is the measured one, and noise falls with the root of the examples."""
        if examples < self.least:
            return False
        scale = math.sqrt(self.examples / examples)
        draws = self.curve + (self.draws - self.curve) * scale
        if self.best != shapes.FLAT:
            draws = draws[shapes.best_fit(draws)[1] > np.quantile(self.chance, 1 - self.level) * scale]
        enough = SURE * len(self.draws)
        return len(draws) >= enough and (shapes.classes(draws, self.margin) == self.best).sum() >= enough

    def needed(self) -> int | None:
        examples = 1.25 * self.examples
        while examples <= _MOST_NEEDED:
            if self.would_decide(examples):
                step = 10 ** max(0, int(math.log10(examples)) - 1)
                return int(math.ceil(examples / step) * step)
            examples *= 1.25
        return None


def describe(scores: Floats, *, margin: float, level: float, seed: int) -> dict[str, Any]:
    """The curve, its indices and its class, each with how far it can be trusted."""
    examples, points = grids.fewest_answers(scores), scores.shape[1]
    curve, draws = grids.means(scores), resampled(scores, seed)
    shape = shapes.classify_curve(curve, margin=margin)
    evidence = _CurveEvidence(curve, draws, _heights_by_chance(scores, seed), examples, margin, level)
    shares = np.bincount(shapes.classes(draws, margin), minlength=len(shapes.CLASSES)) / len(draws)
    p_value = _p_value(curve, evidence.chance)
    flat = evidence.best == shapes.FLAT
    biased = not flat and p_value <= level
    left, noise = shapes.residuals(curve), (draws - draws.mean(axis=1, keepdims=True)).std(axis=0).max()
    fit = None if flat else 1 - float((left**2).sum() / ((curve - curve.mean()) ** 2).sum())
    misfit = bool(biased and fit is not None and fit < _GOOD_FIT and np.abs(left).max() > margin + 2 * noise)
    decided = bool(
        (flat or biased) and not misfit and shares[evidence.best] >= SURE and examples >= evidence.least
    )
    return {
        "accuracies": curve.tolist(),
        "pbi": shape.pbi,
        "weighted_pbi": shape.weighted_pbi,
        "strong": shape.strong,
        "classification": shape.classification,
        "confidence": float(shares[evidence.best]),
        "class_shares": dict(zip(shapes.CLASSES, shares.tolist(), strict=True)),
        "p_value": p_value,
        "biased": biased,
        "bias_at_most": bias_at_most(scores),
        "fit": fit,
        "fits_poorly": misfit,
        "decided": decided,
        "examples_needed": None if decided or misfit else evidence.needed(),
        "intervals": {
            "accuracies": [
                list(stats.rate(grids.answered(column), seed=seed).interval) for column in scores.T
            ],
            "pbi": list(contrast(scores, shapes.pbi_weights(points), seed).interval),
            "weighted_pbi": list(contrast(scores, shapes.weighted_pbi_weights(points), seed).interval),
        },
    }
