"""The methods whose orders are known before any read: one order, all cyclic shifts, or all orders."""

import itertools
from collections.abc import Callable, Sequence

from anyorder.choices.methods.outcome import Outcome, by_option
from anyorder.choices.methods.run import ReadPlan, Run
from anyorder.orders import Order


def _single(run: Run, order: Callable[[Outcome], Order]) -> ReadPlan[None]:
    wanted = [(outcome, [order(outcome)]) for outcome in run.outcomes]
    yield from run.read(wanted, layout="text_first")
    for outcome, [shown] in wanted:
        outcome.probabilities = by_option(outcome.row, shown, outcome.listings[shown])


def _averaged(run: Run, orders: Callable[[Outcome], Sequence[Order]]) -> ReadPlan[None]:
    averages = yield from run.read_averaged([(outcome, orders(outcome)) for outcome in run.outcomes])
    for outcome, average in zip(run.outcomes, averages, strict=True):
        outcome.probabilities = average


def raw(run: Run) -> ReadPlan[None]:
    return _single(run, lambda outcome: outcome.row.given)


def sorted_(run: Run) -> ReadPlan[None]:
    return _single(run, run.canonical_order)


def cyclic(run: Run) -> ReadPlan[None]:
    return _averaged(run, lambda outcome: outcome.row.rotations(outcome.row.given))


def up_and_down(run: Run) -> ReadPlan[None]:
    return _averaged(run, lambda outcome: [start := run.canonical_order(outcome), start[::-1]])


def permutations(run: Run) -> ReadPlan[None]:
    def every_order(outcome: Outcome) -> list[Order]:
        row = outcome.row
        return list(map(row.arranged, itertools.permutations(row.movable(run.canonical_order(outcome)))))

    return _averaged(run, every_order)
