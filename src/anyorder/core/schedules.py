"""Schedules: which orders to run. Each begins with its start, and gives no order twice."""

import itertools
from collections.abc import Iterator
from functools import lru_cache

from anyorder import orders
from anyorder.orders import Order


@lru_cache(maxsize=64)
def _spread_shifts(n: int) -> tuple[int, ...]:
    """Each shift as far from the earlier ones as can be: 0, 1/2, 1/4, 3/4, 1/8, 5/8, ... of `n`."""
    bits = n.bit_length()
    mirrored = (int(f"{count:0{bits}b}"[::-1], 2) for count in range(2**bits))
    return tuple(dict.fromkeys(n * each // 2**bits for each in mirrored))


def balanced_pairs(start: Order) -> Iterator[tuple[Order, Order]]:
    """Cyclic shifts spread as far apart as can be, each with its reverse.

    Within a pair, any two items meet in both orders. Across pairs, each item visits each region.
    A single item is its own reverse.
    """
    seen: set[Order] = set()
    for shift in _spread_shifts(len(start)):
        shifted = orders.rotate(start, shift)
        if shifted not in seen:
            seen.update((shifted, shifted[::-1]))
            yield shifted, shifted[::-1]


def balanced_orders(n: int, count: int) -> list[Order]:
    """The first `count` orders of `balanced_pairs`, from the identity. There are at most 2n of them."""
    pairs = balanced_pairs(orders.identity(n))
    return list(itertools.islice((order for pair in pairs for order in dict.fromkeys(pair)), count))
