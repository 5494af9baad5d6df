"""For one case: ask in some orders, and stop when that is enough. Then a vote combines the answers."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from anyorder.core.canonical import break_tie
from anyorder.core.scheduler import Plan, Request
from anyorder.orders import Order

Row = TypeVar("Row")
Reply = TypeVar("Reply")


def solve(
    row: Row,
    schedule: Sequence[Order],
    is_enough: Callable[[Sequence[Reply]], bool],
    *,
    first: int = 2,
    step: int = 2,
) -> Plan[Row, Reply, list[Reply]]:
    """The replies, in the schedule's order. The `first` orders are asked at once, then `step` by `step`.

    A balanced schedule pairs each order with its reverse, so any two elements have met both ways at a stop.
    """
    replies: list[Reply] = []
    end = first
    while True:
        [arrived] = yield [Request(row, schedule[len(replies) : end])]
        replies += arrived
        if end >= len(schedule) or is_enough(replies):
            return replies
        end += step - end % step


def lead(scores: Iterable[float], *, absent: float = 0.0) -> float:
    """Of the highest score over the next. `absent` is the score of an item that is not listed."""
    second, first = sorted([*scores, absent, absent])[-2:]
    return first - second


@dataclass(frozen=True)
class Vote:
    """One ballot for each reply. None is a failure, which casts no vote."""

    ballots: Sequence[Hashable | None]

    @property
    def counts(self) -> Counter[Hashable]:
        return Counter([ballot for ballot in self.ballots if ballot is not None])

    @property
    def failed(self) -> int:
        return len(self.ballots) - self.counts.total()

    @property
    def is_decided(self) -> bool:
        """The one rule to stop a vote: a lead of two."""
        return lead(self.counts.values()) >= 2

    @property
    def leaders(self) -> list[int]:
        """For each ballot with the most votes, the first reply that cast it. More than one is a tie."""
        most = max(self.counts.values(), default=0)
        return [self.ballots.index(ballot) for ballot, count in self.counts.items() if count == most]

    @property
    def votes(self) -> int:
        """For the winner."""
        return max(self.counts.values(), default=0)

    def winner(self, salt: str) -> int | None:
        """The reply to return. A hash of the ballots and `salt` breaks a tie, and favours no position."""
        leaders = self.leaders
        return break_tie(leaders, lambda index: repr(self.ballots[index]), salt) if leaders else None
