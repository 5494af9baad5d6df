"""From the inputs and the user's limits to their sets of elements."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from anyorder.equivariance.roles import Equivariant, Ids, Indices, Role
from anyorder.equivariance.sets import DEFAULT, ElementSet, Sets, has_positions_for_keys, label_set
from anyorder.equivariance.values import containers, frames, geometric
from anyorder.equivariance.values.containers import Ints
from anyorder.errors import DataError, brief


def size_of(value: Any, role: Role, axis: int) -> int | None:
    if not (isinstance(role, Equivariant) and role.reorder):
        return containers.length(value, axis)
    if role.size is not None:
        return int(role.size(value) if callable(role.size) else role.size)
    return len(value) if hasattr(value, "__len__") else None


def is_opaque(value: Any, role: Role) -> bool:
    """It can be reordered, but not taken apart into elements."""
    return bool(role._reorder()) or geometric.is_data(value)


def has_structure(value: Any, role: Role) -> bool:
    """Whether it relates elements to each other, as a graph does. Content alone cannot sort those."""
    is_graph = containers.is_graph(value) or isinstance(role, Indices) or len(role._moving()) > 1
    return is_graph or is_opaque(value, role)


def called(what: str, given: Any, data: Any, *, copy: bool = True) -> Any:
    """An option's value, where it may be a function of the data."""
    try:
        return given(containers.copied(data) if copy else data) if callable(given) else given
    except Exception as error:
        fix = "give a value for each element, or a function of the whole data that returns those."
        raise DataError(f"The function given as {what} raised {error!r}.", fix) from error


def by_set(what: str, given: Any, data: Any, names: list[str]) -> dict[str, Any]:
    """An option that is one value, one for each set, or a function of the data that returns either."""
    if (given := called(what, given, data)) is None:
        return {}
    if isinstance(given, Mapping) and given.keys() <= set(names):
        return {name: called(what, value, data) for name, value in given.items()}
    if len(names) > 1:
        raise DataError(f"{what} does not say which set it is for.", f"give a dict with keys among {names}.")
    return {names[0]: given}


def per_element(what: str, values: Any, n: int, ids: list[Hashable] | None) -> list[Any]:
    values = list(values) if containers.is_pandas_array(values) else values
    if frames.is_frame(values) and frames.is_column(values):
        values = containers.elements(values, 0)
    if isinstance(values, Mapping) and ids and values.keys() >= set(ids):
        return [values[name] for name in ids]
    if isinstance(values, Mapping) or containers.length(values, 0) != n:
        raise DataError(f"{what} is {brief(values)}.", f"give one value for each of the {n} elements.")
    if containers.is_pandas(values) and ids and values.index.is_unique and set(values.index) == set(ids):
        values = values.loc[ids]
    return list(containers.to_numpy(values).tolist() if containers.is_shaped(values) else values)


def groups_of(n: int, within: Any, fixed: Any, ids: list[Hashable] | None = None) -> list[Ints]:
    free = np.ones(n, dtype=bool)
    if fixed is not None:
        held = containers.to_numpy(sorted(fixed) if isinstance(fixed, set | frozenset) else fixed).ravel()
        is_mask = held.dtype == bool and held.shape == (n,)
        if held.size and not is_mask and not (held.dtype.kind in "iu" and -n <= held.min() <= held.max() < n):
            raise DataError(
                f"fixed is {brief(fixed)}.", f"give positions below {n}, or a mask of that length."
            )
        free[held if held.size else []] = False
    positions = np.flatnonzero(free)
    if within is None:
        return [positions] if len(positions) > 1 else []
    members: dict[Any, list[int]] = {}
    labels = per_element("within", within, n, ids)
    for position in positions.tolist():
        label = labels[position]
        # NaN equals nothing, and would hold each such element still.
        by_repr = isinstance(label, list) or (isinstance(label, float) and label != label)
        members.setdefault(repr(label) if by_repr else label, []).append(position)
    return [np.array(group) for group in members.values() if len(group) > 1]


