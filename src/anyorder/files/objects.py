"""Records from Python: dicts, a DataFrame or a Hugging Face dataset, told by what they can do."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files.jsons import MAX_DEPTH
from anyorder.files.records import Form, Part, Record
from anyorder.files.tables import check_header

NAME = "The data"
_MISSING = ("NAType", "NaTType")  # of pandas


def _plain(value: Any, depth: int = 0) -> Any:
    """As JSON would hold it."""
    if isinstance(value, str):
        return str(value)
    if depth > MAX_DEPTH:
        raise DataError(f"nested more than {MAX_DEPTH} levels deep.", "flatten that field, or drop it.")
    if isinstance(value, Mapping):
        return {str(key): _plain(inner, depth + 1) for key, inner in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [_plain(inner, depth + 1) for inner in value]
    missing = type(value).__name__ in _MISSING or (isinstance(value, float) and math.isnan(value))
    return None if missing else value


def _named_classes(dataset: Any) -> Iterable[dict[str, Any]]:
    """A ClassLabel column holds numbers that stand for its names, and -1 for no label."""
    classes = {key: kind.names for key, kind in dataset.features.items() if hasattr(kind, "int2str")}
    for row in dataset.with_format(None):
        numbers = {key: -1 if row[key] is None else row[key] for key in classes}
        yield row | {key: classes[key][k] if k >= 0 else None for key, k in numbers.items()}


def listed(data: Any) -> list[Any]:
    if hasattr(data, "to_dicts"):  # polars
        return list(data.to_dicts())
    if hasattr(data, "to_pylist"):  # Arrow
        return list(data.to_pylist())
    if hasattr(data, "itertuples"):  # pandas
        check_header([str(name) for name in data.columns], "The DataFrame")
        return list(data.to_dict("records"))
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise DataError(
            f"The source is {brief(data)}.",
            'give a path, a list of dicts, a DataFrame, or one split of a dataset: dataset["test"].',
        )
    return list(_named_classes(data) if isinstance(getattr(data, "features", None), Mapping) else data)


def _record(row: Any, as_json: bool) -> Record | DataError:
    if not isinstance(row, Mapping):
        return DataError(f"{brief(row)} is not a dict.", "give paths, or each row as a dict.")
    try:
        return dict(_plain(row) if as_json else row)
    except DataError as error:
        return error


def part(rows: list[Any], *, as_json: bool) -> Part:
    located = [(f"Row {index}", _record(row, as_json)) for index, row in enumerate(rows)]
    names = {tuple(record) for _, record in located if isinstance(record, dict)}
    return Part(NAME, Form("python", names.pop() if len(names) == 1 else ()), lambda: located)
