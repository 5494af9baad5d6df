"""A function bound to its data: something that can be run under a move."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from anyorder.audits.search import nudging
from anyorder.equivariance import expectations, scope
from anyorder.equivariance.calling import Outputs, Values, about, attempt, materialised, roles_by_name, split
from anyorder.equivariance.roles import Downstream, Invariant, Role, Skip, is_plain
from anyorder.equivariance.sets import Move, Sets, as_passed, displaced, is_label_set
from anyorder.equivariance.values import containers, content, geometric, tolerance
from anyorder.equivariance.values.blanks import is_status
from anyorder.equivariance.values.compare import Difference, Level, Raised
from anyorder.equivariance.values.containers import Ints
from anyorder.equivariance.values.encoding import has_changed
from anyorder.equivariance.values.unordered import has_rows
from anyorder.errors import DataError, brief, warn

_AFTERWARDS = "{} after the call"
_NUDGE_PATTERNS = 3
_COMPARED = 1000  # of the elements that a move displaces


@dataclass(frozen=True)
class Declaration:
    """All that is said of a function, apart from its data."""

    function: Callable[..., Any]
    inputs: Role | Mapping[str, Role]
    outputs: Outputs
    downstream: Mapping[str, Downstream]
    within: Any = None
    fixed: Any = None
    key: Any = None
    relabel: bool = False

    @property
    def roles(self) -> dict[str, Role | Skip]:
        own = roles_by_name(self.outputs)
        return {**own, **{name: each.role for name, each in self.downstream.items() if not each.many}}


class FunctionUnderTest(ABC):
    sets: Sets
    roles: Mapping[str, Role | Skip]

    @abstractmethod
    def run(self, move: Move) -> Values: ...

    @abstractmethod
    def differs(self, name: str, baseline: Any, actual: Any, move: Move, role: Role) -> Difference: ...

    def keys(self, baseline: Values) -> Iterator[tuple[str, Any]]:
        """Values by which the elements of a set may be tied."""
        return iter(())

    def reordered(self) -> list[dict[str, Any]]:
        """Each input that moves, with its shape and the axis that is reordered."""
        return []

    def unmoved(self) -> list[str]:
        """The arguments that have no role, though they are as long as a set."""
        return []

    def subset(self, name: str, kept: Ints) -> "FunctionUnderTest | None":
        """On only some of a set's elements, where the data allow."""
        return None


def _whole(result: Any) -> Any:
    """A consumer needs the parts of a result too."""
    if isinstance(result, dict) or type(result) is tuple or hasattr(result, "_make"):
        return containers.each_value(result, materialised)
    return result


def _is_one_output(result: Any, roles: Mapping[str, Role | Skip]) -> bool:
    """Under one plain Invariant(), a Pydantic model is compared whole, even if a field has that name."""
    [role, *others] = roles.values()
    return is_plain(role) and not others and containers.is_pydantic(result)


def _spare(value: Any, copy: Callable[[Any], Any] = containers.copied) -> Any:
    """A copy, or the thing itself where it is a connection or the like."""
    try:
        return copy(value)
    except Exception:
        warn(f"A {type(value).__name__} cannot be copied, so every call shares it.")
        return value


