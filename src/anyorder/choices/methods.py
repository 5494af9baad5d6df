"""The methods: pure functions from reads to one distribution per row. They never see a prompt."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from anyorder import orders
from anyorder.choices import combine, priors
from anyorder.choices.book import Ask, Plan
from anyorder.choices.priors import Prior
from anyorder.choices.rows import Row
from anyorder.choices.settings import Settings
from anyorder.orders import Order
from anyorder.stats import Floats

PRIDE_SHARE = 0.05
FLAT_LOG_ODDS = 0.2  # five points of probability around one half


@dataclass
class Outcome:
    """One row's result, over its options in text order."""

    row: Row
    asks: list[Ask] = field(default_factory=list)
    probabilities: Floats = field(init=False)
    trajectory: list[tuple[Order, Floats]] = field(default_factory=list)


class Run:
    """One method at work on one batch of rows."""

    def __init__(self, rows: Sequence[Row], settings: Settings, *, reverse: bool = False) -> None:
        """`reverse` starts from the reversed text order: another start that ignores the input's."""
        self.settings = settings
        self.reverse = reverse
        self.outcomes = [Outcome(row) for row in rows]
        self.prior: Prior | None = None
        self.notes: list[str] = []

    def text_order(self, row: Row) -> Order:
        return orders.identity(row.n)[:: -1 if self.reverse else 1]

    def read(
        self, wanted: Sequence[tuple[Outcome, Sequence[Order]]], *, text_first: bool = False
    ) -> Plan[list[Floats]]:
        for outcome, listings in wanted:
            outcome.asks.append(Ask(outcome.row, listings, text_first))
        return (yield [outcome.asks[-1] for outcome, _ in wanted])

    def read_averaged(self, wanted: Sequence[tuple[Outcome, Sequence[Order]]]) -> Plan[list[Floats]]:
        """Each row's average over its listings. A batch prior comes from the first such read, and stays."""
        reads = yield from self.read(wanted)
        asks = [outcome.asks[-1] for outcome, _ in wanted]
        if self.settings.prior != "none" and self.prior is None:
            self.prior = self.settings.frozen_prior or priors.estimate(asks, reads)
            if not all(map(self.prior.covers, asks)):
                self.notes.append(
                    f"Some rows were left uncorrected: a batch prior needs at least {priors.MIN_ROWS} rows "
                    "with the same menu or the same number of options."
                )
        return [self.average(ask, by_place) for ask, by_place in zip(asks, reads, strict=True)]

    def average(self, ask: Ask, by_place: Floats) -> Floats:
        if self.prior is not None:
            by_place = self.prior.correct(ask, by_place)
        elif self.settings.average == "geometric":
            by_place = combine.floored(by_place)
        lines = combine.by_option(ask.orders, by_place, ask.row.n)
        if self.settings.average == "geometric":
            return ask.row.share(combine.geometric_mean(lines))
        return ask.row.share(combine.normalise(combine.mean(lines)))


def _single(run: Run, order: Callable[[Row], Order]) -> Plan[None]:
    reads = yield from run.read([(o, [order(o.row)]) for o in run.outcomes], text_first=True)
    for outcome, by_place in zip(run.outcomes, reads, strict=True):
        row = outcome.row
        outcome.probabilities = row.share(combine.by_option([order(row)], by_place, row.n)[0])


def _averaged(run: Run, listings: Callable[[Row], Sequence[Order]]) -> Plan[None]:
    averages = yield from run.read_averaged([(o, listings(o.row)) for o in run.outcomes])
    for outcome, average in zip(run.outcomes, averages, strict=True):
        outcome.probabilities = average


def raw(run: Run) -> Plan[None]:
    return _single(run, lambda row: row.given)


def sorted_(run: Run) -> Plan[None]:
    return _single(run, run.text_order)


def cyclic(run: Run) -> Plan[None]:
    return _averaged(run, lambda row: orders.rotations(row.given))


def permutations(run: Run) -> Plan[None]:
    return _averaged(run, lambda row: list(itertools.permutations(run.text_order(row))))


def pride(run: Run) -> Plan[None]:
    """Each number of options has its own prior, from its own seeded 5% of the rows (at least one)."""
    groups = defaultdict(list)
    for outcome in run.outcomes:
        groups[outcome.row.n].append(outcome)
    wanted: list[tuple[Outcome, Sequence[Order]]] = []
    for group in groups.values():
        group.sort(key=lambda o: orders.row_random(run.settings.seed, o.row.decision.id).random())
        rotated = math.ceil(PRIDE_SHARE * len(group))
        wanted += [(o, orders.rotations(o.row.given)) for o in group[:rotated]]
        wanted += [(o, [o.row.given]) for o in group[rotated:]]
    reads = [combine.floored(read) for read in (yield from run.read(wanted, text_first=True))]

    # Over a full turn every option visits every place, so what is left at a place is its prior.
    found = defaultdict(list)
    for by_place in reads:
        if len(by_place) > 1:
            found[len(by_place)].append(combine.geometric_mean(by_place))
    prior = {n: combine.mean(np.array(lines)) for n, lines in found.items()}
    for (outcome, listings), by_place in zip(wanted, reads, strict=True):
        row = outcome.row
        if len(listings) > 1:
            outcome.probabilities = run.average(outcome.asks[-1], by_place)
        else:
            corrected = combine.by_option(listings, by_place / prior[row.n], row.n)[0]
            outcome.probabilities = row.share(combine.normalise(corrected))


def _starts(run: Run) -> Plan[list[Order]]:
    """For each row, an order that ignores the input's."""
    starts = [run.text_order(outcome.row) for outcome in run.outcomes]
    if run.settings.start == "text" or run.reverse:
        return starts
    alone = [(o, [(k,) for k in sorted(set(o.row.twins.tolist()))]) for o in run.outcomes]
    flat = 0
    for index, yes_no in enumerate((yield from run.read(alone, text_first=True))):
        row = run.outcomes[index].row
        logs = np.log(combine.floored(yes_no))
        log_odds = (logs[:, 0] - logs[:, 1])[np.unique(row.twins, return_inverse=True)[1]]
        flat += np.ptp(log_odds) < FLAT_LOG_ODDS
        starts[index] = combine.ranked(starts[index], log_odds)
    if 2 * flat >= len(starts):
        run.notes.append(
            "The pointwise scores are nearly flat for at least half of the rows, so that start carries no "
            "information. The text start costs less."
        )
    return starts


def ijev(run: Run) -> Plan[None]:
    current = yield from _starts(run)
    known: list[dict[Order, Floats]] = [{} for _ in current]
    for _ in range(run.settings.rounds):
        new = [index for index, order in enumerate(current) if order not in known[index]]
        averages = yield from run.read_averaged(
            [(run.outcomes[i], orders.rotations(current[i])) for i in new]
        )
        for index, average in zip(new, averages, strict=True):
            known[index][current[index]] = average
        for index, (outcome, order) in enumerate(zip(run.outcomes, current, strict=True)):
            outcome.trajectory.append((order, known[index][order]))
            current[index] = combine.ranked(order, known[index][order])
    for outcome in run.outcomes:
        outcome.probabilities = combine.mean(np.array([average for _, average in outcome.trajectory]))
