"""Tables and columns of libraries other than pandas: Polars, Arrow and Hugging Face datasets."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_KINDS = {
    "polars": ("DataFrame", "LazyFrame", "Series"),
    "pyarrow": ("Table", "RecordBatch", "ChunkedArray", "Array"),
    "datasets": ("Dataset",),
}


def _library(value: Any) -> str:
    return str(type(value).__module__).partition(".")[0]


def is_frame(value: Any) -> bool:
    kinds = _KINDS.get(_library(value))
    return kinds is not None and any(kind.__name__ in kinds for kind in type(value).__mro__)


def _is_lazy(value: Any) -> bool:
    return type(value).__name__ == "LazyFrame"


def collected(value: Any) -> Any:
    """A lazy query's result; any other table as it is."""
    return value.collect() if _is_lazy(value) else value


def _arrow(value: Any) -> Any:
    import narwhals

    if _library(value) == "datasets":
        return value.with_format("arrow")[:]
    if _library(value) == "pyarrow":
        return value
    return narwhals.from_native(collected(value), allow_series=True).to_arrow()


def is_column(value: Any) -> bool:
    """Arrow's columns have no shape."""
    return not _is_lazy(value) and (not hasattr(value, "shape") or len(value.shape) == 1)


def take(value: Any, order: NDArray[np.intp]) -> Any:
    if _library(value) == "datasets":
        return value.select(order, keep_in_memory=True)
    if _library(value) == "polars":
        return collected(value)[order].lazy() if _is_lazy(value) else value[order]
    return value.take(order)


def _values(column: Any) -> NDArray[Any]:
    """In the column's own type. Left to itself, Arrow turns whole numbers into floats when one is missing."""
    from pyarrow import types

    kind = column.type
    if types.is_temporal(kind) or (not column.null_count and types.is_primitive(kind)):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    return np.fromiter(column.to_pylist(), dtype=object, count=len(column))


def columns(value: Any) -> list[tuple[str, NDArray[Any]]]:
    """Each one's name and values. A lone column's name is empty."""
    table = _arrow(value)
    if is_column(value):
        return [("", _values(table))]
    return [(name, _values(column)) for name, column in zip(table.column_names, table.columns, strict=True)]


def _changed(column: Any, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Any:
    import pyarrow

    values = _values(column)
    changed = change(values)
    return column if changed is values else pyarrow.array(changed, type=column.type)


def with_columns(value: Any, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Any:
    """The same kind of table, with `change(values)` in place of each column."""
    import pyarrow

    table = _arrow(value)
    old = [table] if is_column(value) else table.columns
    new = [_changed(column, change) for column in old]
    made = new[0] if is_column(value) else pyarrow.table(new, schema=table.schema)
    if _library(value) == "polars":
        made = type(value)(made)
        return made.alias(value.name) if is_column(value) else made
    if type(value).__name__ == "RecordBatch":
        return pyarrow.record_batch(new, schema=table.schema)
    if type(value).__name__ == "ChunkedArray":
        return made if isinstance(made, pyarrow.ChunkedArray) else pyarrow.chunked_array(new)
    return type(value)(made) if _library(value) == "datasets" else made
