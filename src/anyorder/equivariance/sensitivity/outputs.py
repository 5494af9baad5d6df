"""What a study found for each output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np

from anyorder.effects import CaseDistances, OrderEffect, measure_effect
from anyorder.equivariance.order_proof.consensus import is_no_answer, outcomes
from anyorder.equivariance.order_proof.voting import without_reasoning
from anyorder.equivariance.roles import Equivariant, Ids, Indices, Invariant, Ranking, Role, is_plain
from anyorder.equivariance.sensitivity import distances
from anyorder.equivariance.sensitivity.picks import picks_by_position
from anyorder.equivariance.sensitivity.study import StudyCase
from anyorder.equivariance.values import containers
from anyorder.equivariance.values.blanks import blank_share
from anyorder.equivariance.values.naming import is_named, is_whole
from anyorder.errors import brief
from anyorder.formatting import precise_percent

_FREE_TEXT_WORDS = 5
CONSTANT = "constant"  # an obstacle to a verdict


@dataclass(frozen=True)
class OutputSensitivity(OrderEffect):
    """One output's result. Its rates are those of the first of its `measures`, and its verdict is of all.

    - `verdict`: "dependent" if any measure is, "stable" if all are, and otherwise "undecided".
    - `picks`: by position, where the output names an element.
    - `mean_gap`: for numbers, between two orders and between two repeats, in their own unit.
    - `top`: for a ranking, the k of its measure "top_k".
    - `case_effects`: each case's own order effect, by its index.
    """

    role: str = ""
    measures: Mapping[str, OrderEffect] = field(default_factory=dict)
    picks: Sequence[dict[str, Any]] = ()
    mean_gap: Mapping[str, float] | None = None
    notes: tuple[str, ...] = ()
    top: int | None = None
    case_effects: Mapping[int, float] = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        saved = super().to_dict()
        del saved["case_effects"]
        measures = {name: each.to_dict() for name, each in self.measures.items()}
        return saved | {"measures": measures, "picks": list(self.picks), "notes": list(self.notes)}


def first_input(case: StudyCase, role: Role) -> tuple[str, list[Any]] | None:
    """The set that an output speaks of, and its elements in the first input that lists them."""
    sets = case.call.sets
    wanted = [sets.name(over) for over in role._naming()] or list(case.call.movable)
    for value, input_role in case.call.inputs.values():
        for axis, over in input_role._moving():
            listed = not getattr(input_role, "reorder", None) and not hasattr(value, "edge_index")
            if sets.name(over) == wanted[0] and wanted[0] in case.call.movable and listed:
                return wanted[0], containers.elements(value, axis)
    return None


def picked(value: Any, role: Role, elements: Sequence[Any]) -> int | None:
    """The position, in the given order, of the one element that an output names first."""
    if isinstance(role, Ranking) or (isinstance(role, Indices) and role.axis is None and role.ordered):
        return next((int(each) for each in containers.leaves(value) if each is not None and each >= 0), None)
    if not isinstance(role, Invariant | Ids):
        return None
    matches = [index for index, element in enumerate(elements) if is_named(element, value)]
    return matches[0] if len(matches) == 1 else None


def _picks(name: str, role: Role, cases: Sequence[StudyCase]) -> list[dict[str, Any]]:
    by_case, answered = [], 0
    for case in cases:
        if (listed := first_input(case, role)) is None:
            continue
        set_name, elements = listed
        answers = [(order, answer) for order, answer in case.answers if order in case.balanced]
        picks = [
            (case.moves[order][set_name], picked(answer.values[name], role, elements))
            for order, answer in answers
        ]
        by_case.append([(order, element) for order, element in picks if element is not None])
        answered += len(answers)
    # An output that only now and then equals an element does not name one.
    return picks_by_position(by_case) if 2 * sum(map(len, by_case)) > answered else []


def _mean_gap(name: str, role: Role, cases: Sequence[StudyCase]) -> dict[str, float] | None:
    by_case = []
    for case in cases:
        orders, values = _compared(case, name)
        gaps = CaseDistances.of(orders, distances.gaps(values, role, case.call.sets))
        if gaps.usable and np.isfinite(gaps.distances).all():
            by_case.append((gaps.across_orders, gaps.across_repeats))
    return (
        dict(zip(("orders", "repeats"), np.mean(by_case, axis=0).tolist(), strict=True)) if by_case else None
    )


def _compared(case: StudyCase, name: str) -> tuple[list[int], list[Any]]:
    role, values = case.call.declared.roles[name], [answer.compared[name] for _, answer in case.answers]
    if is_plain(role):
        values = list(map(without_reasoning, values))
    return [order for order, _ in case.answers], values


def _notes(name: str, role: Role, values: Sequence[Any], effect: OrderEffect) -> list[str]:
    notes = []
    long_texts = sum(isinstance(value, str) and len(value.split()) >= _FREE_TEXT_WORDS for value in values)
    wordy = 2 * long_texts > len(values) and bool(effect.flip_rate)
    if isinstance(role, Invariant) and role.by is None and wordy:
        notes.append(
            f"{name} is free text, which hardly ever repeats word for word, so any change of wording counts "
            "as a flip. Compare what matters in it, with outputs=Invariant(by=...)."
        )
    return notes


def _is_constant(role: Role, values: Sequence[Any], cases: Sequence[StudyCase]) -> bool:
    """As a fallback is, where every call fails unseen. Picking the same element each time is no fallback."""
    if isinstance(role, Invariant):
        sets = cases[0].call.sets
        return all(outcomes([values[0], value], role, sets) == [0, 0] for value in values)
    entries = set(map(repr, containers.leaves(list(values))))
    return entries <= {"-1"} if role._naming() else len(entries) <= 1


def _blank_share(role: Role, values: Sequence[Any]) -> float:
    """A call still counts if only one of its outputs is blank, or only some of its elements' entries."""
    shares = [
        blank_share(value) if isinstance(role, Equivariant) else is_no_answer(value, role) for value in values
    ]
    return fmean(shares) if shares else 0.0


