"""What the positions themselves do to a model's answers."""

from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from anyorder.choices.evaluation.flips import Calls
from anyorder.choices.evaluation.measures import order_weights
from anyorder.choices.evaluation.trials import Trial
from anyorder.choices.inspection.leaks import LEVEL
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.stats import Floats


def _in_any_order(row: CanonicalRow, calls: Calls) -> tuple[Floats, Floats]:
    """The row's picks by position in a random order, and the same picks if no position were preferred.

    Without a bias, a pinned option is picked where it stands, and any other at every free position alike.
    """
    picks, unbiased, free = np.zeros(row.n), np.zeros(row.n), list(row.anchors.shuffled)
    for pick, weight in zip(calls, order_weights(row, len(calls) - 1), strict=True):
        if pick.position is not None:
            picks[pick.position] += weight
            among = free if pick.position in free else [pick.position]
            unbiased[among] += weight / len(among)
    return picks, unbiased


def _favourite(excess: Floats) -> int | None:
    """`excess` has a line for each row. Without a bias, its lines are independent and have mean zero."""
    scores = excess.sum(axis=0) / np.sqrt((excess**2).sum(axis=0) + 1e-12)
    beyond_chance = scores > NormalDist().inv_cdf(1 - LEVEL / len(scores))
    return int((excess.sum(axis=0) * beyond_chance).argmax()) if beyond_chance.any() else None


def _shares(counts: Floats) -> list[float]:
    return list((counts / (counts.sum() or 1)).tolist())


def _of_one_length(rows: Sequence[tuple[CanonicalRow, Calls]]) -> dict[str, Any]:
    """Each row comes with its pick in the order given, then those in its shuffles."""
    n = rows[0][0].n
    picks, answers, right = np.zeros((3, n))
    for row, (given, *_) in rows:
        if given.position is not None:
            picks[given.position] += 1
        if row.answer is not None:
            answers[row.given.index(row.answer)] += 1
            right[row.given.index(row.answer)] += given.top_right
    recalls = [float(hits / count) if count else None for hits, count in zip(right, answers, strict=True)]
    known = [recall for recall in recalls if recall is not None]
    shuffled, unbiased = np.array([_in_any_order(row, calls) for row, calls in rows]).swapaxes(0, 1)
    return {
        "options": n,
        "rows": len(rows),
        "picks": _shares(picks),
        "picks_in_any_order": _shares(shuffled.sum(axis=0)),
        "picks_without_bias": _shares(unbiased.sum(axis=0)),
        "favourite": _favourite(shuffled - unbiased),
        "answers": _shares(answers) if known else None,
        "accuracy": recalls,
        "rstd": float(np.std(known)) if len(known) > 1 else None,
    }


def by_position(trial: Trial, rows: Sequence[CanonicalRow]) -> list[dict[str, Any]]:
    """Picks and accuracy at each position, for each number of options, the most common first."""
    calls = list(zip(rows, zip(trial.given, *trial.runs("shuffle"), strict=True), strict=True))
    lengths = Counter(row.n for row in rows)
    return [_of_one_length([each for each in calls if each[0].n == n]) for n, _ in lengths.most_common()]


def mean_bias(trials: Sequence[Trial]) -> dict[str, Any] | None:
    """The model's preference among positions, for the most common length of listing.

    Only all the cyclic shifts show it. Where an option does not visit every position, a liking for the
    option would pass for a liking for its positions.
    """
    trial = next((trial for trial in trials if trial.position_biases), None)
    if trial is None:
        return None
    [(n, _)] = Counter(map(len, trial.position_biases)).most_common(1)
    return {
        "options": n,
        "probabilities": np.mean([line for line in trial.position_biases if len(line) == n], axis=0).tolist(),
        "from": trial.method.name,
    }
