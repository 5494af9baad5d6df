"""The kinds of output that suit each role: how far apart two values are, and which element one picks."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from anyorder.core import ranks
from anyorder.core.cases import Case, Observation
from anyorder.core.outputs import Output, Pick, differing
from anyorder.equivariance.roles import Equivariant, Ids, Indices, Invariant, Ranking, Role
from anyorder.equivariance.values import containers, content
from anyorder.equivariance.values.blanks import blank_share
from anyorder.equivariance.values.naming import is_named
from anyorder.functions.order_proof.voting import has_floats, is_number
from anyorder.functions.results import is_no_answer, outcomes
from anyorder.functions.sensitivity.cases import FunctionCase
from anyorder.stats import Floats


def _entries(value: Any) -> list[Any]:
    """Its single values, in an order that does not depend on how a dict or a table lists them."""
    if isinstance(value, Mapping):
        return [entry for key in sorted(value, key=content.content_key) for entry in _entries(value[key])]
    if containers.is_pandas(value):
        value = containers.take(value, np.argsort(content.ranks_of(list(value.index)), kind="stable"), 0)
    return containers.leaves(value)


def _pairwise(values: Sequence[Any], distance: Callable[[Any, Any], float]) -> Floats:
    matrix = np.zeros((len(values), len(values)))
    for first, second in itertools.combinations(range(len(values)), 2):
        matrix[first, second] = matrix[second, first] = distance(values[first], values[second])
    return matrix


def _unequal_draws(labels: Sequence[Any]) -> float:
    """The chance that two of them differ."""
    return 1 - sum((count / len(labels)) ** 2 for count in Counter(map(repr, labels)).values())


def _picked(value: Any, role: Role, elements: Sequence[Any]) -> int | None:
    """The position, in the given order, of the one element that an output names first."""
    if isinstance(role, Ranking) or (isinstance(role, Indices) and role.axis is None and role.ordered):
        return next((int(each) for each in containers.leaves(value) if each is not None and each >= 0), None)
    if not isinstance(role, Invariant | Ids):
        return None
    matches = [index for index, element in enumerate(elements) if is_named(element, value)]
    return matches[0] if len(matches) == 1 else None


@dataclass(frozen=True)
class Measure(Output):
    """Of the output `key`. Its first measure gives its rates and its picks."""

    name: ClassVar[str]  # in results
    label: ClassVar[str]  # in tables

    role: Role
    is_first: bool

    def pick(self, case: Case[FunctionCase], answer: Observation) -> Pick | None:
        call = case.input.call
        if not self.is_first or (listed := call.listed.get(self.key)) is None:
            return None
        element = _picked(answer.detail.values[self.key], self.role, listed.elements)
        return None if element is None else (tuple(call.move_of(answer.order)[listed.set].tolist()), element)

    def guessing_noise(self, case: Case[FunctionCase], values: Sequence[Any]) -> float:
        """Values of different cases may differ in shape, so they cannot be compared."""
        return 0.8

    def missing(self, value: Any) -> float:
        """A call still counts if only one of its outputs is blank, or only some of its elements' entries."""
        return blank_share(value) if isinstance(self.role, Equivariant) else is_no_answer(value, self.role)

    def _by_entries(
        self, case: Case[FunctionCase], values: Sequence[Any], distance: Callable[[Any, Any], float]
    ) -> Floats:
        """0 between values that are equal up to rounding."""
        firsts, which = np.unique(outcomes(values, self.role, case.input.call.sets), return_inverse=True)
        return _pairwise([_entries(values[first]) for first in firsts], distance)[np.ix_(which, which)]


class Value(Measure):
    name = label = "value"

    def distances(self, case: Case[FunctionCase], values: Sequence[Any]) -> Floats:
        return differing(outcomes(values, self.role, case.input.call.sets))

    def guessing_noise(self, case: Case[FunctionCase], values: Sequence[Any]) -> float:
        return min(_unequal_draws(values), super().guessing_noise(case, values))


