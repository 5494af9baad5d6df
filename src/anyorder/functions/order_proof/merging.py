"""Several values of one shape made into one, entry by entry: floats by their mean, the rest by a vote."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder.equivariance.values import containers, content, frames, records
from anyorder.equivariance.values.blanks import is_blank
from anyorder.functions.order_proof import voting


def _is_object(value: Any) -> bool:
    """Such as a grade with its reasoning, which belong together."""
    has_text = any(isinstance(each, str) for each in records.fields(value).values())
    return has_text and type(value) is not tuple


class Merger:
    """`ties` collects the outermost position or key of each entry whose vote was tied."""

    def __init__(self) -> None:
        self.ties: dict[Hashable, None] = {}

    def merged(self, values: Sequence[Any], at: Hashable = None) -> Any:
        """Of the same kind as the first value, which also wins ties. A blank entry casts no vote."""
        values = [each for each in values if not is_blank(each)] or values
        first = values[0]
        if voting.has_floats(values):
            return first if all(each == first for each in values) else sum(values[1:], first) / len(values)
        if any(type(each) is not type(first) for each in values) or (at is not None and _is_object(first)):
            return self._voted(values, at)
        if isinstance(first, Mapping) and all(each.keys() == first.keys() for each in values):
            entries = (
                (key, self.merged([v[key] for v in values], key if at is None else at)) for key in first
            )
            return containers.like(first, entries)
        if isinstance(first, list | tuple) and all(len(each) == len(first) for each in values):
            columns = enumerate(zip(*values, strict=True))
            return containers.like(first, (self.merged(each, k if at is None else at) for k, each in columns))
        if (containers.is_shaped(first) or frames.is_frame(first)) and all(
            containers.shape(each, 0) == containers.shape(first, 0) for each in values
        ):
            return self._shaped(values, at)
        return self._voted(values, at)

    def _voted(self, values: Sequence[Any], at: Hashable) -> Any:
        if all(each is values[0] for each in values):
            return values[0]
        winner, tied = voting.elect(
            voting.fields_of("", values, lambda each: content.ranks_of(each).tolist())
        )
        if tied:
            self.ties[at] = None
        return values[winner]

    def _array(self, arrays: Sequence[NDArray[Any]], at: Hashable) -> NDArray[Any]:
        first = arrays[0]
        if first.dtype.kind in "fc":
            stacked = np.stack(arrays).astype(np.result_type(first, np.float64))
            with np.errstate(invalid="ignore"):  # an entry that is NaN in all stays NaN
                means = np.nansum(stacked, axis=0) / (~np.isnan(stacked)).sum(axis=0)
            return np.where((stacked == first).all(axis=0), first, means).astype(first.dtype)
        merged = first.astype(np.result_type(*arrays))
        for index in np.ndindex(first.shape):
            merged[index] = self.merged(
                [each[index] for each in arrays], index[0] if at is None and index else at
            )
        return merged

    def _shaped(self, values: Sequence[Any], at: Hashable) -> Any:
        first = values[0]
        if containers.is_sparse(first):
            return (sum(values[1:], first) / len(values)).asformat(first.format)
        if containers.is_tensor(first) and first.is_floating_point():
            return sum(values[1:], first) / len(values)  # which keeps the gradients
        if containers.is_tensor(first):
            return first.new_tensor(self._array(list(map(containers.to_numpy, values)), at))
        if isinstance(first, np.ndarray):
            return self._array(values, at)
        if containers.is_pandas(first):
            values = [v if v.index.equals(first.index) else v.reindex(first.index) for v in values]
        tables = ([column for _, column in containers.columns(each)] for each in values)
        merged = (self._array(columns, at) for columns in zip(*tables, strict=True))
        if frames.is_frame(first):
            return frames.with_columns(first, lambda _: next(merged))
        if first.ndim == 1:
            return _series(next(merged), values)
        made = first.copy()
        for index, column in enumerate(merged):
            made.isetitem(index, _series(column, [each.iloc[:, index] for each in values]))
        return made


def _series(entries: NDArray[Any], originals: Sequence[Any]) -> Any:
    """In the originals' own type, such as a category, where they share one."""
    first = originals[0]
    made = type(first)(entries, first.index, name=first.name)
    return made.astype(first.dtype) if all(each.dtype == first.dtype for each in originals) else made
