"""The little that is kept of a run, so that its reads can be dropped."""

import math
from dataclasses import dataclass

import numpy as np

from anyorder.choices import answers
from anyorder.choices.methods.outcome import Outcome
from anyorder.choices.readers.base import is_answer
from anyorder.core import aggregators
from anyorder.stats import Floats


@dataclass(frozen=True, slots=True)
class Pick:
    """One method's answer to one row in one order. Options are numbered in the canonical order."""

    choice: int | None  # None for an abstention, and for a failure
    position: int | None  # of the top option; None for a failure
    confidence: float
    right: bool
    top_right: bool
    brier: float  # NaN, like `nll`, for a row without a label
    nll: float
    voted: bool
    listings: int  # a hash: runs with the same one shared all their reads

    @property
    def failed(self) -> bool:
        return self.position is None


def is_right(outcome: Outcome, option: int | None) -> bool:
    row = outcome.row
    return option is not None and row.answer is not None and row.same(option, row.answer)


def _losses(outcome: Outcome) -> tuple[float, float]:
    """Options with the same text count as one. A failure scores as a uniform guess."""
    row = outcome.row
    if row.answer is None:
        return math.nan, math.nan
    by_text = row.by_text(np.full(row.n, 1 / row.n) if outcome.failure else outcome.probabilities)
    truth = row.first_with_text[row.answer]
    brier = ((by_text - (np.arange(row.n) == truth)) ** 2).sum()
    return float(brier), -math.log(max(by_text[truth], aggregators.FLOOR))


def to_pick(outcome: Outcome, abstain_below: float | None) -> Pick:
    choice, top = answers.choice(outcome, abstain_below), outcome.top
    return Pick(
        choice,
        None if top is None else outcome.row.given.index(top),
        answers.confidence(outcome),
        is_right(outcome, choice),
        is_right(outcome, top),
        *_losses(outcome),
        outcome.votes is not None,
        hash(frozenset(outcome.listings)),
    )


def position_bias(outcome: Outcome) -> Floats | None:
    """What is left at each position once every option has visited every one, in the first round."""
    reads = [outcome.listings[order] for order in outcome.first_orders]
    if outcome.row.fixed or not all(map(is_answer, reads)):
        return None
    lines = np.array([read.probabilities for read in reads])
    return lines.mean(axis=0) if outcome.is_voted else aggregators.geometric_mean(lines)
