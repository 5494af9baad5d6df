"""Rows or items in one standard order, so that two outputs can be compared whatever order they came in."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder.equivariance.values import containers
from anyorder.equivariance.values.content import ContentOrder, content_key, ranks_of

# Floats may differ by rounding, so they decide last, and first by their leading digits only.
_ORDERS = (ContentOrder(digits=0), ContentOrder(digits=4), ContentOrder())


def _standard_order(columns: Sequence[Any]) -> NDArray[np.intp]:
    exact = [each for each in columns if getattr(each, "dtype", np.dtype(object)).kind in "iubmM"]
    others = [each for each in columns if not any(each is column for column in exact)]
    keys = exact + [ranks_of(column, order) for order in _ORDERS for column in others]
    return np.lexsort(keys[::-1])


def _counts_rows(table: Any) -> bool:
    """Whether a pandas index only numbers the rows, as after a merge. A group's key has a name."""
    index = table.index
    if index.name is not None or index.dtype.kind != "i":
        return False
    return table.ndim == 2 or containers.is_plain_index(index)


def has_rows(value: Any) -> bool:
    """Whether it is a table, an array or a list."""
    if isinstance(value, np.ndarray) or containers.is_tensor(value):
        return bool(value.ndim)
    return isinstance(value, list | tuple | deque) or containers.is_table(value)


def _is_dict_of_columns(value: Any) -> bool:
    if not isinstance(value, Mapping) or not all(map(has_rows, value.values())):
        return False
    return containers.length(value, 1) is not None


def _sorted(value: Any) -> Any:
    if containers.is_table(value):
        columns: list[Any] = [column for _, column in containers.columns(value)]
        if containers.is_pandas(value) and not containers.is_plain_index(value.index):
            columns.insert(0, list(value.index))
        elif containers.is_pandas(value) and value.index.name is not None:
            columns.insert(0, value.index.to_numpy())
        return containers.take(value, _standard_order(columns), 0) if columns else value
    if _is_dict_of_columns(value):
        names = sorted(value, key=content_key)
        return containers.take(value, _standard_order([containers.elements(value[n], 0) for n in names]), 1)
    if has_rows(value):
        return containers.take(value, _standard_order([containers.elements(value, 0)]), 0)
    return value


def in_standard_order(first: Any, second: Any) -> tuple[Any, Any]:
    """Anything but a table, a dict of columns, an array or a list stays as it is."""
    both_pandas = containers.is_pandas(first) and containers.is_pandas(second)
    if both_pandas and (_counts_rows(first) or _counts_rows(second)):
        first, second = (_sorted(each.reset_index(drop=True)) for each in (first, second))
        return first.reset_index(drop=True), second.reset_index(drop=True)
    return _sorted(first), _sorted(second)
