"""The result of `sensitivity`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from anyorder.core import report, verdict, wording
from anyorder.core.gate import Grade
from anyorder.core.quality import Quality
from anyorder.core.study import Study
from anyorder.core.verdict import OrderEffect
from anyorder.equivariance.calling import ByName
from anyorder.equivariance.roles import Ranking
from anyorder.files import results
from anyorder.formatting import counted
from anyorder.functions.sensitivity import examples
from anyorder.functions.sensitivity.advice import output_notes
from anyorder.functions.sensitivity.cases import FunctionCase
from anyorder.functions.sensitivity.distances import Distance, Gap, Kendall, Measure
from anyorder.functions.sensitivity.task import FunctionTask
from anyorder.reports.blocks import Block, Note, provenance, section


@dataclass(frozen=True)
class OutputSensitivity(OrderEffect):
    """One output's result. Its rates are those of the first of its `measures`, and its verdict is of all.

    - `picks`: by position, where the output names an element.
    - `mean_gap`: for numbers, between two orders and between two repeats, in their own unit.
    - `top`: for a ranking, the k of its measure "top_k".
    """

    role: str = ""
    measures: Mapping[str, OrderEffect] = field(default_factory=dict)
    mean_gap: Mapping[str, float] | None = None
    notes: tuple[str, ...] = ()
    top: int | None = None

    def to_dict(self) -> dict[str, Any]:
        measures = {name: each.to_dict() for name, each in self.measures.items()}
        own = {"role": self.role, "mean_gap": self.mean_gap, "notes": list(self.notes), "top": self.top}
        return super().to_dict() | own | {"measures": measures}


@dataclass(frozen=True, repr=False, eq=False)
class SensitivityReport(report.StudyReport):
    """Printing it shows each output's flip rate, noise floor, order effect and verdict, and what to do.

    - `outputs`: by name, each with those four and their `intervals`. A single output is named "output".
    - `calls` counts all of them, with retries. Of those, `cached` cost nothing. `failed` counts the orders
      and repeats that got no answer.
    - `quality`: with `score`, the mean in the "given", "sorted", "worst" and "best" order, for the
      "consensus", and for as many calls "repeated" in the given order. Otherwise None.
    - `advice`: what to do about a dependence, or "".
    """

    _SUMMARY = "sensitivity.json"

    outputs: Mapping[str, OutputSensitivity]
    function: str
    cases: int
    calls: int
    cached: int
    failed: int
    quality: Mapping[str, Any] | None
    advice: str
    notes: Sequence[str]


def _deciding(effects: Sequence[OrderEffect]) -> OrderEffect:
    """The measure that gives its output the verdict: of several, the one that is furthest from stable."""
    found = verdict.overall(each.verdict for each in effects)
    deciding = [each for each in effects if each.verdict == found]
    if found == "dependent":
        return deciding[0]
    return max(deciding, key=lambda each: (each.obstacle is not None, each.cases_needed or 0, each.at_most))


def _mean_gap(study: Study[FunctionCase], measure: Measure) -> dict[str, float] | None:
    compared = verdict.compare(study.task, study.trials, Gap(**vars(measure)))
    gaps = np.array([(each.flips, each.noise) for each in compared if np.isfinite(each.distances).all()])
    known = [each for each in gaps if not np.isnan(each).any()]
    return dict(zip(("orders", "repeats"), np.mean(known, axis=0).tolist(), strict=True)) if known else None


def _output(study: Study[FunctionCase], measures: Sequence[Measure]) -> OutputSensitivity:
    first, effects = measures[0], {each.name: study.effects[each.title] for each in measures}
    deciding = _deciding(list(effects.values()))
    overall = replace(
        effects[first.name],
        verdict=deciding.verdict,
        blocked_by=deciding.blocked_by,
        cases_needed=deciding.cases_needed,
        at_most=max(each.at_most for each in effects.values()),
    )
    return OutputSensitivity(
        **vars(overall),
        role=repr(first.role),
        measures=effects,
        mean_gap=_mean_gap(study, first) if Distance.name in effects else None,
        notes=tuple(output_notes(first, overall, study.trials)),
        top=int(first.role.top) if isinstance(first.role, Ranking) else None,
    )


def _about(name: str, output: OutputSensitivity, *, is_alone: bool) -> Iterator[Block]:
    if output.picks:
        yield wording.picks_table(output.picks, "position" if is_alone else f"{name}: position")
    if output.mean_gap:
        yield (
            f"{name} moves by {output.mean_gap['orders']:.3g} on average between two orders, and by "
            f"{output.mean_gap['repeats']:.3g} between repeats. In the table, that is a share of each "
            "case's largest gap."
        )
    pairs = output.measures.get(Kendall.name)
    if pairs and pairs.flip_rate is not None and pairs.noise_floor is not None:
        yield (
            f"Kendall's tau of {name} is {1 - 2 * pairs.flip_rate:.2f} between two orders, and "
            f"{1 - 2 * pairs.noise_floor:.2f} between repeats."
        )
    yield from map(Note, output.notes)


def _grade(quality: Quality, score_errors: Mapping[str, str]) -> Grade:
    """A failed call has no score. So that it cannot help a gate, it gets 0, or the worst order's if lower."""
    grade, failed = quality.grade, quality.unanswered["given"]
    if score_errors:  # it may fail on just the wrong answers
        unscored = counted(len(score_errors), "case")
        grade = replace(grade, doubt=f"`score` gave no number in {unscored}. Mend it, or leave those out")
    least = min(0.0, quality.estimates["worst"].value)
    value, low, high = ((1 - failed) * each + failed * least for each in (grade.value, *grade.interval))
    return replace(grade, value=value, interval=(low, high))


