"""What the order of a rubric's levels and criteria does to the mean score, with its sign."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

from anyorder import stats
from anyorder.core import scales
from anyorder.core.cases import Trial
from anyorder.core.study import Study
from anyorder.judges.items import Item
from anyorder.judges.scoring import GRADES
from anyorder.orders import Order
from anyorder.reports.tables import Table, with_interval

_MOST_CRITERIA = 12


def _shift(trial: Trial[Item], scale: int, side: Callable[[Order, Order], bool | None]) -> float:
    """`side` tells from the orders of the criteria and of the scale whether a call counts for or against."""
    rubric, schedule = trial.case.input.rubric, trial.case.input.rubric.schedule
    grades: dict[bool | None, list[scales.Grade]] = {True: [], False: [], None: []}
    for each in trial.answers:
        criteria, levels = rubric.parts(each.order)
        counts_for = side(criteria, levels[scale]) if each.order in schedule else None
        grades[counts_for].append(each.outputs[GRADES][scale])
    return scales.shift(grades[True], grades[False])


def _of_a_trial(trial: Trial[Item]) -> dict[str, float]:
    rubric = trial.case.input.rubric
    downwards = [_shift(trial, k, lambda _, levels: levels[0] != 0) for k in range(len(rubric.scales))]

    def when_first(k: int) -> float:
        scale = 0 if rubric.is_overall else k
        return _shift(trial, scale, lambda criteria, _: {criteria[0]: True, criteria[-1]: False}.get(k))

    own = list(map(when_first, range(len(rubric.names)))) if rubric.names[1:] else []
    # With one score for all, the criteria's shifts add up to nothing, so the first stands for them.
    pooled = own[:1] if rubric.is_overall else own
    named = {f"criteria.{name}": shift for name, shift in zip(rubric.names, own, strict=False)}
    return {"levels": fmean(downwards), "criteria": fmean(pooled or [math.nan]), **named}


def measure(study: Study[Item]) -> dict[str, Any]:
    """In levels, as they are saved: high to low against low to high, and a criterion first against last."""
    lines = list(map(_of_a_trial, study.trials))
    counts = Counter(name for line in lines for name in line if name.startswith("criteria."))
    shared = sorted((name for name in counts if counts[name] > 1), key=lambda name: (-counts[name], name))
    named = shared[:_MOST_CRITERIA]
    columns = {name: [line.get(name, math.nan) for line in lines] for name in ("levels", "criteria", *named)}
    levels = max(len(scale.texts) for case in study.cases for scale in case.input.rubric.scales)
    found = scales.mean_shifts(study.trials, columns, levels, study.options.seed)
    own = {name.removeprefix("criteria."): found[name] for name in named if name in found}
    return stats.saved(found, ["levels", "criteria"]) | {
        "by_criterion": [{"criterion": name, **stats.saved({"shift": each})} for name, each in own.items()]
    }


def _signed(value: float) -> str:
    return f"{round(value, 2) + 0.0:+.2f}"


def sentence(shifts: Mapping[str, Any], *, is_overall: bool) -> str:
    moved = {
        "levels": "Listing the levels from high to low shifts the mean score by {} levels.",
        "criteria": "Listing the rubric's first criterion first, and not last, shifts it by {}."
        if is_overall
        else "Listing a criterion first, and not last, shifts its own score by {}.",
    }
    return " ".join(
        text.format(with_interval(shifts, key, _signed))
        for key, text in moved.items()
        if shifts[key] is not None
    )


def table(shifts: Mapping[str, Any]) -> Table:
    rows = [[each["criterion"], with_interval(each, "shift", _signed)] for each in shifts["by_criterion"]]
    return Table(["criterion", "shift in levels, when listed first and not last"], rows)
