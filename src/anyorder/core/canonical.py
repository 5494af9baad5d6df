"""Orders and picks that depend on the items' content alone, never on how the input listed them."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from anyorder.orders import Order

T = TypeVar("T")


def canonical_order(keys: Sequence[Any]) -> Order:
    """The order that sorts items by their keys. Items with equal keys keep their order."""
    return tuple(sorted(range(len(keys)), key=keys.__getitem__))


def content_hash(*parts: str) -> bytes:
    """The same in every process, unlike `hash`."""
    return hashlib.sha256(json.dumps(parts).encode()).digest()


def break_tie(tied: Iterable[T], content: Callable[[T], str], context: str = "") -> T:
    """One of the tied items, whatever their order and wherever they stand in the alphabet.

    `context` should differ from row to row, so that one item does not win the tie in every row.
    """
    return min(tied, key=lambda item: content_hash(context, content(item)))


def lowest_draws(items: Sequence[T], size: int, draw: Callable[[T], Any]) -> list[T]:
    """A sample, in the items' own order. A larger one holds a smaller one."""
    return [items[index] for index in sorted(canonical_order(list(map(draw, items)))[:size])]
