"""What a function returns for a call that failed: None, NaN, blank text or the text of an error."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from anyorder.equivariance.values import containers, frames, records
from anyorder.equivariance.values.compare import is_nan
from anyorder.files.failed_calls import reports_error


def _entries(value: Any) -> Any:
    """Of a dict, a list, a vector or a column. Anything else has none."""
    if isinstance(value, Mapping | list | tuple):
        return containers.members(value)
    is_vector = containers.is_shaped(value) and len(value.shape) == 1
    is_column = frames.is_frame(value) and frames.is_column(value)
    return containers.to_numpy(value) if is_vector or is_column else ()


def is_blank(value: Any) -> bool:
    """Also a container with nothing but blanks in it. An empty one is an answer, as from a filter."""
    if isinstance(value, str):
        return not value.strip()
    if value is None or is_nan(value):
        return True
    entries = _entries(value)
    return len(entries) > 0 and all(map(is_blank, entries))


def is_empty(value: Any) -> bool:
    """Of nothing but blanks, at any depth. An empty container is too."""
    parts = records.fields(value).values() or [value]
    return not any(map(containers.is_sparse, parts)) and all(map(is_blank, containers.leaves(list(parts))))


def _says_error(value: Any) -> bool:
    return isinstance(value, BaseException) or (isinstance(value, str) and reports_error(value))


def is_error(value: Any) -> bool:
    """An exception that was caught and returned: itself, its text, or an object that holds nothing else."""
    fields = records.fields(value)
    errors = {
        key
        for key, each in fields.items()
        if _says_error(each) or (key == "error" and isinstance(each, str | Mapping) and each)
    }
    if not errors:
        return _says_error(value)
    return all(is_empty(each) for key, each in fields.items() if key not in errors)


def blank_share(value: Any) -> float:
    """Of an output's entries, where it has one for each element."""
    entries = _entries(value)
    return sum(map(is_blank, entries)) / len(entries) if len(entries) else float(is_blank(value))


def is_status(result: Any) -> bool:
    """Such as None, True, "done", a count of rows, or a dict of those."""
    parts = result.values() if isinstance(result, dict) else [result]
    return all(isinstance(part, int | str | np.integer | None) for part in parts)
