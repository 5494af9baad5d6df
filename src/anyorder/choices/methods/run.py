"""One method at work on one batch of rows: how it asks for reads, and how they are averaged."""

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from anyorder.choices.methods import priors
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.outcome import Outcome, SetOutcome
from anyorder.choices.methods.priors import Prior
from anyorder.choices.methods.settings import Settings
from anyorder.choices.readers.base import Read, is_answer
from anyorder.core import aggregators
from anyorder.core.scheduler import Plan, Request, together
from anyorder.orders import Order
from anyorder.stats import Floats

T = TypeVar("T")
VOTES_UNCORRECTED = "Only probabilities can be divided by a prior, so {} left the votes as they were."
_BYTES_PER_TOKEN = 2  # few, as in a language that the tokenizer knows badly
_FRAME_TOKENS = 24  # of the labels, and of the chat's markers


class RowInLayout(NamedTuple):
    """`layout` overrides the user's, for reads that it would spoil."""

    row: CanonicalRow
    layout: str | None = None


ReadPlan = Plan[RowInLayout, Read, T]
Wanted = Sequence[tuple[Outcome, Sequence[Order]]]


def lines(reads: Sequence[Read]) -> Floats:
    """A line of probabilities for each read, by position. That of a failed read favours no position."""
    return np.array([read.probabilities for read in reads])


def shown(outcome: Outcome, layout: str | None = None) -> RowInLayout:
    """A shortlist differs from row to row, so listing it before the text would share nothing."""
    return RowInLayout(outcome.row, "text_first" if outcome.shortlist else layout)


def _texts(outcome: Outcome) -> tuple[str, str]:
    """What a listing shows: the state, and the question with its options."""
    row = outcome.row
    options = [row.texts[k] for k in sorted(outcome.shortlist or range(row.n))]
    return row.decision.state, "\n".join([row.decision.criterion.question, *options])


def _tokens(texts: Sequence[tuple[str, str]]) -> float:
    """An estimate, in which a shared passage counts once."""
    distinct = "".join({text for row in texts for text in row})
    return len(distinct.encode(errors="replace")) / _BYTES_PER_TOKEN + _FRAME_TOKENS * len(texts)


def _requests(wanted: Wanted, layout: str | None) -> list[Request[RowInLayout]]:
    return [Request(shown(outcome, layout), orders) for outcome, orders in wanted]


class Run:
    def __init__(
        self, rows: Sequence[CanonicalRow], settings: Settings, *, reverse: bool = False, prior_rows: int = 0
    ) -> None:
        """`reverse` starts from the reversed canonical order: another start that ignores the input's.

        For a part of a larger batch, the first `prior_rows` are those that the prior is estimated on.
        """
        self.settings = settings
        self.reverse = reverse
        self.prior_rows = prior_rows
        self.outcomes = [
            (SetOutcome if row.shape == "multiple" else Outcome)(row, np.zeros(row.n)) for row in rows
        ]
        self.prior: Prior | None = None
        self.pride_prior: priors.PridePrior | None = None
        self.notes: list[str] = []

    def of_shape(self, shape: str) -> "Run":
        part = copy.copy(self)
        part.outcomes = [outcome for outcome in self.outcomes if outcome.row.shape == shape]
        return part

    @property
    def frozen_priors(self) -> dict[str, Any]:
        """The settings that hold its priors frozen."""
        prior = self.prior if self.prior and self.prior.positions else None
        return {"frozen_prior": prior, "pride_prior": self.pride_prior}

    def canonical_order(self, outcome: Outcome) -> Order:
        """Of the shortlist, where there is one."""
        return outcome.row.canonical_order(outcome.shortlist, reverse=self.reverse)

    def row_by_row(self, plans: Sequence[ReadPlan[None]]) -> ReadPlan[None]:
        """Runs a plan for each outcome, on as many rows at once as the reader keeps between their reads."""
        kept, at_once = self.settings.tokens_kept, math.inf
        texts = list(map(_texts, self.outcomes)) if kept < math.inf else []
        if (tokens := _tokens(texts)) > kept:
            at_once = max(self.settings.reads_per_pass, 1, len(texts) * kept // tokens)
            # Sorted, so that rows of one passage meet, and their order cannot reach the rounding.
            plans = [plans[index] for index in sorted(range(len(texts)), key=texts.__getitem__)]
        yield from together(plans, at_once)

    def read_preliminary(
        self, wanted: Sequence[tuple[Outcome, CanonicalRow, Sequence[Order]]], layout: str | None
    ) -> ReadPlan[list[list[Read]]]:
        """Reads that only choose a shortlist or a start. Each counts towards the cost of its outcome."""
        results = yield [Request(RowInLayout(row, layout), orders) for _, row, orders in wanted]
        for (outcome, row, orders), reads in zip(wanted, results, strict=True):
            outcome.preliminary |= {(row, order): read for order, read in zip(orders, reads, strict=True)}
        return results

    def read_ahead(self, wanted: Wanted) -> ReadPlan[None]:
        """Have reads that may be wanted later made now, if they fit one pass. They count only once used."""
        if sum(len(orders) for _, orders in wanted) <= self.settings.reads_per_pass:
            yield _requests(wanted, None)

    def read(self, wanted: Wanted, *, layout: str | None = None) -> ReadPlan[list[Floats]]:
        results = yield _requests(wanted, layout)
        for (outcome, orders), reads in zip(wanted, results, strict=True):
            outcome.add(orders, reads)
        return [lines(reads) for reads in results]

    def find_prior(self, wanted: Wanted) -> ReadPlan[None]:
        """A batch prior comes from the first reads of the rows, and then stays."""
        if self.settings.prior == "none" or self.prior is not None:
            return
        reads = yield from self.read(wanted)
        sound = [
            (outcome.row, orders, by_position)
            for (outcome, orders), by_position in zip(wanted, reads, strict=True)
            if outcome.has_only_probabilities
        ]
        self.prior = self.settings.frozen_prior or priors.estimate(sound)
        if any(outcome.is_voted for outcome, _ in wanted):
            self.notes.append(VOTES_UNCORRECTED.format("the prior"))
        else:
            lengths = [(outcome.row, len(orders[0])) for outcome, orders in wanted]
            self.notes += self.prior.notes(lengths, geometric=self.settings.average == "geometric")

    def corrected(self, outcome: Outcome, orders: Sequence[Order]) -> Floats:
        """The reads of these orders, with any prior divided out."""
        by_position = lines([outcome.listings[order] for order in orders])
        return self.prior.correct(outcome.row, orders, by_position) if self.prior else by_position

    def read_averaged(self, wanted: Wanted) -> ReadPlan[list[Floats]]:
        yield from self.find_prior(wanted)
        yield from self.read(wanted)
        return [self.average(outcome, orders, self.corrected(outcome, orders)) for outcome, orders in wanted]

    def average(self, outcome: Outcome, orders: Sequence[Order], by_position: Floats) -> Floats:
        """By option, over the reads of these orders that did not fail. An option not listed gets zero."""
        if outcome.is_voted:
            return outcome.shares(orders)
        row, listed = outcome.row, sorted(orders[0])
        answered = [is_answer(outcome.listings[order]) for order in orders]
        average = np.zeros(row.n)
        if not any(answered):
            return average
        by_option = aggregators.by_item(orders, by_position, row.n)[answered][:, listed]
        geometric = self.settings.average == "geometric"
        average[listed] = (aggregators.geometric_mean if geometric else aggregators.arithmetic_mean)(
            by_option
        )
        return row.share(average)
