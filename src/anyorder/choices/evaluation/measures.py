"""From a method's runs to its numbers."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anyorder import effects, stats
from anyorder.choices.evaluation import flips
from anyorder.choices.evaluation.flips import Calls
from anyorder.choices.evaluation.picks import Pick
from anyorder.choices.evaluation.trials import Trial
from anyorder.choices.evaluation.variants import can_rotate
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.errors import ModelError
from anyorder.stats import Estimate, Floats

_QUALITY = ("accuracy", "ece", "brier", "nll")
_CHANGES = ("flip_rate", "fresh_flip_rate", "noise_floor", "start_flip_rate")
_IN_ANY_ORDER = ("shuffled_accuracy", "shuffled_top_accuracy", "shuffled_nll")
_MEASURES = (*_QUALITY, *_CHANGES, "top_accuracy", "shortlist_recall", *_IN_ANY_ORDER, "circular_accuracy")
_PAIRED = (*_QUALITY, "flip_rate", "top_accuracy", *_IN_ANY_ORDER)


@dataclass(frozen=True)
class Graded:
    """The labelled rows of one run."""

    right: Floats  # neither an abstention nor a failure is right
    answered: Floats
    top_right: Floats
    confidence: Floats
    brier: Floats
    nll: Floats


def order_weights(row: CanonicalRow, shuffles: int) -> list[float]:
    """For the order given and then each shuffle, so that together they stand for a random order.

    No shuffle is the order given. With two options, shuffles alone would always move the right answer.
    """
    given = 1 / math.factorial(min(20, len(row.anchors.shuffled)))
    return [given, *[(1 - given) / shuffles] * shuffles]


class Measures:
    """Of one method."""

    def __init__(self, trial: Trial, rows: Sequence[CanonicalRow], seed: int) -> None:
        self._trial, self._rows, self._seed = trial, rows, seed
        self._labelled = [index for index, row in enumerate(rows) if row.answer is not None]
        self._shuffled = self._movable(trial.runs("shuffle"))
        self.graded = self._grade()
        self.estimates = self._changes() | (self._quality(self.graded) if self.graded else {})
        if trial.failure and "flip_rate" not in self.estimates:
            raise ModelError(
                f"`{trial.method.name}` answered no row in two orders, so nothing could be measured: "
                f"{trial.failure.cause}",
                trial.failure.fix,
            )

    def _movable(self, others: Sequence[list[Pick]]) -> list[Calls]:
        calls = zip(self._trial.given, *others, strict=True)
        return [each for each, row in zip(calls, self._rows, strict=True) if row.can_move]

    def _fresh_calls(self, *, shuffled: bool) -> list[Calls]:
        if not (fresh := self._trial.fresh):
            return []
        return list(zip(fresh.reference, fresh.shuffled if shuffled else fresh.again, strict=True))

    def _changes(self) -> dict[str, Estimate]:
        trial = self._trial
        compared = {
            "flip_rate": self._shuffled,
            "fresh_flip_rate": self._fresh_calls(shuffled=True),
            "noise_floor": self._movable(trial.repeats)
            if trial.repeats
            else self._fresh_calls(shuffled=False),
            "start_flip_rate": self._movable([trial.reversed_start]) if trial.reversed_start else [],
        }
        rates = {name: flips.change_rate(calls, self._seed) for name, calls in compared.items()}
        return {name: rate for name, rate in rates.items() if rate}

    def _grade(self) -> Graded | None:
        picks = (self._trial.given[index] for index in self._labelled)
        lines = [(p.right, p.choice is not None, p.top_right, p.confidence, p.brier, p.nll) for p in picks]
        return Graded(*np.array(lines, dtype=np.float64).T) if lines else None

    def _in_any_order(self, value: Callable[[Pick], float]) -> Floats:
        runs = (self._trial.given, *self._trial.runs("shuffle"))
        values = np.array([[value(run[index]) for run in runs] for index in self._labelled], dtype=np.float64)
        weights = np.array([order_weights(self._rows[index], len(runs) - 1) for index in self._labelled])
        # Taken from the order given, so that a row on which all orders agree keeps that exact value.
        return np.asarray(values[:, 0] + ((values - values[:, :1]) * weights).sum(axis=1))

    def _right_in_all(self, kind: str) -> Estimate:
        runs = (self._trial.given, *self._trial.runs(kind))
        right = [all(run[index].right for run in runs) for index in self._labelled]
        return stats.rate(np.array(right, dtype=np.float64), seed=self._seed)

    def _quality(self, graded: Graded) -> dict[str, Estimate]:
        seed, trial = self._seed, self._trial
        estimates = {
            "accuracy": stats.rate(graded.right, seed=seed),
            "top_accuracy": stats.rate(graded.top_right, seed=seed),
            "ece": stats.ece(graded.confidence, graded.top_right, seed=seed),
            "brier": stats.mean(graded.brier, seed=seed),
            "nll": stats.mean(graded.nll, seed=seed),
            "shuffled_accuracy": stats.rate(self._in_any_order(lambda pick: pick.right), seed=seed),
            "shuffled_top_accuracy": stats.rate(self._in_any_order(lambda pick: pick.top_right), seed=seed),
            "shuffled_nll": stats.mean(self._in_any_order(lambda pick: pick.nll), seed=seed),
        }
        if trial.method.invariant:  # it reads a rotation as it reads any shuffle
            estimates["circular_accuracy"] = self._right_in_all("shuffle")
        elif can_rotate(self._rows):
            estimates["circular_accuracy"] = self._right_in_all("rotation")
        if trial.method.is_plain:
            estimates["always_right"] = self._right_in_all("shuffle")
        if trial.shortlisted_answer:
            recalled = np.array(trial.shortlisted_answer, dtype=np.float64)
            estimates["shortlist_recall"] = stats.rate(recalled, seed=seed)
        return estimates

    def _order_effect(self) -> tuple[float | None, Sequence[float], str]:
        """Its value, its interval and the verdict on it."""
        trial, flipped = self._trial, self.estimates["flip_rate"]
        if not flipped.value:
            hidden = flipped.interval[1] + flips.worst_change_rate(self._shuffled)
            return 0.0, flipped.interval, "stable" if hidden < effects.MARGIN else "undecided"
        if trial.is_deterministic:
            return flipped.value, flipped.interval, "dependent"
        if not trial.repeats:
            return None, (), "undecided"
        effect = flips.effect_beyond_noise(self._shuffled, self._movable(trial.repeats), self._seed)
        interval = list(effect.intervals.get("order_effect", ()))
        is_borderline = effect.verdict == "dependent" and interval[0] <= 0
        return effect.order_effect, interval, "undecided" if is_borderline else effect.verdict

    def _is_zero_by_construction(self) -> bool:
        """Every shuffle got the very reads of the order given, so no model could have shown a flip."""
        shared = all(len({pick.listings for pick in calls}) == 1 for calls in self._shuffled)
        return shared and not self.estimates["flip_rate"].value

    def _costs(self) -> dict[str, float | None]:
        """Time and computed tokens come from the fresh run, where nothing had been paid for already."""
        answers, fresh = self._trial.answers, self._trial.fresh
        tokens = [answer.tokens for answer in answers if answer.tokens is not None]
        computed, rerun = (fresh.tokens_computed, len(fresh.indices)) if fresh else (None, 0)
        return {
            "reads_per_question": float(np.mean([answer.reads for answer in answers])),
            "tokens_per_question": float(np.mean(tokens)) if tokens else None,
            "tokens_computed_per_question": None if computed is None else computed / rerun,
            "seconds_per_question": fresh.seconds / rerun if fresh else None,
        }

    def failed_rows(self) -> set[int]:
        """Those that got no answer in some run."""
        trial = self._trial
        runs = (*trial.picks.values(), trial.reversed_start, *trial.repeats)
        failed = {index for run in runs for index, pick in enumerate(run) if pick.failed}
        if fresh := trial.fresh:
            reruns = zip(fresh.indices, fresh.again, fresh.shuffled, strict=True)
            failed |= {index for index, again, shuffled in reruns if again.failed or shuffled.failed}
        return failed

    def to_dict(self) -> dict[str, Any]:
        trial, graded = self._trial, self.graded
        names = (*_MEASURES, "always_right") if trial.method.is_plain else _MEASURES
        saved = stats.saved(self.estimates, names)
        effect, interval, verdict = self._order_effect()
        if effect is not None:
            saved["intervals"]["order_effect"] = list(interval)
        answered = graded.answered.sum() if graded else 0
        compared = (self._shuffled, self._fresh_calls(shuffled=True))
        return saved | {
            "order_effect": effect,
            "verdict": verdict,
            "flip_rate_at_most": max(map(flips.worst_change_rate, compared)),
            "zero_by_construction": self._is_zero_by_construction(),
            "failed": len(self.failed_rows()),
            "tied": sum(bool(answer.tied) for answer in trial.answers),
            **self._costs(),
            "coverage": float(np.mean([answer.choice is not None for answer in trial.answers])),
            "accuracy_when_answered": float(graded.right.sum() / answered) if graded and answered else None,
        }


def differences(measures: dict[str, Measures]) -> dict[str, Any]:
    """Each method minus each one before it, paired by row."""

    def difference(later: dict[str, Estimate], earlier: dict[str, Estimate]) -> dict[str, Any]:
        return stats.saved({name: later[name] - earlier[name] for name in _PAIRED if name in later}, _PAIRED)

    return {
        f"{later} - {earlier}": difference(measures[later].estimates, measures[earlier].estimates)
        for earlier, later in itertools.combinations(measures, 2)
    }
