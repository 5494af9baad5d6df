"""How an actual value differs from the expected one, whatever their type."""

import dataclasses
import inspect
import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder.equivariance.values import containers, frames, geometric, graphs, records
from anyorder.equivariance.values.tolerance import Tolerance, largest, precision_of
from anyorder.errors import DataError, brief
from anyorder.masking import remember_quoted

_EXACT_INTS = 2**53
_DENSE = 1_000_000


class Level(IntEnum):
    EXACT = 0
    ROUNDING = 1
    DEPENDENT = 2


@dataclass(frozen=True)
class Difference:
    """At the worst spot. `gap` and `tolerance` are set for numbers."""

    level: Level = Level.EXACT
    at: str = ""
    expected: Any = None
    actual: Any = None
    gap: float | None = None
    tolerance: float | None = None
    could_be_cancellation: bool = False

    @property
    def rank(self) -> tuple[Level, float]:
        return self.level, math.inf if self.gap is None else self.gap


SAME = Difference()


@dataclass(frozen=True)
class Raised:
    """An exception, in place of a value."""

    error: BaseException

    def __post_init__(self) -> None:
        remember_quoted(self.error)

    def __repr__(self) -> str:
        return f"{type(self.error).__name__}: {self.error}"


def _worst(differences: Iterable[Difference]) -> Difference:
    return max((each for each in differences if each.level), key=lambda each: each.rank, default=SAME)


def _spot(flat: int, shape: tuple[int, ...], labels: Sequence[Any] | None) -> str:
    if labels is not None:
        return f"[{brief(labels[flat].item() if isinstance(labels[flat], np.generic) else labels[flat], 30)}]"
    return f"[{', '.join(str(k) for k in np.unravel_index(flat, shape))}]" if shape else ""


def _same_bits(expected: NDArray[Any], actual: NDArray[Any]) -> bool:
    if expected.dtype != actual.dtype or expected.itemsize not in (1, 2, 4, 8):
        return False
    return bool(np.array_equal(expected.view(f"u{expected.itemsize}"), actual.view(f"u{actual.itemsize}")))


def _floats(
    expected: NDArray[Any], actual: NDArray[Any], tolerance: Tolerance, at: str, bfloat16: bool
) -> tuple[int, Difference]:
    """The flat index of the worst value, and its level, gap and tolerance."""
    precision = precision_of(expected, actual, bfloat16=bfloat16)
    kind = np.result_type(expected, actual, np.float32)
    e, a = expected.ravel().astype(kind, copy=False), actual.ravel().astype(kind, copy=False)
    gaps = e - a
    gaps = np.abs(gaps, out=None if kind.kind == "c" else gaps)
    index = int(gaps.argmax())  # a NaN wins
    if not np.isfinite(gaps[index]):
        gaps[(e == a) | (np.isnan(e) & np.isnan(a))] = 0
        if not np.isfinite(gaps[index := int(gaps.argmax())]):
            return index, Difference(Level.DEPENDENT)
    if not gaps[index]:
        signs = (np.signbit(e.real) != np.signbit(a.real)) & ~np.isnan(e)
        same = expected.dtype == actual.dtype and not signs.any()
        return int(signs.argmax()), Difference(Level.EXACT if same else Level.ROUNDING, gap=0.0)
    if tolerance.gaps_seen is not None:
        tolerance.gaps_seen[at] = max(tolerance.gaps_seen.get(at, 0.0), float(gaps[index]))
    top = max(largest(e), float(abs(a[index])))
    level = Level.ROUNDING
    if not tolerance.surely_within(float(gaps[index]), top, precision):
        beyond = gaps > tolerance.widths(np.abs(e), top, precision, at)
        if beyond.any():
            level, index = Level.DEPENDENT, index if beyond[index] else int((gaps * beyond).argmax())
    gap = float(gaps[index])
    width = float(tolerance.widths(np.abs(e[index : index + 1]), top, precision, at)[0])
    cancelling = tolerance.could_be_cancellation(gap, precision)
    return index, Difference(level, gap=gap, tolerance=width, could_be_cancellation=cancelling)


