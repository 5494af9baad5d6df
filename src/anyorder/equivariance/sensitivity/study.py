"""The cases of a sensitivity study, each with its orders and the calls to make."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from anyorder.equivariance import arguments
from anyorder.equivariance.ambiguity.inputs import check_inputs
from anyorder.equivariance.order_proof.consensus import CallResult
from anyorder.equivariance.order_proof.sorting import canonical_move
from anyorder.equivariance.reordering import Reorderable, SetDeclaration
from anyorder.equivariance.search.sets import Move, move_key
from anyorder.equivariance.sensitivity.budget import fit_calls
from anyorder.equivariance.sensitivity.shuffles import shuffles, study_moves
from anyorder.equivariance.values import containers, frames
from anyorder.equivariance.values.encoding import encoded
from anyorder.errors import DataError, brief

_CASES = 'give a list of dicts of keyword arguments, such as [{"query": q, "passages": p}].'


@dataclass
class StudyCase:
    """`moves[0]` is the given order. `balanced` holds the indices of the balanced orders, in sequence.

    `results` are by (index of the order, repeat), and `calls` lists those to make.
    """

    index: int
    case: Mapping[str, Any]
    call: Reorderable
    moves: list[Move]
    balanced: list[int]
    calls: list[tuple[int, int]] = field(default_factory=list)
    results: dict[tuple[int, int], CallResult] = field(default_factory=dict)

    @property
    def answers(self) -> list[tuple[int, CallResult]]:
        """The calls that did not fail, each with the index of its order."""
        made = [(key[0], self.results[key]) for key in self.calls if key in self.results]
        return [(order, result) for order, result in made if result.failure is None]


@dataclass(frozen=True)
class Study:
    """With `from_canonical`, the balanced orders are those that `order_proof` would run."""

    cases: list[StudyCase]
    from_canonical: bool
    notes: list[str]

    def give_up(self) -> None:
        """Keeps only the calls that were made."""
        tried = [case for case in self.cases if case.results]
        self.notes.append(
            f"Every call failed on {len(tried)} of the {len(self.cases):,} cases, so the rest were not tried."
        )
        for case in tried:
            case.calls = sorted(case.results)
        self.cases[:] = tried


def _passed_arguments(function: Callable[..., Any], case: Mapping[str, Any]) -> dict[str, Any]:
    """Keys that the function does not take, such as the right answer, are there for `score`."""
    known = arguments.keyword_names(function)
    for each in arguments.parameters(function) or []:
        if each.kind == inspect.Parameter.POSITIONAL_ONLY and each.default is each.empty:
            raise DataError(
                f"The function takes {each.name!r} by position only.",
                "wrap it in one that takes keywords, such as `lambda items: sum(items)`.",
            )
        by_keyword = each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        if by_keyword and each.default is each.empty and each.name not in case:
            raise DataError(f"it has no {each.name!r}, which the function needs.", _CASES)
    return {name: value for name, value in case.items() if known is None or name in known}


def _planned_case(index: int, case: Mapping[str, Any], call: Reorderable, balanced: list[Move]) -> StudyCase:
    moves = {move_key(move): move for move in [call.given, *balanced]}
    indices = [list(moves).index(move_key(move)) for move in balanced]
    return StudyCase(index, {**case, **call.arguments}, call, list(moves.values()), indices)


def _add_shuffles(cases: list[StudyCase], seed: int) -> None:
    """The canonical orders visit only a few places, if a `sort_key` gives them or if the set recurs."""
    seen = set()
    for case in cases:
        if case.call.declared.sort_key is None:
            moved = case.call.moved(case.moves[case.balanced[0]], sort_neighbours=False)
            content = encoded([moved[name] for name in case.call.inputs])
            if content not in seen:
                seen.add(content)
                continue
        shuffle = next(shuffles(case.call, case.index, seed))
        if move_key(shuffle) not in map(move_key, case.moves):
            case.moves.append(shuffle)


def plan_study(
    function: Callable[..., Any],
    cases: Iterable[Mapping[str, Any]],
    declared: SetDeclaration,
    *,
    from_canonical: bool,
    orders: int,
    repeats: int,
    max_calls: int | None,
    seed: int,
) -> Study:
    if containers.is_pandas(cases) or frames.is_frame(cases):
        cases = containers.elements(cases, 0)
    if isinstance(cases, Mapping | str) or not isinstance(cases, Iterable):
        raise DataError(f"cases is {brief(cases)}.", _CASES)
    planned, too_small, not_passed = [], 0, dict[str, None]()
    for index, case in enumerate(cases):
        if not isinstance(case, Mapping):
            raise DataError(f"Case {index} is {brief(case)}.", _CASES)
        try:
            call = Reorderable(declared, _passed_arguments(function, case))
            check_inputs(call)
            start = canonical_move(call) if from_canonical else call.given
            call.moved(start, sort_neighbours=False)  # a bad input shows before any call is paid for
            call.check_outputs()
        except DataError as error:
            raise error._within(f"Case {index}") from error.__cause__
        not_passed |= dict.fromkeys(name for name in case if name not in call.arguments)
        if not call.movable:
            too_small += 1
            continue
        moves = call.balanced(start, orders) if from_canonical else study_moves(call, orders, index, seed)
        planned.append(_planned_case(index, case, call, moves))
    if not planned and not too_small:
        raise DataError("There are no cases.", _CASES)
    if not planned:
        raise DataError(
            "There is nothing to reorder: no case has two elements that can be swapped.",
            "give cases with at least two elements each, or loosen within= and fixed=.",
        )
    if from_canonical:
        _add_shuffles(planned, seed)
    calls = fit_calls([len(each.moves) for each in planned], repeats=repeats, max_calls=max_calls, seed=seed)
    for position, own_calls in calls.items():
        planned[position].calls = own_calls
    notes = []
    if len(calls) < len(planned):
        least = sum(len(each.moves) + 1 for each in planned)
        notes.append(
            f"max_calls={max_calls} covers {len(calls):,} of the {len(planned):,} cases, drawn at random. "
            f"Covering all takes at least {least:,} calls."
        )
    if too_small:
        notes.append(f"{too_small:,} of the cases had nothing to reorder, and were left out.")
    if not_passed and not from_canonical:
        notes.append(f"Not passed, since the function does not take them: {', '.join(map(str, not_passed))}.")
    return Study([planned[position] for position in calls], from_canonical, notes)
