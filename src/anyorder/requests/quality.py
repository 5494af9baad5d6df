"""Where the right call is known: the accuracy and cost of the given order, the sorted order and a vote."""

from collections.abc import Sequence
from operator import attrgetter
from statistics import fmean
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.core.scheduler import Plan, Scheduler
from anyorder.equivariance.sensitivity.quality import with_gains
from anyorder.requests.expected import ExpectedCall, right_calls, right_tools
from anyorder.requests.study import ToolReply, ToolTrial
from anyorder.requests.voting import ToolVote, vote_on_tools

WAYS = ("given", "sorted", "consensus")  # the consensus is the proxy's vote


def _replayed(trial: ToolTrial, repeat: int, way: str) -> tuple[ToolReply, list[ToolReply]]:
    """The reply that an agent would have got, and every reply that it would have paid for."""
    if way != "consensus" or trial.case.sent_once:
        reply = trial.replies[trial.given if way == "given" else trial.schedule[0], repeat]
        return reply, [reply]
    plan: Plan[int, ToolReply, ToolVote[ToolReply]] = vote_on_tools(
        repeat, trial.schedule, attrgetter("tools"), trial.case.tie_salt
    )
    [vote] = Scheduler[int, ToolReply]().run(
        [plan], lambda batch: [trial.replies[order, number] for number, order in batch]
    )
    return vote.winner or vote.replies[0], vote.replies


def _scores(trial: ToolTrial, expected: Sequence[ExpectedCall], way: str) -> dict[str, float]:
    """A failed reply is a wrong one, also where the right answer is to call nothing."""
    repeats = {repeat for _, repeat in trial.planned}
    whole = [r for r in repeats if all((order, r) in trial.replies for order in trial.all_orders)]
    replays = [_replayed(trial, repeat, way) for repeat in whole]
    return {
        "tool": fmean(not reply.error and right_tools(reply.calls, expected) for reply, _ in replays),
        "call": fmean(not reply.error and right_calls(reply.calls, expected) for reply, _ in replays),
        "unanswered": fmean(bool(reply.error) for reply, _ in replays),
        "calls": fmean(len(paid) for _, paid in replays),
        "tokens": fmean(sum(reply.tokens for reply in paid) for _, paid in replays),
    }


def _accuracy(scores: Sequence[dict[str, dict[str, float]]], key: str, seed: int) -> dict[str, Any]:
    estimates = {way: stats.rate(np.array([row[way][key] for row in scores]), seed=seed) for way in WAYS}
    return {
        "cases": len(scores),
        **with_gains(estimates),
        "unanswered": {way: fmean(row[way]["unanswered"] for row in scores) for way in WAYS},
    }


def measure_accuracy(trials: Sequence[ToolTrial], seed: int) -> dict[str, Any] | None:
    """Of the tools called. `with_arguments` is of the whole call, where its arguments are known."""
    scores, with_arguments = [], []
    for trial in trials:
        if (expected := trial.case.expected) is not None:
            scores.append({way: _scores(trial, expected, way) for way in WAYS})
            if expected and all(call.allowed is not None for call in expected):
                with_arguments.append(scores[-1])
    if not scores:
        return None
    return _accuracy(scores, "tool", seed) | {
        "with_arguments": _accuracy(with_arguments, "call", seed) if with_arguments else None,
        **{
            f"{way}_{key}": fmean(row[way][key] for row in scores)
            for way in WAYS
            for key in ("calls", "tokens")
        },
    }


def note_on_leak(trials: Sequence[ToolTrial]) -> str | None:
    """A file that lists the right tool first flatters the given order."""
    single = [trial.case for trial in trials if len({call.name for call in trial.case.expected or ()}) == 1]
    if not single:
        return None
    first = sum(call.name == case.tools.names[0] for case in single for call in (case.expected or ())[:1])
    chance = fmean(1 / len(case.tools.names) for case in single)
    if first <= chance * len(single) or stats.binomial_test(first, len(single), chance) > 0.01:
        return None
    return (
        f"The right tool is listed first in {first / len(single):.0%} of the requests, against "
        f"{chance:.0%} by chance. Unless that holds in real use too, it flatters the given order."
    )
