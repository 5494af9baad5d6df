"""`solve` and its scheduler on their own, with users that have nothing to do with questions."""

import asyncio
import itertools
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest

from anyorder import orders
from anyorder.core import aggregators, canonical, schedules
from anyorder.core.scheduler import Scheduler
from anyorder.core.solve import Vote, solve


@dataclass(frozen=True)
class Parcel:
    name: str
    weight: int


def heaviest(parcels):
    """A plan: a vote over balanced orders, from the canonical one."""
    items = orders.apply(canonical.canonical_order([parcel.name for parcel in parcels]), parcels)
    schedule = schedules.balanced_orders(len(items), 10)

    def vote(positions):
        return Vote([items[order[at]] for order, at in zip(schedule, positions, strict=False)])

    final = vote((yield from solve(items, schedule, lambda positions: vote(positions).is_decided)))
    return final.ballots[final.winner("salt")], len(final.ballots)


def biased_pick(items, order):
    """Whatever comes first seems three units heavier."""
    return int(np.argmax([items[old].weight + 3 * (at == 0) for at, old in enumerate(order)]))


PARCELS = [Parcel("a", 7), Parcel("b", 1), Parcel("c", 9), Parcel("d", 8), Parcel("e", 2)]


def test_votes_over_plain_objects_under_asyncio_ignore_the_order_and_share_their_calls():
    batches = []

    async def pick(items, order):
        await asyncio.sleep(0)
        return biased_pick(items, order)

    async def execute(batch):
        batches.append(batch)
        return await asyncio.gather(*itertools.starmap(pick, batch))

    listings = list(itertools.permutations(PARCELS))
    assert len({listing[biased_pick(listing, range(5))] for listing in listings}) == 3
    [(winner, calls)] = set(asyncio.run(Scheduler().arun([heaviest(each) for each in listings], execute)))
    assert winner == Parcel("c", 9)
    assert [len(batch) for batch in batches] == [2] * (calls // 2)


def test_both_drivers_merge_rows_into_one_batch_a_round_and_drop_those_that_are_done():
    rows, sizes = [PARCELS, PARCELS[:2]], []

    def execute(batch):
        sizes.append(len(batch))
        return list(itertools.starmap(biased_pick, batch))

    async def aexecute(batch):
        return execute(batch)

    scheduler = Scheduler()
    plain = scheduler.run([heaviest(row) for row in rows], execute)
    assert (plain, sizes) == ([(PARCELS[2], 4), (PARCELS[0], 2)], [4, 2])
    assert scheduler.run([heaviest(row) for row in rows], None) == plain  # nothing is run again
    assert asyncio.run(Scheduler().arun([heaviest(row) for row in rows], aexecute)) == plain


def test_too_few_results_are_an_error():
    with pytest.raises(ValueError, match="shorter"):
        Scheduler().run([heaviest(PARCELS)], lambda batch: [0])


@pytest.mark.parametrize("n", [3, 4, 5, 9, 16, 77])
def test_all_balanced_orders_put_each_item_twice_at_each_position(n):
    every = schedules.balanced_orders(n, 10**6)
    assert (every[0], len(set(every))) == (orders.identity(n), 2 * n)
    assert set(Counter(pair for order in every for pair in enumerate(order)).values()) == {2}


def test_the_first_balanced_orders_lie_far_apart():
    assert [order[0] for order in schedules.balanced_orders(16, 8)] == [0, 15, 8, 7, 4, 3, 12, 11]
    assert [schedules.balanced_orders(n, 4) for n in (0, 1, 2)] == [[()], [(0,)], [(0, 1), (1, 0)]]


def test_a_failure_casts_no_vote_and_a_tie_has_two_leaders():
    vote = Vote(["x", None, "y", None, None])
    assert (vote.votes, vote.failed, vote.leaders, Vote([None]).winner("")) == (1, 3, [0, 2], None)
    assert aggregators.smoothed_shares(np.array([2, 1, 1, 0])).tolist() == [0.45, 0.25, 0.25, 0.05]


def test_a_tie_goes_by_neither_order_nor_alphabet():
    winners = [canonical.break_tie("ab", str, str(row)) for row in range(400)]
    assert winners == [canonical.break_tie("ba", str, str(row)) for row in range(400)]
    assert 160 < winners.count("a") < 240


@pytest.mark.parametrize(
    ("ballots", "stop"), [("", False), ("a", False), ("aa", True), ("aba", False), ("abbb", True)]
)
def test_a_lead_of_two_decides_a_vote(ballots, stop):
    assert Vote(list(ballots)).is_decided == stop