def make_report(
    task: FunctionTask,
    study: Study[FunctionCase],
    settings: Mapping[str, Any],
    *,
    calls: int,
    cached: int,
    advice: str,
    notes: Sequence[str],
) -> SensitivityReport:
    function, measures = task.declared.function_name, task.outputs(study.trials)
    outputs = ByName(
        (name, _output(study, [each for each in measures.values() if each.key == name]))
        for name in task.declared.roles
    )
    firsts = {each.key: each for each in measures.values() if each.is_first}
    worst = [
        examples.worst_case(study, trial, firsts[measures[title].key], effect)
        for trial, title, effect in report.worst_trials(study)
    ]
    quality, notes = next(iter(study.qualities), None), [*report.notes(study), *notes]
    attributes: dict[str, Any] = {
        "function": function,
        "cases": len(study.trials),
        "calls": calls,
        "cached": cached,
        "failed": len(study.failures),
        "quality": quality and quality.to_dict(),
        "advice": advice,
        "notes": notes,
    }
    data = {
        **results.envelope("sensitivity"),
        **attributes,
        "seed": int(study.options.seed),
        "settings": settings,
        "outputs": {name: output.to_dict() for name, output in outputs.items()},
        "worst_cases": [saved for _, saved in worst],
    }
    spent = f"{calls:,} calls" + (f" ({cached:,} from the cache)" if cached else "")
    summary = [
        f"Order sensitivity of {function}: {counted(len(study.trials), 'case')}, {spent}, "
        f"{len(study.failures):,} failed.",
        report.verdicts(study, [_deciding(list(each.measures.values())) for each in outputs.values()]),
        advice,
        wording.effects_table(study.effects),
        *(block for name in outputs for block in _about(name, outputs[name], is_alone=len(outputs) == 1)),
        *([wording.quality_table(quality, task.unit)] if quality else []),
        *map(Note, notes),
    ]
    return SensitivityReport._of(
        study,
        f"Order sensitivity: {function}",
        data,
        summary,
        [
            *section("The cases that order changes most", *(example for example, _ in worst)),
            *provenance(data),
        ],
        {"calls.jsonl": examples.call_records(study)},
        grades=[_grade(quality, task.score_errors)] if quality else [],
        plain=examples.plain,
        outputs=outputs,
        **attributes,
    )
