"""PriDe: estimate the position bias on a few rows, and divide it out of one read of each other row."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.run import VOTES_UNCORRECTED, ReadPlan, Run
from anyorder.choices.methods.settings import Settings
from anyorder.core import aggregators
from anyorder.core.canonical import canonical_order
from anyorder.orders import row_random
from anyorder.stats import Floats

ROTATED_SHARE = 0.05


def _shape(row: CanonicalRow) -> tuple[int, ...]:
    return (row.n, *row.fixed.values())


def _position_bias(row: CanonicalRow, by_position: Floats) -> Floats:
    """Over all cyclic shifts every option visits every position, so what is left at one is its bias."""
    bias = aggregators.geometric_mean(by_position)
    if not row.fixed:
        return bias
    # A fixed option's position cannot be told from its text, so it gets no correction.
    bias[list(row.fixed.values())] = np.exp(np.log(bias[list(row.anchors.movable)]).mean())
    return aggregators.normalise(bias)


def rotated_rows(rows: Sequence[CanonicalRow], settings: Settings) -> list[int]:
    """Of the rows alike in length and fixed positions, a seeded 5% are rotated, and at least one."""
    groups = defaultdict(list)
    for index in canonical_order([row_random(settings.seed, row.decision.id).random() for row in rows]):
        groups[_shape(rows[index])].append(index)
    return [index for group in groups.values() for index in group[: math.ceil(ROTATED_SHARE * len(group))]]


def pride(run: Run) -> ReadPlan[None]:
    rows = [outcome.row for outcome in run.outcomes]
    rotated = set(range(run.prior_rows) or rotated_rows(rows, run.settings))
    wanted = [
        (outcome, outcome.row.rotations(outcome.row.given) if index in rotated else [outcome.row.given])
        for index, outcome in enumerate(run.outcomes)
    ]
    reads = yield from run.read(wanted, layout="text_first")
    estimates = defaultdict(list)
    for (outcome, orders), by_position in zip(wanted, reads, strict=True):
        if len(orders) > 1 and outcome.has_only_probabilities:
            estimates[_shape(outcome.row)].append(_position_bias(outcome.row, by_position))
    bias = {shape: aggregators.mean(np.array(lines)) for shape, lines in estimates.items()}

    for (outcome, orders), by_position in zip(wanted, reads, strict=True):
        row = outcome.row
        if len(orders) > 1 or len(row.anchors.movable) < 2 or _shape(row) not in bias:
            outcome.probabilities = run.average(outcome, orders, by_position)
        else:
            divided = aggregators.floored(by_position) / bias[_shape(row)]
            corrected = aggregators.by_item(orders, divided, row.n)[0]
            outcome.probabilities = row.share(aggregators.normalise(aggregators.levelled(corrected)))
    if any(outcome.is_voted for outcome in run.outcomes):
        run.notes.append(VOTES_UNCORRECTED.format("`pride`"))
    elif any(len(orders) > 1 and _shape(outcome.row) not in bias for outcome, orders in wanted):
        run.notes.append(
            "`pride` left some rows uncorrected, since reads failed on the rows that it rotated."
        )
