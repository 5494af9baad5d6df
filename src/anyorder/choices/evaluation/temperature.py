"""A temperature for one method's probabilities, and what it is worth on rows that did not fit it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.choices.answers import Answer
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.settings import TEMPERATURES
from anyorder.core import aggregators
from anyorder.stats import Floats

_TRIED = np.unique([float(f"{each:.2g}") for each in np.geomspace(*TEMPERATURES, 151)])
_FOLDS = 5
_LEAST_GAIN = 0.01  # in NLL. Less is not worth tying a policy to one model.
_ONE = int(np.searchsorted(_TRIED, 1))


def _by_option(row: CanonicalRow, answer: Answer) -> Floats:
    return np.array([answer.probabilities[option.id] for option in row.options])


def top_of(row: CanonicalRow, answer: Answer) -> int | None:
    """Whether or not it abstains."""
    return row.ids(range(row.n)).index(next(iter(answer.probabilities))) if answer.probabilities else None


def tempered(row: CanonicalRow, answer: Answer, temperature: float) -> Answer:
    if (top := top_of(row, answer)) is None:
        return answer
    values = row.tempered(_by_option(row, answer), temperature)
    by_id = dict(zip(row.ids(range(row.n)), values.tolist(), strict=True))
    confidence = min(1.0, float(row.by_text(values)[top]))
    return replace(answer, probabilities={k: by_id[k] for k in answer.probabilities}, confidence=confidence)


def _losses(row: CanonicalRow, answer: Answer) -> Floats:
    """At each temperature: the NLL of the right answer, the mean NLL of all, and the confidence."""
    if row.answer is None or not answer.probabilities:
        return np.full((3, len(_TRIED)), np.nan)
    texts = np.unique(row.first_with_text)
    logs = np.log(aggregators.floored(row.by_text(_by_option(row, answer))[texts]))
    scaled = (logs - logs.max()) / _TRIED[:, None]
    nll = np.log(np.exp(scaled).sum(axis=1, keepdims=True)) - scaled
    truth = np.searchsorted(texts, row.first_with_text[row.answer])
    return np.array([nll[:, truth], nll.mean(axis=1), np.exp(-nll.min(axis=1))])


def fit(rows: Sequence[CanonicalRow], answers: Sequence[Answer], clusters: stats.Clusters) -> dict[str, Any]:
    """The temperature of the least NLL. Each fold of the groups is scored at that of the other folds."""
    nll, mean_nll, confidence = np.stack(list(map(_losses, rows, answers)), axis=1)
    known = ~np.isnan(nll[:, 0])
    # One more row, with any label: rows that are all right would otherwise ask for certainty.
    losses = np.nan_to_num(nll + mean_nll / clusters.count(known)) * clusters.shares[:, None]
    fold, total = (
        np.searchsorted(np.unique(clusters.of_row[known]), clusters.of_row) % _FOLDS,
        losses.sum(axis=0),
    )
    without = np.array([losses[fold != k].sum(axis=0).argmin() for k in range(_FOLDS)])
    held_out = np.arange(len(rows)), without[fold]
    right = np.where(
        known, [row.is_right(top_of(row, each)) for row, each in zip(rows, answers, strict=True)], np.nan
    )
    estimates = clusters.named({"nll_before": nll[:, _ONE], "nll": nll[held_out]}) | {
        "ece_before": clusters.ece(confidence[:, _ONE], right),
        "ece": clusters.ece(confidence[held_out], right),
    }
    helps = estimates["nll"].value < estimates["nll_before"].value - _LEAST_GAIN
    return {"temperature": float(_TRIED[total.argmin()]), "helps": helps, **stats.saved(estimates)}
