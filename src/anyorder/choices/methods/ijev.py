"""IJev: average the cyclic shifts of an order, sort the options by that average, and repeat."""

import numpy as np

from anyorder.choices.methods.run import ReadPlan, Run, lines
from anyorder.core import aggregators
from anyorder.orders import Order
from anyorder.stats import Floats

FLAT_LOG_ODDS = 0.2  # five points of probability around one half


def _starts(run: Run) -> ReadPlan[list[Order]]:
    """For each row, an order that ignores the input's."""
    starts = [run.canonical_order(outcome) for outcome in run.outcomes]
    if run.settings.start == "text" or run.reverse:
        return starts
    alone = [
        (outcome, outcome.row, [(int(outcome.row.first_with_text[k]),) for k in start])
        for outcome, start in zip(run.outcomes, starts, strict=True)
    ]
    flat = 0
    for index, yes_or_no in enumerate((yield from run.read_preliminary(alone, "text_first"))):
        logs = np.log(aggregators.floored(lines(yes_or_no)))
        log_odds = logs[:, 0] - logs[:, 1]
        flat += np.ptp(log_odds) < FLAT_LOG_ODDS
        row = run.outcomes[index].row
        scores = aggregators.by_item([starts[index]], log_odds[None], row.n)[0]
        starts[index] = row.keeping_fixed(aggregators.ranked(starts[index], scores))
    if 2 * flat >= len(starts):
        run.notes.append(
            "The pointwise scores are nearly flat for at least half of the rows, so that start carries no "
            "information. The text start costs less."
        )
    return starts


def ijev(run: Run) -> ReadPlan[None]:
    current = yield from _starts(run)
    known: list[dict[Order, Floats]] = [{} for _ in current]
    for _ in range(run.settings.rounds):
        new = [index for index, order in enumerate(current) if order not in known[index]]
        averages = yield from run.read_averaged(
            [(run.outcomes[i], run.outcomes[i].row.rotations(current[i])) for i in new]
        )
        for index, average in zip(new, averages, strict=True):
            known[index][current[index]] = average
        for index, (outcome, order) in enumerate(zip(run.outcomes, current, strict=True)):
            outcome.trajectory.append((order, known[index][order]))
            current[index] = outcome.row.keeping_fixed(aggregators.ranked(order, known[index][order]))
    for outcome in run.outcomes:
        # A round in which every read failed is all zeros.
        if answered := [average for _, average in outcome.trajectory if average.any()]:
            outcome.probabilities = aggregators.mean(np.array(answered))
