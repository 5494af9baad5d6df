"""`evaluate` as a task: a call runs the methods on one order of a row, and each method is an output."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from anyorder.choices import answers
from anyorder.choices.evaluation import costs
from anyorder.choices.evaluation.design import REPEATS, Design, Row
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.outcome import Outcome
from anyorder.choices.methods.registry import Method
from anyorder.choices.readers.base import PricedRead, Read, is_answer
from anyorder.core import aggregators
from anyorder.core.cases import Call, Case, Failure, Observation, Trial
from anyorder.core.outputs import Output, Pick, differing
from anyorder.core.task import Task
from anyorder.orders import Order
from anyorder.stats import Floats


class Request(NamedTuple):
    row: Row
    variant: int
    repeat: int
    methods: Sequence[Method]


@dataclass(frozen=True, slots=True)
class Result:
    """The little that is kept of one method's run on one order of a row, so that its reads can be dropped."""

    choice: str | tuple[str, ...] | None  # None for an abstention, and for a failure
    top: int | None  # its position in the order given
    confidence: float
    right: bool
    top_right: bool
    brier: float  # NaN, like `nll`, for a row without a label
    nll: float
    reads: int  # a hash of them
    tokens: int
    cost: float | None
    failure: Failure | None
    score: float = math.nan  # on a scale, as it was given

    def __repr__(self) -> str:
        """The core tells a constant answer by this."""
        return "no label" if self.choice == () else repr(self.choice)

    @classmethod
    def of(cls, outcome: Outcome, given: CanonicalRow, abstain_below: float | None) -> "Result":
        choice, top, failed = answers.choice(outcome, abstain_below), outcome.top, outcome.failure
        reads = outcome.reads.values()
        result = cls(
            None if choice is None else given.options[choice].id,
            None if top is None else given.given.index(top),
            answers.confidence(outcome),
            given.is_right(choice),
            given.is_right(top),
            *_losses(outcome),
            hash(frozenset(outcome.listings)),
            sum(read.tokens or 0 for read in reads),
            _cost(reads),
            Failure(failed.kind, failed.cause, failed.fix) if failed else None,
        )
        if given.shape == "choice" or failed:
            return result
        answer = answers.to_answer(outcome, abstain_below, ids := given.decision.criterion.option_ids)
        if given.shape == "scale":
            return replace(result, score=answers.score(outcome, ids))
        is_right = given.as_set(answers.chosen(outcome, ids)) == given.answers
        return replace(
            result, choice=answer.choices, right=is_right and answer.choices is not None, top_right=is_right
        )


Results = dict[str, Result]  # by method


def _cost(reads: Collection[Read]) -> float | None:
    """Unknown if that of any answer is. A call that failed may have been free."""
    paid = [read.cost for read in reads if isinstance(read, PricedRead) and read.cost is not None]
    unpaid = (read for read in reads if not isinstance(read, PricedRead) or read.cost is None)
    return sum(paid) if paid and not any(map(is_answer, unpaid)) else None


def _losses(outcome: Outcome) -> tuple[float, float]:
    """Options with the same text count as one. A failure scores as a uniform guess."""
    row = outcome.row
    if row.answers is not None:  # the mean over the labels
        applies = np.isin(row.first_with_text, list(row.answers))
        misses = np.abs(applies - (np.full(row.n, 0.5) if outcome.failure else outcome.probabilities))
        return float((misses**2).mean()), float(-np.log(aggregators.floored(1 - misses)).mean())
    if row.answer is None:
        return math.nan, math.nan
    by_text = row.by_text(np.full(row.n, 1 / row.n) if outcome.failure else outcome.probabilities)
    truth = row.first_with_text[row.answer]
    misses = by_text.copy()
    misses[truth] -= 1
    return float((misses**2).sum()), -math.log(max(by_text[truth], aggregators.FLOOR))


