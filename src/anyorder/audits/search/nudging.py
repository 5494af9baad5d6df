"""Inputs with every float changed slightly, which shows how far an output amplifies rounding errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder.equivariance.values import containers, frames

NUDGE = 2.0**-10  # relative. Far above rounding, so that a threshold crossed counts for little.


def _nudged_floats(array: NDArray[Any], pattern: int) -> NDArray[Any]:
    if array.dtype.kind != "f":
        return array
    # The direction follows from the value, so that ties stay ties.
    with np.errstate(all="ignore"):
        direction = np.sin(np.frexp(array.astype(np.float64))[0] * 7919.0 * (pattern + 1))
        return np.where(np.isfinite(array), array * (1 + NUDGE * direction), array).astype(array.dtype)


def nudged(value: Any, pattern: int) -> Any:
    """Each `pattern` is another choice of directions."""
    if isinstance(value, float | np.floating):
        return type(value)(_nudged_floats(np.asarray(value), pattern))
    if type(value) is np.ndarray:
        return _nudged_floats(value, pattern)
    if containers.is_tensor(value) and value.is_floating_point() and not value.is_sparse:
        return value.new_tensor(_nudged_floats(containers.to_numpy(value), pattern))
    if containers.is_pandas(value) and value.ndim == 2:
        return value.apply(nudged, args=(pattern,))
    if containers.is_pandas(value) and value.dtype.kind == "f":
        floats = _nudged_floats(value.to_numpy(np.float64, na_value=np.nan), pattern)
        return type(value)(floats, value.index, name=value.name).astype(value.dtype)
    if frames.is_frame(value):
        return frames.with_columns(value, lambda column: _nudged_floats(column, pattern))
    if isinstance(value, Mapping | list | tuple):
        return containers.each_value(value, lambda inner: nudged(inner, pattern))
    return value
