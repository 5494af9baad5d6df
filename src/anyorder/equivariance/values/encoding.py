"""A value's content as bytes, from which the canonical order is hashed.

Users rely on that order, so these bytes must never change, and must hold nothing of a process or a version.
"""

import datetime
import math
import struct
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cached_property
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from anyorder.equivariance.values import containers, content, frames, records

_AS_TEXT = (datetime.date, datetime.time, datetime.timedelta, Decimal, Fraction, complex, UUID, PurePath)


def _sized(tag: bytes, data: bytes) -> bytes:
    return b"%b%d:%b" % (tag, len(data), data)


def _encoded(value: Any) -> bytes:
    if isinstance(value, float):
        return b"f" + struct.pack("<d", value if value == value else math.nan)
    if isinstance(value, str):
        return _sized(b"t", str.encode(value, "utf-8", "surrogatepass"))
    if value is None or isinstance(value, bool):
        return _sized(b"c", repr(value).encode())
    if isinstance(value, int):
        return b"i%x;" % value
    if isinstance(value, bytes | bytearray):
        return _sized(b"b", bytes(value))
    if isinstance(value, list | tuple):
        return _sized(b"l", b"".join(map(_encoded, value)))
    if isinstance(value, set | frozenset):
        return _sized(b"s", b"".join(sorted(map(_encoded, value))))
    if isinstance(value, Mapping):
        return _sized(b"m", b"".join(sorted(_encoded(key) + _encoded(each) for key, each in value.items())))
    if isinstance(value, np.ndarray | np.generic):
        return _array(np.asarray(value))
    if (plain := content.as_builtins(value)) is not value:
        return _encoded(plain)
    return b"o" + _encoded(_state(value))


def _rows(numbers: NDArray[Any]) -> Iterator[bytes]:
    is_float = numbers.dtype.kind == "f"
    wide = np.where(np.isnan(numbers), np.nan, numbers).astype("<f8") if is_float else numbers.astype("<i8")
    heading = b"a" + _encoded([is_float, numbers.shape[1:]])
    return (heading + row.tobytes() for row in wide)


def _array(array: NDArray[Any]) -> bytes:
    """Whatever the width of its numbers, or the unit of its times."""
    kind = array.dtype.kind
    if kind in "fiub" and array.ndim:
        return next(_rows(array[None]))
    if kind == "f":
        return _encoded(float(array))
    if kind == "M":
        return _encoded(np.asarray(np.datetime_as_string(array, unit="auto")).tolist())
    return _encoded((array.astype("m8[ns]") if kind == "m" else array).tolist())


def _state(value: Any) -> list[Any]:
    kind = type(value)
    if isinstance(value, _AS_TEXT):
        return [str(value)]
    if isinstance(value, Enum):
        return [kind.__name__, value.name]
    if isinstance(value, FunctionType):
        return [value.__module__, value.__qualname__, _of_function(value)]
    if isinstance(value, type | BuiltinFunctionType | ModuleType):
        return [value.__name__]
    if hasattr(value, "__array_interface__"):  # as an image has
        return [np.asarray(value)]
    if records.is_record(value):
        private = getattr(value, "__pydantic_private__", None) or {}
        return [kind.__name__, _filled(kind, {**records.fields(value), **private})]
    # Of a plain object, this gives the attributes. Its repr may hold its address, or leave out its content.
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [reduced]
    parts = [_filled(kind, part) if isinstance(part, dict) else part for part in reduced[1:3]]
    return [kind.__name__, parts, [list(items) for items in reduced[3:5] if items]]


def _filled(kind: type, attributes: Mapping[Any, Any]) -> dict[Any, Any]:
    """A library's next version may add an empty field, and a cached property comes with its first use."""
    return {
        name: value
        for name, value in attributes.items()
        if value is not None and not isinstance(getattr(kind, str(name), None), cached_property)
    }


def _of_function(function: FunctionType) -> list[Any]:
    """What tells apart two functions of one name. Lambdas may differ in nothing but their code."""
    if function.__name__ == "<lambda>":
        return content.closure(function)
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return [function.__defaults__, [each for each in cells if isinstance(each, content.PLAIN)]]


def encoded(value: Any) -> bytes:
    try:
        return _encoded(value)
    except content.UNREADABLE as error:
        raise content.unreadable(value, error) from error


def has_changed(before: Any, after: Any) -> bool:
    """False where the content cannot be read."""
    try:
        return after is not before and _encoded(before) != _encoded(after)
    except content.UNREADABLE:
        return False


def _cells(values: Iterable[Any]) -> Iterator[bytes]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
        return map(_encoded, values.tolist()) if values.ndim == 1 else _rows(values)
    return map(encoded, values)


def encoded_elements(value: Any, axis: int) -> Iterator[bytes]:
    """Without their names. A table's row is encoded as its dict would be."""
    if axis == 0 and containers.is_table(value):
        columns = sorted(containers.columns(value), key=lambda column: encoded(column[0]))
        if frames.is_column(value):
            return _cells(columns[0][1])
        entries = [map(encoded(name).__add__, _cells(cells)) for name, cells in columns]
        return (_sized(b"m", b"".join(row)) for row in zip(*entries, strict=True))
    if isinstance(value, np.ndarray) or containers.is_tensor(value):
        return _cells(np.moveaxis(containers.to_numpy(value), axis, 0))
    if isinstance(value, Mapping) and axis == 0:
        return _cells(value.values())
    return _cells(containers.elements(value, axis))
