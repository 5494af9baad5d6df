"""`fast`: balanced pairs of orders, until one option is clearly ahead."""

import itertools

import numpy as np

from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.outcome import Outcome
from anyorder.choices.methods.run import ReadPlan, Run
from anyorder.choices.readers.base import is_answer
from anyorder.core import aggregators, schedules, stopping
from anyorder.orders import Order
from anyorder.stats import Floats

MARGIN = 2.0  # the lead in log-probability that is clear after one pair; after k pairs, a k-th of it
MOST_PAIRS = 5


def _pairs(row: CanonicalRow, listing: Order, *, swap: bool) -> list[list[Order]]:
    start = row.movable(listing)
    if swap:  # every order is read with its reverse, so reversing alone would be the same start
        start = start[1::-1] + start[2:]
    pairs = itertools.islice(schedules.balanced_pairs(start), MOST_PAIRS)
    return [[row.arranged(order, listing) for order in pair] for pair in pairs]


def _is_clear(outcome: Outcome, pairs_read: int) -> bool:
    row, leader = outcome.row, int(outcome.probabilities.argmax())
    positions = {order.index(leader) for order in outcome.listings if leader in order}
    # Reversing leaves the middle option where it is, so its lead may be its position's.
    if leader not in row.fixed and len(positions) == 1:
        return False
    if outcome.is_voted:
        return stopping.lead_of_two(row.by_text(outcome.count_votes()).tolist())
    if sum(map(is_answer, outcome.listings.values())) < 2:  # one read cancels no position bias
        return False
    one_of_each_text = outcome.probabilities[np.unique(row.twins)] if row.has_twins else outcome.probabilities
    return stopping.clear_margin(np.log(aggregators.floored(one_of_each_text)).tolist(), MARGIN, pairs_read)


def fast(run: Run) -> ReadPlan[None]:
    pairs = [_pairs(outcome.row, run.canonical_order(outcome), swap=run.reverse) for outcome in run.outcomes]
    yield from run.read_ahead(
        [(o, list(itertools.chain(*each))) for o, each in zip(run.outcomes, pairs, strict=True)]
    )
    reads: list[list[Floats]] = [[] for _ in pairs]
    unsure = list(range(len(pairs)))
    for step in range(1, MOST_PAIRS + 1):
        arrived = yield from run.read_corrected([(run.outcomes[i], pairs[i][step - 1]) for i in unsure])
        for index, by_position in zip(unsure, arrived, strict=True):
            reads[index].append(by_position)
            outcome, orders = run.outcomes[index], list(itertools.chain(*pairs[index][:step]))
            outcome.probabilities = run.average(outcome, orders, np.concatenate(reads[index]))
        unsure = [i for i in unsure if step < len(pairs[i]) and not _is_clear(run.outcomes[i], step)]
