"""Whether a result has the shape of positions, or of an entry for each element."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from anyorder.equivariance.calling import SINGLE, Values
from anyorder.equivariance.citations import POINTING
from anyorder.equivariance.roles import DEFAULT_OUTPUT, Equivariant, Indices, Ranking, Role
from anyorder.equivariance.sets import Move
from anyorder.equivariance.values import containers, records
from anyorder.equivariance.values.naming import is_whole, names_of
from anyorder.functions.reordering import Reorderable

Results = Sequence[tuple[Move, Any]]  # orders of one call, each with its result

_QUANTITY = "score|grade|rating|rate|stars|points|confidence|level|label|class|classify|count|total|sum|len"
# A field's last word says what it holds, and a function's first word what it returns.
_QUANTITY_FIELD = re.compile(rf"(.*_)?({_QUANTITY}|tokens)", re.IGNORECASE)
_QUANTITY_FUNCTION = re.compile(rf"({_QUANTITY})(_.*)?|min|max|median|mode", re.IGNORECASE)
_PICK = re.compile(rf"(.*_)?({POINTING}|pick|choose|select|judge|compare|(re)?rank)(_.*)?", re.IGNORECASE)
_WRITTEN = re.compile(
    r"[\s(\[*]*(?:(?P<numbers>\d+(?:, ?\d+)*)|(?:Answer:[ (*]*)?(?P<letter>[A-Z]))[\s)\]*.]*"
)
_LETTERED_OPTIONS = re.compile(r"\bA[).] .*\bB[).] .*\bC[).] ", re.DOTALL)
_READ = 100  # entries of a long result


def _named_parts(value: Any) -> Values:
    """Empty unless it is several outputs. A tuple of one type is a list, and so is a dict by position."""
    fields = {str(name): each for name, each in records.fields(value).items()}
    if type(value) is tuple:
        return fields if len(set(map(type, value))) > 1 else {}
    # A model's settings are no positions, but a clustering has a label for each row.
    if hasattr(value, "fit"):
        return {"labels_": value.labels_} if hasattr(value, "labels_") else {}
    return {} if all(map(_WRITTEN.fullmatch, fields)) else fields


def parts(result: Any) -> Values:
    return _named_parts(result) or {SINGLE: result}


class Shapes:
    """Of the results of one call."""

    def __init__(self, call: Reorderable) -> None:
        self._call = call
        self._sizes = {elements.n for elements in call.movable.values()}
        self.n = max(self._sizes, default=0)

    def positional_parts(self, result: Any) -> dict[str, Role]:
        """The parts with no declared role that may go by position, each with the role that it would have."""
        if self._call.declared.outputs is not DEFAULT_OUTPUT or not self._sizes:
            return {}
        if _named_parts(result):
            return self._of_fields(result, records.DEPTH)
        is_quantity = bool(_QUANTITY_FUNCTION.fullmatch(self._call.declared.function_name))
        role = self._role(result, records.DEPTH, is_quantity=is_quantity)
        return {SINGLE: role} if role else {}

    def may_be_bias(self, name: str, value: Any) -> bool:
        """Whether it is what a function gives that picks the first or the last place, whatever is there."""
        entries = containers.leaves(value)
        if isinstance(value, str) and (written := _WRITTEN.fullmatch(value)) and written["letter"]:
            return ord(written["letter"]) - ord("A") in (0, self.n - 1)
        if not entries or not all(map(is_whole, entries)):
            return False
        if entries == list(range(self.n)):
            return not self._holds_the_elements(entries)
        is_pick = _PICK.fullmatch(self._call.declared.function_name if name == SINGLE else name)
        return bool(is_pick) and entries[0] in (0, self.n - 1)

    def are_elements(self, results: Results) -> bool:
        """Whether in each order these numbers are the elements that stood in the same places."""
        elements, name = self._call.elements, next(iter(self._call.movable))
        picks = [containers.leaves(value) for _, value in results]
        if len(self._call.inputs) > 1 or len(elements) != self.n or len(set(map(len, picks))) > 1:
            return False
        if not all(map(is_whole, itertools.chain(elements, *picks))):
            return False
        by_place = zip(*([elements[old] for old in move[name]] for move, _ in results), strict=True)
        return set(zip(*picks, strict=True)) <= set(by_place)

    def _is_position(self, value: Any) -> bool:
        """Counted from 0, from 1 or from A."""
        if not isinstance(value, str):
            return is_whole(value) and 0 <= value <= self.n
        written = _WRITTEN.fullmatch(value)
        if not written or self._call.names_an_element(value):
            return False
        if written["numbers"]:
            return all(float(each) <= self.n for each in written["numbers"].split(","))
        texts = (each for each in self._call.arguments.values() if isinstance(each, str))
        return ord(written["letter"]) - ord("A") < self.n and not any(map(_LETTERED_OPTIONS.search, texts))

    def _holds_the_elements(self, entries: Sequence[Any]) -> bool:
        """Then it says itself what belongs to which element, as a sorted list or a list of pairs does."""
        elements = self._call.elements
        # The same values as a second input, such as the labels, say nothing of whose they are.
        if len(self._call.inputs) == 1 and sorted(map(repr, entries)) == sorted(map(repr, elements)):
            return True
        owner_of = {
            repr(name): index
            for index, element in enumerate(elements)
            for name in (element, *names_of(element))
            if not self._is_position(name)
        }

        def owner(entry: Any) -> int | None:
            names = map(repr, (entry, *records.fields(entry).values()))
            return next((owner_of[name] for name in names if name in owner_of), None)

        return len(set(map(owner, entries)) - {None}) == len(entries)

    def _of_list(self, value: Any, depth: int, *, is_quantity: bool) -> Role | None:
        is_flat = isinstance(value, Sequence) or len(getattr(value, "shape", ())) == 1
        entries = list(containers.as_list(value)) if is_flat else []
        is_for_each = containers.positional_length(value) in self._sizes
        are_positions = entries and all(is_whole(each) and self._is_position(each) for each in entries)
        if are_positions and len(set(entries)) == len(entries) and not is_quantity:
            return Ranking()
        if is_for_each:
            return None if entries and self._holds_the_elements(entries) else Equivariant()
        if are_positions and all(map(self._call.names_an_element, set(entries))):  # predicted classes
            return None
        roles = (self._role(each, depth - 1, is_quantity=is_quantity) for each in entries[:_READ])
        return next(filter(None, roles), None)

    def _of_fields(self, value: Any, depth: int) -> dict[str, Role]:
        roles = {
            name: role
            for name, each in parts(value).items()
            if (role := self._role(each, depth - 1, is_quantity=bool(_QUANTITY_FIELD.fullmatch(name))))
        }
        # An element, or a dict by element, says itself whose numbers it holds.
        is_element = self._call.names_an_element
        is_own = roles and (is_element(value) or all(map(is_element, list(parts(value))[:_READ])))
        return {} if is_own else roles

    def _role(self, value: Any, depth: int, *, is_quantity: bool) -> Role | None:
        if self._is_position(value):
            return None if is_quantity else Indices()
        if not depth:
            return None
        if isinstance(value, set | frozenset):
            return Indices(ordered=False) if value and all(map(self._is_position, value)) else None
        if isinstance(value, Mapping) and value and all(map(self._is_position, value)):
            return None if all(map(self._call.names_an_element, value)) else Equivariant()
        if _named_parts(value):
            return next(iter(self._of_fields(value, depth).values()), None)
        if containers.positional_length(value) is None:
            return None
        return self._of_list(value, depth, is_quantity=is_quantity)
