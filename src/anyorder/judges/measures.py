"""What the games say about the judge: consistency, lean, noise, and agreement with labels."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.effects import SIGNIFICANCE, CaseDistances, measure_effect
from anyorder.judges.pairs import Pair, Winner
from anyorder.judges.resampling import QuestionBootstrap
from anyorder.judges.verdicts import RULES, SCORE, PairVerdict, resolve, votes
from anyorder.stats import TAIL, Estimate, Interval, binomial_test

_NEGLIGIBLE = 0.05  # an order effect that is surely under this is called none
_RATES = (
    "consistency",
    "leans_first",
    "leans_second",
    "flip_rate",
    "noise_floor",
    "judge_ties",
    "longer_wins",
    "longer_labelled_better",
)
_ACCURACIES = (*RULES, "single", "given", "swapped", "sorted", "consistent_wins")


def _share(flags: Iterable[bool]) -> float:
    """NaN stands for not measured."""
    counts = Counter(flags)
    return counts[True] / counts.total() if counts else math.nan


def _longer_won(pair: Pair, winner: Winner | None) -> float:
    gap = len(pair.answer_a) - len(pair.answer_b)
    return float((gap > 0) == (winner == "a")) if gap and winner in ("a", "b") else math.nan


def _position_shares(verdict: PairVerdict) -> dict[str, float]:
    """Over single games, so that more repeats make these surer, and do not change what they mean."""
    games, asked = verdict._games, verdict._games + verdict._checks
    # What side a gains by being listed first, for each game of one order against each of the other.
    gains = [SCORE[one] - SCORE[other] for one in votes(games, "a") for other in votes(games, "b")]
    repeated = (two for first in "ab" for two in itertools.combinations(votes(asked, first), 2))
    return {
        "consistency": _share(gain == 0 for gain in gains),
        "leans_first": _share(gain > 0 for gain in gains),
        "leans_second": _share(gain < 0 for gain in gains),
        "flip_rate": _share(gain != 0 for gain in gains),
        "noise_floor": _share(one != other for one, other in repeated),
        "judge_ties": _share(game.winner == "tie" for game in games if game.winner),
        "longer_wins": _longer_won(verdict._pair, verdict.winner),
        "longer_labelled_better": _longer_won(verdict._pair, verdict._pair.label),
    }


def _accuracy_shares(verdict: PairVerdict) -> dict[str, float]:
    pair, games = verdict._pair, verdict._games
    if pair.label is None:
        return dict.fromkeys(_ACCURACIES, math.nan)
    given, swapped = (_share(vote == pair.label for vote in votes(games, first)) for first in "ab")
    won = verdict.outcome == "consistent" and "tie" not in (verdict.winner, pair.label)
    return {
        **{rule: float(resolve(pair, games, rule)[0] == pair.label) for rule in RULES},
        "single": (given + swapped) / 2,
        "given": given,
        "swapped": swapped,
        "sorted": given if pair.a_sorts_first else swapped,
        "consistent_wins": float(verdict.winner == pair.label) if won else math.nan,
    }


def _estimates(bootstrap: QuestionBootstrap, rows: Sequence[Mapping[str, float]]) -> dict[str, Estimate]:
    columns = [np.array([row[name] for row in rows]) for name in rows[0]]
    return {name: rate for name, rate in zip(rows[0], bootstrap.rates(columns), strict=True) if rate}


def _difference_interval(one: Estimate, other: Estimate) -> Interval:
    """Paired, and widened by what resampling cannot show: an event too rare to be in the sample."""

    def unseen(rate: Estimate) -> tuple[float, float]:
        low, high = np.quantile(rate.draws, [TAIL, 1 - TAIL]).tolist()
        return low - rate.interval[0], rate.interval[1] - high

    difference = one.value - other.value
    low, high = np.quantile(one.draws - other.draws, [TAIL, 1 - TAIL]).tolist()
    (one_below, one_above), (other_below, other_above) = unseen(one), unseen(other)
    # Separate sources of error add as squares.
    below = math.hypot(difference - low, one_below, other_above)
    above = math.hypot(high - difference, one_above, other_below)
    return max(-1.0, difference - below), min(1.0, difference + above)


def _favoured_position(verdicts: Sequence[PairVerdict]) -> str | None:
    """By a sign test on the pairs that lean."""
    leans = [shares["leans_first"] - shares["leans_second"] for shares in map(_position_shares, verdicts)]
    first, second = sum(lean > 0 for lean in leans), sum(lean < 0 for lean in leans)
    if first == second or binomial_test(first, first + second, 0.5) > SIGNIFICANCE:
        return None
    return "first" if first > second else "second"


def _repeats_show_an_effect(verdicts: Sequence[PairVerdict]) -> bool:
    """The exact test on the pairs that were asked twice. It also finds flips that lean neither way."""
    cases = []
    for verdict in verdicts:
        # In terms of the sorted answers, so that exchanging them cannot move the test.
        one, other = "ab" if verdict._pair.a_sorts_first else "ba"
        cast = [votes(verdict._games + verdict._checks, first) for first in (one, other)]
        if len(cast[0] + cast[1]) > 2:
            cases.append(
                CaseDistances.of_outcomes([0] * len(cast[0]) + [1] * len(cast[1]), cast[0] + cast[1])
            )
    return measure_effect(cases).verdict == "dependent"


def measure(judged: Sequence[PairVerdict], *, failed_share: float) -> dict[str, Any]:
    """`judged` holds no failed pair."""
    if not judged:
        unknown = dict.fromkeys([*_RATES, "order_effect", "favours", "accuracy"])
        return {
            "questions": 0,
            **unknown,
            "order_dependence": "undecided",
            "intervals": {},
            "asked_twice": 0,
            "labelled": 0,
        }
    bootstrap = QuestionBootstrap([verdict._pair for verdict in judged])
    shares = [_position_shares(verdict) for verdict in judged]
    rates = _estimates(bootstrap, shares)
    saved = stats.saved(rates, _RATES)
    intervals = saved.pop("intervals")

    saved["order_effect"] = None
    if floor := rates.get("noise_floor"):
        flips = rates["flip_rate"]
        saved["order_effect"] = flips.value - floor.value
        intervals["order_effect"] = list(_difference_interval(flips, floor))

    # Copies of a pair share their calls, so they are one piece of evidence.
    distinct = list({verdict._pair.digest: verdict for verdict in judged}.values())
    favours = _favoured_position(distinct)
    low, high = intervals.get("order_effect", (0.0, 1.0))
    if favours or low > 0 or _repeats_show_an_effect(distinct):  # noise leans neither way
        dependence = "dependent"
    else:  # any failed pair might have flipped
        dependence = "stable" if high + failed_share < _NEGLIGIBLE else "undecided"

    labelled = sum(verdict._pair.label is not None for verdict in judged)
    accuracy = None
    if labelled:
        accuracy = stats.saved(
            _estimates(bootstrap, [_accuracy_shares(each) for each in judged]), _ACCURACIES
        )
    return {
        "questions": bootstrap.questions,
        **saved,
        "intervals": intervals,
        "favours": favours,
        "order_dependence": dependence,
        "asked_twice": sum(not math.isnan(row["noise_floor"]) for row in shares),
        "labelled": labelled,
        "accuracy": accuracy,
    }
