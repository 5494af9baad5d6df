"""Aggregators: how the results of several orders combine. None depends on the order of those results."""

import math
from collections.abc import Sequence

import numpy as np

from anyorder.orders import Order
from anyorder.stats import Floats

FLOOR = 1e-12


def by_item(orders: Sequence[Order], by_position: Floats, n: int) -> Floats:
    """One line of values for each order, mapped back from positions to the `n` items.

    An item that an order left out gets zero.
    """
    mapped = np.zeros((len(orders), n))
    mapped[np.arange(len(orders))[:, None], orders] = by_position
    return mapped


def normalise(weights: Floats) -> Floats:
    return weights / math.fsum(weights.tolist())


def floored(probabilities: Floats) -> Floats:
    return np.maximum(probabilities, FLOOR)


def mean(lines: Floats) -> Floats:
    """The mean by item, rounded alike in any order of the lines, so that true ties stay exact."""
    return np.asarray(np.sort(lines, axis=0).sum(axis=0) / len(lines))


def arithmetic_mean(lines: Floats) -> Floats:
    """Of probabilities, normalised."""
    return normalise(mean(lines))


def geometric_mean(lines: Floats) -> Floats:
    """Of probabilities, normalised, with zeros floored."""
    logs = mean(np.log(floored(lines)))
    return normalise(np.exp(logs - logs.max()))


def smoothed_shares(counts: Floats) -> Floats:
    """Shares of the votes, after one more vote is spread over all items: a few votes are no certainty."""
    return normalise(counts + 1 / len(counts))


def levelled(probabilities: Floats) -> Floats:
    """Values that differ by no more than the rounding of a division are made equal."""
    close = np.isclose(probabilities[:, None], probabilities, rtol=1e-12, atol=0)
    return np.asarray((close * probabilities).max(axis=1))


def ranked(order: Order, scores: Floats) -> Order:
    """Highest score first. Ties keep their order."""
    values = scores.tolist()
    return tuple(sorted(order, key=lambda item: -values[item]))