class BoundFunction(FunctionUnderTest):
    """The function with the data of one case."""

    def __init__(self, declared: Declaration, data: Any) -> None:
        self._declared, self.data = declared, data
        self.roles = declared.roles
        self._changed: list[str] | None = None  # the inputs that it changes in place
        self._cancelled: dict[str, dict[str, float]] = {}
        if isinstance(declared.inputs, Role):
            self.inputs = {"data": (data, declared.inputs)}
        elif not isinstance(data, Mapping) or not data.keys() >= declared.inputs.keys():
            held = f"has {list(data)}" if isinstance(data, Mapping) else f"is {brief(data)}"
            raise DataError(
                f"inputs names {list(declared.inputs)}, but the data {held}.",
                "give the data as a dict of the function's arguments, with each of those names.",
            )
        else:
            self.inputs = {name: (data[name], role) for name, role in declared.inputs.items()}
        self.sets = scope.find_sets(
            self.inputs, data, within=declared.within, fixed=declared.fixed, relabel=declared.relabel
        )

    @cached_property
    def scale(self) -> float:
        return tolerance.scale_of([value for value, _ in self.inputs.values()])

    def _moved_inputs(self, move: Move) -> Values:
        # The baseline takes the same path as any order, and so gets the same layout in memory.
        whole = {name: elements.identity for name, elements in self.sets.items() if elements.groups} | move
        moved = {}
        for name, (value, role) in self.inputs.items():
            with about("input", name):
                moved[name] = self.sets.moved(value, role, whole)
            if moved[name] is value or not role._moving():
                moved[name] = _spare(moved[name])
            elif not role._reorder():  # which was given a copy
                moved[name] = _spare(moved[name], containers.unshared)
            moved[name] = as_passed(value, moved[name], self._declared.roles.values())
        return moved

    def result(self, move: Move) -> Any:
        return self._called(self._moved_inputs(move))

    def _called(self, moved: Values) -> Any:
        if isinstance(self._declared.inputs, Role):
            return attempt(self._declared.function, moved["data"])
        arguments = {
            name: moved[name] if name in moved else _spare(value) for name, value in self.data.items()
        }
        return attempt(self._declared.function, **arguments)

    def _note_changes(self, result: Any, moved: Values, move: Move) -> None:
        """Where nothing but a status is returned, the inputs that were changed in place are the outputs."""
        fresh = self._moved_inputs(move) if is_status(result) else {}
        self._changed = [name for name in fresh if has_changed(fresh[name], moved[name])]
        roles = dict(self.roles)
        for name in self._changed:
            value, role = self.inputs[name]
            # Its rows may have been sorted or filtered.
            is_rows = has_rows(value) and [axis for axis, _ in role._moving()] == [0] and not role._naming()
            roles[_AFTERWARDS.format(name)] = Invariant(ordered=False) if is_rows else role
        if self._changed and result is None:
            roles |= dict.fromkeys(roles_by_name(self._declared.outputs), Skip("it works in place"))
        self.roles = roles

    def run(self, move: Move) -> Values:
        moved, outputs = self._moved_inputs(move), self._declared.outputs
        result = self._called(moved)
        if self._changed is None:
            self._note_changes(result, moved, move)
        result = result if isinstance(outputs, Role) and not self._declared.downstream else _whole(result)
        if isinstance(result, Raised):
            return dict.fromkeys(self.roles, result)
        own = roles_by_name(outputs)
        values = dict.fromkeys(own, result) if _is_one_output(result, own) else split(result, outputs)
        values |= {_AFTERWARDS.format(name): moved[name] for name in self._changed or ()}
        for name, consumer in self._declared.downstream.items():
            if name in values:
                raise DataError(f"{name!r} names an output and a consumer.", "rename the consumer.")
            if not consumer.many:
                values[name] = attempt(consumer.function, _spare(result))
        return values

    def differs(self, name: str, baseline: Any, actual: Any, move: Move, role: Role) -> Difference:
        allowed = expectations.tolerance_of(role, self.sets, self.scale)
        unmoved = {over: self.sets[over].identity for over in move}
        baseline = expectations.cited_as_given(baseline, role, self.inputs, self.sets, unmoved)
        actual = expectations.cited_as_given(actual, role, self.inputs, self.sets, move)
        difference = expectations.difference(baseline, actual, role, self.sets, move, allowed)
        may_be_rounding = difference.level == Level.DEPENDENT and difference.could_be_cancellation
        if not may_be_rounding or role != self.roles[name]:
            return difference
        if name not in self._cancelled:
            self._cancelled[name] = self._sizes_of_terms(name, baseline, role)
        allowed = replace(allowed, cancelled=self._cancelled[name])
        return expectations.difference(baseline, actual, role, self.sets, move, allowed)

    @cached_property
    def _nudged_results(self) -> list[Values]:
        """In the given order, with every float of the inputs changed slightly."""
        results = []
        for pattern in range(_NUDGE_PATTERNS):
            nudged = {name: nudging.nudged(value, pattern) for name, (value, _) in self.inputs.items()}
            results.append(_spare(self._on(nudged).run({})))
        return results

    def _sizes_of_terms(self, name: str, baseline: Any, role: Role) -> dict[str, float]:
        """A sum whose terms cancel moves with the size of its terms, and so does its rounding error.

        The inputs' size alone would not do: an output may have nothing to do with the largest of them.
        """
        gaps: dict[str, float] = {}
        recording = replace(expectations.tolerance_of(role, self.sets, self.scale), gaps_seen=gaps)
        for result in self._nudged_results:
            expectations.difference(baseline, result.get(name), role, self.sets, {}, recording)
        return {at: gap / nudging.NUDGE for at, gap in gaps.items()}

    def _on(self, inputs: Values) -> "BoundFunction":
        data = inputs["data"] if isinstance(self._declared.inputs, Role) else {**self.data, **inputs}
        return BoundFunction(replace(self._declared, within=None, fixed=None, key=None), data)

    def trades_identical(self, move: Move) -> bool:
        """Whether the move only trades identical elements, so that the function gets the same data."""
        is_graph = any(scope.has_structure(value, role) for value, role in self.inputs.values())
        if is_graph or any(map(is_label_set, move)):
            return False
        for value, role in self.inputs.values():
            for axis, over in role._moving():
                if (order := move.get(self.sets.name(over))) is None:
                    continue
                moved = displaced(order)[:_COMPARED]
                before, after = (containers.take(value, some, axis) for some in (moved, order[moved]))
                keys = [attempt(content.ContentOrder(entry_order=True), each) for each in (before, after)]
                if isinstance(keys[0], Raised) or keys[0] != keys[1]:
                    return False
        return True

    def reordered(self) -> list[dict[str, Any]]:
        found = []
        for name, (value, role) in self.inputs.items():
            for axis, over in role._moving():
                n = self.sets[self.sets.name(over)].n
                shape = [n] if role._reorder() else containers.shape(value, axis)
                found.append({"input": name, "axis": axis, "shape": list(shape)})
        return found

    def keys(self, baseline: Values) -> Iterator[tuple[str, Any]]:
        for name, values in scope.by_set("key", self._declared.key, self.data, list(self.sets)).items():
            yield name, scope.per_element("key", values, self.sets[name].n, self.sets[name].ids)
        outputs: list[tuple[Any, Role]] = [
            (baseline.get(name), role) for name, role in self.roles.items() if isinstance(role, Role)
        ]
        for value, role in [*self.inputs.values(), *outputs]:
            for axis, over in [] if isinstance(value, Raised) or role._reorder() else role._moving()[:1]:
                elements = self.sets[name := self.sets.name(over)]
                if isinstance(value, Mapping) and elements.ids and value.keys() >= set(elements.ids):
                    yield name, [value[key] for key in elements.ids]
                elif geometric.is_data(value):
                    if containers.is_tensor(value.x) and not value.x.is_sparse:
                        yield name, value.x
                elif containers.is_graph(value):
                    yield name, [degree for _, degree in value.degree]
                elif containers.length(value, axis) == elements.n and not isinstance(value, Mapping):
                    if axis == 0:
                        yield name, value
                    elif containers.is_shaped(value) and not containers.is_sparse(value):
                        yield name, np.moveaxis(containers.to_numpy(value), axis, 0)

    def unmoved(self) -> list[str]:
        if isinstance(self._declared.inputs, Role):
            return []
        sizes = {elements.n for elements in self.sets.values()}
        rest = {key: value for key, value in self.data.items() if key not in self.inputs}
        return [key for key, v in rest.items() if not isinstance(v, str) and containers.length(v, 0) in sizes]

    def subset(self, name: str, kept: Ints) -> "BoundFunction | None":
        smaller = {}
        for key, (value, role) in self.inputs.items():
            follows = self.sets.axes_along(name, role)
            if name in map(self.sets.name, role._naming()) or (follows and scope.is_opaque(value, role)):
                return None
            for axis in follows:
                value = containers.take(value, kept, axis)
            smaller[key] = value
        return self._on(smaller)


class AllCases(FunctionUnderTest):
    """All cases at once, for the consumers that take all their results."""

    def __init__(
        self, cases: Mapping[str, BoundFunction], consumers: Mapping[str, Downstream], *, named: bool
    ) -> None:
        self._cases, self._consumers, self._named = cases, consumers, named
        self.roles = {name: each.role for name, each in consumers.items()}
        self.sets = Sets(
            {f"{key}: {name}": s for key, case in cases.items() for name, s in case.sets.items()}
        )

    def run(self, move: Move) -> Values:
        results = {}
        for key, case in self._cases.items():
            own = {name: move[f"{key}: {name}"] for name in case.sets if f"{key}: {name}" in move}
            if isinstance(result := case.result(own), Raised):
                return dict.fromkeys(self.roles, result)
            results[key] = _spare(result)
        together = results if self._named else list(results.values())
        return {name: attempt(each.function, _spare(together)) for name, each in self._consumers.items()}

    def differs(self, name: str, baseline: Any, actual: Any, move: Move, role: Role) -> Difference:
        allowed = expectations.tolerance_of(role, self.sets, max(case.scale for case in self._cases.values()))
        return expectations.difference(baseline, actual, role, self.sets, move, allowed)
