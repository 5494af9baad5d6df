"""How far floats may drift and still count as rounding."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder.equivariance.values import containers, frames, geometric


@dataclass(frozen=True)
class Precision:
    """The tolerance is `least` to `most` times a value's size, taken as at least `floor` of the largest."""

    eps: float
    least: float
    most: float
    floor: float
    residue: float = 0.0  # the most that cancellation may leave, outright and as a share of the inputs


DOUBLE = Precision(2.0**-52, 1e-12, 1e-10, 1e-4, 1e-9)
SINGLE = Precision(2.0**-23, 4e-6, 2.5e-5, 0.25, 1e-5)
HALF = Precision(2.0**-10, 2.0**-9, 2.0**-7, 0.25)
BRAIN = Precision(2.0**-7, 2.0**-7, 2.0**-5, 0.25)
_ULPS = 8  # times the square root of the number of elements
_CANCELLING = 2  # terms that are this many times the size of their result have cancelled


def precision_of(expected: NDArray[Any], actual: NDArray[Any], *, bfloat16: bool) -> Precision:
    if bfloat16:
        return BRAIN
    bits = min(np.finfo(array.dtype).bits for array in (expected, actual) if array.dtype.kind in "fc")
    if bits < 64:
        return SINGLE if bits == 32 else HALF
    # `.item()` widens a float32, which then shows in 29 zero bits after a full fraction.
    some = np.concatenate([array.ravel()[:16].real.astype(np.float64) for array in (expected, actual)])
    fractions = some.view(np.uint64)
    if not (fractions & np.uint64(2**29 - 1)).any() and (some[np.isfinite(some)] % 2.0**-8).any():
        return SINGLE if (fractions[: len(some) // 2] & np.uint64(2**40 - 1)).any() else DOUBLE
    return DOUBLE


def largest(array: NDArray[Any]) -> float:
    """In size, of the finite values."""
    if not array.size:
        return 0.0
    top = max(float(array.max()), -float(array.min())) if array.dtype.kind != "c" else math.inf
    return top if math.isfinite(top) else float(np.abs(array[np.isfinite(array)]).max(initial=0))


def scale_of(value: Any) -> float:
    """The largest number in an input."""
    if isinstance(value, int | np.integer):
        return float(min(abs(int(value)), 2**1000))
    if isinstance(value, float | np.floating):
        return abs(float(value)) if math.isfinite(value) else 0.0
    if isinstance(value, Mapping | list | tuple):
        return max(map(scale_of, containers.members(value)), default=0.0)
    if frames.is_frame(value):
        return scale_of([column for _, column in frames.columns(value)])
    if geometric.is_data(value):
        held = value.to_dict().values()
        return scale_of([each for each in held if "float" in str(getattr(each, "dtype", ""))])
    if containers.is_pandas(value) and value.ndim == 2:
        return max((scale_of(column) for _, column in value.items()), default=0.0)
    if containers.is_shaped(value):
        array = value.tocsr().data if containers.is_sparse(value) else containers.to_numpy(value)
        return largest(array) if array.dtype.kind in "fciu" else 0.0
    return 0.0


@dataclass(frozen=True)
class Tolerance:
    elements: int
    input_scale: float
    atol: float | None = None
    rtol: float | None = None
    pooled: bool = False  # the values of a dict or a tuple are of one kind, as they are for each element
    # By path within the output: the size of the terms that cancelled to give the numbers there.
    cancelled: Mapping[str, float] = field(default_factory=dict)
    gaps_seen: dict[str, float] | None = None  # if given, it receives the largest gap at each path

    @property
    def is_default(self) -> bool:
        return self.atol is None and self.rtol is None

    def could_be_cancellation(self, gap: float, precision: Precision) -> bool:
        """Whether the rounding of numbers as large as the inputs could leave this gap."""
        return self.is_default and precision.residue > 0 and gap <= self._noise(0.0, precision)

    def surely_within(self, gap: float, top: float, precision: Precision) -> bool:
        """A quick test, which spares most comparisons a width for each value."""
        if not self.is_default:
            return gap <= (self.atol or 0)
        least = precision.floor * top
        return gap <= min(max(self._noise(top, precision), precision.least * least), precision.most * least)

    def _noise(self, top: float, precision: Precision) -> float:
        return _ULPS * precision.eps * math.sqrt(self.elements) * max(top, self.input_scale)

    def widths(self, sizes: NDArray[Any], top: float, precision: Precision, at: str) -> NDArray[Any]:
        """`top` is the largest size among the numbers at the path `at`."""
        if not self.is_default:
            return np.asarray((self.atol or 0) + (self.rtol or 0) * sizes)
        noise, scale = self._noise(top, precision), self.input_scale
        # All that is left where the inputs cancel, as in the mean of centred data. Smaller values are real.
        residue = min(self._noise(1.0, precision), precision.residue * min(1.0, scale))
        if precision.eps * min(1.0, scale) / self.elements / 1000 <= top <= residue:
            return np.full(sizes.shape, 2 * residue)
        sizes = np.maximum(sizes, precision.floor * top)
        widths = np.clip(noise, precision.least * sizes, precision.most * sizes)
        if (terms := self.cancelled.get(at, 0.0)) > _CANCELLING * top:
            widths = np.maximum(widths, min(noise, _ULPS * precision.eps * math.sqrt(self.elements) * terms))
        return np.asarray(widths)
