"""A pandas result whose index of 0, 1, 2 may be the caller's labels sorted, or a fresh index sorted."""

from typing import Any

from anyorder.equivariance.calling import Values, joined, split
from anyorder.equivariance.values import containers, records
from anyorder.functions.reordering import Reorderable


def _tables(call: Reorderable) -> list[str]:
    return [name for name, (value, _) in call.inputs.items() if containers.is_pandas(value)]


def _by_row(call: Reorderable) -> list[str]:
    return [
        name for name, role in call.declared.roles.items() if any(axis == 0 for axis, _ in role._moving())
    ]


def _is_unclear(call: Reorderable, output: Any) -> bool:
    if not containers.is_pandas(output) or containers.is_range_index(output.index):
        return False
    labels = call.arguments[_tables(call)[0]].index
    return containers.is_plain_index(output.index) and set(labels) == set(output.index) and labels.is_unique


def has_unclear_labels(call: Reorderable, result: Any) -> bool:
    """A second call then tells which: on the same rows, numbered afresh, the two readings are one."""
    if not (_tables(call) and _by_row(call)):
        return False
    parts = result if isinstance(result, list) else records.fields(result).values()
    return any(_is_unclear(call, each) for each in (result, *parts))


def numbered_afresh(call: Reorderable, arguments: Values) -> Values:
    return arguments | {name: arguments[name].reset_index(drop=True) for name in _tables(call)}


def with_clear_labels(call: Reorderable, arguments: Values, result: Any, second: Any) -> Any:
    """`result`, with a RangeIndex wherever the `second` call shows that its index is a fresh one."""
    outputs, labels = call.declared.outputs, arguments[_tables(call)[0]].index
    values, again = split(result, outputs), split(second, outputs)
    for name in (name for name in _by_row(call) if _is_unclear(call, values.get(name))):
        fresh, by_label, by_position = (
            each.reset_index(drop=True) for each in (again[name], values[name].loc[labels], values[name])
        )
        if fresh.compare(by_position).count().sum() < fresh.compare(by_label).count().sum():
            values[name] = by_position
    return joined(result, outputs, values)
