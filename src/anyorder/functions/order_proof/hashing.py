"""Each element's place in the canonical order, from a hash of its content that the whole set salts.

A sort would hand a function's liking for a position to a spelling, a label or an id. So would a plain hash,
to whichever element recurs. Users rely on this order, so it must never change.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyorder.equivariance.values import containers
from anyorder.equivariance.values.encoding import encoded, encoded_elements

Column = NDArray[Any]  # one value for each element


def _digests(contents: Iterable[bytes], salt: bytes = b"") -> Column:
    return np.array([hashlib.sha256(salt + each).digest() for each in contents], dtype="S32")


def _salt(columns: Iterable[Column]) -> bytes:
    return hashlib.sha256(b"".join(np.sort(column).tobytes() for column in columns)).digest()


def _runs(columns: Sequence[Column]) -> Column:
    """Numbers the runs of equal rows, from 0."""
    starts = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.concatenate([[0], np.cumsum(starts)])


def _columns(inputs: Sequence[tuple[Any, int]]) -> tuple[Column, list[Column], list[Column]]:
    """The elements' contents, their names, and their numbers in a table."""
    parts = [encoded_elements(value, axis) for value, axis in inputs]
    contents = _digests(map(b"".join, zip(*parts, strict=True)))
    names, row_numbers = [], []
    for value, axis in inputs:
        # A table's row numbers may come from the given order, so they only break ties.
        if containers.is_pandas(value) and value.axes[axis].dtype.kind in "iu":
            row_numbers.append(value.axes[axis].to_numpy())
        elif (ids := containers.ids(value, axis)) is not None:
            names.append(_digests(map(encoded, ids)))
    return contents, names, row_numbers


def set_digest(inputs: Sequence[tuple[Any, int]]) -> bytes:
    """The same for any order of the elements, which `inputs` hold, each along its axis."""
    contents, names, _ = _columns(inputs)
    return _salt([_digests(map(b"".join, zip(contents, *names, strict=True)))])


def hashed_places(
    inputs: Sequence[tuple[Any, int]], classes: Sequence[Column]
) -> tuple[Column, list[Column]]:
    """A number to sort each element by, and the columns that tell two elements apart.

    `inputs` hold the elements, each along its axis. Elements that differ in `classes` are not identical.
    """
    contents, names, row_numbers = _columns(inputs)
    salt = _salt([contents, *names])
    alike = [contents, *classes]
    apart = [*alike, *(_digests(column, salt) for column in names), *row_numbers]
    by_content = np.lexsort(apart[::-1])
    # Each copy of an element gets a draw, so copies do not stand together. They take theirs lowest first.
    draws = np.frombuffer(hashlib.shake_256(salt).digest(8 * len(contents)), dtype=">u8")
    element = _runs([column[by_content] for column in alike])
    places = np.empty(len(contents), dtype=np.uint64)
    places[by_content] = draws[np.lexsort([draws, element])]
    return places, apart
