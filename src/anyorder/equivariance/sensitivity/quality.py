"""How good the results are in the given order, and what `order_proof` would make of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.core.scheduler import Scheduler
from anyorder.equivariance.calling import attempt
from anyorder.equivariance.order_proof.consensus import CallResult, Explanation, consensus
from anyorder.equivariance.sensitivity.study import StudyCase
from anyorder.equivariance.values.compare import Raised
from anyorder.errors import brief

ScoreFunction = Callable[[Any, Mapping[str, Any]], Any]
WAYS = ("given", "sorted", "consensus", "worst", "best")


def _replayed_consensus(case: StudyCase, repeat: int) -> Explanation | None:
    """What `order_proof` returns from these very calls. None if one was not planned, or all failed."""
    results = [case.results.get((order, repeat)) for order in case.balanced]
    made = [result for result in results if result is not None]
    if len(made) < len(results) or all(result.failure for result in made):
        return None
    plan = consensus(case.call, [case.moves[order] for order in case.balanced])
    return Scheduler[int, CallResult]().run([plan], lambda batch: [made[index] for index, _ in batch])[0]


def _scored(score: ScoreFunction, result: Any, case: StudyCase) -> float:
    value = attempt(score, result, case.case)
    if isinstance(value, Raised):
        raise ValueError(f"it raised {value!r}")
    if not hasattr(value, "__float__") or not math.isfinite(value):
        raise ValueError(f"it returned {brief(value)}, not a number")
    return float(value)


def _case_scores(score: ScoreFunction, case: StudyCase) -> dict[str, float] | None:
    by_order: dict[int, list[float]] = {}
    for order, answer in case.answers:
        by_order.setdefault(order, []).append(_scored(score, answer.result, case))
    repeats = sorted({repeat for _, repeat in case.calls})
    combined = [each for repeat in repeats if (each := _replayed_consensus(case, repeat))]
    if not combined or 0 not in by_order or case.balanced[0] not in by_order:
        return None
    means = {order: fmean(scores) for order, scores in by_order.items()}
    return {
        "given": means[0],
        "sorted": means[case.balanced[0]],
        "consensus": fmean(_scored(score, each.value, case) for each in combined),
        "worst": min(means.values()),
        "best": max(means.values()),
        "consensus_calls": fmean(each.calls for each in combined),
    }


def _unanswered(case: StudyCase, orders: Sequence[int]) -> float:
    """The share of repeats in which all of these orders failed."""
    repeats = {repeat for _, repeat in case.calls}
    rounds = [[case.results.get((order, repeat)) for order in orders] for repeat in repeats]
    failed = [all(each and each.failure is not None for each in calls) for calls in rounds if all(calls)]
    return fmean(failed) if failed else 1.0


def with_gains(estimates: Mapping[str, stats.Estimate]) -> dict[str, Any]:
    """Each way's score as it is saved, and the paired differences that `best_remedy` goes by."""
    gains = {
        "sorted_gain": estimates["sorted"] - estimates["given"],
        "consensus_gain": estimates["consensus"] - estimates["given"],
        "consensus_over_sorted": estimates["consensus"] - estimates["sorted"],
    }
    return stats.saved({**estimates, **gains})


def measure_quality(
    score: ScoreFunction, cases: Sequence[StudyCase], seed: int
) -> tuple[dict[str, Any] | None, list[str]]:
    """The mean score of each way, over the cases in which every way has one, and notes on the rest."""
    rows, errors = [], []
    for case in cases:
        try:
            rows.append(_case_scores(score, case))
        except (TypeError, ValueError) as error:  # the calls are paid for, so the rest is still reported
            errors.append(f"case {case.index}, {error}")
    notes = [f"score failed on {len(errors):,} of the cases. On {errors[0]}."] if errors else []
    if left_out := rows.count(None):
        notes.append(
            f"Quality leaves out {left_out:,} of the cases, whose given or canonical order gave no answer."
        )
    if not (complete := [row for row in rows if row]):
        return None, notes
    estimates = {way: stats.mean(np.array([row[way] for row in complete]), seed=seed) for way in WAYS}
    return {
        "cases": len(complete),
        **with_gains(estimates),
        "consensus_calls": fmean(row["consensus_calls"] for row in complete),
        "unanswered": {
            "given": fmean(_unanswered(case, [0]) for case in cases),
            "sorted": fmean(_unanswered(case, case.balanced[:1]) for case in cases),
            "consensus": fmean(_unanswered(case, case.balanced) for case in cases),
        },
    }, notes


def scores_as_well(quality: Mapping[str, Any], way: str) -> bool:
    return bool(quality[f"{way}_gain"] >= -1e-12)


def best_remedy(quality: Mapping[str, Any]) -> str | None:
    """The way to advise, if any scores as well as the given order and answers as often.

    More calls must clearly pay.
    """
    unanswered = quality["unanswered"]
    sorted_holds, consensus_holds = (
        scores_as_well(quality, way) and unanswered[way] <= unanswered["given"]
        for way in ("sorted", "consensus")
    )
    if consensus_holds and (not sorted_holds or quality["intervals"]["consensus_over_sorted"][0] > 0):
        return "consensus"
    return "sorted" if sorted_holds else None