@dataclass(frozen=True)
class MethodChoice(Output):
    shares_reads: bool

    def distances(self, case: Case[Any], values: Sequence[Result]) -> Floats:
        """On a scale the score is the answer too, and it can move where the likeliest level does not."""
        flips = differing([each.choice for each in values])
        if (row := case.input.canonical).shape != "scale":
            return flips
        shares = np.array([each.score for each in values]) / (row.n - 1)
        return np.asarray(np.maximum(flips, np.abs(shares[:, None] - shares).round(9)))

    def pick(self, case: Case[Any], answer: Observation) -> Pick | None:
        return None if (top := answer.outputs[self.key].top) is None else (answer.order, top)

    def missing(self, value: Result) -> float:
        return float(value.choice is None)

    def source(self, answer: Observation) -> Hashable:
        return answer.outputs[self.key].reads if self.shares_reads else answer.order, answer.repeat


class EvaluationTask(Task[Row]):
    """All the runs on a row share their reads, so an order-proof method can show neither flips nor noise."""

    unit = "row"
    repeats = 1
    against_given = True

    def __init__(self, design: Design, *, is_deterministic: bool) -> None:
        self._design, self.methods, self.is_deterministic = design, design.methods, is_deterministic
        self.couples_cases = design.settings.prior == "batch"
        self._repeated = [method for method in design.methods if design.fresh and not method.invariant]

    def orders(self, case: Case[Row]) -> Sequence[Order]:
        return case.input.orders

    def request(self, case: Case[Row], order: Order, repeat: int) -> Request:
        methods = self._repeated if repeat else self.methods
        if repeat > REPEATS:  # a check of a few rows is not worth another estimate of a prior
            methods = [method for method in methods if not method.couples_rows(self._design.settings)]
        return Request(case.input, case.input.orders.index(order), repeat, methods)

    def read(self, case: Case[Row], order: Order, repeat: int, reply: Results) -> Observation:
        failures = [each.failure for each in reply.values()]
        outputs = {name: each.failure or each for name, each in reply.items()}
        tokens = sum(each.tokens for each in reply.values())
        failure = failures[0] if failures and all(failures) else None
        return Observation(order, repeat, outputs, failure, tokens, reply)

    def outputs(self, trials: Sequence[Trial[Row]]) -> Mapping[str, Output]:
        return {each.name: MethodChoice(each.name, f"`{each.name}`", True) for each in self.methods}

    def noise_calls(self, trial: Trial[Row]) -> Sequence[Call]:
        """A local model is greedy, but rounding differs from batch to batch, which can tip a near tie."""
        count = (1 if self.is_deterministic else REPEATS) if trial.case.input.canonical.can_move else 0
        return [(trial.given, 1 + k) for k in range(count)]

    def noise_sample(self, cases: int) -> int:
        return super().noise_sample(cases) if self._repeated else 0

    def cost(self, case: Case[Row]) -> float:
        """A cap must not be reached in the middle of a batch, so there it is the most that a row can take."""
        options = self._design.options
        reads = costs.most_reads if options.max_calls or options.max_cost else costs.typical_reads
        return reads(case.input, self._design) / len(set(case.input.orders))


class FreshTask(EvaluationTask):
    """A repeat and one shuffle of each row, with no read shared, so that any method can show its noise."""

    checks_flips = False

    def __init__(self, design: Design, *, is_deterministic: bool) -> None:
        super().__init__(design, is_deterministic=is_deterministic)
        self.couples_cases = True  # one batch is timed, and has one prior

    def orders(self, case: Case[Row]) -> Sequence[Order]:
        return case.input.orders[:2]

    def request(self, case: Case[Row], order: Order, repeat: int) -> Request:
        return Request(case.input, case.input.orders.index(order), repeat, self.methods)

    def outputs(self, trials: Sequence[Trial[Row]]) -> Mapping[str, Output]:
        titles = {each.name: f"`{each.name}`, on fresh calls" for each in self.methods}
        return {name: MethodChoice(name, title, False) for name, title in titles.items()}

    def noise_calls(self, trial: Trial[Row]) -> Sequence[Call]:
        return [(trial.given, 1)]

    def noise_sample(self, cases: int) -> int:
        return cases

    def cost(self, case: Case[Row]) -> float:
        """Two of a row's three calls are paid for."""
        return 2 / 3 * sum(method.typical_reads(case.input.canonical.n) for method in self.methods)
