"""One call's arguments in other orders, and its outputs mapped back to the order that was given."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, MappingView
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from anyorder.core import schedules
from anyorder.equivariance import expectations, scope
from anyorder.equivariance.calling import Values, about, declared_part, joined, split
from anyorder.equivariance.roles import Partition, Ranking, Role
from anyorder.equivariance.sets import ElementSet, Move, Sets, as_passed, inverse, is_groups, is_label_set
from anyorder.equivariance.values import containers, graphs
from anyorder.equivariance.values.containers import Ints
from anyorder.equivariance.values.naming import is_named
from anyorder.errors import DataError, brief
from anyorder.functions.declaration import SetDeclaration
from anyorder.orders import Order


def _called(what: str, given: Any, data: Any) -> Any:
    """Without the copy that an audit makes: the arguments may hold a client or a model."""
    if isinstance(given, Mapping):
        return {name: _called(what, each, data) for name, each in given.items()}
    return scope.called(what, given, data, copy=False)


def _entries(names: Iterable[str], arguments: Values) -> dict[str, tuple[str, str]]:
    """The inputs such as "input.context", which are entries of an argument: that argument, and the key."""
    parts = {name: name.partition(".")[::2] for name in names if name not in arguments}
    return {
        name: (outer, key)
        for name, (outer, key) in parts.items()
        if isinstance(arguments.get(outer), Mapping) and key in arguments[outer]
    }


class Listed(NamedTuple):
    set: str
    elements: list[Any]


class Reorderable:
    """The arguments of one call. An input that is `optional` may be None or left out."""

    def __init__(
        self, declared: SetDeclaration, arguments: Values, *, optional: Collection[str] = ()
    ) -> None:
        self.declared = declared
        self._entries = _entries(declared.inputs, arguments)
        arguments = arguments | {name: arguments[outer][key] for name, (outer, key) in self._entries.items()}
        given = [name for name in declared.inputs if arguments.get(name) is not None]
        if not given and (missing := [name for name in declared.inputs if name not in optional]):
            entries = _entries((f"{outer}.{missing[0]}" for outer in arguments), arguments)
            raise DataError(
                f"The input {missing[0]!r} is missing, or None.",
                f"pass it, or name another in inputs=, among {[*arguments, *entries]}.",
            )
        if not declared.by_name and len(arguments) > 1 and given and isinstance(arguments[given[0]], str):
            lists = (name for name, value in arguments.items() if containers.positional_length(value))
            raise DataError(
                f"The first argument {given[0]!r} is text, whose letters would be reordered.",
                f'name the argument that is a set: inputs="{next(lists, "passages")}".',
            )
        for name in given:
            text, has_reorder = arguments[name], declared.inputs[name]._reorder()
            if isinstance(text, str) and text and not text.isalnum() and not has_reorder:
                raise DataError(
                    f"The input {name!r} is the text {brief(text)}, whose letters would be reordered.",
                    "give a list of its parts, and join them inside the function.",
                )
        lazy = [name for name in given if isinstance(arguments[name], Iterator | MappingView)]
        self.arguments: Values = arguments | {name: list(arguments[name]) for name in lazy}
        self.inputs = {name: (self.arguments[name], declared.inputs[name]) for name in given}
        self.sets = self._find_sets() if given else Sets()
        self.movable = {
            name: each for name, each in self.sets.items() if each.groups and not is_label_set(name)
        }

    def _find_sets(self) -> Sets:
        declared = self.declared
        data = self.arguments if declared.by_name else self.arguments[next(iter(self.inputs))]
        within, fixed = _called("within", declared.within, data), _called("fixed", declared.fixed, data)
        return scope.find_sets(self.inputs, data, within=within, fixed=fixed, relabel=False)

    def check_outputs(self) -> None:
        """Refuses an output that follows a set which no input has."""
        for name, role in self.declared.roles.items():
            with about("output", name):
                for over in [*role._naming(), *(over for _, over in role._moving())]:
                    self.sets.name(over)

    @cached_property
    def elements(self) -> list[Any]:
        """Of the inputs that are lists, dicts or vectors, which are those that an output may name."""
        values = [value for value, role in self.inputs.values() if role._moving()]
        return [
            element
            for value in values
            if isinstance(value, list | tuple | Mapping) or len(getattr(value, "shape", ())) == 1
            for element in containers.as_list(value)
        ]

    @cached_property
    def listed(self) -> dict[str, Listed]:
        """By output: the set that it speaks of, with its elements from the first input that lists them."""
        found: dict[str, Listed] = {}
        for name, role in self.declared.roles.items():
            wanted = next(iter([*map(self.sets.name, role._naming()), *self.movable]))
            for value, own in self.inputs.values():
                axes = self.sets.axes_along(wanted, own)
                if axes and wanted in self.movable and not scope.is_opaque(value, own):
                    found[name] = Listed(wanted, containers.elements(value, axes[0]))
                    break
        return found

    def unmoved_arguments(self) -> Values:
        """Without the inputs, also where one is an entry of a dict."""
        others: Values = {name: value for name, value in self.arguments.items() if name not in self.inputs}
        for outer, key in self._entries.values():
            others[outer] = {own: value for own, value in others[outer].items() if own != key}
        return others

    def names_an_element(self, value: Any) -> bool:
        return any(is_named(element, value) for element in self.elements)

    @property
    def given(self) -> Move:
        return {name: each.identity for name, each in self.movable.items()}

    def order_of(self, move: Move) -> Order:
        """The sets' orders end to end, as one order."""
        order: list[int] = []
        for name in self.movable:
            order += (move[name] + len(order)).tolist()
        return tuple(order)

    def move_of(self, order: Order) -> Move:
        move, start = Move(), 0
        for name, each in self.movable.items():
            move[name] = np.array(order[start : start + each.n], dtype=np.intp) - start
            start += each.n
        return move

    def rearranged(self, start: Move, change: Callable[[Ints], Ints]) -> Move:
        """`start`, with the elements of each group as `change` puts them."""
        move = {name: order.copy() for name, order in start.items()}
        for name, each in self.movable.items():
            for group in each.groups:
                move[name][group] = change(start[name][group])
        return move

    def shifted(self, start: Move) -> Move:
        """Every element that can move gets another place."""
        return self.rearranged(start, lambda elements: np.roll(elements, 1))

    def balanced(self, start: Move, count: int) -> list[Move]:
        """Up to `count` balanced orders, beginning with `start`. Each group follows its own schedule."""
        sizes = {len(group) for each in self.movable.values() for group in each.groups}
        by_size = {n: schedules.balanced_orders(n, count) for n in sizes}

        def nth(index: int, elements: Ints) -> Ints:
            schedule = by_size[len(elements)]
            return elements[list(schedule[index % len(schedule)])]

        distinct = max(map(len, by_size.values()), default=1)
        return [self.rearranged(start, partial(nth, index)) for index in range(distinct)]

    def moved(self, move: Move, *, sort_neighbours: bool) -> Values:
        """The elements are not copied. With `sort_neighbours`, a graph's edges follow its nodes' order."""
        arguments = dict(self.arguments)
        for name, (value, role) in self.inputs.items():
            with about("input", name):
                arguments[name] = self.sets.moved(value, role, move)
            arguments[name] = as_passed(value, arguments[name], self.declared.roles.values())
            if sort_neighbours and containers.is_graph(value) and arguments[name] is not value:
                graphs.sort_neighbours(arguments[name])
        for name, (outer, key) in self._entries.items():
            entries = dict(arguments[outer]) | {key: arguments.pop(name)}
            arguments[outer] = containers.like(arguments[outer], entries.items())
        return arguments

    def restored(self, result: Any, move: Move) -> tuple[Any, Values]:
        """The result of a call under `move`, and its parts, as they apply to the given order."""
        outputs = self.declared.outputs
        values = split(result, outputs)
        for name, role in self.declared.roles.items():
            with about("output", name):
                values[name] = self._restored_output(declared_part(name, values), role, move)
        return joined(result, outputs, values), values

    def _restored_output(self, value: Any, role: Role, move: Move) -> Any:
        if value is None or not self.inputs:
            return value
        if isinstance(role, Ranking):
            ranked = expectations.positions_ranked(value, self.sets[self.sets.name(role.over)].n)
            value = value if len(ranked) == len(value) else containers.sequence_like(value, ranked)
        expectations.check_size(value, role, self.sets)
        value = expectations.cited_as_given(value, role, self.inputs, self.sets, move)
        back = {name: inverse(order) for name, order in move.items()}
        restored = expectations.expected_under(value, role, self.sets, back)
        for axis, over in () if isinstance(role, Partition) and is_groups(value) else role._moving():
            if (name := self.sets.name(over)) not in move:
                continue
            if containers.is_pandas(value):
                restored = _with_right_labels(restored, value.axes[axis], axis, self.sets[name], move[name])
            elif isinstance(value, Mapping) and axis == 0:
                restored = _in_given_order(restored, list(value), self.sets[name], move[name])
        return restored


def _with_right_labels(restored: Any, labels: Any, axis: int, elements: ElementSet, order: Ints) -> Any:
    """`restored` was mapped back by position, which is right if its labels were those that went in."""
    ids = elements.ids or []
    if ids and list(labels) == [ids[old] for old in order]:
        return restored
    is_sorted_by_label = set(labels) == set(ids) and not containers.is_range_index(labels)
    if is_sorted_by_label:
        return containers.take(restored, order, axis)
    if containers.is_plain_index(labels):  # a fresh index, which names nothing
        return restored.set_axis(labels, axis=axis)
    return restored


def _in_given_order(restored: Mapping[Any, Any], keys: list[Any], elements: ElementSet, order: Ints) -> Any:
    """A dict whose entries followed the elements' order follows the given order too."""
    ids = None if elements.positional else elements.ids
    followed = [ids[old] for old in order] if ids else list(range(len(order)))
    return containers.take(restored, inverse(order), 0) if keys == followed else restored