def _arrays(
    expected: NDArray[Any],
    actual: NDArray[Any],
    tolerance: Tolerance,
    at: str,
    labels: Any = None,
    *,
    bfloat16: bool = False,
) -> Difference:
    if expected.shape != actual.shape:
        return Difference(Level.DEPENDENT, f"{at}.shape", expected.shape, actual.shape)
    kinds = {expected.dtype.kind, actual.dtype.kind}
    if expected.dtype.names or "O" in kinds:
        return _items(expected.ravel().tolist(), actual.ravel().tolist(), tolerance, at, labels)
    if not expected.size or _same_bits(expected, actual):
        return SAME
    if kinds <= set("fciub") and kinds & set("fc"):
        with np.errstate(all="ignore"):
            index, worst = _floats(expected, actual, tolerance, at, bfloat16)
    else:
        unequal = np.asarray(expected != actual if len(kinds) == 1 or kinds <= set("iub") else True)
        if kinds <= set("mM"):
            unequal &= ~(np.isnat(expected) & np.isnat(actual))
        index, worst = int(unequal.argmax()), Difference(Level.DEPENDENT if unequal.any() else Level.EXACT)
        if worst.level and kinds <= set("iu") and not tolerance.is_default:
            return _arrays(expected.astype(float), actual.astype(float), tolerance, at, labels)
    spot = at + _spot(index, expected.shape, labels)
    return dataclasses.replace(worst, at=spot, expected=expected.item(index), actual=actual.item(index))


def _items(
    expected: list[Any],
    actual: list[Any],
    tolerance: Tolerance,
    at: str,
    labels: Any = None,
    *,
    apart: bool = False,
) -> Difference:
    """Values that stand `apart` may be unrelated, so the largest says nothing of the others' rounding."""
    if len(expected) != len(actual):
        return Difference(Level.DEPENDENT, at, expected, actual)
    kinds = set(map(type, expected)) | set(map(type, actual))
    are_floats = len(kinds) == 1 and issubclass(next(iter(kinds)), float | np.floating)
    if are_floats and (tolerance.pooled or not apart):
        return _arrays(np.array(expected), np.array(actual), tolerance, at, labels)
    if len(kinds) == 1 and kinds <= {int, bool, str} and expected == actual:
        return SAME
    pairs = enumerate(zip(expected, actual, strict=True))
    return _worst(compare(e, a, tolerance, at + _spot(k, (len(expected),), labels)) for k, (e, a) in pairs)


def _pandas(expected: Any, actual: Any, tolerance: Tolerance, at: str) -> Difference:
    for name, ours, theirs in zip(("index", "columns"), expected.axes, actual.axes, strict=False):
        difference = (
            SAME if ours.equals(theirs) else _items(list(ours), list(theirs), tolerance, f"{at}.{name}")
        )
        if difference.level:
            return difference
    if expected.ndim == 1:
        facts = [
            [s.name, list(s.dtype.categories) if getattr(s.dtype, "ordered", 0) else None]
            for s in (expected, actual)
        ]
        [(_, e)], [(_, a)] = containers.columns(expected), containers.columns(actual)
        of_facts = _items(facts[0], facts[1], tolerance, at, ["name", "categories"])
        return _worst([of_facts, _arrays(e, a, tolerance, at, expected.index)])
    columns = enumerate(expected.columns)
    return _worst(
        _pandas(expected.iloc[:, k], actual.iloc[:, k], tolerance, f"{at}[{name!r}]") for k, name in columns
    )


def _frames(expected: Any, actual: Any, tolerance: Tolerance, at: str) -> Difference:
    """By column. As one array, timestamps, ids and prices would all become floats with one tolerance."""
    ours, theirs = frames.columns(expected), frames.columns(actual)
    names = [[name for name, _ in columns] for columns in (ours, theirs)]
    if names[0] != names[1]:
        return Difference(Level.DEPENDENT, f"{at}.columns", names[0], names[1])
    return _worst(
        _arrays(e, a, tolerance, f"{at}[{name!r}]" if name else at)
        for (name, e), (_, a) in zip(ours, theirs, strict=True)
    )


def _sparse(expected: Any, actual: Any, tolerance: Tolerance, at: str) -> Difference:
    if expected.shape != actual.shape:
        return Difference(Level.DEPENDENT, f"{at}.shape", expected.shape, actual.shape)
    if math.prod(expected.shape) <= _DENSE:
        return _arrays(expected.toarray(), actual.toarray(), tolerance, at)
    spots = (abs(expected) + abs(actual)).nonzero()
    if not len(spots[0]):
        return SAME
    e, a = (np.asarray(matrix.tocsr()[spots]).ravel() for matrix in (expected, actual))
    return _arrays(e, a, tolerance, at, np.column_stack(spots))


