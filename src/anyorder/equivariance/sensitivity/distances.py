"""How far apart two outputs are, from 0 to 1, by the measures that suit their role."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from anyorder.core import ranks
from anyorder.effects import differing
from anyorder.equivariance.order_proof.consensus import outcomes
from anyorder.equivariance.order_proof.voting import has_floats, is_number
from anyorder.equivariance.roles import Equivariant, Invariant, Ranking, Role
from anyorder.equivariance.search.sets import Sets
from anyorder.equivariance.values import containers, content
from anyorder.stats import Floats

VALUE, DISTANCE, ELEMENTS, WINNER, TOP, KENDALL = (
    "value",
    "distance",
    "elements",
    "winner",
    "top_k",
    "kendall",
)


def _entries(value: Any) -> list[Any]:
    """Its single values, in an order that does not depend on how a dict or a table lists them."""
    if isinstance(value, Mapping):
        return [entry for key in sorted(value, key=content.content_key) for entry in _entries(value[key])]
    if containers.is_pandas(value):
        value = containers.take(value, np.argsort(content.ranks_of(list(value.index)), kind="stable"), 0)
    return containers.leaves(value)


def measures_of(role: Role, values: Sequence[Any]) -> list[str]:
    """The first one gives the output's flip rate."""
    if isinstance(role, Ranking):
        return [WINNER, TOP, KENDALL]
    if not isinstance(role, Equivariant) and not (isinstance(role, Invariant) and role.ordered):
        return [VALUE]
    entries = [entry for entry in containers.leaves(list(values)) if entry is not None]
    if has_floats(entries):
        return [DISTANCE]
    first = ELEMENTS if isinstance(role, Equivariant) else VALUE
    return [first, DISTANCE] if entries and all(map(is_number, entries)) else [first]


def _pairwise(values: Sequence[Any], distance: Callable[[Any, Any], float]) -> Floats:
    matrix = np.zeros((len(values), len(values)))
    for first, second in itertools.combinations(range(len(values)), 2):
        matrix[first, second] = matrix[second, first] = distance(values[first], values[second])
    return matrix


def _gap(first: list[Any], second: list[Any]) -> float:
    """The mean absolute difference. It is infinite where a number has nothing to be compared with."""
    if len(first) != len(second):
        return np.inf
    gaps = [
        0.0 if a == b or (a != a and b != b) else np.inf if a is None or b is None else abs(a - b)
        for a, b in zip(first, second, strict=True)
    ]
    mean = float(np.mean(gaps)) if gaps else 0.0
    return mean if mean > 0 else np.inf  # these differ, so equal numbers mean other keys


def _share_differing(first: list[Any], second: list[Any]) -> float:
    if len(first) != len(second) or not first:
        return 1.0
    keys = zip(
        map(content.ContentOrder(digits=9), first), map(content.ContentOrder(digits=9), second), strict=True
    )
    return max(1, sum(a != b for a, b in keys)) / len(first)


def _between_outcomes(
    values: Sequence[Any], role: Role, sets: Sets, distance: Callable[[Any, Any], float]
) -> Floats:
    """0 between values that are equal up to rounding."""
    firsts, which = np.unique(outcomes(values, role, sets), return_inverse=True)
    return _pairwise([_entries(values[first]) for first in firsts], distance)[np.ix_(which, which)]


def gaps(values: Sequence[Any], role: Role, sets: Sets) -> Floats:
    """Between numbers, in their own unit."""
    return _between_outcomes(values, role, sets, _gap)


def distances(measure: str, values: Sequence[Any], role: Role, sets: Sets) -> Floats:
    """Between each two of one case's values."""
    if measure == VALUE:
        return differing(outcomes(values, role, sets)).astype(np.float64)
    if measure == ELEMENTS:
        return _between_outcomes(values, role, sets, _share_differing)
    if measure == DISTANCE:
        # As a share of the case's largest gap, so that cases of any scale weigh alike.
        matrix = gaps(values, role, sets)
        return np.minimum(1.0, matrix / (matrix[np.isfinite(matrix)].max(initial=0.0) or 1.0))
    if measure == WINNER:
        return differing([tuple(ranking[:1]) for ranking in values]).astype(np.float64)
    if measure == TOP:
        assert isinstance(role, Ranking)
        tops = [set(ranking[: role.top]) for ranking in values]
        return _pairwise(tops, lambda a, b: 1 - len(a & b) / max(len(a), len(b)) if a or b else 0.0)
    listed = sorted(set().union(*values))
    return _pairwise(values, lambda a, b: ranks.kendall_distance(a, b, listed))
