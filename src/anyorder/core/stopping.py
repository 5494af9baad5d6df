"""Stopping rules: whether the results so far are enough."""

import heapq
from collections.abc import Collection, Iterable


def lead(scores: Iterable[float], *, absent: float = 0.0) -> float:
    """Of the highest score over the next. `absent` is the score of an item that is not listed."""
    first, second = heapq.nlargest(2, [*scores, absent, absent])
    return first - second


def lead_of_two(vote_counts: Iterable[float]) -> bool:
    return lead(vote_counts) >= 2


def vote_is_settled(vote_counts: Collection[float], votes_left: int) -> bool:
    """By a lead of two, or by one that cannot be caught."""
    return lead_of_two(vote_counts) or lead(vote_counts) > votes_left
