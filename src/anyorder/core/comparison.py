"""One output of one case: how far apart its calls are, across orders and across repeats."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from anyorder.core.cases import Observation, Trial
from anyorder.core.outputs import Output, Pick, differing
from anyorder.stats import Floats


def _mean(values: Floats, weights: Floats) -> float:
    """NaN where there is nothing to compare."""
    return float((values * weights).sum() / total) if (total := weights.sum()) else math.nan


def _or_zero(value: float) -> float:
    return 0.0 if math.isnan(value) else value


class Comparison:
    def __init__(
        self, trial: Trial[Any], output: Output, calls: Sequence[Observation], *, against_given: bool = False
    ) -> None:
        self.trial, self._output, self._against_given = trial, output, against_given
        self.asked = [each for each in calls if each.failure or output.key in each.outputs]
        answered = [each for each in self.asked if not each.failure_of(output.key)]
        self.answers = output.comparable(trial.case, answered)
        self.values = [each.outputs[output.key] for each in self.answers]
        self.distances = output.distances(trial.case, self.values) if self.values else np.zeros((0, 0))

    def _across_orders(self, calls: Sequence[Observation]) -> Floats:
        """The weight of each pair of calls in the flip rate."""
        if not self._against_given:
            return differing([each.order for each in calls])
        given, *others = self.trial.orders
        times_drawn = [
            0 if each.repeat or each.order == given else others.count(each.order) for each in calls
        ]
        weights = np.zeros((len(calls), len(calls)))
        for index, each in enumerate(calls):
            if each.order == given and not each.repeat:
                weights[index] = times_drawn
        return weights

    @cached_property
    def _weights(self) -> Floats:
        return self._across_orders(self.answers)

    @cached_property
    def flips(self) -> float:
        return _mean(self.distances, self._weights)

    @cached_property
    def noise(self) -> float:
        orders = [each.order for each in self.answers]
        if len(set(orders)) == len(orders):
            return math.nan
        return _mean(self.distances, 1 - differing(orders) - np.eye(len(orders)))

    @cached_property
    def independence(self) -> float:
        """The share of the flip rate's pairs that came from different replies. Only those can be noisy."""
        return _mean(differing([self._output.source(each) for each in self.answers]), self._weights)

    @cached_property
    def unanswered(self) -> float:
        """The share of the flip rate's pairs in which a failure or an abstention could hide a flip."""
        key, missing = self._output.key, self._output.missing
        gaps = [1.0 if each.failure_of(key) else missing(each.outputs[key]) for each in self.asked]
        if not any(gaps) and not math.isnan(self.flips):
            return 0.0
        return _mean(np.maximum.outer(gaps, gaps), self._across_orders(self.asked))

    @property
    def effect(self) -> float:
        noise = _or_zero(self.noise)
        return _or_zero(self.flips - (noise and noise * self.independence))

    @property
    def effect_with_failures(self) -> float:
        """As flips, so that a model gains nothing by failing."""
        return self.effect + (1 - self.effect) * _or_zero(self.unanswered)

    @cached_property
    def independent(self) -> list[int]:
        """The index of one answer for each source. If order does not matter, these are exchangeable."""
        first: dict[Any, int] = {}
        for index, answer in enumerate(self.answers):
            first.setdefault(self._output.source(answer), index)
        return list(first.values())

    @cached_property
    def picks(self) -> list[Pick | None]:
        return [self._output.pick(self.trial.case, answer) for answer in self.answers]

    @property
    def most_different_orders(self) -> list[Observation]:
        """The two calls in different orders that are furthest apart."""
        apart = self.distances * self._weights
        return [self.answers[int(index)] for index in np.unravel_index(apart.argmax(), apart.shape)]
