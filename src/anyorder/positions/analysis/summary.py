"""From the graded replies of one task at one length to its entry in the taxonomy."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.positions.analysis import grids, pieces, remedies, significance
from anyorder.positions.analysis.grids import GradedReply, Saved
from anyorder.positions.conditions import ALONE, PLAIN, WITHOUT, WITHOUT_ONE
from anyorder.stats import Floats

# The score that the piece alone must reach. A fair translation of real text has a chrF of about 0.5.
PASS_MARKS = {"accuracy": 0.5, "word recall": 0.5, "chrF": 0.35}
_CLEAR = 0.1  # by which a score must beat the context without the piece
_WRONG_REPLIES_KEPT = 3


def gap_bound(task: Saved) -> str:
    points = math.floor(100 * task["bias_at_most"]) + 1
    return f"any gap is under {points} points" if points < 100 else "these examples rule out no gap"


def _shape_verdict(task: Saved, level: float) -> str:
    name, needed = task["classification"], task["examples_needed"]
    if task["decided"]:
        return str(name)
    if not task["biased"]:  # a curve within the margin can still be more than noise
        found = "a slight position bias" if task["p_value"] <= level else "no position bias found"
        return f"{found}; {gap_bound(task)}"
    if task["fits_poorly"]:
        worst = task["positions"][int(np.argmin(task["accuracies"]))]
        return f"biased, and worst at depth {worst:.0%}; no class fits well, and {name} is the nearest"
    more = f"about {needed:,} examples would decide it, if it holds" if needed else "it lies between classes"
    return f"biased, perhaps {name}; {more}"


def _verdict(task: Saved, level: float) -> str:
    controls = task["controls"]
    if controls[ALONE] < PASS_MARKS[task["metric"]]:
        return "cannot do this task"
    if not task["can_do"]:
        needs_none = controls[ALONE] - controls[WITHOUT] <= _CLEAR
        return f"does as well without {'the piece' if needs_none else 'one of the pieces'}"
    if not task["informative"]:
        return "fails at every position"
    verdict = _shape_verdict(task, level)
    if task["pieces_apart"] and task["pieces_apart"]["blind_spots"]:
        worst = task["pieces_apart"]["blind_spots"][0]
        verdict = (
            f"a blind spot for pieces apart, worst with the first at the {worst['first']} and the last at "
            f"the {worst['last']} ({100 * worst['loss']:.0f} points lower); with them together: {verdict}"
        )
    if task["failures_depend_on_position"]:
        depth = task["positions"][int(np.argmax(task["failed_by_position"]))]
        verdict = f"replies fail more often at some depths, most at {depth:.0%}; among the answers: {verdict}"
    return verdict


def _wrong_replies(replies: Sequence[GradedReply], mark: float) -> list[GradedReply]:
    """The worst of each example, first those that the model solves at other positions."""
    by_example: dict[int, list[GradedReply]] = {}
    for reply in replies:
        if reply["condition"] == PLAIN and not reply["failure"]:
            by_example.setdefault(reply["example"], []).append(reply)
    ranked = sorted(by_example.values(), key=lambda group: -sum(reply["score"] for reply in group))
    worst = (min(group, key=lambda reply: reply["score"]) for group in ranked)
    keys = ("example", "depth", "piece", "question", "answer", "reply", "score", "cut")
    wrong = [{key: reply[key] for key in keys} for reply in worst if reply["score"] < mark]
    return wrong[:_WRONG_REPLIES_KEPT]


def _controls(replies: Sequence[GradedReply], seed: int) -> dict[str, stats.Estimate]:
    """Of the pieces that are left out in turn, the one that is missed least counts."""
    controls = {}
    for name in (ALONE, WITHOUT, WITHOUT_ONE):
        columns = [grids.answered(column) for column in grids.grid(replies, name).T]
        # A model that never answers without the piece, as some think on and on, does need it.
        rates = [stats.rate(column if len(column) else np.zeros(1), seed=seed) for column in columns]
        if rates:
            controls[name] = max(rates, key=lambda rate: rate.value)
    return controls


def _logprob_bands(logprobs: Floats, seed: int) -> list[list[float]]:
    """Examples differ far more than positions do, so the band is of each example less its own mean."""
    centred = logprobs - logprobs.mean(axis=1, keepdims=True) + logprobs.mean()
    return [list(stats.mean(column, seed=seed).interval) for column in centred.T]


def is_measurable(replies: Sequence[GradedReply]) -> bool:
    """A curve needs two answers at every position, and two with the piece alone."""
    return all(grids.fewest_answers(grids.grid(replies, name)) >= 2 for name in (PLAIN, ALONE))


def failure_counts(replies: Sequence[GradedReply]) -> dict[str, Any]:
    reasons = Counter(reply["failure"] for reply in replies if reply["failure"])
    return {
        "prompts": len(replies),
        "failed": reasons.total(),
        "failed_by_reason": dict(reasons.most_common()),
    }


def summarise(
    replies: Sequence[GradedReply], *, metric: str, margin: float, level: float, seed: int
) -> dict[str, Any]:
    scores, cut, logprobs = (grids.grid(replies, PLAIN, key) for key in ("score", "cut", "logprob"))
    mark, failed = PASS_MARKS[metric], np.isnan(scores)
    curve = significance.describe(scores, margin=margin, level=level, seed=seed)
    controls, has_logprobs = _controls(replies, seed), bool(np.isfinite(logprobs).all())
    curve["intervals"] |= {
        "controls": {name: list(estimate.interval) for name, estimate in controls.items()},
        "logprobs": _logprob_bands(logprobs, seed) if has_logprobs else None,
    }
    alone = controls[ALONE].value
    without = max(estimate.value for name, estimate in controls.items() if name != ALONE)
    can_do = alone >= mark and alone - without > _CLEAR
    task = {
        "positions": np.linspace(0, 1, scores.shape[1]).tolist(),
        **curve,
        "metric": metric,
        "examples": len(scores),
        "tokens": float(grids.grid(replies, PLAIN, "tokens").mean()),
        "depths": grids.grid(replies, PLAIN, "depth").mean(axis=0).tolist(),
        "logprobs": logprobs.mean(axis=0).tolist() if has_logprobs else None,
        "controls": {name: estimate.value for name, estimate in controls.items()},
        "can_do": can_do,
        "informative": can_do and max(curve["accuracies"]) - without > _CLEAR,
        **failure_counts(replies),
        "failed_by_position": failed.sum(axis=0).tolist(),
        "failures_depend_on_position": bool(failed.any())
        and significance.depends_on_position(failed.astype(np.float64), level=level, seed=seed),
        "cut": cut.sum(axis=0).astype(int).tolist(),
        "cut_and_wrong": (cut * (scores < mark)).sum(axis=0).astype(int).tolist(),
        "accuracies_when_finished": grids.saved(grids.means(np.where(cut, np.nan, scores))),
        "pieces_apart": pieces.describe(replies, margin=margin, level=level, seed=seed),
        **remedies.describe(replies, margin=margin, seed=seed),
        "failures": _wrong_replies(replies, mark),
        "scores": grids.saved(scores),
        "scores_alone": grids.saved(grids.grid(replies, ALONE)[:, 0]),
    }
    return {"verdict": _verdict(task, level), **task}