def _opened(value: Any) -> Any:
    """As a mapping, where it has parts with names."""
    if containers.is_graph(value):
        return graphs.as_dict(value)
    if geometric.is_data(value):
        return value.to_dict()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return records.fields(value)
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if isinstance(value, set | frozenset) and any(isinstance(inner, float | np.floating) for inner in value):
        return sorted(
            value, key=lambda x: (0, x, "") if isinstance(x, float | int) and x == x else (1, 0, repr(x))
        )
    if isinstance(value, Mapping) and any(map(is_nan, value)):
        return {"nan" if is_nan(key) else key: inner for key, inner in value.items()}
    return list(value) if isinstance(value, deque) else value


def is_nan(value: Any) -> bool:
    return type(value).__name__ == "NAType" or (
        isinstance(value, float | np.floating | Decimal) and value != value
    )


class _Plain:
    """An object of another size keeps a part of itself outside its attributes."""


def _is_array(value: Any) -> bool:
    return isinstance(value, float | complex | np.generic) or hasattr(value, "__array__")


def _objects(expected: Any, actual: Any, tolerance: Tolerance, at: str) -> Difference:
    if expected is actual or (is_nan(expected) and is_nan(actual)):
        return SAME
    kind = type(expected)
    if kind is type(actual) and inspect.getattr_static(expected, "__eq__") is vars(object)["__eq__"]:
        is_plain = kind.__basicsize__ == _Plain.__basicsize__ and not kind.__itemsize__
        if not (is_plain and getattr(expected, "__dict__", None)):
            raise DataError(
                f"is a {kind.__name__}, which cannot be compared since it defines no ==.",
                "return numbers, arrays or text in its place, or Skip it.",
            )
        return compare(vars(expected), vars(actual), tolerance, at)
    equal = "NAType" not in (kind.__name__, type(actual).__name__) and bool(expected == actual)
    if not equal and kind is type(actual) and containers.is_pydantic(expected):
        by_field = compare(dict(expected), dict(actual), tolerance, at)
        if by_field.level:  # or else what differs is private
            return by_field
    return SAME if equal else Difference(Level.DEPENDENT, at, expected, actual)


def compare(expected: Any, actual: Any, tolerance: Tolerance, at: str = "") -> Difference:
    """NaN equals NaN. A mapping's order is no part of it; a table's is."""
    if raised := isinstance(expected, Raised) + isinstance(actual, Raised):
        return SAME if raised == 2 else Difference(Level.DEPENDENT, at, expected, actual)
    e, a = _opened(expected), _opened(actual)
    if isinstance(e, Mapping) and isinstance(a, Mapping):
        if e.keys() != a.keys():
            return Difference(
                Level.DEPENDENT, f"{at}.keys()", [k for k in e if k not in a], [k for k in a if k not in e]
            )
        return _items(list(e.values()), [a[key] for key in e], tolerance, at, list(e), apart=True)
    if isinstance(e, list | tuple) and isinstance(a, list | tuple):
        return _items(list(e), list(a), tolerance, at, apart=isinstance(e, tuple))
    if containers.is_pandas(e) and containers.is_pandas(a) and e.ndim == a.ndim:
        return _pandas(e, a, tolerance, at)
    if frames.is_frame(e) and frames.is_frame(a):
        return _frames(e, a, tolerance, at)
    if containers.is_sparse(e) and containers.is_sparse(a):
        return _sparse(e, a, tolerance, at)
    if isinstance(e, np.ma.MaskedArray) and isinstance(a, np.ma.MaskedArray):
        masks = _arrays(np.ma.getmaskarray(e), np.ma.getmaskarray(a), tolerance, f"{at}.mask")
        return masks if masks.level else _arrays(e.filled(0), a.filled(0), tolerance, at)
    small = all(type(x) is int and abs(x) < _EXACT_INTS for x in (e, a) if not _is_array(x))
    if small:
        bfloat16 = containers.is_tensor(e) and "bfloat16" in str(e.dtype)
        return _arrays(containers.to_numpy(e), containers.to_numpy(a), tolerance, at, bfloat16=bfloat16)
    if any(map(_is_array, (e, a))) and (np.ndim(e) or np.ndim(a)):
        return Difference(Level.DEPENDENT, at, expected, actual)
    return _objects(e, a, tolerance, at)
