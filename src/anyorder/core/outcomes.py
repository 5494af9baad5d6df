"""What a study found in each case, as it is saved for `compare`."""

from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

from anyorder.core.canonical import content_hash
from anyorder.core.cases import Case, Trial
from anyorder.core.study import Study
from anyorder.core.task import Task
from anyorder.core.verdict import compare
from anyorder.formatting import shortened

Question = Callable[[Case[Any]], str]  # the part of a case that stays when its prompt is changed
Outcome = Callable[[Trial[Any], str], Mapping[str, Any]]  # of one output: `answer`, `quality` or `cost`
_TEXT, _HASH = 200, 16  # characters


def _as_given(task: Task[Any], trial: Trial[Any], key: str, plain: Callable[[Any], Any]) -> dict[str, Any]:
    calls = [each for each in trial.observations.values() if each.order == trial.given]
    answers = [each.outputs[key] for each in calls if key in each.outputs and not each.failure_of(key)]
    scores = [s.of(trial.case, task.combine(trial.case, [each])) for s in task.scores[:1] for each in calls]
    known = [score for score in scores if score is not None]
    return {
        "answer": plain(answers[0]) if answers else None,
        "quality": fmean(known) if known else None,
        "cost": calls[0].cost,
    }


def outcomes(
    study: Study[Any], plain: Callable[[Any], Any], question: Question | None, outcome: Outcome | None
) -> list[dict[str, Any]]:
    """By default an outcome is that of the given order, and the quality goes with a case's first output."""
    lines: dict[Trial[Any], dict[str, Any]] = {}
    for trial in study.trials:
        case, text = trial.case, question(trial.case) if question else ""
        lines[trial] = {
            "id": case.id,
            "question": (content_hash(text) if text else case.digest).hex()[:_HASH],
            "digest": case.digest.hex()[:_HASH],
            "group": case.group,
            "text": shortened(text, _TEXT),
            "outputs": {},
        }
    for name, output in study.task.outputs(study.trials).items():
        for compared in compare(study.task, study.trials, output):
            trial, found = compared.trial, lines[compared.trial]["outputs"]
            if compared.asked:
                given = _as_given(study.task, trial, output.key, plain) | ({"quality": None} if found else {})
                own = outcome(trial, name) if outcome else {}
                found[name] = {**given, "order_effect": compared.effect_with_failures, **own}
    return list(lines.values())
