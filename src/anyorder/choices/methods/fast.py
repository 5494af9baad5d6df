"""`fast`: balanced pairs of orders, until one option is clearly ahead."""

import itertools
from collections.abc import Sequence

from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.outcome import Outcome, pick
from anyorder.choices.methods.run import ReadPlan, Run, shown
from anyorder.choices.readers.base import Read, is_answer
from anyorder.core import schedules
from anyorder.core.solve import Vote, solve
from anyorder.orders import Order

MARGIN = 2.0  # the lead in log-probability that is clear after one pair; after k pairs, a k-th of it
MOST_PAIRS = 5


def schedule_of(row: CanonicalRow, listing: Order, *, swap: bool = False) -> list[Order]:
    start = row.movable(listing)
    if swap:  # every order is read with its reverse, so reversing alone would be the same start
        start = start[1::-1] + start[2:]
    pairs = itertools.islice(schedules.balanced_pairs(start), MOST_PAIRS)
    return [row.arranged(order, listing) for pair in pairs for order in pair]


def _is_clear(outcome: Outcome, pairs_read: int) -> bool:
    row, leader = outcome.row, int(outcome.probabilities.argmax())
    positions = {order.index(leader) for order in outcome.listings if leader in order}
    # Reversing leaves the middle option where it is, so its lead may be its position's.
    if leader not in row.fixed and len(positions) == 1:
        return False
    if outcome.is_voted:
        picks = (pick(row, order, read) for order, read in outcome.listings.items())
        return Vote([None if option is None else row.texts[option] for option in picks]).is_decided
    if sum(map(is_answer, outcome.listings.values())) < 2:  # one read cancels no position bias
        return False
    return outcome.lead > MARGIN / pairs_read


def _solve(run: Run, outcome: Outcome, schedule: Sequence[Order]) -> ReadPlan[None]:
    def average(reads: Sequence[Read]) -> None:
        orders = schedule[: len(reads)]
        outcome.add(orders, reads)
        outcome.probabilities = run.average(outcome, orders, run.corrected(outcome, orders))

    def is_enough(reads: Sequence[Read]) -> bool:
        average(reads)
        return _is_clear(outcome, len(reads) // 2)

    reads = yield from solve(shown(outcome), schedule, is_enough)
    if len(reads) == len(schedule):  # `is_enough` has not seen the last pair
        average(reads)


def fast(run: Run) -> ReadPlan[None]:
    wanted = [(o, schedule_of(o.row, run.canonical_order(o), swap=run.reverse)) for o in run.outcomes]
    yield from run.read_ahead(wanted)
    yield from run.find_prior([(outcome, schedule[:2]) for outcome, schedule in wanted])
    yield from run.row_by_row([_solve(run, outcome, schedule) for outcome, schedule in wanted])