def _looks_like_positions(name: str, role: Role, cases: Sequence[StudyCase]) -> bool:
    """A position that is declared Invariant() changes with every order, even for a flawless function."""
    if not isinstance(role, Invariant):
        return False
    return all(
        is_whole(entry) and 0 <= entry <= longest
        for case in cases
        for longest in [max(each.n for each in case.call.sets.values())]
        for entry in containers.leaves(_compared(case, name)[1])
    )


def _overall(measures: Mapping[str, OrderEffect]) -> OrderEffect:
    """The first measure's rates, under the verdict of all."""
    first, every = next(iter(measures.values())), measures.values()
    if any(each.verdict == "dependent" for each in every):
        return replace(first, verdict="dependent", cases_needed=None, obstacle=None)
    if all(each.verdict == "stable" for each in every):
        return first
    obstacle = next((each.obstacle for each in every if each.obstacle), None)
    needed = None if obstacle else max(each.cases_needed or 0 for each in every)
    return replace(first, verdict="undecided", cases_needed=needed, obstacle=obstacle)


def measure_outputs(
    roles: Mapping[str, Role], cases: Sequence[StudyCase], *, margin: float, failed_share: float, seed: int
) -> dict[str, OutputSensitivity]:
    cases = [case for case in cases if case.answers]
    values = {name: [value for case in cases for value in _compared(case, name)[1]] for name in roles}
    measures = {name: distances.measures_of(role, values[name]) for name, role in roles.items()}
    tests = sum(map(len, measures.values()))
    outputs = {}
    for name, role in roles.items():
        effects, case_effects = {}, dict[int, float]()
        blank = _blank_share(role, values[name])
        unanswered = failed_share + (1 - failed_share) * blank
        is_constant = len(cases) > 1 and _is_constant(role, values[name], cases)
        for measure in measures[name]:
            by_case = {}
            for case in cases:
                orders, own = _compared(case, name)
                by_case[case.index] = CaseDistances.of(
                    orders, distances.distances(measure, own, role, case.call.sets)
                )
            effects[measure] = measure_effect(
                list(by_case.values()), margin=margin, failed_share=unanswered, tests=tests, seed=seed
            )
            if is_constant and not effects[measure].obstacle:
                effects[measure] = replace(
                    effects[measure], verdict="undecided", cases_needed=None, obstacle=CONSTANT
                )
            for index, each in by_case.items():
                effect = each.across_orders - each.across_repeats if each.usable else 0.0
                case_effects[index] = case_effects.get(index, 0.0) + effect / len(measures[name])
        overall = _overall(effects)
        picks = _picks(name, role, cases)
        notes = _notes(name, role, [] if picks else values[name], overall)
        if blank:
            notes.append(
                f"{precise_percent(blank)} of {name} was None, NaN or blank, which may be a failure and so "
                'uses up the margin. If it is a real outcome, return a value for it, such as "none".'
            )
        if is_constant:
            notes.append(f"{name} was {brief(values[name][0])} in every case.")
        if overall.verdict == "dependent" and _looks_like_positions(name, role, cases):
            notes.append(
                f"If {name} holds positions in the input, declare it Indices() or Ranking(), counted from 0. "
                "As it is, the same element in another position counts as a flip."
            )
        outputs[name] = OutputSensitivity(
            **vars(overall),
            role=repr(role),
            measures=effects,
            picks=picks,
            mean_gap=_mean_gap(name, role, cases) if distances.DISTANCE in effects else None,
            notes=tuple(notes),
            top=int(role.top) if isinstance(role, Ranking) else None,
            case_effects=case_effects,
        )
    return outputs
