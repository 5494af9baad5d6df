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


def sample_by_content(items: Sequence[T], size: int, digest: Callable[[T], bytes], seed: str) -> list[T]:
    """In their own order. Which are taken does not depend on it, and a larger sample holds a smaller one."""
    draws = [content_hash(seed, digest(item).hex()) for item in items]
    return [items[index] for index in sorted(canonical_order(draws)[:size])]
