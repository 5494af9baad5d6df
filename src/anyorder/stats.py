"""Intervals, paired differences and calibration measures. Every interval is 95%."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Interval = tuple[float, float]

RATE = (0.0, 1.0)  # the limits of one
RESAMPLES = 2000
TAIL = 0.025
ECE_BINS = 10
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """A statistic, and its value on each resample of the rows.

    Estimates made with one seed from the same number of rows share their resamples, so their
    difference is paired. `unseen` is set for a rate: resampling rows that all agree gives an interval
    of no width, so there the interval becomes the exact binomial bound on rows that would not agree.
    """

    value: float
    draws: Floats
    unseen: float = 0.0
    limits: Interval = RATE
    groups: int = 0  # that were resampled

    @cached_property
    def interval(self) -> Interval:
        low, high = np.quantile(self.draws, [TAIL, 1 - TAIL]).tolist()
        if self.unseen and high - low < 1e-12:
            least, most = self.limits
            return low - self.unseen * (low - least), high + self.unseen * (most - high)
        if self.unseen and self.limits == RATE:  # one hit in twenty must not look safer than none
            low, high = min(low, 1 - self.unseen), max(high, self.unseen)
        # ECE is biased upwards under resampling, which could leave it outside its own interval.
        return min(low, self.value), max(high, self.value)

    def __sub__(self, other: "Estimate") -> "Estimate":
        draws = self.draws - other.draws
        limits = (self.limits[0] - other.limits[1], self.limits[1] - other.limits[0])
        return Estimate(self.value - other.value, draws, self.unseen, limits, self.groups)


def saved(estimates: Mapping[str, Estimate], names: Iterable[str] | None = None) -> dict[str, Any]:
    """As results hold them: each value, or None if it was not measured, and beside them the intervals."""
    named = {name: estimates.get(name) for name in (estimates if names is None else names)}
    values = {name: each.value if each else None for name, each in named.items()}
    return values | {"intervals": {name: list(each.interval) for name, each in named.items() if each}}


def unseen_share(rows: float) -> float:
    """How common something may be, when none of so many rows showed it."""
    return float(1 - TAIL ** (1 / rows))


def rows_to_rule_out(share: float) -> float:
    """The inverse of `unseen_share`."""
    return math.log(TAIL) / math.log1p(-share)


def resamples(rows: int, seed: int, *, cells: int = 0) -> Iterator[Floats]:
    """How often each row is drawn, a line for each resample, in blocks.

    `cells` is how many numbers the caller holds for each line, where that is more than `rows`.
    """
    generator = np.random.default_rng(seed)
    step = max(1, _CELLS_AT_ONCE // max(rows, cells))
    for start in range(0, RESAMPLES, step):
        lines = min(step, RESAMPLES - start)
        picks = generator.integers(rows, size=(lines, rows)) + rows * np.arange(lines)[:, None]
        yield np.bincount(picks.ravel(), minlength=lines * rows).reshape(lines, rows).astype(np.float64)


@lru_cache(maxsize=2)
def _kept_resamples(rows: int, seed: int) -> tuple[Floats, ...]:
    return tuple(resamples(rows, seed))


class Clusters:
    """Rows as evidence. Copies, which share a digest, count once, and a group is resampled whole.

    Every estimate from one of these shares its resamples, so their differences are paired.
    """

    def __init__(self, digests: Sequence[bytes], groups: Sequence[str | None], *, seed: int) -> None:
        self._seed = seed
        copies = Counter(digests)
        self.shares = np.array([1 / copies[digest] for digest in digests])
        # A cluster goes by its least digest, so that the rows' order cannot move an interval.
        least = {digest: digest for digest in digests}

        def root(digest: bytes) -> bytes:
            while least[digest] != digest:
                digest = least[digest]
            return digest

        member: dict[str, bytes] = {}
        for digest, group in zip(digests, groups, strict=True):
            if group is not None:
                low, high = sorted((root(digest), root(member.setdefault(group, digest))))
                least[high] = low
        numbers = {each: number for number, each in enumerate(sorted(set(map(root, least))))}
        self.of_row = np.array([numbers[root(digest)] for digest in digests], dtype=np.intp)
        self.size = len(numbers)

    def count(self, rows: NDArray[np.bool_]) -> int:
        """Of the clusters that hold one of these rows."""
        return len(np.unique(self.of_row[rows]))

    def weights(self, cells: int = 0) -> Iterable[Floats]:
        """How often each cluster is drawn, a line for each resample, in blocks. A single block is kept."""
        if RESAMPLES * max(self.size, cells) <= _CELLS_AT_ONCE:
            return _kept_resamples(self.size, self._seed)
        return resamples(self.size, self._seed, cells=cells)

    def estimate(self, value: float, draws: Floats, groups: int, limits: Interval | None = None) -> Estimate:
        """A percentile interval is too narrow on few groups, so this widens it to about Student's t."""
        if groups > 1:
            widening = math.sqrt(groups / (groups - 1)) * (1 + (1.96**2 + 1) / (4 * (groups - 1)))
            draws = value + widening * (draws - value)
        if limits is None:
            return Estimate(value, draws, groups=groups)
        return Estimate(value, np.clip(draws, *limits), unseen_share(groups), limits, groups)

    def means(self, columns: Sequence[Floats], limits: Interval | None = None) -> list[Estimate | None]:
        """Of each column, whose values lie within `limits`. NaN is not measured, and all NaN gives None."""
        known = [~np.isnan(each) for each in columns]
        totals, counts = (
            np.stack([np.bincount(self.of_row, self.shares * each) for each in lines], axis=1)
            for lines in (np.nan_to_num(columns), known)
        )
        with np.errstate(invalid="ignore"):
            values = (totals.sum(axis=0) / counts.sum(axis=0)).tolist()
            draws = np.concatenate([lines @ totals / (lines @ counts) for lines in self.weights()])
        return [
            self.estimate(value, np.nan_to_num(drawn, nan=value), self.count(rows), limits)
            if rows.any()
            else None
            for value, drawn, rows in zip(values, draws.T, known, strict=True)
        ]

    def rates(self, columns: Sequence[Floats]) -> list[Estimate | None]:
        return self.means(columns, RATE)

    def named(self, columns: Mapping[str, Floats], limits: Interval | None = None) -> dict[str, Estimate]:
        """The means of those that were measured."""
        means = self.means(list(columns.values()), limits)
        return {name: each for name, each in zip(columns, means, strict=True) if each}

    def ece(self, confidence: Floats, right: Floats) -> Estimate:
        """Expected calibration error over `ECE_BINS` bins of equal width. A row with NaN has no label."""
        known = ~np.isnan(right)
        gaps = _bins(confidence) * np.nan_to_num(self.shares * (right - confidence))[:, None]
        totals = np.stack([np.bincount(self.of_row, column) for column in gaps.T], axis=1)
        counts = np.bincount(self.of_row, self.shares * known)
        value = float(np.abs(totals.sum(axis=0)).sum() / counts.sum())
        with np.errstate(invalid="ignore"):
            draws = [np.abs(lines @ totals).sum(axis=1) / (lines @ counts) for lines in self.weights()]
        return self.estimate(value, np.nan_to_num(np.concatenate(draws), nan=value), self.count(known), RATE)


