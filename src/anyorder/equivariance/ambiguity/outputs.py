"""Results that may go by position, which would reach the caller in an order that is not theirs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from anyorder.equivariance.calling import SINGLE, Values, roles_by_name
from anyorder.equivariance.citations import Citations
from anyorder.equivariance.reordering import Reorderable
from anyorder.equivariance.roles import DEFAULT_OUTPUT, Equivariant, Indices, Invariant, Ranking, Role, Skip
from anyorder.equivariance.search.replay import roles_code
from anyorder.equivariance.values import containers, records
from anyorder.equivariance.values.naming import names_of
from anyorder.errors import DataError, brief

_QUANTITY = "score|grade|rating|rate|stars|points|confidence|level|label|class|classify|count|total|sum|len"
# A field's last word says what it holds, and a function's first word what it returns.
_QUANTITY_FIELD = re.compile(rf"(.*_)?({_QUANTITY}|tokens)", re.IGNORECASE)
_QUANTITY_FUNCTION = re.compile(rf"({_QUANTITY})(_.*)?|min|max", re.IGNORECASE)
_WRITTEN_POSITION = re.compile(r"[\s(\[*]*(?:(?P<number>\d{1,3})|(?P<letter>[A-Z]))[\s)\]*.]*")
_READ = 100  # entries of a long result


def _is_whole(value: Any) -> bool:
    return type(value) is int or isinstance(value, np.integer)


def _has_parts(value: Any) -> bool:
    """Whether it is several outputs. A tuple of one type is a list, and so is a dict by position."""
    if type(value) is tuple:
        return len(set(map(type, value))) > 1
    return any(isinstance(name, str) for name in records.fields(value))


class _Suspicion:
    """Finds the role that a value may have, other than that of describing the whole set."""

    def __init__(self, call: Reorderable) -> None:
        self._call = call
        self._sizes = {elements.n for elements in call.movable.values()}

    def _is_position(self, value: Any) -> bool:
        """Counted from 0, from 1 or from A."""
        n = max(self._sizes)
        if not isinstance(value, str):
            return _is_whole(value) and 0 <= value <= n
        written = _WRITTEN_POSITION.fullmatch(value)
        if not written or self._call.names_an_element(value):
            return False
        return int(written["number"]) <= n if written["number"] else ord(written["letter"]) - ord("A") < n

    def _holds_the_elements(self, entries: Sequence[Any]) -> bool:
        """Then it says itself what belongs to which element, as a sorted list or a list of pairs does."""
        elements = self._call.elements
        if sorted(map(repr, entries)) == sorted(map(repr, elements)):
            return True
        owner_of = {
            repr(name): index
            for index, element in enumerate(elements)
            for name in (element, *names_of(element))
            if not self._is_position(name)
        }

        def owner(entry: Any) -> int | None:
            parts = map(repr, (entry, *records.fields(entry).values()))
            return next((owner_of[part] for part in parts if part in owner_of), None)

        return len(set(map(owner, entries)) - {None}) == len(entries)

    def _of_list(self, value: Any, depth: int, *, is_quantity: bool) -> Role | None:
        is_flat = isinstance(value, Sequence) or len(getattr(value, "shape", ())) == 1
        entries = list(containers.as_list(value)) if is_flat else []
        is_for_each = containers.positional_length(value) in self._sizes
        if is_for_each and entries and self._holds_the_elements(entries):
            return None
        are_positions = all(_is_whole(each) and self._is_position(each) for each in entries)
        if entries and are_positions and len(set(entries)) == len(entries) and not is_quantity:
            return Ranking()
        if is_for_each:
            return Equivariant()
        roles = (self.of(each, depth - 1, is_quantity=is_quantity) for each in entries[:_READ])
        return next(filter(None, roles), None)

    def of_fields(self, value: Any, depth: int = records.DEPTH) -> dict[str, Role | None]:
        return {
            str(key): self.of(each, depth - 1, is_quantity=bool(_QUANTITY_FIELD.fullmatch(str(key))))
            for key, each in records.fields(value).items()
        }

    def of(self, value: Any, depth: int = records.DEPTH, *, is_quantity: bool) -> Role | None:
        if self._is_position(value):
            return None if is_quantity else Indices()
        if not depth:
            return None
        if isinstance(value, set | frozenset):
            return Indices(ordered=False) if value and all(map(self._is_position, value)) else None
        if isinstance(value, Mapping) and value and all(map(self._is_position, value)):
            return None if all(map(self._call.names_an_element, value)) else Equivariant()
        if _has_parts(value):
            role = next(filter(None, self.of_fields(value, depth).values()), None)
            return None if role and self._call.names_an_element(value) else role
        if containers.positional_length(value) is None:
            return None
        return self._of_list(value, depth, is_quantity=is_quantity)


def undeclared_role(call: Reorderable, result: Any) -> DataError | None:
    """The refusal of a result that may go by position, where no role was given for it."""
    if call.declared.outputs is not DEFAULT_OUTPUT or not call.movable:
        return None
    suspicion = _Suspicion(call)
    role = suspicion.of(result, is_quantity=bool(_QUANTITY_FUNCTION.fullmatch(call.declared.function_name)))
    if role is None:
        return None
    by_part = suspicion.of_fields(result) if _has_parts(result) else {}
    outputs = {name: each or Invariant() for name, each in by_part.items()} if by_part else role
    meaning = "an entry for each element" if isinstance(role, Equivariant) else "positions, as numbers from 0"
    shown = " ".join(brief(result).split())
    return DataError(
        f"The result {shown} may go by the elements' positions, which are not the caller's.",
        f"if it holds {meaning}, write `outputs={roles_code(outputs)}`. If it describes the whole set, "
        "write `outputs=ao.Invariant()`.",
    )


def check_citations(call: Reorderable, values: Values) -> None:
    """Only the user knows where the function's numbers start, and whether they are positions at all."""
    if not call.movable:
        return
    roles = roles_by_name(call.declared.outputs)
    n = max(elements.n for elements in call.movable.values())
    citations = Citations([value for value, _ in call.inputs.values()], n)
    for name, value in values.items():
        role = Invariant() if isinstance(roles.get(name), Skip) else roles.get(name)
        if not isinstance(role, Invariant) or role.citations or not (cited := citations.first_in(value)):
            continue
        style = "from A" if re.search(r"\b[A-Z]\b", cited) else "from 1"
        code = roles_code(replace(role, citations=style))
        line = f"`outputs={code}`" if name == SINGLE else f"`{name!r}: {code}` in outputs"
        from_zero = ", or 'from 0' if the function counts so" if style == "from 1" else ""
        raise DataError(
            f"The output {name!r} holds {cited!r}, which may be a position that is not the caller's.",
            f"for the caller's own numbers, write {line}{from_zero}. If it is no position, write 'none'.",
        )
