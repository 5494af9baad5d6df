"""The vote on which tools to call. The proxy runs it, and `anyorder tools` measures it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from anyorder.core.aggregators import count_votes, leaders
from anyorder.core.canonical import break_tie
from anyorder.core.scheduler import Plan, Request
from anyorder.core.stopping import lead, vote_is_settled
from anyorder.orders import Order

Row = TypeVar("Row")
Reply = TypeVar("Reply")
Called = tuple[str, ...]  # the names of the tools, sorted, each once. Empty for a reply in words.


def called(names: Iterable[str]) -> Called:
    return tuple(sorted(set(names)))


def tie_salt(names: Iterable[str], query: str) -> str:
    """An agent's tools seldom change, so alone they would hand every tie to the same one."""
    return "\n".join([*sorted(names), "".join(query.split())])


def most_voted(counts: Mapping[Called, int], salt: str) -> Called:
    return break_tie(leaders(counts), " ".join, salt)


@dataclass(frozen=True)
class ToolVote(Generic[Reply]):
    replies: list[Reply]  # in the schedule's order
    winner: Reply | None  # None if every reply failed
    votes: int  # for the winner
    failed: int
    tied: bool


def vote_on_tools(
    row: Row,
    schedule: Sequence[Order],
    vote_of: Callable[[Reply], Called | None],
    salt: str,
    give_up: Callable[[list[Reply]], bool] = lambda replies: False,
) -> Plan[Row, Reply, ToolVote[Reply]]:
    """The first order is asked alone, and each later round asks the fewest that could settle the vote.

    The winner is the earliest reply that calls the tools with the most votes.
    """
    replies: list[Reply] = []
    step = 1
    while True:
        [arrived] = yield [Request(row, schedule[len(replies) : len(replies) + step])]
        replies += arrived
        counts, left = count_votes(map(vote_of, replies)), len(schedule) - len(replies)
        if vote_is_settled(counts.values(), left) or not left or give_up(replies):
            break
        step = 2 - int(lead(counts.values()))
    if not counts:
        return ToolVote(replies, None, 0, len(replies), False)
    chosen = most_voted(counts, salt)
    winner = next(reply for reply in replies if vote_of(reply) == chosen)
    return ToolVote(replies, winner, counts[chosen], len(replies) - counts.total(), len(leaders(counts)) > 1)
