"""Orders as values. An order `p` means: new position `i` holds old element `p[i]`."""

import random
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")
Order = tuple[int, ...]


def identity(n: int) -> Order:
    return tuple(range(n))


def apply(order: Order, items: Sequence[T]) -> tuple[T, ...]:
    """`items` in the new order. With an order as `items`, this composes the two."""
    return tuple([items[old] for old in order])


def invert(order: Order) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def rotate(order: Order, shift: int) -> Order:
    """Position `i` gets what stood at position `(i + shift) % n`."""
    shift %= len(order) or 1
    return order[shift:] + order[:shift]


def rotations(order: Order) -> list[Order]:
    """Every shift of `order`, itself first."""
    return [rotate(order, shift) for shift in range(len(order) or 1)]


def common_length(a: Sequence[T], b: Sequence[T]) -> int:
    """For how many positions two sequences agree from the start."""
    for index, (x, y) in enumerate(zip(a, b, strict=False)):
        if x != y:
            return index
    return min(len(a), len(b))


def row_random(seed: int, row_id: str) -> random.Random:
    """A row's own generator, so that what it draws does not depend on the rows around it."""
    return random.Random(f"{seed}:{row_id}")


def sample_moved(n: int, generator: random.Random) -> Order:
    """A uniform draw from the orders of `n` elements, the identity excepted."""
    if n < 2:
        raise ValueError("fewer than two elements have no order but the identity")
    order = list(range(n))
    while order == sorted(order):
        generator.shuffle(order)
    return tuple(order)
