"""Is the bias the same from task to task, and does one task's predict another's across models?"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.positions import inference, shapes
from anyorder.stats import Floats

FEWEST_MODELS = 4


def _correlations(a: Floats, b: Floats) -> Floats:
    """Pearson's, line by line. NaN where a line is level."""
    a, b = (np.round(x - x.mean(axis=1, keepdims=True), 12) for x in (a, b))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.clip((a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1)), -1, 1))


def across_tasks(tasks: Mapping[str, Mapping[str, Any]], seed: int) -> dict[str, Any]:
    """Over the tasks that pass their controls: a curve at the floor has no shape to compare."""
    able = [name for name, task in tasks.items() if task["can_do"]]
    found: dict[str, Any] = {"tasks": able, "left_out": [name for name in tasks if name not in able]}
    found |= dict.fromkeys(("pbi_spread", "pbi_std", "curve_agreement", "same_class")) | {"pairs": []}
    if len(able) < 2:
        return found | {"intervals": {}}
    # The measured curve, then its resamples. Tasks have their own examples, so each has its own seed.
    curves = {
        name: np.vstack([scores.mean(axis=0), inference.resampled(scores, abs(seed) + k)])
        for k, (name, scores) in enumerate((name, np.array(tasks[name]["scores"])) for name in able)
    }
    pbis = np.array([lines @ shapes.pbi_weights(lines.shape[1]) for lines in curves.values()])
    pairs = {
        pair: _correlations(*(curves[name] for name in pair)) for pair in itertools.combinations(able, 2)
    }
    lines = {"pbi_spread": np.ptp(pbis, axis=0)}
    if shaped := [np.nan_to_num(line) for line in pairs.values() if not np.isnan(line[0])]:
        lines["curve_agreement"] = np.mean(shaped, axis=0)
    return found | {
        **{key: float(line[0]) for key, line in lines.items()},
        "pbi_std": float(pbis[:, 0].std(ddof=1)),
        "same_class": float(
            np.mean([tasks[a]["classification"] == tasks[b]["classification"] for a, b in pairs])
        ),
        "pairs": [
            {"tasks": list(pair), "correlation": None if np.isnan(line[0]) else float(line[0])}
            for pair, line in pairs.items()
        ],
        "intervals": {key: list(stats.Estimate(float(x[0]), x[1:]).interval) for key, x in lines.items()},
    }


def _correlation(pairs: Sequence[Sequence[Mapping[str, Any]]]) -> dict[str, Any]:
    found = {"models": len(pairs), "correlation": None, "interval": None, "reason": None}
    if len(pairs) < FEWEST_MODELS:
        return found | {"reason": f"needs {FEWEST_MODELS} models"}
    pbis = np.array([[task["pbi"] for task in pair] for pair in pairs])
    if np.isnan(r := float(_correlations(pbis.T[:1], pbis.T[1:])[0])):
        return found | {"reason": "a task has the same PBI in every model"}
    # Fisher's z. Coarse scores can line up by chance, which must not give an interval of no width.
    z, reach = math.atanh(max(-0.99, min(0.99, r))), 1.959964 / math.sqrt(len(pairs) - 3)
    return found | {
        "correlation": r,
        "interval": [min(r, math.tanh(z - reach)), max(r, math.tanh(z + reach))],
    }


def across_models(taxonomies: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """For each pair of tasks, the correlation of PBI over all models, and over those that can do both."""
    names = dict.fromkeys(name for taxonomy in taxonomies for name in taxonomy["tasks"])
    found = []
    for a, b in itertools.combinations(names, 2):
        pairs = [(t["tasks"][a], t["tasks"][b]) for t in taxonomies if {a, b} <= set(t["tasks"])]
        able = [pair for pair in pairs if all(task["can_do"] for task in pair)]
        found.append({"tasks": [a, b], **_correlation(pairs), "among_able": _correlation(able)})
    return found
