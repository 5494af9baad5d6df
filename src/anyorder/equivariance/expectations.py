"""What a role expects of an output under a move, set against what came."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from anyorder.equivariance import scope
from anyorder.equivariance.calling import materialised
from anyorder.equivariance.citations import Citations
from anyorder.equivariance.roles import Equivariant, Ids, Indices, Invariant, Partition, Ranking, Role
from anyorder.equivariance.sets import Move, Sets, inverse, is_groups
from anyorder.equivariance.values import containers
from anyorder.equivariance.values.compare import Difference, Level, Raised, compare, is_nan
from anyorder.equivariance.values.naming import is_whole
from anyorder.equivariance.values.tolerance import Tolerance
from anyorder.equivariance.values.unordered import in_standard_order
from anyorder.errors import DataError, brief


def _by_element(value: Mapping[Any, Any], role: Role, sets: Sets) -> bool:
    """Whether its keys can stand for elements: some of their ids or positions, or a name for each."""
    elements = sets[sets.name(role._moving()[0][1])] if role._moving() else None
    return elements is not None and (
        len(value) == elements.n or set(value) <= set(elements.ids or range(elements.n))
    )


def _is_columns(value: Any, role: Role, sets: Sets) -> bool:
    """A dict of several values that each have the role."""
    if not (isinstance(value, Mapping) and isinstance(role, Equivariant) and role.reorder is None):
        return False
    axis, over = role._moving()[0]
    n = sets[sets.name(over)].n
    return not _by_element(value, role, sets) and all(containers.length(v, axis) == n for v in value.values())


def check_size(value: Any, role: Role, sets: Sets) -> None:
    if _is_columns(value, role, sets):
        for column in value.values():
            check_size(column, role, sets)
        return
    keyed = containers.is_graph(value) or (isinstance(value, Mapping) and _by_element(value, role, sets))
    for axis, over in [] if _in_groups(value, role) else role._moving():
        n, size = sets[sets.name(over)].n, scope.size_of(value, role, axis)
        if size != n and not keyed and not (size is None and role._reorder()):
            what = f"is {brief(value, 40)}" if size is None else f"has {size} entries"
            raise DataError(
                f"is declared {role!r}, but {what} where axis {axis} should hold {n} elements.",
                "if it describes the whole set, declare it Invariant(), or Invariant(ordered=False) if its "
                "rows may come in any order. Otherwise check axis= and over=.",
            )


def check_fit(value: Any, role: Role, sets: Sets) -> None:
    """Refuse a role that the value cannot have."""
    check_size(value, role, sets)
    expected_under(value, role, sets, {name: elements.identity for name, elements in sets.items()})


def expected_under(baseline: Any, role: Role, sets: Sets, move: Move) -> Any:
    """What an output should become when the input is moved."""
    if _is_columns(baseline, role, sets):
        return {key: expected_under(column, role, sets, move) for key, column in baseline.items()}
    keyed = isinstance(baseline, Mapping) or containers.is_graph(baseline)
    if not keyed or not role._moving() or role._reorder() or _in_groups(baseline, role):
        return sets.moved(baseline, role, move)
    # Entries are found by key, so only the keys can change: ids by relabelling, positions by reordering.
    value = baseline
    if isinstance(role, Indices | Ids):
        value = sets.moved(baseline, replace(role, axis=None, along=None), move)
    for axis, over in role._moving():
        name = sets.name(over)
        names: Mapping[Any, Any] = sets.renaming(name, move)
        # A dict of neighbours has positions for ids.
        by_position = sets[name].ids is None or sets[name].positional
        if by_position and name in move and set(value) <= set(range(sets[name].n)):
            names = dict(enumerate(inverse(move[name]).tolist()))
        value = containers.with_ids(value, names, axis) if names else value
    return value


def _in_groups(value: Any, role: Role) -> bool:
    return isinstance(role, Partition) and is_groups(value)


def _aligned(baseline: Any, expected: Any, actual: Any, axis: int, *, by_label: bool) -> Any:
    """A table's entries go by label, unless its index is a fresh 0, 1, 2."""
    ours, theirs = expected.axes[axis], actual.axes[axis]
    if len(ours) != len(theirs) or ours.equals(theirs):
        return actual
    is_fresh = containers.is_plain_index(baseline.axes[axis]) and containers.is_plain_index(theirs)
    if is_fresh and not (by_label and not containers.is_range_index(theirs)):
        return actual.set_axis(ours, axis=axis)
    return actual.reindex(ours, axis=axis) if ours.is_unique and set(ours) == set(theirs) else actual


def _sorted(value: Any, *, inner: bool = False) -> Any:
    """Its entries, or with `inner` those of each entry. A pair stays as it is."""
    items = containers.as_list(value)
    if isinstance(items, Mapping):
        return {key: _sorted(each) for key, each in items.items()}
    if not isinstance(items, list | tuple | set | frozenset):
        return items
    if inner:
        return [_sorted(each) for each in items]
    plain = (containers.as_list(materialised(each)) for each in items)
    entries = [_sorted(each) if isinstance(each, set | frozenset) else each for each in plain]
    return sorted(entries, key=lambda x: (str(type(x)), x))


def _counted(ranking: Any, role: Ranking) -> Any:
    """Of a batch of rankings, that of each."""
    entries = containers.as_list(ranking)
    if not isinstance(entries, list | tuple | range):
        return ranking
    if all(map(is_whole, entries)):
        return role._counted(list(entries))
    return [_counted(entry, role) for entry in entries]


