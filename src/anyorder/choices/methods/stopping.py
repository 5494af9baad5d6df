"""A stopping rule: make a method's reads one at a time, until the lead times their number passes a margin.

The rule makes the first reads of the full method and no others. So it never costs more, it is as order-proof
as the method, and what it would answer at any margin can be told from one full run.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from anyorder.choices.methods.outcome import Outcome
from anyorder.choices.methods.run import ReadPlan, Run
from anyorder.choices.readers.base import is_answer

Steps = Callable[[Run], ReadPlan[None]]
MOST_READS = 10  # a row that is not clear by then is left to the method, which asks for many at once


def _evidence(run: Run, outcome: Outcome) -> float:
    """Averages the reads so far into the outcome, and returns what the margin is compared with."""
    orders = list(outcome.listings)
    outcome.probabilities = run.average(outcome, orders, run.corrected(outcome, orders))
    answered = sum(map(is_answer, outcome.listings.values()))
    return outcome.lead * answered if answered else 0.0


def _one_row(run: Run, steps: Steps, margin: float) -> ReadPlan[None]:
    [outcome], plan = run.outcomes, steps(run)
    results: Any = None
    while True:
        try:
            requests = plan.send(results)
        except StopIteration:
            return
        for order in (order for request in requests for order in request.orders):
            is_pointwise = len(order) == 1
            if not is_pointwise and order not in outcome.listings and len(outcome.listings) < MOST_READS:
                yield from run.read([(outcome, [order])])
                if _evidence(run, outcome) > margin:
                    return
        results = yield requests  # the scheduler has those that were just read


def cut_short(run: Run, steps: Steps, margin: float) -> ReadPlan[None]:
    run.prior = run.settings.frozen_prior
    alone = [copy.copy(run) for _ in run.outcomes]
    for each, outcome in zip(alone, run.outcomes, strict=True):
        each.outcomes, each.settings = [outcome], run.settings.changed(reads_per_pass=0)
    yield from run.row_by_row([_one_row(each, steps, margin) for each in alone])


def early_ends(run: Run, full: Outcome) -> Iterator[tuple[float, Outcome]]:
    """Where in a full run a rule could end, with the evidence there. It takes the first past its margin."""
    listings, highest = list(full.listings.items()), 0.0
    for count in range(1, min(len(listings), MOST_READS) + 1):
        early = replace(full, listings=dict(listings[:count]), top=None, tied=(), votes=None, trajectory=[])
        if (evidence := _evidence(run, early)) > highest:
            highest = evidence
            early.finish(run.settings.temperature)
            yield evidence, early
