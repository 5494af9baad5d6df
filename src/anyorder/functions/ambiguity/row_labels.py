"""A pandas result whose index of 0, 1, 2 may be the caller's labels sorted, or a fresh index sorted."""

from collections.abc import Callable
from typing import Any

from anyorder.equivariance.calling import Values
from anyorder.equivariance.values import containers
from anyorder.functions.reordering import Reorderable


def _is_unclear(result: Any, table: Any) -> bool:
    if not containers.is_pandas(result) or containers.is_range_index(result.index):
        return False
    return (
        containers.is_plain_index(result.index)
        and set(table.index) == set(result.index)
        and len(table) == len(result)
    )


def with_clear_labels(call: Reorderable, run: Callable[[Values], Any], moved: Callable[[], Values]) -> Any:
    """The result of `run(moved())`, with a RangeIndex if its index is a fresh one.

    A second call tells which it is: on the same rows, numbered afresh, the two readings are one.
    """
    result = run(moved())
    tables = [name for name, (value, _) in call.inputs.items() if containers.is_pandas(value)]
    follows_rows = any(axis == 0 for role in call.declared.roles.values() for axis, _ in role._moving())
    if not (tables and follows_rows and _is_unclear(result, call.arguments[tables[0]])):
        return result
    arguments = moved()
    by_label = result.loc[arguments[tables[0]].index].reset_index(drop=True)
    by_position = result.reset_index(drop=True)
    fresh = run(arguments | {name: arguments[name].reset_index(drop=True) for name in tables})
    fresh = fresh.reset_index(drop=True)
    is_fresh = fresh.compare(by_position).count().sum() < fresh.compare(by_label).count().sum()
    return by_position if is_fresh else result
