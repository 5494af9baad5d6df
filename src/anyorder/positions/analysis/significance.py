"""How sure a curve is. Scores come as a grid."""

import itertools
import math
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


def _examples_needed(
    curve: Floats, draws: Floats, *, examples: int, least: float, margin: float, height: float
) -> int | None:
    """If the true curve is the measured one, and noise falls with the root of the examples.

    It is at least `least`. `height` is what a shape must beat with `examples`, to be more than chance.
    """
    [best], enough, needed = shapes.classes(curve[None], margin), SURE * len(draws), float(examples)
    while (needed := 1.25 * needed) <= _MOST_NEEDED:
        if needed < least:
            continue
        scale = math.sqrt(examples / needed)
        scaled = curve + (draws - curve) * scale
        if best != shapes.FLAT:
            scaled = scaled[shapes.best_fit(scaled)[1] > height * scale]
        if len(scaled) >= enough and (shapes.classes(scaled, margin) == best).sum() >= enough:
            step = 10 ** max(0, int(math.log10(needed)) - 1)
            return int(math.ceil(needed / step) * step)
    return None


def describe(scores: Floats, *, margin: float, level: float, seed: int) -> dict[str, Any]:
    """The curve, its indices and its class, each with how far it can be trusted."""
    examples, points = grids.fewest_answers(scores), scores.shape[1]
    curve, draws = grids.means(scores), resampled(scores, seed)
    shape = shapes.classify_curve(curve, margin=margin)
    best, chance = shapes.CLASSES.index(shape.classification), _heights_by_chance(scores, seed)
    shares = np.bincount(shapes.classes(draws, margin), minlength=len(shapes.CLASSES)) / len(draws)
    p_value, flat = _p_value(curve, chance), best == shapes.FLAT
    biased = not flat and p_value <= level
    left, noise = shapes.residuals(curve), (draws - draws.mean(axis=1, keepdims=True)).std(axis=0).max()
    fit = None if flat else 1 - float((left**2).sum() / ((curve - curve.mean()) ** 2).sum())
    misfit = bool(biased and fit is not None and fit < _GOOD_FIT and np.abs(left).max() > margin + 2 * noise)
    # Examples that all agree prove little: n of them leave room for a difference of 3/n.
    least = max(FEW_EXAMPLES, 3 / max(margin, 1e-9) if flat else 0)
    decided = bool((flat or biased) and not misfit and shares[best] >= SURE and examples >= least)
    needed = None
    if not decided and not misfit:
        height = float(np.quantile(chance, 1 - level))
        needed = _examples_needed(curve, draws, examples=examples, least=least, margin=margin, height=height)
    return {
        "accuracies": curve.tolist(),
        "pbi": shape.pbi,
        "weighted_pbi": shape.weighted_pbi,
        "strong": shape.strong,
        "classification": shape.classification,
        "confidence": float(shares[best]),
        "class_shares": dict(zip(shapes.CLASSES, shares.tolist(), strict=True)),
        "p_value": p_value,
        "biased": biased,
        "bias_at_most": bias_at_most(scores),
        "fit": fit,
        "fits_poorly": misfit,
        "decided": decided,
        "examples_needed": needed,
        "intervals": {
            "accuracies": [
                list(stats.rate(grids.answered(column), seed=seed).interval) for column in scores.T
            ],
            "pbi": list(contrast(scores, shapes.pbi_weights(points), seed).interval),
            "weighted_pbi": list(contrast(scores, shapes.weighted_pbi_weights(points), seed).interval),
        },
    }
