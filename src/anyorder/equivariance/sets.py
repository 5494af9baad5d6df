"""The sets of elements in a call's inputs. A move is one order for each."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from anyorder.equivariance.roles import Ids, Indices, Partition, Role, SetName
from anyorder.equivariance.values import containers
from anyorder.equivariance.values.containers import Ints
from anyorder.errors import DataError

DEFAULT = "elements"

Move = dict[str, Ints]  # by set. One that is left out stays as it is.


def move_key(move: Move) -> bytes:
    return b"".join(move[name].tobytes() for name in sorted(move))


def label_set(name: str) -> str:
    """Relabelling shuffles a set's ids, independently of its order."""
    return f"ids of {name}"


def is_label_set(name: str) -> bool:
    return label_set("") in name


@dataclass(frozen=True)
class ElementSet:
    """`groups` hold the positions that may trade elements; a fixed element is in none."""

    n: int
    groups: list[Ints]
    ids: list[Hashable] | None = None
    plain_ids: bool = False  # they are pandas' 0, 1, 2, which a position looks just like
    positional: bool = False  # they are the keys 0, 1, 2 of a dict of positions, and change with those

    @cached_property
    def identity(self) -> Ints:
        return np.arange(self.n)

    @cached_property
    def group_of(self) -> Ints:
        """-1 for an element that cannot move."""
        groups = np.full(self.n, -1)
        for index, group in enumerate(self.groups):
            groups[group] = index
        return groups

    def arranged(self, parts: Iterable[Any]) -> Ints:
        """The order in which each group holds its part."""
        order = np.arange(self.n)
        for group, part in zip(self.groups, parts, strict=True):
            order[group] = part
        return order

    def allows(self, order: Ints) -> bool:
        still = self.group_of < 0
        keeps_groups = (self.group_of[order] == self.group_of).all()
        return bool(keeps_groups and (order[still] == self.identity[still]).all())


class Sets(dict[str, ElementSet]):
    def name(self, over: SetName) -> str:
        """Where there is one set, None means it."""
        named = [name for name in self if name not in map(label_set, self)]
        if over is None and len(named) == 1:
            return named[0]
        if (over or DEFAULT) not in named:
            raise DataError(f"follows the set {over!r}, which no input has.", f"give over= one of {named}.")
        return over or DEFAULT

    def axes_along(self, name: str, role: Role) -> list[int]:
        """Those of the role's axes that follow this set."""
        return [axis for axis, over in role._moving() if self.name(over) == name]

    def renaming(self, name: str, move: Move) -> dict[Hashable, Hashable]:
        order, ids = move.get(label_set(name)), self[name].ids or []
        return {} if order is None else {ids[new]: ids[old] for new, old in enumerate(order.tolist())}

    def moved(self, value: Any, role: Role, move: Move) -> Any:
        """What `role` makes of `value` under `move`. It may be `value` itself."""
        if isinstance(role, Partition) and is_groups(value):
            elements, parts = self[self.name(role.over)], containers.members(value)
            ids = set() if elements.plain_ids else set(elements.ids or ())
            role = (Ids if ids and all(ids.issuperset(part) for part in parts) else Indices)(over=role.over)
        for name in map(self.name, role._naming()):
            if isinstance(role, Ids):
                value = containers.with_names(value, names) if (names := self.renaming(name, move)) else value
            elif name in move:
                value = containers.with_positions(value, inverse(move[name]))
        for axis, over in role._moving():
            name = self.name(over)
            if reorder := role._reorder():
                value = _reordered(reorder, value, move[name]) if name in move else value
                continue
            positional = has_positions_for_keys(value, role)
            value = containers.take(value, move[name], axis) if name in move else value
            value = containers.like(value, enumerate(value.values())) if positional else value
            if names := self.renaming(name, move):
                value = containers.with_ids(value, names, axis)
        return value


def has_positions_for_keys(value: Any, role: Role) -> bool:
    """As a dict of neighbours has."""
    return isinstance(role, Indices) and isinstance(value, Mapping) and list(value) == list(range(len(value)))


def as_passed(given: Any, moved: Any, outputs: Iterable[object]) -> Any:
    """A reordered input, as the function gets it.

    A group of rows may hold their labels or their positions. A default index is numbered afresh, so
    that the two readings are one.
    """
    if not containers.is_pandas(given):
        return moved
    if containers.is_plain_index(given.index) and any(isinstance(role, Partition) for role in outputs):
        return moved.reset_index(drop=True).rename_axis(given.index.name)
    return containers.with_listed_labels(moved)


def _reordered(reorder: Callable[[Any, list[int]], Any], value: Any, order: Ints) -> Any:
    try:
        return reorder(containers.copied(value), order.tolist())
    except Exception as error:
        cause = f"has a reorder function that raised {error!r}."
        raise DataError(cause, "it gets a copy of the value, and a list of positions.") from error


def is_groups(value: Any) -> bool:
    """A partition given as its parts, not as a label for each element."""
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return False
    parts = list(containers.members(value))
    if parts and all(type(part) is tuple for part in parts):  # or a label of several values for each
        members = [member for part in parts for member in part]
        return len(set(members)) == len(members)
    return all(isinstance(part, set | frozenset | list | tuple) or np.ndim(part) == 1 for part in parts)


def inverse(order: Ints) -> Ints:
    now = np.empty_like(order)
    now[order] = np.arange(len(order))
    return now


def displaced(order: Ints) -> Ints:
    return np.flatnonzero(order != np.arange(len(order)))


def swap(n: int, a: int, b: int) -> Ints:
    order = np.arange(n)
    order[[a, b]] = b, a
    return order
