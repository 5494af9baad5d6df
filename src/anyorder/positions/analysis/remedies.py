"""What each remedy changes, paired over examples, and which one to use."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.core.canonical import break_tie
from anyorder.positions import shapes
from anyorder.positions.analysis import grids, significance
from anyorder.positions.analysis.grids import GradedReply, Saved
from anyorder.positions.conditions import PLAIN, QUESTION_FIRST, RANKED, REORDERINGS, SORTED
from anyorder.stats import Floats

# The verdicts on a gain that a choice goes by, as results hold them.
HELPS, FAILS_MORE, NO_DIFFERENCE = "helps", "fails more often", "makes no difference"
_LEVEL = 2 * stats.TAIL


def _gain(plain: Floats, remedied: Floats, *, margin: float, seed: int) -> dict[str, Any]:
    """Over the prompts that were answered both ways."""
    both = ~np.isnan(plain + remedied)
    before, after = (
        grids.answered(grids.means(np.where(both, each, np.nan).T)) for each in (plain, remedied)
    )
    if len(before) < 2:
        return {"gain": None, "p_value": None, "intervals": {}, "verdict": "too many replies failed to tell"}
    gain = stats.rate(after, seed=seed) - stats.rate(before, seed=seed)
    (low, high), p_value = gain.interval, grids.sign_flip_p(after - before, seed)
    if p_value <= _LEVEL and low > 0:
        # A user gets nothing from a reply that fails, so the gain must be more than those that are lost.
        is_kept = np.nansum(remedied) > np.nansum(plain)
        verdict = HELPS if is_kept else FAILS_MORE
    elif p_value <= _LEVEL and high < 0:
        verdict = "hurts"
    elif -margin <= low and high <= margin and len(before) >= 3 / max(margin, 1e-9):
        verdict = NO_DIFFERENCE
    else:
        verdict = "cannot tell from this many examples"
    return {"gain": gain.value, "p_value": p_value, "intervals": {"gain": [low, high]}, "verdict": verdict}


def _compared(
    replies: Sequence[GradedReply], baseline: str, condition: str, *, margin: float, seed: int
) -> dict[str, Any]:
    """A condition's score, cost and failures, and its gain over the baseline."""
    scores = grids.grid(replies, condition)
    return {
        "accuracy": grids.saved(grids.means(scores.reshape(-1, 1)))[0],
        "tokens": float(grids.grid(replies, condition, "tokens").mean()),
        "failed": int(np.isnan(scores).sum()),
        **_gain(grids.grid(replies, baseline), scores, margin=margin, seed=seed),
    }


def _at_every_position(replies: Sequence[GradedReply], *, margin: float, seed: int) -> dict[str, Any]:
    result = _compared(replies, PLAIN, QUESTION_FIRST, margin=margin, seed=seed)
    remedied = grids.grid(replies, QUESTION_FIRST)
    result |= {"accuracies": grids.saved(grids.means(remedied)), "pbi_change": None}
    differences = remedied - grids.grid(replies, PLAIN)
    if grids.fewest_answers(differences) >= 2:
        change = significance.contrast(differences, shapes.pbi_weights(differences.shape[1]), seed)
        result["pbi_change"] = change.value
        result["intervals"]["pbi_change"] = list(change.interval)
    return result


def _recommended(candidates: Mapping[str, Saved]) -> str:
    """The greatest gain among those that are sure, allowing for how many were tried."""
    sure = [
        name
        for name, each in candidates.items()
        if each["verdict"] == HELPS and each["p_value"] <= _LEVEL / len(candidates)
    ]
    if not sure:
        return PLAIN
    merits = {name: (candidates[name]["gain"], -candidates[name]["tokens"]) for name in sure}
    best = [name for name in sure if merits[name] == max(merits.values())]
    return break_tie(best, str, repr(sorted(merits.items())))


def describe(replies: Sequence[GradedReply], *, margin: float, seed: int) -> dict[str, Any]:
    """A retriever's lists are judged as it ranked them. Over all positions a reordering could gain nothing,
    and another remedy could gain while it loses where the gold passages really stand.
    """
    ran = {reply["condition"] for reply in replies}
    ranked = {
        name: _compared(replies, RANKED[PLAIN], condition, margin=margin, seed=seed)
        for name, condition in RANKED.items()
        if condition in ran
    }
    remedies = {name: each for name, each in ranked.items() if name in REORDERINGS}
    if QUESTION_FIRST in ran:
        remedies = {QUESTION_FIRST: _at_every_position(replies, margin=margin, seed=seed), **remedies}
    candidates = {name: each for name, each in ranked.items() if name not in (PLAIN, SORTED)} or remedies
    return {
        "remedies": remedies,
        "as_ranked": ranked,
        "recommended": _recommended(candidates) if candidates else None,
    }
