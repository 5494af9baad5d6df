"""Is the bias the same from task to task, and does one task's predict another's across models?"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.positions import shapes
from anyorder.positions.analysis import grids, significance
from anyorder.positions.analysis.grids import Saved
from anyorder.stats import Floats

FEWEST_MODELS = 4
_OF_A_RUN = ("pbi", "classification", "biased", "decided", "informative", "verdict")


def _correlations(a: Floats, b: Floats) -> Floats:
    """Pearson's, line by line. NaN where a line is level."""
    a, b = (np.round(x - x.mean(axis=1, keepdims=True), 12) for x in (a, b))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.clip((a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1)), -1, 1))


def _agreements(curves: Sequence[Floats]) -> list[Floats]:
    return [_correlations(a, b) for a, b in itertools.combinations(curves, 2)]


def across_tasks(tasks: Mapping[str, Saved], seed: int) -> dict[str, Any]:
    """Over the informative tasks: a curve at the floor has no shape to compare.

    Noise alone spreads PBI and weakens agreement, so an interval round either would mislead. Each is given
    with the range that tasks with one and the same curve would show.
    """
    points = max(len(task["scores"][0]) for task in tasks.values())  # a short list has fewer
    able = [name for name, task in tasks.items() if task["informative"] and len(task["scores"][0]) == points]
    result: dict[str, Any] = {"tasks": able, "left_out": [name for name in tasks if name not in able]}
    result |= dict.fromkeys(("pbi_spread", "pbi_std", "p_value", "curve_agreement", "same_class", "if_alike"))
    if len(able) < 2:
        return result | {"pairs": []}
    scores = [grids.completed(np.array(tasks[name]["scores"], dtype=np.float64)) for name in able]
    curves = np.array([each.mean(axis=0) for each in scores])
    # Tasks have their own examples, so each has its own seed. Few examples understate their own variance.
    noises = [
        (significance.resampled(each, seed + k) - curves[k]) * math.sqrt(len(each) / (len(each) - 1))
        for k, each in enumerate(scores)
    ]
    weights, alike = shapes.pbi_weights(curves.shape[1]), curves.mean(axis=0) + np.array(noises)
    pbis, spreads = curves @ weights, np.ptp(alike @ weights, axis=0)
    pairs = [float(line[0]) for line in _agreements(list(curves[:, None]))]
    shaped = [k for k, value in enumerate(pairs) if not math.isnan(value)]
    agreements = np.nan_to_num(np.array(_agreements(list(alike)))[shaped]).mean(axis=0) if shaped else None
    names = list(itertools.combinations(able, 2))
    ends = [stats.TAIL, 1 - stats.TAIL]
    return result | {
        "pbi_spread": float(np.ptp(pbis)),
        "pbi_std": float(pbis.std(ddof=1)),
        "p_value": grids.p_value(np.ptp(pbis), spreads),
        "curve_agreement": float(np.mean([pairs[k] for k in shaped])) if shaped else None,
        "same_class": float(
            np.mean([tasks[a]["classification"] == tasks[b]["classification"] for a, b in names])
        ),
        "if_alike": {
            "pbi_spread": np.quantile(spreads, ends).tolist(),
            "curve_agreement": None if agreements is None else np.quantile(agreements, ends).tolist(),
        },
        "pairs": [
            {"tasks": list(pair), "correlation": pairs[k] if k in shaped else None}
            for k, pair in enumerate(names)
        ],
    }


def _correlation(pairs: Sequence[Sequence[Saved]]) -> dict[str, Any]:
    result: dict[str, Any] = {"models": len(pairs), "correlation": None, "intervals": {}, "reason": None}
    if len(pairs) < FEWEST_MODELS:
        return result | {"reason": f"needs {FEWEST_MODELS} models"}
    pbis = np.array([[task["pbi"] for task in pair] for pair in pairs])
    if np.isnan(r := float(_correlations(pbis.T[:1], pbis.T[1:])[0])):
        return result | {"reason": "a task has the same PBI in every model"}
    # Fisher's z. Coarse scores can line up by chance, which must not give an interval of no width.
    z, reach = math.atanh(max(-0.99, min(0.99, r))), 1.959964 / math.sqrt(len(pairs) - 3)
    return result | {
        "correlation": r,
        "intervals": {"correlation": [min(r, math.tanh(z - reach)), max(r, math.tanh(z + reach))]},
    }


def task_names(taxonomies: Sequence[Saved]) -> list[str]:
    return list(dict.fromkeys(name for taxonomy in taxonomies for name in taxonomy["tasks"]))


def across_models(taxonomies: Sequence[Saved]) -> list[dict[str, Any]]:
    """For each pair of tasks, the correlation of PBI over all models, and over those that can do both."""
    results = []
    for a, b in itertools.combinations(task_names(taxonomies), 2):
        pairs = [(t["tasks"][a], t["tasks"][b]) for t in taxonomies if {a, b} <= set(t["tasks"])]
        able = [pair for pair in pairs if all(task["informative"] for task in pair)]
        results.append({"tasks": [a, b], **_correlation(pairs), "among_able": _correlation(able)})
    return results


def by_length(taxonomies: Sequence[Saved]) -> list[dict[str, Any]]:
    """For each task and length, how each model that ran it did."""
    models: dict[str, dict[int | None, dict[str, Any]]] = {}
    for taxonomy in taxonomies:
        for name, task in taxonomy["tasks"].items():
            for run in task["by_length"]:
                scores = {"accuracy": float(np.mean(run["accuracies"])), "worst": min(run["accuracies"])}
                found = scores | {key: run[key] for key in _OF_A_RUN}
                models.setdefault(name, {}).setdefault(run["length"], {})[taxonomy["model"]] = found
    return [
        {"task": name, "length": length, "models": lengths[length]}
        for name, lengths in models.items()
        for length in sorted(lengths, key=lambda length: length or 0)
    ]


def caveats(taxonomies: Sequence[Saved]) -> list[str]:
    setups: dict[str, set[object]] = {}
    for taxonomy in taxonomies:
        settings = tuple(taxonomy["settings"].get(key) for key in ("margin", "max_tokens", "prompt"))
        for name, task in taxonomy["tasks"].items():
            sizes = (task["length"], task["examples"], len(task["positions"]))
            setups.setdefault(name, set()).add((settings, sizes, task["examples_hash"]))
    if differing := ", ".join(name for name, each in setups.items() if len(each) > 1):
        return [f"The models ran {differing} with different lengths, examples, positions or settings."]
    return []
