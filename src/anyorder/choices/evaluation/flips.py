"""How often a method's choice changes, and how much of that is due to order and how much to noise."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anyorder import effects, stats
from anyorder.choices.evaluation.picks import Pick
from anyorder.effects import CaseDistances, OrderEffect
from anyorder.stats import Estimate, Floats

Calls = tuple[Pick, ...]  # of one row: the reference, then the calls to compare with it


def change_rate(rows: Sequence[Calls], seed: int) -> Estimate | None:
    """The share of calls whose choice is not the reference's. Abstaining is a choice, and failing is not."""
    changes = (
        [first.choice != other.choice for other in others if not (first.failed or other.failed)]
        for first, *others in rows
    )
    shares = [sum(each) / len(each) for each in changes if each]
    return stats.rate(np.array(shares), seed=seed) if shares else None


def worst_change_rate(rows: Sequence[Calls]) -> float:
    """The same, if every failure and every abstention hid a change."""
    changes = [
        first.choice is None or first.choice != other.choice for first, *others in rows for other in others
    ]
    return sum(changes) / len(changes) if changes else 0.0


@dataclass(frozen=True)
class _AgainstGiven(CaseDistances):
    """A row's calls, each compared with the first only, as the flip rate compares them.

    `weights` turn the distances of the others from the first into the row's order effect.
    """

    weights: Floats

    @property
    def usable(self) -> bool:
        return True

    @property
    def across_repeats(self) -> float:
        return float(self.distances[0, 1:][self.same_order[0, 1:]].mean())

    @property
    def across_orders(self) -> float:
        return self.across_repeats + float(self.distances[0, 1:] @ self.weights)

    def effects_by_chance(self, count: int, generator: np.random.Generator) -> Floats:
        calls = generator.permuted(np.tile(np.arange(len(self.distances)), (count, 1)), axis=1)
        return np.asarray(self.distances[calls[:, :1], calls[:, 1:]] @ self.weights)


def _case(given: Pick, shuffled: Sequence[Pick], repeats: Sequence[Pick]) -> _AgainstGiven | None:
    """Shuffles that shared their reads are one call.

    One that shared them with the given order, as a rotation does under `cyclic`, had no chance to be
    noisy and shows no effect of order. So no noise is subtracted for it.
    """
    shuffles = Counter((pick.listings, pick.choice) for pick in shuffled if not pick.failed)
    again = [pick.choice for pick in repeats if not pick.failed]
    if given.failed or not shuffles or not again:
        return None
    total = shuffles.total()
    del shuffles[given.listings, given.choice]
    weights = [-shuffles.total() / total / len(again)] * len(again) + [n / total for n in shuffles.values()]
    calls = CaseDistances.of_outcomes(
        [None] * (1 + len(again)) + list(shuffles),
        [given.choice, *again, *(choice for _, choice in shuffles)],
    )
    return _AgainstGiven(calls.distances, calls.same_order, np.array(weights))


def effect_beyond_noise(shuffled: Sequence[Calls], repeated: Sequence[Calls], seed: int) -> OrderEffect:
    """Each row's calls in other orders, against its repeats in the order given."""
    cases = (_case(one[0], one[1:], other[1:]) for one, other in zip(shuffled, repeated, strict=True))
    calls = [pick for rows in (shuffled, repeated) for row in rows for pick in row]
    failed_share = sum(pick.failed for pick in calls) / len(calls)
    return effects.measure_effect([case for case in cases if case], failed_share=failed_share, seed=seed)
