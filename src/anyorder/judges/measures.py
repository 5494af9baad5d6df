"""What only a judge has: outcomes, leans, ties, a taste for length, and agreement with labels by rule."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.core.cases import Trial, clusters_of
from anyorder.core.gate import Grade
from anyorder.core.study import Study
from anyorder.judges.pairs import Pair, Winner
from anyorder.judges.task import WINNER
from anyorder.judges.verdicts import RULES, SCORE, PairVerdict, by_order, resolve, votes
from anyorder.stats import Clusters, Floats

_RATES = ("consistency", "leans_first", "leans_second", "judge_ties", "longer_wins", "longer_labelled_better")
_ACCURACIES = (*RULES, "single", "given", "swapped", "sorted", "consistent_wins", "odds_wins")
_BASELINE = ("repeated", "consensus_over_repeated")


def _share(flags: Iterable[bool]) -> float:
    """NaN stands for not measured."""
    counts = Counter(flags)
    return counts[True] / counts.total() if counts else math.nan


def _longer_won(pair: Pair, winner: Winner | None) -> float:
    gap = len(pair.answer_a) - len(pair.answer_b)
    return float((gap > 0) == (winner == "a")) if gap and winner in ("a", "b") else math.nan


def _habits(trial: Trial[Pair], verdict: PairVerdict) -> dict[str, float]:
    """Over the single calls behind the flip rate, which the two leans add up to."""
    a_first, b_first = votes([each.detail for each in trial.answers])
    gains = [SCORE[one] - SCORE[other] for one in a_first for other in b_first]  # a's, from being first
    return {
        "consistency": _share(gain == 0 for gain in gains),
        "leans_first": _share(gain > 0 for gain in gains),
        "leans_second": _share(gain < 0 for gain in gains),
        "judge_ties": _share(vote == "tie" for vote in a_first + b_first),
        "longer_wins": _longer_won(verdict._pair, verdict.winner),
        "longer_labelled_better": _longer_won(verdict._pair, verdict._pair.label),
    }


def _agreements(verdict: PairVerdict) -> dict[str, float]:
    pair, games = verdict._pair, verdict._games
    given, swapped = (_share(vote == pair.label for vote in cast) for cast in votes(games))
    rules = [rule for rule in RULES if rule != "odds" or games[0].probabilities]
    winners = {rule: resolve(pair, rule, by_order(games))[0] for rule in rules}
    wins = {"consistent_wins": winners["both"], "odds_wins": winners.get("odds", "tie")}
    return {
        **{rule: float(winner == pair.label) for rule, winner in winners.items()},
        **{name: float(won == pair.label) for name, won in wins.items() if "tie" not in (won, pair.label)},
        "single": (given + swapped) / 2,
        "given": given,
        "swapped": swapped,
        "sorted": given if pair.a_sorts_first else swapped,
    }


def _shares(trial: Trial[Pair], verdict: PairVerdict) -> dict[str, float]:
    """A failed pair has no agreement, but for the gate, where it is a miss."""
    label, shares = verdict._pair.label, _habits(trial, verdict)
    if label:
        shares |= {"gated": float(verdict.winner == label)} | (_agreements(verdict) if verdict.winner else {})
    return shares


def counts(verdicts: Sequence[PairVerdict]) -> dict[str, Any]:
    games = [game for verdict in verdicts for game in verdict._games]
    judged = [verdict for verdict in verdicts if verdict.winner]
    outcomes = Counter(verdict.outcome for verdict in verdicts)
    winners = Counter(verdict.winner for verdict in judged)
    labels = Counter(verdict._pair.label for verdict in judged if verdict._pair.label)
    return {
        "pairs": len(verdicts),
        "failed": outcomes["failed"],
        "unanswered": sum(bool(verdict._pair.failed_calls) for verdict in verdicts),
        "outcomes": {outcome: outcomes[outcome] for outcome in ("consistent", "split", "failed")},
        "consistent_ties": sum(each._agreed == "tie" for each in judged),
        "winners": {winner: winners[winner] for winner in ("a", "b", "tie")},
        "labels": {label: labels[label] for label in ("a", "b", "tie")},
        "labelled": labels.total(),
        "failures": dict(sorted(Counter(game.failure for game in games if game.failure).items())),
        "conflicting_replies": sum(game.conflicting for game in games),
    }


def _was_asked_twice(trial: Trial[Pair]) -> bool:
    return len(trial.answers) > len({each.order for each in trial.answers})


def _favoured(leans: Floats, clusters: Clusters) -> str | None:
    """By a sign test on the groups that lean. `leans` has each pair's, towards the first place."""
    by_group = np.bincount(clusters.of_row, clusters.shares * np.nan_to_num(leans)).round(9)
    first, second = int((by_group > 0).sum()), int((by_group < 0).sum())
    if first == second or stats.binomial_test(first, first + second, 0.5) > stats.TAIL:
        return None
    return "first" if first > second else "second"


def rates(
    study: Study[Pair], verdicts: Sequence[PairVerdict], rule: str, *, gated: bool
) -> tuple[dict[str, Any], list[Grade]]:
    """As they are saved, and as the gates take them. `verdicts` has one for each of the study's trials."""
    lines = list(map(_shares, study.trials, verdicts))
    names = (*_RATES, *_ACCURACIES, "gated")
    columns = {name: np.array([line.get(name, math.nan) for line in lines]) for name in names}
    clusters = clusters_of([trial.case for trial in study.trials], study.options.seed)
    effect, [quality] = study.effects[WINNER], study.qualities
    estimates = clusters.named(columns, stats.RATE)
    saved, shared = stats.saved(estimates, _RATES), effect.to_dict()
    if quality:
        estimates |= {name: each for name, each in quality.estimates.items() if name in _BASELINE}
    accuracy = stats.saved(estimates, [*_ACCURACIES, *_BASELINE])
    leans = columns["leans_first"] - columns["leans_second"]
    wins = "odds_wins" if rule == "odds" else "consistent_wins"
    grades = [
        Grade.of(title, estimates[name], int(np.isfinite(columns[name]).sum()), chance, gated=is_gated)
        for name, title, chance, is_gated in (
            ("gated", "Agreement with labels", None, gated),
            # A tie is no guess, so only the wins are set against chance.
            (wins, f"Agreement of the {'consistent ' * (rule != 'odds')}wins with labels", 0.5, False),
        )
        if name in estimates
    ]
    return {
        "questions": effect.groups,
        **{name: shared[name] for name in ("flip_rate", "noise_floor", "order_effect")},
        **saved,
        "intervals": saved["intervals"] | shared["intervals"],
        "favours": _favoured(leans, clusters) if effect.verdict == "dependent" else None,
        "asked_twice": sum(map(_was_asked_twice, study.trials)),
        "accuracy": accuracy if accuracy["intervals"] else None,
    }, grades