class Elements(Measure):
    """The share of the elements whose entries differ."""

    name, label = "elements", "by element"

    def distances(self, case: Case[FunctionCase], values: Sequence[Any]) -> Floats:
        def share_differing(first: list[Any], second: list[Any]) -> float:
            if len(first) != len(second) or not first:
                return 1.0
            key = content.ContentOrder(digits=9)
            return max(1, sum(key(a) != key(b) for a, b in zip(first, second, strict=True))) / len(first)

        return self._by_entries(case, values, share_differing)

    def guessing_noise(self, case: Case[FunctionCase], values: Sequence[Any]) -> float:
        return min(_unequal_draws(containers.leaves(list(values))), super().guessing_noise(case, values))


class Gap(Measure):
    """The mean absolute difference of numbers, in their own unit. It is infinite where one is missing."""

    def distances(self, case: Case[FunctionCase], values: Sequence[Any]) -> Floats:
        def gap(first: list[Any], second: list[Any]) -> float:
            if len(first) != len(second):
                return np.inf
            gaps = [
                0.0 if a == b or (a != a and b != b) else np.inf if a is None or b is None else abs(a - b)
                for a, b in zip(first, second, strict=True)
            ]
            mean = float(np.mean(gaps)) if gaps else 0.0
            return mean if mean > 0 else np.inf  # these differ, so equal numbers mean other keys

        return self._by_entries(case, values, gap)

    def guessing_noise(self, case: Case[FunctionCase], values: Sequence[Any]) -> float:
        """The mean gap between any two of the numbers."""
        numbers = np.array(containers.leaves(list(values)), dtype=np.float64)
        ascending = np.sort(numbers[np.isfinite(numbers)])
        below = np.arange(1, len(ascending))  # each step between neighbours parts these from the rest
        return float(2 * (np.diff(ascending) * below * below[::-1]).sum() / max(1, len(ascending)) ** 2)


class Distance(Gap):
    """As a share of the case's largest gap, so that cases of any scale weigh alike."""

    name = label = "distance"

    def distances(self, case: Case[FunctionCase], values: Sequence[Any]) -> Floats:
        gaps = super().distances(case, values)
        return np.minimum(1.0, gaps / (gaps[np.isfinite(gaps)].max(initial=0.0) or 1.0))

    def guessing_noise(self, case: Case[FunctionCase], values: Sequence[Any]) -> float:
        """Slight noise fills a case's largest gap as wild noise does, so only a `Gap` can tell a guess."""
        return np.inf


class Winner(Measure):
    name = label = "winner"

    def distances(self, case: Case[FunctionCase], values: Sequence[Any]) -> Floats:
        return differing([tuple(ranking[:1]) for ranking in values])


class Top(Measure):
    name, label = "top_k", "top {0.top}"

    def distances(self, case: Case[FunctionCase], values: Sequence[Any]) -> Floats:
        assert isinstance(self.role, Ranking)
        tops = [set(ranking[: self.role.top]) for ranking in values]
        return _pairwise(tops, lambda a, b: 1 - len(a & b) / max(len(a), len(b)) if a or b else 0.0)


class Kendall(Measure):
    name, label = "kendall", "pairs"

    def distances(self, case: Case[FunctionCase], values: Sequence[Any]) -> Floats:
        listed = sorted(set().union(*values))
        return _pairwise(values, lambda a, b: ranks.kendall_distance(a, b, listed))

    def guessing_noise(self, case: Case[FunctionCase], values: Sequence[Any]) -> float:
        return 0.5


def _kinds(role: Role, values: Sequence[Any]) -> list[type[Measure]]:
    if isinstance(role, Ranking):
        return [Winner, Top, Kendall]
    if not isinstance(role, Equivariant) and not (isinstance(role, Invariant) and role.ordered):
        return [Value]
    entries = [entry for entry in containers.leaves(list(values)) if entry is not None]
    if has_floats(entries):
        return [Distance]
    first = Elements if isinstance(role, Equivariant) else Value
    return [first, Distance] if entries and all(map(is_number, entries)) else [first]


def measures_of(name: str, role: Role, values: Sequence[Any]) -> list[Measure]:
    """For the output `name`, which took these values."""
    kinds = _kinds(role, values)
    return [
        kind(name, f"{name} ({kind.label.format(role)})" if kinds[1:] else name, role, kind is kinds[0])
        for kind in kinds
    ]
