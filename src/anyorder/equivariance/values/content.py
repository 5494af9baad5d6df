"""A total order on values by their content, which is the same in every process."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder.equivariance.values import containers, frames
from anyorder.errors import DataError

ContentKey = tuple[Any, ...]
PLAIN = (str, bytes, int, float, tuple)
UNREADABLE = (TypeError, ValueError, RuntimeError)  # RecursionError is one


def unreadable(value: Any, error: Exception) -> DataError:
    return DataError(
        f"The content of a {type(value).__name__} cannot be read ({error}).",
        "give sort_key= a function of one element, such as `lambda item: item.name`.",
    )


class _Kind(IntEnum):
    """Values of different kinds sort by this, and are never compared further."""

    NUMBER = 0
    NAN = 1
    TEXT = 2
    BYTES = 3
    SEQUENCE = 4
    SET = 5
    MAPPING = 6
    CODE = 7
    OBJECT = 8
    NONE = 9


@dataclass(frozen=True)
class ContentOrder:
    """Call it on a value for a sort key. Numbers, text and tuples sort as `sorted` has them.

    `digits` rounds floats to that many significant digits, and 0 makes them all equal.
    With `entry_order`, two dicts whose entries stand in a different order get different keys.
    """

    digits: int | None = None
    entry_order: bool = False

    def __call__(self, value: Any) -> ContentKey:
        try:
            return self._key(value)
        except UNREADABLE as error:
            raise unreadable(value, error) from error

    def _key(self, value: Any) -> ContentKey:
        if isinstance(value, str):
            return _Kind.TEXT, str.__str__(value)
        if value is None:
            return (_Kind.NONE,)
        if isinstance(value, float | np.floating):
            return self._float(float(value))
        if isinstance(value, int | Decimal | Fraction):
            return (_Kind.NUMBER, value, repr(value)) if value == value else (_Kind.NAN,)
        if isinstance(value, bytes | bytearray):
            return _Kind.BYTES, bytes(value)
        if isinstance(value, list | tuple):
            return _Kind.SEQUENCE, tuple(map(self._key, value))
        if isinstance(value, set | frozenset):
            return _Kind.SET, tuple(sorted(map(self._key, value)))
        if isinstance(value, Mapping):
            entries = [(self._key(name), self._key(inner)) for name, inner in value.items()]
            return _Kind.MAPPING, tuple(entries if self.entry_order else sorted(entries))
        if isinstance(value, FunctionType):
            return _Kind.CODE, value.__qualname__, value.__module__ or "", self._key(closure(value))
        if isinstance(value, type | BuiltinFunctionType | ModuleType):
            return _Kind.CODE, getattr(value, "__qualname__", value.__name__)
        return self._key(parts) if (parts := as_builtins(value)) is not value else self._object(value)

    def _float(self, value: float) -> ContentKey:
        if math.isnan(value):
            return (_Kind.NAN,)
        if self.digits is not None:
            value = float(f"{value:.{self.digits}g}") + 0.0 if self.digits else 0.0
        return _Kind.NUMBER, value, repr(value)  # which tells 0.0 from -0.0, and 1 from 1.0

    def _object(self, value: Any) -> ContentKey:
        """What pickle would store of it. An object's repr may hold its address, or leave out its content."""
        state = value.__reduce_ex__(4)
        if not isinstance(state, str):
            state = [*state[1:3], *(list(items or ()) for items in state[3:5])]
        return _Kind.OBJECT, type(value).__qualname__, self._key(state)


def closure(function: FunctionType) -> list[Any]:
    """What tells apart two functions of one name, such as lambdas."""
    code = function.__code__
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    plain = [each for each in (*code.co_consts, *cells) if isinstance(each, PLAIN)]
    return [code.co_firstlineno, code.co_code, code.co_names, function.__defaults__, plain]


def as_builtins(value: Any) -> Any:
    """Arrays and tables as lists, and any other value as it is."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if containers.is_pandas(value):
        return [containers.columns(value), list(value.index)]
    if frames.is_frame(value):
        return frames.columns(value)
    if containers.is_sparse(value):
        entries = value.tocoo()
        return [value.shape, sorted(zip(*entries.coords, entries.data, strict=True))]
    return containers.to_numpy(value) if containers.is_tensor(value) else value


content_key = ContentOrder()


def ranks_of(values: Sequence[Any] | NDArray[Any], order: ContentOrder = content_key) -> NDArray[np.intp]:
    """Each value's rank by content. Equal values share one."""
    keys = list(map(order, values))
    rank_of = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    return np.array([rank_of[key] for key in keys], dtype=np.intp)
