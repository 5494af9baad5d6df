"""From one call's results in several orders to one result, by each output's role."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anyorder.core import aggregators, ranks, stopping
from anyorder.core.scheduler import Plan, Request
from anyorder.equivariance.calling import Values, joined
from anyorder.equivariance.order_proof import voting
from anyorder.equivariance.order_proof.merging import Merger
from anyorder.equivariance.reordering import Reorderable
from anyorder.equivariance.roles import Equivariant, Invariant, Ranking, Role, is_plain
from anyorder.equivariance.search import expectations
from anyorder.equivariance.search.sets import Move, Sets
from anyorder.equivariance.values import containers, frames
from anyorder.equivariance.values.blanks import is_blank, is_error
from anyorder.equivariance.values.compare import Level, Raised
from anyorder.equivariance.values.naming import is_whole
from anyorder.equivariance.values.tolerance import Tolerance
from anyorder.errors import DataError, brief

_NO_ANSWER = (
    'check how the reply is parsed. If this is a real outcome, return a value for it, such as "none".'
)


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


@dataclass(frozen=True)
class CallResult:
    """A call's result, mapped back to the given order. `compared` holds what counts of each output.

    With `failure`, it is no answer. `returned` says whether there is a result all the same, such as "".
    """

    result: Any
    values: Values
    compared: Values
    failure: BaseException | None = None
    returned: bool = True


def _positions(ranking: Any) -> list[int]:
    return [] if ranking is None else list(map(int, containers.as_list(ranking)))


def _compared(name: str, value: Any, role: Role, sets: Sets) -> Any:
    if isinstance(role, Ranking) and sets:
        value = role._counted(_positions(value))
    try:
        return expectations.compared_part(value, role)
    except DataError as error:
        raise DataError(f"The output {name!r} {error.cause}", error.fix) from error.__cause__


def is_no_answer(value: Any, role: Role) -> bool:
    return is_blank(value) or (isinstance(role, Ranking) and not len(value))


def read_result(call: Reorderable, move: Move, returned: Any) -> CallResult:
    if isinstance(returned, Raised):
        return CallResult(None, {}, {}, returned.error, returned=False)
    try:
        result, values = call.restored(returned, move)
    except DataError as error:
        return CallResult(None, {}, {}, error, returned=False)
    roles = call.declared.roles
    try:
        if any(is_error(each) and not call.names_an_element(each) for each in (result, *values.values())):
            raise DataError(f"The result is {brief(result)}, which is an error.", "mend its cause.")
        if all(is_no_answer(values[name], role) for name, role in roles.items()):
            raise DataError(f"The result is {brief(result)}, which is no answer.", _NO_ANSWER)
        compared = {name: _compared(name, values[name], role, call.sets) for name, role in roles.items()}
        if all(is_no_answer(compared[name], role) for name, role in roles.items()):
            raise DataError(f"Nothing is left to compare of the result {brief(result)}.", _NO_ANSWER)
    except DataError as error:
        return CallResult(result, values, {}, error)
    return CallResult(result, values, compared)


def outcomes(values: Sequence[Any], role: Role, sets: Sets) -> list[int]:
    """For each compared value, the index of the first one that equals it, up to rounding."""
    role = replace(role, by=None) if isinstance(role, Invariant) else role
    elements = max(1, *(each.n for each in sets.values()))
    tolerance = Tolerance(elements, 0.0, role.atol, role.rtol, pooled=bool(role._moving()))
    limit = Level.ROUNDING if role.strict else Level.DEPENDENT

    def equal(first: int, value: Any) -> bool:
        try:
            return expectations.difference(values[first], value, role, sets, {}, tolerance).level < limit
        except DataError as error:
            fix = "say what to compare of it, as in outputs=Invariant(by=lambda reply: reply.text)."
            raise DataError(f"An output {error.cause}", fix) from None

    firsts: list[int] = []
    for index, value in enumerate(values):
        firsts.append(next((first for first in dict.fromkeys(firsts) if equal(first, value)), index))
    return firsts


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


def consensus(call: Reorderable, moves: Sequence[Move]) -> Plan[int, CallResult, Explanation]:
    """Runs `moves`, of which the first is the canonical order, until their result is settled.

    A move may hold an order for each of several sets, so a request's row is the move's index.
    """
    roles = call.declared.roles
    may_stop = not any(isinstance(role, Equivariant | Ranking) for role in roles.values())
    results: list[CallResult] = []
    while len(results) < len(moves):
        # An order and its reverse go together, so that any two elements have met both ways.
        end = min(len(results) + 2, len(moves)) if may_stop else len(moves)
        arrived = yield [Request(index, [()]) for index in range(len(results), end)]
        results += [result for [result] in arrived]
        if len(answers := _usable(results)) < 2:
            continue
        may_stop = all(_is_voted(name, role, answers) for name, role in roles.items())
        votes = aggregators.count_votes(voting.ballots(_fields(call, list(roles), answers))).values()
        if may_stop and stopping.vote_is_settled(votes, len(moves) - len(results)):
            break
    return _combined(call, moves[0], results)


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


def _combined(call: Reorderable, start: Move, results: Sequence[CallResult]) -> Explanation:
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
        agreements.append(max(aggregators.count_votes(voting.ballots(fields)).values()) / len(answers))
        tied.append(tuple(answers[index].result for index in level))
    values = dict(winner.values)
    for name in (name for name in roles if name not in voted):
        role, parts = roles[name], [each.compared[name] for each in answers]
        if isinstance(role, Ranking):
            ranking = _ranking(call, role, start, [_positions(each.values[name]) for each in answers])
            values[name] = containers.sequence_like(
                [] if values[name] is None else values[name], ranking.value
            )
            agreements.append(ranking.agreement)
            tied.append(ranking.tied)
        else:
            merger = Merger()
            values[name] = merger.merged(parts)
            agreements.append(
                max(aggregators.count_votes(outcomes(parts, role, call.sets)).values()) / len(parts)
            )
            tied.append(tuple(merger.ties))
    whole = (
        winner.result if len(voted) == len(roles) else joined(winner.result, call.declared.outputs, values)
    )
    return Explanation(whole, min(agreements), next(filter(None, tied), ()), len(results), failed)
