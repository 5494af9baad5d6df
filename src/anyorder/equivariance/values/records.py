"""Values with named fields: dicts, tuples, dataclasses, Pydantic models and plain objects."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

from anyorder.equivariance.values import containers

DEPTH = 6  # to which fields within fields are read, since an object may refer to itself


def is_record(value: Any) -> bool:
    """A dataclass's instance, or a Pydantic model's."""
    return containers.is_pydantic(value) or (dataclasses.is_dataclass(value) and not isinstance(value, type))


def fields(value: Any) -> Mapping[Any, Any]:
    """A plain tuple's are named by their index. Another object's are its attributes, if all are public."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    if containers.is_pydantic(value):
        return dict(value)
    if is_record(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    attributes = {} if callable(value) or isinstance(value, str | list) else getattr(value, "__dict__", {})
    return {} if any(name.startswith("_") for name in attributes) else attributes


def with_fields(record: Any, values: Mapping[Any, Any]) -> Any:
    """A copy of an object whose fields are attributes."""
    made = copy.copy(record)
    for name, value in values.items():
        object.__setattr__(made, name, value)  # it may be frozen
    return made
