"""The report on lists of answers, or on single answers with a rubric."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from statistics import fmean
from typing import Any

from anyorder.core import report, scales, wording
from anyorder.core.cases import Observation, Trial
from anyorder.core.gate import Grade
from anyorder.core.policy import Policy
from anyorder.core.quality import cost_of, replay
from anyorder.core.study import Study
from anyorder.core.task import Task
from anyorder.errors import brief
from anyorder.formatting import counted, precise_percent
from anyorder.judges import shifts
from anyorder.judges.items import Item
from anyorder.judges.ranking import RANKING, WINNER
from anyorder.judges.result import JudgeReport, judge_report
from anyorder.judges.scoring import GRADES, LEVEL, SCORE, ScoreTask, points
from anyorder.orders import Order
from anyorder.reports.blocks import Block, Example, Verdict, section


def on_left_out(left_out: Sequence[Item], rows: int) -> str:
    return (
        f"In {len(left_out):,} of {counted(rows, 'row')}, such as {brief(left_out[0].id)}, an answer "
        "is empty or a failed call's error, or a list has no two that differ. They are not judged."
    )


def _first_place(picks: Sequence[Mapping[str, Any]]) -> str:
    if not picks:
        return "It names no winner."
    share, fair = (precise_percent(picks[0][key]) for key in ("share", "expected"))
    return f"The answer listed first gets {share} of the wins, against {fair} with no bias."


def _said(call: Observation) -> str:
    grades = (f"expected level {scales.expected_level(each):.2f}" for each in call.outputs.get(GRADES, ()))
    return call.detail.text or ", ".join(grades) or "read by probabilities"


def _example(study: Study[Item], trial: Trial[Item], output: str) -> Example:
    item, is_graded = trial.case.input, isinstance(study.task, ScoreTask)

    def listed(order: Order) -> list[tuple[int, str]]:
        if is_graded:
            return [(-1, line) for line in item.rubric.shown(order).splitlines() if line]
        return [(k, item.distinct[k]) for k in order]

    texts = {"question": item.question} | ({"answer": item.answers[0]} if is_graded else {})
    return report.side_by_side(study, trial, output if is_graded else WINNER, texts, listed, _said)


def _line(item: Item, result: Any, calls: Sequence[Observation]) -> dict[str, Any]:
    """Of verdicts.jsonl."""
    replies = [
        {
            "order": list(each.order),
            "reasoning": each.detail.text,
            "failure": each.failure and each.failure.kind,
        }
        for each in calls
    ]
    about: dict[str, Any] = {
        "id": item.id,
        "question": item.question,
        "answers": list(item.answers),
        "label": list(item.label),
    }
    if item.rubric.scales:
        about["points"] = result and points(result, item.rubric)
    return about | {"verdict": result and asdict(result), "games": replies}


def _outcome(task: Task[Item], trial: Trial[Item], output: str) -> dict[str, Any]:
    """For `compare`: what a `Judge` would give, and not the call in the given order."""
    case, calls = trial.case, replay(task, trial, 0)
    result, own = task.combine(case, calls), {"cost": cost_of(calls)}
    if output == RANKING:
        return own | {"answer": result and list(result.order)}
    if output == WINNER:
        answer = result and ("tie" if result.tied else result.order[0])
    else:
        answer = result and round(points(result, case.input.rubric), 2)
    quality = task.scores[0].of(case, result) if output in (WINNER, SCORE) else None
    return own | {"answer": answer, "quality": quality}


def item_report(
    study: Study[Item], items: Sequence[Item], about: Mapping[str, Any], policy: Policy
) -> JudgeReport:
    """`items` are in the order given, with those that are not judged."""
    task, asked = study.task, {id(case.input) for case in study.cases}
    calls = {id(trial.case.input): replay(task, trial, 0) for trial in study.trials}
    results = {id(t.case.input): task.combine(t.case, calls[id(t.case.input)]) for t in study.trials}
    left_out = [item for item in items if id(item) not in asked]
    reached = [item for item in items if id(item) in results or id(item) not in asked]
    verdicts = [results.get(id(item)) for item in reached]
    lines = [_line(item, each, calls.get(id(item), ())) for item, each in zip(reached, verdicts, strict=True)]
    quality, *beside = study.qualities
    data = {
        **about,
        "rows": len(reached),
        "failed": verdicts.count(None),
        "unanswered": len(left_out),
        "accuracy": quality and quality.to_dict(),
        "caveats": [*report.notes(study), *([on_left_out(left_out, len(items))] if left_out else [])],
    }

    tables: list[Block] = [wording.effects_table(study.effects)]
    if isinstance(task, ScoreTask):
        data["shifts"] = shifts.measure(study)
        data["verdict"] = shifts.sentence(data["shifts"], is_overall=LEVEL in study.effects)
        scored = [line["points"] for line in lines if line["verdict"]]
        data["mean_score"] = fmean(scored) if scored else None
        data["verdict"] += f" The mean over the orders is {fmean(scored):.2f}." if scored else ""
        tables.append(shifts.table(data["shifts"]))
    else:
        data["verdict"] = _first_place(study.effects[WINNER].picks)
    tables += [wording.picks_table(each.picks) for each in study.effects.values() if each.picks]
    grades = []
    if quality:
        tables.append(wording.quality_table(quality, task.unit, [each for each in beside if each]))
        # In the given order, a judge that only picks the first is always right where the best is first.
        grades.append(Grade.of(quality.title, quality.estimates["consensus"], quality.cases, quality.chance))
    else:
        data["caveats"].append("The rows have no labels, so nothing here says whether the judge is right.")

    finding = report.verdicts(study)
    summary = [Verdict(f"{data['verdict']}\n{finding.text}".strip(), finding.state), *tables]
    examples = [_example(study, trial, output) for trial, output, _ in report.worst_trials(study)]
    details, outcome = section("Where the order matters most", *examples), partial(_outcome, task)
    return judge_report(
        study, data, policy, summary, details, lines, grades=grades, outcome=outcome, verdicts=verdicts
    )
