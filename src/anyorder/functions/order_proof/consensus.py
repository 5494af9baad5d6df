"""From one call's results in several orders to one result, by each output's role."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anyorder.core import ranks
from anyorder.core.scheduler import Plan, Request
from anyorder.core.solve import Vote, solve
from anyorder.equivariance.calling import joined
from anyorder.equivariance.roles import Equivariant, Ranking, Role, is_plain
from anyorder.equivariance.sets import Move
from anyorder.equivariance.values import containers, frames
from anyorder.equivariance.values.naming import is_whole
from anyorder.functions.order_proof import voting
from anyorder.functions.order_proof.merging import Merger
from anyorder.functions.reordering import Reorderable
from anyorder.functions.results import CallResult, outcomes, positions_in
from anyorder.orders import Order


@dataclass(frozen=True)
class Explanation:
    """What an order-proof function's `explain` returns.

    - `value`: the result, as a plain call returns it.
    - `agreement`: from 0 to 1, the share of answers that match the commonest. For a ranking, the share of
      pairs on which the answers match the consensus. With several outputs, the lowest.
    - `tied`: () if there is a clear winner. Otherwise the results that tie in the vote or for the median, the
      positions that tie for first place in a ranking, or the elements whose own vote or median tied.
    - `calls`: how many were made. `failed`: how many of those gave no answer, and so cast no vote.
    """

    value: Any
    agreement: float
    tied: tuple[Any, ...]
    calls: int
    failed: int = 0


def _is_voted(name: str, role: Role, answers: Sequence[CallResult]) -> bool:
    """Otherwise it is a ranking, or it is merged entry by entry."""
    if is_plain(role) and role.citations in (None, "none"):
        values = [answer.values[name] for answer in answers]
        is_table = any(frames.is_frame(v) or (containers.is_pandas(v) and v.ndim == 2) for v in values)
        layouts = {frozenset(v) if isinstance(v, Mapping) else containers.shape(v, 0) for v in values}
        return is_table or len(layouts) > 1 or not voting.has_floats(containers.leaves(values))
    return not isinstance(role, Equivariant | Ranking)


def _fields(call: Reorderable, names: Sequence[str], answers: Sequence[CallResult]) -> list[voting.Field]:
    """Outputs are voted on together, so that the winner is one real result."""
    fields = []
    for name in names:
        role, values = call.declared.roles[name], [each.compared[name] for each in answers]
        outcomes_of = functools.partial(outcomes, role=role, sets=call.sets)
        are_positions = is_plain(role) and role.citations not in (None, "none") and is_whole(values[0])
        if is_plain(role) and not are_positions:
            fields += voting.fields_of(name, values, outcomes_of, call.names_an_element)
        else:
            fields.append(voting.Field(name, outcomes_of(values), picks=True))
    return fields


def _usable(results: Sequence[CallResult]) -> list[CallResult]:
    return [each for each in results if each.failure is None]


def _needs_every_order(call: Reorderable, results: Sequence[CallResult]) -> bool:
    """Only a vote can stop early. That an `Invariant()` holds floats shows in its first two answers."""
    answers, roles = _usable(results), call.declared.roles
    if len(answers) < 2:
        return any(isinstance(role, Equivariant | Ranking) for role in roles.values())
    return not all(_is_voted(name, role, answers) for name, role in roles.items())


def is_enough(call: Reorderable, results: Sequence[CallResult]) -> bool:
    answers = _usable(results)
    if len(answers) < 2 or _needs_every_order(call, answers):
        return False
    return voting.vote_on(_fields(call, list(call.declared.roles), answers)).is_decided


def ask(call: Reorderable, schedule: Sequence[Order]) -> Plan[None, CallResult, list[CallResult]]:
    """In pairs while a vote is open, and otherwise all at once."""
    results: list[CallResult] = []
    if not _needs_every_order(call, results):
        results = yield from solve(
            None, schedule, lambda so_far: _needs_every_order(call, so_far) or is_enough(call, so_far)
        )
    if _needs_every_order(call, results):
        [results] = yield [Request(None, schedule)]
    return results


def _ranking(call: Reorderable, role: Ranking, start: Move, whole: list[list[int]]) -> Explanation:
    """What lies past the role's `top` has no say in the top, and only fills the ranking to its length."""
    name = call.sets.name(role.over)
    tie_order = start.get(name, call.sets[name].identity).tolist()
    rankings = list(map(role._counted, whole))
    combined = ranks.kemeny(rankings, tie_order)
    if not combined:
        return Explanation([], 1.0, (), len(rankings))
    top = combined[: max(map(len, rankings))]
    rest = () if rankings == whole else ranks.kemeny(whole, tie_order)
    filled = list(dict.fromkeys([*top, *rest]))[: max(map(len, whole))]
    distance = np.mean([ranks.kendall_distance(top, ranking, combined) for ranking in rankings])
    return Explanation(
        filled, 1 - float(distance), ranks.level_with_winner(rankings, combined), len(rankings)
    )


def combine(call: Reorderable, start: Move, results: Sequence[CallResult]) -> Explanation:
    """Ties in a ranking follow `start`, the canonical order."""
    answers, roles = _usable(results), call.declared.roles
    failed = len(results) - len(answers)
    if not answers:
        if returned := [each for each in results if each.returned]:
            return Explanation(returned[0].result, 0.0, (), len(results), failed)
        assert results[0].failure is not None
        raise results[0].failure
    if len(answers) == 1:
        return Explanation(answers[0].result, 1.0, (), len(results), failed)
    winner, agreements, tied = answers[0], [], []
    if voted := [name for name, role in roles.items() if _is_voted(name, role, answers)]:
        fields = _fields(call, voted, answers)
        elected, level = voting.elect(fields)
        winner = answers[elected]
        agreements.append(voting.vote_on(fields).votes / len(answers))
        tied.append(tuple(answers[index].result for index in level))
    values = dict(winner.values)
    for name in (name for name in roles if name not in voted):
        role, parts = roles[name], [each.compared[name] for each in answers]
        if isinstance(role, Ranking):
            ranking = _ranking(call, role, start, [positions_in(each.values[name]) for each in answers])
            values[name] = containers.sequence_like(
                [] if values[name] is None else values[name], ranking.value
            )
            agreements.append(ranking.agreement)
            tied.append(ranking.tied)
        else:
            merger = Merger()
            values[name] = merger.merged(parts)
            agreements.append(Vote(outcomes(parts, role, call.sets)).votes / len(parts))
            tied.append(tuple(merger.ties))
    is_merged = len(voted) < len(roles)
    whole = joined(winner.result, call.declared.outputs, values) if is_merged else winner.result
    return Explanation(whole, min(agreements), next(filter(None, tied), ()), len(results), failed)
