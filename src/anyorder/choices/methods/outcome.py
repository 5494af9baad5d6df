"""What one method has read of one row, and the result."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.readers.base import FailedRead, Read, Vote, Votes, is_answer
from anyorder.core import aggregators
from anyorder.core.solve import lead
from anyorder.orders import Order
from anyorder.stats import Floats


def by_option(row: CanonicalRow, order: Order, read: Read) -> Floats:
    """One read's probabilities. An option that was not listed gets zero."""
    probabilities = np.zeros(row.n)
    probabilities.put(order, read.probabilities)
    return row.share(probabilities)


def pick(row: CanonicalRow, order: Order, read: Read) -> int | None:
    """The option that one read picks. A failed read picks none."""
    if isinstance(read, FailedRead):
        return None
    if isinstance(read, Vote):
        return order[read.position]
    return row.best(by_option(row, order, read))


@dataclass
class Outcome:
    """Options are numbered as in `row`. Where `failure` is set, `top` is None and all probabilities are 0."""

    row: CanonicalRow
    probabilities: Floats
    top: int | None = None
    tied: Order = ()  # the options level at the top, unless they all have one text
    votes: Floats | None = None  # by option, where the reader votes
    failure: FailedRead | None = None
    # The reads that decide, without those that only chose a shortlist or a start.
    listings: dict[Order, Read] = field(default_factory=dict)
    first_orders: Sequence[Order] = ()  # of those, the ones of the first round
    preliminary: dict[tuple[CanonicalRow, Order], Read] = field(default_factory=dict)  # the others
    trajectory: list[tuple[Order, Floats]] = field(default_factory=list)
    shortlist: Order | None = None
    screening: Floats | None = None  # the probabilities that chose the shortlist

    def add(self, orders: Sequence[Order], reads: Sequence[Read]) -> None:
        self.first_orders = self.first_orders or orders
        self.listings.update(zip(orders, reads, strict=True))

    @property
    def reads(self) -> dict[tuple[CanonicalRow, Order], Read]:
        return self.preliminary | {(self.row, order): read for order, read in self.listings.items()}

    @property
    def is_voted(self) -> bool:
        """Votes and probabilities cannot be averaged, so one vote makes a vote of every read."""
        return any(isinstance(read, Vote) for read in self.listings.values())

    @property
    def has_only_probabilities(self) -> bool:
        return not any(isinstance(read, Vote | FailedRead) for read in self.listings.values())

    @property
    def lead(self) -> float:
        """Of the first text over the second: in votes, or else in log-probability."""
        if self.is_voted:
            return lead(self.row.by_text(self.count_votes()).tolist())
        one_of_each_text = self.probabilities[self.row.one_of_each_text]
        return lead(np.log(aggregators.floored(one_of_each_text)).tolist(), absent=-math.inf)

    def count_votes(self, orders: Iterable[Order] | None = None) -> Floats:
        """By option, from the reads of these orders, or of all."""
        counts = np.zeros(self.row.n)
        for order in orders or self.listings:
            if (option := pick(self.row, order, self.listings[order])) is not None:
                counts[option] += 1
        return counts

    def shares(self, orders: Iterable[Order] | None = None) -> Floats:
        return self.row.share(aggregators.smoothed_shares(self.count_votes(orders)))

    def position_bias(self) -> Floats | None:
        """What is left at each position, if every option visited every one in the first round."""
        reads = [self.listings[order] for order in self.first_orders]
        if self.row.fixed or not all(map(is_answer, reads)):
            return None
        lines = np.array([read.probabilities for read in reads])
        return lines.mean(axis=0) if self.is_voted else aggregators.geometric_mean(lines)

    def _with_screening(self, screening: Floats) -> Floats:
        """The shortlist divides its share of the screening. The other options keep theirs."""
        inside, outside = list(self.shortlist or ()), screening.copy()
        outside[inside] = 0
        blended = aggregators.floored(outside + screening[inside].sum() * self.probabilities)
        return self.row.share(aggregators.normalise(blended))

    def finish(self, temperature: float) -> None:
        """Once the method has run: counts any votes, and finds the top option or the reason for none."""
        row = self.row
        failed = [read for read in self.listings.values() if isinstance(read, FailedRead)]
        if self.failure or len(failed) == len(self.listings):
            self.failure, self.probabilities = self.failure or failed[0], np.zeros(row.n)
            return
        if self.screening is not None:
            self.probabilities = self._with_screening(self.screening)
        scores = self.probabilities
        if self.is_voted:
            self.votes = self.count_votes()
            self.probabilities = row.share(aggregators.smoothed_shares(self.votes))
            scores = row.by_text(self.votes)
        leaders = row.leaders(scores)
        self.top = row.tie_winner(leaders)
        if len(leaders) > 1:
            self.tied = tuple(option for option in range(row.n) if row.first_with_text[option] in leaders)
        self.probabilities = row.tempered(self.probabilities, temperature)


class SetOutcome(Outcome):
    """`probabilities` are each label's own, and those over a half are chosen. `top` is the likeliest of them.

    A label with exactly a half is `tied`, and is not chosen.
    """

    @property
    def is_voted(self) -> bool:
        return any(isinstance(read, Vote | Votes) for read in self.listings.values())

    def opinions(self) -> dict[int, list[float]]:
        """For one label of each text, the probability that it applies by each read that speaks of it."""
        found: dict[int, list[float]] = {label: [] for label in self.row.one_of_each_text}
        for order, read in self.listings.items():
            if isinstance(read, Votes):
                named = self.row.by_text(
                    aggregators.by_item([order], np.array([read.probabilities]), len(order))[0]
                )
                for label, values in found.items():
                    values.append(float(named[label] > 0))
            elif is_answer(read):
                found[order[0]].append(read.probabilities[len(order) - 1])
        return found

    def _chance(self, values: Sequence[float]) -> float:
        yes_and_no = np.array([[value, 1 - value] for value in values])
        if self.is_voted:
            return float(aggregators.smoothed_shares(yes_and_no.round().sum(axis=0))[0])
        return float(aggregators.geometric_mean(yes_and_no)[0])

    def finish(self, temperature: float) -> None:
        row, opinions = self.row, self.opinions()
        if not all(opinions.values()):  # a label that went unread is not known to be absent
            self.failure = next(read for read in self.listings.values() if isinstance(read, FailedRead))
            self.probabilities = np.zeros(row.n)
            return
        of_each = [opinions[label] for label in row.first_with_text.tolist()]
        self.probabilities = np.array([self._chance(values) for values in of_each])
        self.votes = np.array([sum(map(round, values)) for values in of_each]) if self.is_voted else None
        self.tied = tuple(np.flatnonzero(self.probabilities == 0.5).tolist())
        self.top = row.best(self.probabilities) if self.probabilities.max() > 0.5 else None
