import random
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from anyorder import orders


@given(st.permutations(range(6)))
def test_inverting_puts_everything_back(order):
    order = tuple(order)
    assert orders.apply(orders.invert(order), orders.apply(order, "abcdef")) == tuple("abcdef")


def test_a_shift_shows_element_i_plus_s_at_place_i():
    assert orders.rotations((0, 1, 2)) == [(0, 1, 2), (1, 2, 0), (2, 0, 1)]


def test_moved_orders_are_uniform_and_never_the_identity():
    generator = random.Random(0)
    counts = Counter(orders.sample_moved(3, generator) for _ in range(5000))
    assert (0, 1, 2) not in counts
    assert len(counts) == 5
    assert all(900 < count < 1100 for count in counts.values())
