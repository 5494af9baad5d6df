"""The user's cases, each checked before any call is paid for, and with its orders."""

import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

from anyorder.core.canonical import content_hash
from anyorder.core.cases import Case
from anyorder.core.options import RunOptions
from anyorder.equivariance import arguments, scope
from anyorder.equivariance.roles import function_name
from anyorder.equivariance.values import containers
from anyorder.equivariance.values.blanks import is_blank
from anyorder.equivariance.values.encoding import encoded
from anyorder.errors import DataError
from anyorder.files import cell_lists, jsons
from anyorder.files.fields import Fields
from anyorder.files.schema import Schema
from anyorder.files.sources import Row, open_source
from anyorder.functions.ambiguity.inputs import check_inputs
from anyorder.functions.declaration import SetDeclaration
from anyorder.functions.order_proof.hashing import set_digest
from anyorder.functions.order_proof.sorting import canonical_move, followers_of
from anyorder.functions.reordering import Reorderable
from anyorder.functions.sensitivity.shuffles import shuffles, study_moves
from anyorder.orders import Order

_CASES = 'give each case as a dict of keyword arguments, such as {"query": q, "passages": p}.'


@dataclass(frozen=True, eq=False)
class FunctionCase:
    """`record` is what `score` gets. `schedule` is what `order_proof` would run, where there is a score."""

    index: int
    record: Mapping[str, Any]
    call: Reorderable
    orders: Sequence[Order]
    schedule: Sequence[Order]


class _CaseSchema(Schema):
    roles: ClassVar = {"group": ("group_id",)}
    as_json = False


def _from_cell(cell: Any) -> Any:
    """A table holds a list as text. JSON is tried first, since it keeps numbers as numbers."""
    if not isinstance(cell, str) or (listed := cell_lists.literal(cell)) is None:
        return cell
    with suppress(DataError):
        return jsons.decode(cell, "")
    return listed


def _passed_arguments(function: Callable[..., Any], record: Mapping[str, Any]) -> dict[str, Any]:
    """Keys that the function does not take, such as the right answer, are there for `score`."""
    known = arguments.keyword_names(function)
    for each in arguments.parameters(function) or []:
        if each.kind == each.POSITIONAL_ONLY and each.default is each.empty:
            raise DataError(
                f"The function takes {each.name!r} by position only.",
                "wrap it in one that takes keywords, such as `lambda items: sum(items)`.",
            )
        by_keyword = each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        if by_keyword and each.default is each.empty and each.name not in record:
            raise DataError(f"it has no {each.name!r}, which the function needs.", _CASES)
    return {name: value for name, value in record.items() if known is None or name in known}


def _hashed(content: Callable[[], Any]) -> bytes:
    """What cannot be read, such as a client, equals nothing."""
    try:
        return hashlib.sha256(encoded(content())).digest()
    except Exception:
        return b""


def _sets(call: Reorderable) -> list[Any]:
    """Their content, in no order. A graph is taken as it stands, since only a `sort_key` could sort it."""
    followers = ([(value, axis) for value, _, axis in followers_of(call, name)] for name in call.sets)
    graphs = [value for value, role in call.inputs.values() if scope.has_structure(value, role)]
    return [graphs, [set_digest(inputs) for inputs in followers if inputs]]


def _others(call: Reorderable) -> dict[str, Any]:
    """A model among them goes by its name, since its weights would take long to read."""
    return {
        name: function_name(value) if callable(value) and not inspect.isfunction(value) else value
        for name, value in call.unmoved_arguments().items()
    }


@dataclass
class Loader:
    """With `has_score`, the orders are those of `order_proof`. No case gets more than `most_orders`."""

    function: Callable[..., Any]
    declared: SetDeclaration
    options: RunOptions
    orders: int
    most_orders: int | None
    has_score: bool
    notes: list[str] = field(default_factory=list)
    _seen_sets: set[bytes] = field(default_factory=set)

    def _orders(self, call: Reorderable, index: int, sets: bytes) -> tuple[list[Order], list[Order]]:
        """Those to measure, and the schedule."""
        if not call.movable:
            return [], []
        if not self.has_score:
            return list(map(call.order_of, study_moves(call, self.orders, index, self.options.seed))), []
        schedule = list(map(call.order_of, call.balanced(canonical_move(call), self.orders)))
        orders = [call.order_of(call.given), *schedule]
        # The canonical orders visit only a few places, if a `sort_key` gives them or if the set recurs.
        if self.declared.sort_key is not None or sets in self._seen_sets:
            orders.append(call.order_of(next(shuffles(call, index, self.options.seed))))
        self._seen_sets.add(sets)
        return list(dict.fromkeys(orders)), schedule

    def _case(self, row: Row, schema: Schema) -> Case[FunctionCase]:
        record, index = dict(row.original), row.number - 1
        if row.part.form.kind in ("csv", "xlsx"):
            record |= {name: _from_cell(record[name]) for name in self.declared.inputs if name in record}
        call = Reorderable(self.declared, _passed_arguments(self.function, record))
        check_inputs(call)
        call.moved(call.given, sort_neighbours=False)
        call.check_outputs()
        sets, others = _hashed(lambda: _sets(call)), _hashed(lambda: _others(call))
        digest = content_hash(sets.hex(), others.hex()) if sets and others else content_hash(str(index))
        orders, schedule = self._orders(call, index, sets)
        case = FunctionCase(index, record | call.arguments, call, orders[: self.most_orders], schedule)
        group = schema.value("group", {str(key): value for key, value in row.record.items()})
        return Case(str(index), case, digest, None if is_blank(group) else str(group))

    def load(self, data: Any, fields: Fields | None) -> list[Case[FunctionCase]]:
        if containers.is_table(data):  # the function gets each cell as it is
            data = containers.elements(data, 0)
        schema, seed = _CaseSchema(fields), str(self.options.seed)
        source = open_source(data, schema, skip_bad=self.options.skip_bad)
        parsed = source.parsed(lambda row: self._case(row, schema))
        taken = self.options.select(parsed, lambda case: content_hash(seed, "sample", case.digest.hex()))
        if not (cases := [case for case in taken if case.input.call.movable]):
            raise DataError(
                "There is nothing to reorder: no case has two elements that can be swapped.",
                "give cases with at least two elements each, or loosen within= and fixed=.",
            )
        if source.skipped:
            self.notes.append(f"{len(source.skipped):,} of the cases could not be used, and were skipped.")
        if len(cases) < len(taken):
            self.notes.append(f"{len(taken) - len(cases):,} of the cases had nothing to reorder.")
        keys = (key for case in cases for key in case.input.record if key not in case.input.call.arguments)
        unused = dict.fromkeys(map(str, keys))
        not_passed = [key for key in unused if key not in schema.keys_for("group", unused)]
        if not_passed and not self.has_score:
            self.notes.append(f"Not passed, since the function does not take them: {', '.join(not_passed)}.")
        return cases