def _sizes(inputs: Mapping[str, tuple[Any, Role]], unnamed: str) -> dict[str, int]:
    sizes: dict[str, tuple[str, int]] = {}
    for key, (value, role) in inputs.items():
        for axis, over in role._moving():
            if (n := size_of(value, role, axis)) is None:
                if role._reorder():
                    continue
                raise DataError(
                    f"The input {key!r} ({type(value).__name__}) has no axis {axis} to reorder.",
                    "give a list, dict, array, table or graph, or use Equivariant(reorder=...).",
                )
            first, size = sizes.setdefault(over or unnamed, (key, n))
            if size != n:
                raise DataError(
                    f"The inputs {first!r} and {key!r} move together, but have {size} and {n} elements.",
                    "check their axes, or give them different over= names.",
                )
    return {name: n for name, (_, n) in sizes.items()}


def find_sets(
    inputs: Mapping[str, tuple[Any, Role]], data: Any, *, within: Any, fixed: Any, relabel: bool
) -> Sets:
    moving = {over for _, role in inputs.values() for _, over in role._moving()}
    unnamed = (next(iter(moving)) if len(moving) == 1 else None) or DEFAULT
    sizes = _sizes(inputs, unnamed)
    ids: dict[str, list[Hashable]] = {}
    plain, positional = set[str](), set[str]()
    batches: dict[str, list[int] | None] = {}
    for value, role in inputs.values():
        for axis, over in role._moving():
            name = over or unnamed
            if geometric.is_data(value):
                batches[name] = geometric.graph_of_each_node(value)
            if role._reorder() or name in ids or (own := containers.ids(value, axis)) is None:
                continue
            ids[name] = own
            if has_positions_for_keys(value, role):
                positional.add(name)
            is_fresh = containers.is_pandas(value) and containers.is_plain_index(value.axes[axis])
            if is_fresh or name in positional:
                plain.add(name)
    implied: dict[str, int] = {}
    named_by_values: dict[str, dict[Hashable, None]] = {}
    for value, role in inputs.values():
        for name in (over or unnamed for over in role._naming()):
            if isinstance(role, Indices) and name not in sizes:  # an edge list alone
                known = [k for k in containers.leaves(value) if isinstance(k, int | float) and k >= 0]
                implied[name] = max(implied.get(name, 0), int(max(known, default=-1)) + 1)
            elif isinstance(role, Ids):
                listed = (leaf for leaf in containers.leaves(value) if leaf is not None)
                named_by_values.setdefault(name, {}).update(dict.fromkeys(listed))
    sizes |= implied
    if unsized := [over or unnamed for over in moving if (over or unnamed) not in sizes]:
        raise DataError(
            f"The number of {unsized[0]} is unknown, since the input has no len().",
            "give size= beside reorder=.",
        )
    for name, values in named_by_values.items():
        if name not in ids or name in plain:
            ids[name] = list(values)
            plain.discard(name)

    names = list(dict.fromkeys([*sizes, *ids]))
    withins, fixeds = by_set("within", within, data, names), by_set("fixed", fixed, data, names)
    sets = Sets()
    for name in names:
        own = ids.get(name)
        n = sizes.get(name, len(own or ()))
        labels = withins.get(name)
        if (graph_of := batches.get(name)) and labels is not None:
            labels = list(zip(graph_of, per_element("within", labels, n, own), strict=True))
        elif graph_of:
            labels = graph_of
        groups = groups_of(n, labels, fixeds.get(name), own)
        sets[name] = ElementSet(n, groups if name in sizes else [], own, name in plain, name in positional)
        if own is not None and (relabel or name in named_by_values):
            if len(set(own)) < len(own):
                raise DataError(
                    f"The ids of the {name} repeat, so they cannot be relabelled.", "make them unique."
                )
            of_labels = groups if len(own) == n else groups_of(len(own), None, None)
            sets[label_set(name)] = ElementSet(len(own), of_labels)
    if relabel and not ids:
        raise DataError("No input has ids to relabel.", "give a dict, a table, a graph, or the role Ids().")
    return sets