def _resample(statistic: Callable[[Floats], Floats], rows: int, seed: int) -> tuple[float, Floats]:
    """`statistic` maps row weights, one line per resample and each summing to `rows`, to one value a line."""
    draws = [statistic(weights) for weights in resamples(rows, seed)]
    return float(statistic(np.ones((1, rows)))[0]), np.concatenate(draws)


def mean(values: Floats, *, seed: int) -> Estimate:
    return Estimate(*_resample(lambda weights: weights @ values / len(values), len(values), seed))


def exp_ratio(totals: Floats, counts: Floats, *, seed: int) -> Estimate:
    """exp(sum of totals / sum of counts): a perplexity, from each row's log loss and tokens."""
    return Estimate(
        *_resample(lambda weights: np.exp(weights @ totals / (weights @ counts)), len(totals), seed)
    )


def rate(values: Floats, *, seed: int) -> Estimate:
    """The mean of per-row shares, each from 0 to 1."""
    estimate = mean(values, seed=seed)
    return Estimate(estimate.value, estimate.draws, unseen=unseen_share(len(values)))


def binomial_tail(hits: int, trials: int, chance: float) -> float:
    """The chance of at least so many hits."""
    if not 0 < chance < 1:
        return float(hits <= trials * chance)
    ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(trials - hits + 1)
    first = ways + hits * math.log(chance) + (trials - hits) * math.log1p(-chance)
    more = np.arange(hits, trials)
    steps = np.log((trials - more) / (more + 1) * chance / (1 - chance))
    return math.exp(first) + float(np.exp(first + np.cumsum(steps)).sum())


def binomial_test(hits: int, trials: int, chance: float) -> float:
    """Twice the exact tail. Where `chance` is the mean of unequal chances, it errs towards no alarm."""
    if hits < trials * chance:
        hits, chance = trials - hits, 1 - chance
    return min(1.0, 2 * binomial_tail(hits, trials, chance))


def binomial_interval(hits: int, trials: int) -> Interval:
    """Clopper and Pearson's, for independent trials."""

    def lowest(count: int) -> float:
        low, high = 0.0, 1.0
        for _ in range(40 if count else 0):
            middle = (low + high) / 2
            low, high = (middle, high) if binomial_tail(count, trials, middle) < TAIL else (low, middle)
        return low

    return lowest(hits), 1 - lowest(trials - hits)


def _bins(confidence: Floats) -> NDArray[np.bool_]:
    """Rows by bins: (0, 0.1], (0.1, 0.2] and so on."""
    edges = np.arange(1, ECE_BINS) / ECE_BINS
    return np.asarray(np.searchsorted(edges, confidence)[:, None] == np.arange(ECE_BINS))


def reliability(confidence: Floats, right: Floats) -> list[dict[str, float]]:
    """Mean confidence, accuracy and row count of each bin that holds a row."""
    return [
        {
            "confidence": float(confidence[held].mean()),
            "accuracy": float(right[held].mean()),
            "rows": int(held.sum()),
        }
        for held in _bins(confidence).T
        if held.any()
    ]


def risk_coverage(confidence: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Share of rows answered, and the error rate among them, at each distinct threshold from the top."""
    order = np.argsort(-confidence)
    # A threshold cannot part rows of equal confidence.
    answered = np.flatnonzero(np.append(np.diff(confidence[order]) != 0, True)) + 1
    return answered / len(right), 1 - np.cumsum(right[order])[answered - 1] / answered
