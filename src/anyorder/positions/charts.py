"""The charts of a study. Their numbers become arrays here, so that a damaged file fails as it is loaded."""

from collections.abc import Sequence

import numpy as np

from anyorder import stats
from anyorder.positions.analysis import grids, lengths
from anyorder.positions.analysis.grids import Saved
from anyorder.positions.analysis.tables import short_name
from anyorder.positions.conditions import ALONE
from anyorder.positions.models import file_stem
from anyorder.reports.blocks import Chart
from anyorder.stats import Floats

_LEGEND = "Depth is the share of the context that comes before the piece. Bands are 95% intervals."


def _label(series: int, taxonomy: Saved, run: Saved) -> str:
    """A model keeps its number, and so its colour, in every chart."""
    return f"{series + 1}. {short_name(taxonomy)[:40]}" + ("" if run["can_do"] else " (fails a control)")


def _lengths(taxonomies: Sequence[Saved], name: str) -> list[int | None]:
    tasks = [taxonomy["tasks"][name] for taxonomy in taxonomies if name in taxonomy["tasks"]]
    return sorted({run["length"] for task in tasks for run in task["by_length"]}, key=lambda each: each or 0)


def _by_depth(
    taxonomies: Sequence[Saved], name: str, length: int | None, key: str
) -> dict[str, tuple[int, Floats]]:
    def points(run: Saved) -> Floats:
        each = zip(run["depths"], run[key], run["intervals"][key], strict=True)
        return np.array([(depth, value, low, high) for depth, value, (low, high) in each], dtype=np.float64)

    return {
        _label(series, taxonomy, run): (series, points(run))
        for series, taxonomy in enumerate(taxonomies)
        for run in taxonomy["tasks"].get(name, {}).get("by_length", ())
        if run["length"] == length and run[key]
    }


def _by_length(task: Saved, seed: int) -> Floats:
    points, threshold = [], lengths.KEEP * task["by_length"][0]["controls"][ALONE]
    for run in task["by_length"]:
        by_example = grids.means(np.array(run["scores"], dtype=np.float64).T)
        mean = stats.rate(grids.answered(by_example), seed=seed)
        points.append((run["length"], mean.value, *mean.interval, min(run["accuracies"]), threshold))
    return np.array(points, dtype=np.float64)


def scores(taxonomies: Sequence[Saved], name: str) -> dict[str, Chart]:
    """By the name of its file: a task's score by length if several were run, and by depth at each length."""
    tasks = [(k, each, each["tasks"][name]) for k, each in enumerate(taxonomies) if name in each["tasks"]]
    metric, tested, stem = str(tasks[0][-1]["metric"]), _lengths(taxonomies, name), file_stem(name)
    charts = {}
    if len(tested) > 1:
        curves = {
            _label(series, taxonomy, task): (series, _by_length(task, taxonomy["seed"]))
            for series, taxonomy, task in tasks
            if task["length"]
        }
        caption = (
            f"Score by length: {name}. Solid: the mean over positions. Dashed: the worst position. "
            f"Dotted: {lengths.KEEP:.0%} of the score of the piece alone."
        )
        charts[f"lengths_{stem}.svg"] = Chart(caption, "sweeps", {"curves": curves, "y": metric})
    for length in reversed(tested):
        caption = f"Score by depth: {name}" + (f" at {length:,} tokens" if length else "") + f". {_LEGEND}"
        arguments = {"curves": _by_depth(taxonomies, name, length, "accuracies"), "y": metric, "rates": True}
        file_name = f"curves_{stem}_{length}.svg" if len(tested) > 1 else f"curves_{stem}.svg"
        charts[file_name] = Chart(caption, "bands", arguments)
    return charts


def logprobs(taxonomies: Sequence[Saved], name: str) -> Chart | None:
    if not (curves := _by_depth(taxonomies, name, _lengths(taxonomies, name)[-1], "logprobs")):
        return None
    caption = (
        f"Log-probability of the right answer by depth: {name}, at the greatest length. "
        "The band is for comparing depths: it leaves out how examples differ."
    )
    return Chart(caption, "bands", {"curves": curves, "y": "log-probability of the answer", "rates": False})


def heat_maps(taxonomy: Saved) -> list[Chart]:
    """One for each number of positions."""
    lines: dict[int, dict[str, list[float]]] = {}
    for name, task in taxonomy["tasks"].items():
        for run in task["by_length"]:
            label = f"{name}, {run['length'] or round(run['tokens']):,}"
            lines.setdefault(len(run["accuracies"]), {})[label] = run["accuracies"]
    caption = "Length by depth: the score in percent. Darker is worse."
    return [Chart(caption, "heat_map", {"curves": each}) for each in lines.values()]
