"""Orders aimed at where functions go wrong: ties, near ties, and odd elements at either end."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder.equivariance.sets import ElementSet, swap
from anyorder.equivariance.values import containers, frames
from anyorder.equivariance.values.containers import Ints

_COLUMNS = 8  # of one table
Key = NDArray[np.float64]


def _codes(values: Iterable[Any]) -> Key:
    """Equal where the values are, and far apart elsewhere."""
    seen: dict[str, int] = {}
    return np.array([seen.setdefault(repr(value), len(seen)) for value in values], dtype=np.float64)


def _is_number(value: Any) -> bool:
    return isinstance(value, float | np.floating | np.integer) or (
        isinstance(value, int) and abs(value) < 2**1000
    )


def numeric_keys(values: Any) -> Iterator[Key]:
    """One number for each element: from each column, and from whole rows."""
    if containers.is_sparse(values):
        yield from numeric_keys(
            np.asarray(abs(values).sum(axis=1)).ravel() if values.ndim > 1 else values.toarray()
        )
    elif containers.is_pandas(values) and values.ndim == 2:
        for column in range(min(_COLUMNS, values.shape[1])):
            yield from numeric_keys(values.iloc[:, column])
    elif frames.is_frame(values):
        for _, entries in frames.columns(values)[:_COLUMNS]:
            yield from itertools.islice(numeric_keys(entries), 1)
    elif containers.is_shaped(values):
        array = containers.to_numpy(values).reshape(len(values), -1)
        if array.dtype.kind not in "fiub":
            yield from numeric_keys(array[:, 0].tolist() if array.shape[1] == 1 else array.tolist())
            return
        yield from array[:, :_COLUMNS].T.astype(np.float64)
        if array.shape[1] > 1:
            yield array @ np.sqrt(np.arange(2.0, array.shape[1] + 2))
    elif all(map(_is_number, values)):
        yield np.array(list(values), dtype=np.float64)
    elif all(isinstance(value, dict | list | tuple) for value in values):
        rows = [list(value.values()) if isinstance(value, dict) else value for value in values]
        for cells in itertools.islice(zip(*rows, strict=False), _COLUMNS):
            yield from itertools.islice(numeric_keys(cells), 1)
    else:
        yield _codes(values)


def _neighbours(elements: ElementSet, key: Key) -> tuple[Ints, Key]:
    """The movable elements by group and key, and the gap from each to the next."""
    groups = elements.group_of
    ranked = np.argsort(key, kind="stable")
    if len(elements.groups) > 1 or len(elements.groups[0]) < elements.n:
        ranked = ranked[np.argsort(groups[ranked], kind="stable")][int((groups < 0).sum()) :]
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.diff(key[ranked]), nan=0.0)
    gaps[np.diff(groups[ranked]) != 0] = np.inf
    return ranked, gaps


def tie_swaps(elements: ElementSet, key: Key, most: int, generator: np.random.Generator) -> Iterator[Ints]:
    """Every run of ties reversed at once, then single swaps from the closest pair on."""
    ranked, gaps = _neighbours(elements, key)
    if not gaps.all():
        runs = np.concatenate([[0], np.cumsum(gaps != 0)])
        order = np.arange(elements.n)
        order[ranked] = ranked[np.lexsort((-np.arange(len(ranked)), runs))]
        yield order
    tied, most = np.flatnonzero(gaps == 0), min(most, len(gaps))
    if len(tied) > most:
        closest = generator.choice(tied, most, replace=False)
    else:
        closest = np.argpartition(gaps, most - 1)[:most]
        closest = closest[np.argsort(gaps[closest])]
    for pair in closest[np.isfinite(gaps[closest])]:
        yield swap(elements.n, ranked[pair], ranked[pair + 1])


def odd_elements(keys: Iterable[Key]) -> Iterator[int]:
    """Those that are NaN, largest or smallest by some key."""
    for key in keys:
        missing = np.isnan(key)
        yield from np.flatnonzero(missing)[:2].tolist()
        if not missing.all():
            yield from (int(np.nanargmax(key)), int(np.nanargmin(key)))


def to_the_ends(elements: ElementSet, element: int) -> Iterator[Ints]:
    """The element at the front of its group, and at the back, with the others closing up."""
    if elements.group_of[element] < 0:
        return
    group = elements.groups[elements.group_of[element]]
    rest = group[group != element]
    for end, moved in ((group[0], [[element], rest]), (group[-1], [rest, [element]])):
        if end != element:
            order = np.arange(elements.n)
            order[group] = np.concatenate(moved)
            yield order
