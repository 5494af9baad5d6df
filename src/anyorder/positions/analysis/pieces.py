"""Whether several pieces are harder to use apart than together."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from anyorder.positions.analysis import grids
from anyorder.positions.analysis.grids import GradedReply
from anyorder.positions.conditions import APART, PLAIN

PLACES = ("start", "middle", "end")


def describe(
    replies: Sequence[GradedReply], *, margin: float, level: float, seed: int
) -> dict[str, Any] | None:
    """The score with the first piece at each of `PLACES` (lines) and the last at each (columns).

    A blind spot is a placement that is worse than having all pieces at either of its two places, so that
    no bias against a single place explains it. None if hardly any example has several pieces.
    """
    apart, together = grids.grid(replies, APART), grids.grid(replies, PLAIN)
    several = ~np.isnan(apart).all(axis=1)
    if several.sum() < 2:
        return None
    placements = list(itertools.permutations(range(len(PLACES)), 2))
    scores = dict(zip(placements, apart[several].T, strict=True))
    middle = together.shape[1] // 2
    scores |= {(place, place): together[several, place * middle] for place in range(len(PLACES))}
    blind_spots = []
    for first, last in placements:
        losses = [grids.answered(scores[place, place] - scores[first, last]) for place in (first, last)]
        if all(len(loss) and loss.mean() > margin for loss in losses):
            p_value = max(grids.sign_flip_p(loss, seed) for loss in losses) / 2  # one-sided
            if p_value <= level / len(placements):
                loss = min(float(each.mean()) for each in losses)
                blind_spots.append(
                    {"first": PLACES[first], "last": PLACES[last], "loss": loss, "p_value": p_value}
                )
    means = grids.means(np.array([scores[placement] for placement in sorted(scores)]).T)
    return {
        "places": list(PLACES),
        "examples": int(several.sum()),
        "accuracies": grids.saved(means.reshape(len(PLACES), -1)),
        "blind_spots": sorted(blind_spots, key=lambda spot: -spot["loss"]),
    }
