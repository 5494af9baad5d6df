"""Roles that a failing output could have in place of its own."""

from dataclasses import replace
from typing import Any

from anyorder.equivariance.expectations import check_fit, labels_in
from anyorder.equivariance.roles import Equivariant, Ids, Indices, Invariant, Partition, Ranking, Role
from anyorder.equivariance.sets import Sets
from anyorder.equivariance.values import containers
from anyorder.errors import DataError

_SEQUENCE = "the declaration may be wrong, or the input may really be a sequence"


def other_roles(baseline: Any, role: Role, sets: Sets) -> dict[Role, str]:
    """Each with what to say if the data fit it."""
    if isinstance(role, Ranking):  # a whole ranking always fits Indices(ordered=False)
        return {}
    others: list[Role] = [] if isinstance(role, Invariant) else [Invariant()]
    for over in (name if len(sets) > 1 else None for name in sets):
        others += [Equivariant(over=over), Equivariant((0, 1), over=over), Indices(over=over), Ids(over=over)]
        others += [Indices(over=over, ordered=False), Indices(0, over=over)]
        if isinstance(role, Equivariant) and _may_be_clusters(baseline):
            others.append(Partition(over=over))
    fitting = {}
    for other in others:
        try:
            check_fit(baseline, other, sets)
        except (DataError, TypeError, ValueError):
            continue
        fitting[other] = f"Every order that failed fits {other!r}: {_SEQUENCE}."
    if isinstance(role, Invariant) and role.ordered:
        unordered = replace(role, ordered=False)
        fitting[unordered] = (
            "Every order that failed gave the same rows or items, in another order. "
            f"If their order does not matter, declare {unordered!r}."
        )
    return fitting


def _may_be_clusters(value: Any) -> bool:
    """Labels that all differ would fit `Partition()` under any order."""
    first = containers.to_numpy(value).ravel()[:1] if containers.is_shaped(value) else value
    if any(isinstance(leaf, float) for leaf in containers.leaves(first)[:1]):
        return False
    labels = list(map(repr, labels_in(value)))
    return len(set(labels)) < len(labels)
