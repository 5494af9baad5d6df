import numpy as np
import pytest
from scipy import stats as scipy_stats

from anyorder import stats


def test_the_interval_of_a_mean_is_scipys():
    values = np.random.default_rng(1).exponential(size=150)
    expected = scipy_stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    assert stats.mean(values, seed=0).interval == pytest.approx(tuple(expected), abs=0.015)


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    generator = np.random.default_rng(2)
    intervals = [stats.rate((generator.random(100) < 0.3) * 1.0, seed=seed).interval for seed in range(300)]
    assert 0.92 <= np.mean([low <= 0.3 <= high for low, high in intervals]) <= 0.98


@pytest.mark.parametrize("hits", [0, 20])
def test_rows_that_all_agree_get_the_exact_binomial_bound(hits):
    expected = scipy_stats.binomtest(hits, 20).proportion_ci()
    assert stats.rate(np.full(20, hits / 20), seed=0).interval == pytest.approx(tuple(expected))


def test_one_hit_does_not_look_safer_than_none():
    assert stats.rate(np.eye(20)[0], seed=0).interval[1] >= stats.rate(np.zeros(20), seed=0).interval[1]


def test_a_difference_resamples_both_sides_alike():
    a, b = np.random.default_rng(3).normal(size=(2, 80))
    paired = stats.mean(a, seed=5) - stats.mean(b, seed=5)
    assert paired.interval == pytest.approx(stats.mean(a - b, seed=5).interval)


def test_ece_finds_planted_overconfidence_and_none_where_there_is_none():
    generator = np.random.default_rng(4)
    confidence = generator.uniform(0.4, 1, 4000)
    draws = generator.random(4000)
    clusters = stats.Clusters([k.to_bytes(2) for k in range(4000)], [None] * 4000, seed=0)
    assert clusters.ece(confidence, (draws < confidence) * 1.0).value < 0.025
    assert clusters.ece(confidence, (draws < confidence - 0.2) * 1.0).value == pytest.approx(0.2, abs=0.02)


def test_risk_against_coverage_keeps_ties_together():
    coverage, risk = stats.risk_coverage(np.array([0.5, 0.9, 0.5, 0.3]), np.array([1.0, 1, 0, 0]))
    assert coverage.tolist() == [0.25, 0.75, 1]
    assert risk == pytest.approx([0, 1 / 3, 0.5])


@pytest.mark.parametrize(
    ("hits", "trials", "chance"), [(9, 10, 0.25), (0, 30, 0.2), (2600, 10_000, 0.25), (5, 10, 0.5)]
)
def test_the_binomial_test_against_scipy(hits, trials, chance):
    binom = scipy_stats.binom
    expected = min(1, 2 * min(binom.cdf(hits, trials, chance), binom.sf(hits - 1, trials, chance)))
    assert stats.binomial_test(hits, trials, chance) == pytest.approx(expected)
