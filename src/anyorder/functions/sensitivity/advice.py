"""What to do about a function that depends on order, and what else its user should know."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from anyorder.core.cases import Trial
from anyorder.core.quality import REMEDIES, Quality
from anyorder.core.study import Study
from anyorder.core.verdict import OrderEffect
from anyorder.core.wording import number
from anyorder.equivariance.calling import roles_by_name
from anyorder.equivariance.roles import Invariant
from anyorder.equivariance.values import containers
from anyorder.equivariance.values.naming import is_whole
from anyorder.formatting import counted, precise_percent
from anyorder.functions.sensitivity.cases import FunctionCase
from anyorder.functions.sensitivity.distances import Measure
from anyorder.functions.sensitivity.task import FunctionTask, values_of

_FREE_TEXT_WORDS = 5


def _undeclared(task: FunctionTask, study: Study[FunctionCase]) -> list[str]:
    returned = {name for _, each in study.observations for name in each.detail.values}
    return sorted(returned - roles_by_name(task.declared.outputs).keys())


def _shown(quality: Quality, value: float) -> str:
    return precise_percent(value) if quality.is_share else number(value)


def _keep_the_order(quality: Quality) -> str:
    if any(map(quality.does_as_well, REMEDIES)):
        return f"{counted(quality.cases, 'scored case')} cannot show that a remedy does no harm."
    scores = {way: quality.estimates[way].value for way in ("given", *REMEDIES)}
    if max(scores[way] for way in REMEDIES) >= scores["given"]:
        return "other orders more often give no answer."
    given, canonical, vote = (_shown(quality, score) for score in scores.values())
    return f"it scores {given}, against {canonical} in the canonical order and {vote} for the vote."


def advice(task: FunctionTask, study: Study[FunctionCase], code: str, orders: int) -> str:
    """`code` is the call of `order_proof`, up to its last bracket."""
    quality = next(iter(study.qualities), None)
    if task.scores and quality is None:
        return "No case could be scored, so there is no advice on a remedy. The notes say why."
    if not any(effect.verdict == "dependent" for effect in study.effects.values()):
        return ""
    if quality is None:
        return (
            "The given order may be evidence, as a retriever's is. Before you remove the dependence, pass "
            "score= to see what that would do to quality."
        )
    if undeclared := _undeclared(task, study):
        return f"Give {undeclared[0]!r} a role in outputs=, without which no remedy can return it."
    if (remedy := quality.remedy(task.margin)) is None:
        return f"Keep the given order: {_keep_the_order(quality)}"
    if remedy == "consensus":
        threads = min(orders, study.options.concurrency)  # the study has shown that the function takes them
        code += f", orders={orders}" + (f", concurrency={threads}" if threads > 1 else "")
    score, given = (_shown(quality, quality.estimates[way].value) for way in (remedy, "given"))
    low = quality.estimates[f"{remedy}_gain"].interval[0]
    doubt = f" These cases cannot rule out a loss of {_shown(quality, -low)}." if round(low, 3) < 0 else ""
    return f"Use `{code})`: it scores {score}, against {given} in the given order.{doubt}"


def study_notes(task: FunctionTask, study: Study[FunctionCase]) -> Iterator[str]:
    if undeclared := _undeclared(task, study):
        yield f"Not measured, since they have no role in outputs=: {', '.join(undeclared)}."
    effects = study.effects.values()
    if any(each.verdict == "dependent" for each in effects) and not any(each.noise_floor for each in effects):
        yield "Repeats never differed. If the function caches a sampled reply, its noise counts as order."
    if errors := task.score_errors:
        case, said = next(iter(errors.items()))
        yield f"score failed on {len(errors):,} of the cases. On case {case}, it {said}."
    for quality in study.qualities:
        if (left_out := len(study.trials) - (quality.cases if quality else 0) - len(errors)) > 0:
            yield f"Quality leaves out {left_out:,} of the cases: the given or the canonical order failed."


def _may_be_positions(name: str, trial: Trial[FunctionCase]) -> bool:
    longest = max(each.n for each in trial.case.input.call.sets.values())
    return all(
        is_whole(each) and 0 <= each <= longest for each in containers.leaves(values_of(name, [trial]))
    )


def _is_long_text(value: Any) -> bool:
    return isinstance(value, str) and len(value.split()) >= _FREE_TEXT_WORDS


def output_notes(
    measure: Measure, effect: OrderEffect, trials: Sequence[Trial[FunctionCase]]
) -> Iterator[str]:
    name, role, values = measure.key, measure.role, values_of(measure.key, trials)
    if values and (blank := fmean(map(measure.missing, values))):
        yield (
            f"{precise_percent(blank)} of {name} was None, NaN or blank, which may be a failure and so "
            'uses up the margin. If it is a real outcome, return a value for it, such as "none".'
        )
    if not isinstance(role, Invariant):
        return
    is_free_text = 2 * sum(map(_is_long_text, values)) > len(values) and not effect.picks
    if is_free_text and effect.flip_rate and role.by is None:
        yield (
            f"{name} is free text, which hardly ever repeats word for word, so any change of wording counts "
            "as a flip. Compare what matters in it, with outputs=Invariant(by=...)."
        )
    if effect.verdict == "dependent" and all(_may_be_positions(name, trial) for trial in trials):
        yield (
            f"If {name} holds positions in the input, declare it Indices() or Ranking(), counted from 0. "
            "As it is, the same element in another position counts as a flip."
        )