def labels_in(value: Any) -> list[Any]:
    """One for each element. A row of several values is one label."""
    items = containers.as_list(value)
    listed = containers.members(items) if isinstance(items, Iterable) else [items]
    return [repr(label) if isinstance(label, list) or is_nan(label) else label for label in listed]


def _groups(partition: Any) -> set[frozenset[Any]]:
    return {frozenset(containers.as_list(part)) for part in containers.members(partition) if len(part)}


def _partitions(expected: Any, actual: Any, noise: Any, tolerance: Tolerance) -> Difference:
    if is_groups(expected) and is_groups(actual):
        ours, theirs = _groups(expected), _groups(actual)
        if ours == theirs:
            return Difference()
        lost = min(ours - theirs or ours, key=lambda part: (len(part), repr(sorted(part, key=repr))))
        near = max(theirs, key=lambda part: (len(part & lost), -len(part)), default=frozenset())
        return Difference(Level.DEPENDENT, " (one group)", _sorted(lost), _sorted(near))
    if isinstance(expected, Mapping) and isinstance(actual, Mapping) and expected.keys() == actual.keys():
        actual = {key: actual[key] for key in expected}
    e, a = labels_in(expected), labels_in(actual)
    if len(e) != len(a) or type(expected) is not type(actual):
        return compare(expected, actual, tolerance)
    # Give each actual label the name that the expected labels have for it, most shared elements first.
    names, used = {noise: noise}, {noise}
    for (theirs_, ours_), _ in Counter(zip(a, e, strict=True)).most_common():
        if theirs_ not in names and ours_ not in used:
            names[theirs_] = ours_
            used.add(ours_)
    keys = containers.ids(expected, 0)
    for position, (ours_, theirs_) in enumerate(zip(e, a, strict=True)):
        if (renamed := names.get(theirs_, "another group")) != ours_:
            at = f"[{brief(keys[position] if keys else position, 30)}]"
            return Difference(Level.DEPENDENT, at, ours_, renamed)
    return Difference()


def positions_ranked(value: Any, n: int) -> list[int]:
    """Without repeats, and without the negative entries that pad a ranking."""
    entries = containers.as_list(value)
    if not (isinstance(entries, list | tuple | range) and all(is_whole(k) and k < n for k in entries)):
        raise DataError(
            f"is {brief(value)}, which is not a ranking of {n} elements.",
            f"return a list of positions from 0 to {n - 1}, best first.",
        )
    return list(dict.fromkeys(int(entry) for entry in entries if entry >= 0))


def cited_as_given(
    value: Any, role: Role, inputs: Mapping[str, tuple[Any, Role]], sets: Sets, move: Move
) -> Any:
    """An output of the call under `move`, with the given order's numbers in its citations."""
    if not isinstance(role, Invariant) or role.citations in (None, "none"):
        return value
    if (name := sets.name(role.over)) not in move:
        return value
    citations = Citations([each for each, _ in inputs.values()], sets[name].n)
    return citations.renumbered(value, str(role.citations), move[name])


def compared_part(value: Any, role: Role) -> Any:
    """What counts of an output: all of it, unless its role has `by`."""
    if not isinstance(role, Invariant) or role.by is None:
        return value
    try:
        return materialised(role.by(value))
    except Exception as error:
        raise DataError(
            f"is {brief(value)}, on which the function given as by= raised {error!r}.",
            "make that function accept every output.",
        ) from error


def tolerance_of(role: Role, sets: Sets, input_scale: float = 0.0) -> Tolerance:
    elements = max([1, *(each.n for each in sets.values())])
    return Tolerance(elements, input_scale, role.atol, role.rtol, pooled=bool(role._moving()))


def difference(
    baseline: Any, actual: Any, role: Role, sets: Sets, move: Move, tolerance: Tolerance
) -> Difference:
    if isinstance(baseline, Raised) or isinstance(actual, Raised):
        return compare(baseline, actual, tolerance)
    if isinstance(role, Invariant):
        baseline, actual = compared_part(baseline, role), compared_part(actual, role)
        if not role.ordered:
            baseline, actual = in_standard_order(baseline, actual)
        return compare(baseline, actual, tolerance)
    expected = expected_under(baseline, role, sets, move)
    if not (containers.is_pandas(expected) and containers.is_pandas(actual) and expected.ndim == actual.ndim):
        return _from_expected(expected, actual, role, tolerance)
    # An index of 0, 1, 2 that is no RangeIndex may be the table's own labels sorted, or a fresh index sorted.
    by_position, by_label = actual, actual
    for axis, _ in role._moving():
        by_position = _aligned(baseline, expected, by_position, axis, by_label=False)
        by_label = _aligned(baseline, expected, by_label, axis, by_label=True)
    found = _from_expected(expected, by_label, role, tolerance)
    if found.level and by_position is not by_label:
        return min(found, _from_expected(expected, by_position, role, tolerance), key=lambda each: each.level)
    return found


def _from_expected(expected: Any, actual: Any, role: Role, tolerance: Tolerance) -> Difference:
    if isinstance(role, Ranking):
        expected, actual = (_counted(each, role) for each in (expected, actual))
    if isinstance(role, Partition):
        return _partitions(expected, actual, role.noise, tolerance)
    if isinstance(role, Indices | Ids) and not role.ordered:
        expected, actual = (_sorted(v, inner=role.axis is not None) for v in (expected, actual))
    return compare(expected, actual, tolerance)
