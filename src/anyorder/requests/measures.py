"""The order effect on the tools that are called, and on their arguments."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from anyorder.effects import CaseDistances, OrderEffect, measure_effect
from anyorder.equivariance.sensitivity.picks import picks_by_position
from anyorder.orders import Order
from anyorder.requests.study import ToolReply, ToolTrial
from anyorder.requests.voting import Called, most_voted


def tool_distances(trial: ToolTrial) -> CaseDistances | None:
    """None unless there are answers in two orders, and a repeat."""
    if not trial.answers:
        return None
    orders, replies = zip(*trial.answers, strict=True)
    distances = CaseDistances.of_outcomes(orders, [reply.tools for reply in replies])
    return distances if distances.usable else None


def argument_distances(trial: ToolTrial) -> CaseDistances | None:
    """Among the replies that call the request's most frequent tools, so another tool is not counted twice."""
    by_tools: dict[Called, list[tuple[Order, ToolReply]]] = defaultdict(list)
    for order, reply in trial.answers:
        if reply.tools:
            by_tools[reply.tools].append((order, reply))
    while by_tools:
        tools = most_voted({each: len(held) for each, held in by_tools.items()}, trial.case.tie_salt)
        orders, replies = zip(*by_tools.pop(tools), strict=True)
        distances = CaseDistances.of_outcomes(orders, [reply.arguments for reply in replies])
        if distances.usable:
            return distances
    return None


OUTPUTS = {"tool": tool_distances, "arguments": argument_distances}


def measure_outputs(trials: Sequence[ToolTrial], *, failed_share: float, seed: int) -> dict[str, OrderEffect]:
    return {
        name: measure_effect(
            [each for each in map(distances, trials) if each is not None],
            failed_share=failed_share,
            tests=len(OUTPUTS),
            seed=seed,
        )
        for name, distances in OUTPUTS.items()
    }


def own_effects(trial: ToolTrial) -> Mapping[str, float]:
    """One request's order effect on each output."""
    measured = {name: distances(trial) for name, distances in OUTPUTS.items()}
    return {
        name: each.across_orders - each.across_repeats if each else 0.0 for name, each in measured.items()
    }


def first_call_positions(trials: Sequence[ToolTrial]) -> list[dict[str, Any]]:
    """In the balanced orders only: the given one may always list the right tool first."""
    return picks_by_position(
        [
            (order, trial.case.tools.names.index(reply.calls[0].name))
            for order, reply in trial.answers
            if order in trial.schedule and reply.calls and reply.calls[0].name in trial.case.tools.names
        ]
        for trial in trials
    )
