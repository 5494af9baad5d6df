"""Kinds of output. Each says how far apart two values are, and which element a value picks."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anyorder.core.cases import Case, Observation
from anyorder.orders import Order
from anyorder.stats import Floats

Pick = tuple[Order, int]  # a list as it was shown, and the element of it that was picked
_VALUES_COMPARED = 200


def differing(labels: Sequence[Hashable]) -> Floats:
    """1 for each two that are not equal."""
    codes: dict[Hashable, int] = {}
    coded = np.array([codes.setdefault(label, len(codes)) for label in labels])
    return np.asarray(coded[:, None] != coded, dtype=np.float64)


@dataclass(frozen=True)
class Output(ABC):
    """One way to compare what observations hold under `key`. `title` is its name in a sentence."""

    key: str
    title: str

    @abstractmethod
    def distances(self, case: Case[Any], values: Sequence[Any]) -> Floats:
        """Between each two of one case's values, from 0 to 1."""

    def covers(self, case: Case[Any]) -> bool:
        """Where a study holds several sets of cases, an output is measured on its own."""
        return True

    def pick(self, case: Case[Any], answer: Observation) -> Pick | None:
        return None

    def comparable(self, case: Case[Any], answers: Sequence[Observation]) -> Sequence[Observation]:
        """Those of a case's answers that it makes sense to compare."""
        return answers

    def missing(self, value: Any) -> float:
        """The share of a value that is withheld, as by abstaining. It is compared, but is no evidence."""
        return 0.0

    def source(self, answer: Observation) -> Hashable:
        """Answers with one source came from the same replies, so they had no chance to differ."""
        return answer.order, answer.repeat

    def guessing_noise(self, case: Case[Any], values: Sequence[Any]) -> float:
        """The distance between two guesses, where no element is picked. `values` are of all cases.

        A model that guesses answers one case as it does any other, so this compares values across cases.
        """
        return float(self.distances(case, values[:: 1 + len(values) // _VALUES_COMPARED]).mean())


@dataclass(frozen=True)
class Label(Output):
    """Hashable values, which are either equal or not."""

    def distances(self, case: Case[Any], values: Sequence[Any]) -> Floats:
        return differing(values)


@dataclass(frozen=True)
class Choice(Label):
    """An element's index in the given order. Any other value, such as "tie", picks none."""

    def pick(self, case: Case[Any], answer: Observation) -> Pick | None:
        value = answer.outputs[self.key]
        return (answer.order, value) if isinstance(value, int) else None
