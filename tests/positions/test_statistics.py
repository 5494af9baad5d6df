"""The statistics by themselves, on scores whose truth is known, and against SciPy."""

import numpy as np
import pytest
from scipy import stats as reference

import anyorder as ao
from anyorder.positions.analysis import comparison, grids, significance
from tests.support.writers import draws, planted, tasks_of


@pytest.mark.slow
def test_an_unbiased_noisy_model_is_seldom_called_biased(monkeypatch):
    """A few whole studies show which test decides, and at which level. Its error rate needs no prompts."""
    monkeypatch.setattr(grids, "SHUFFLES", 999)
    level = significance.alarm_level(3)

    def is_found(scores, seed):
        return significance.depends_on_position(np.array(scores), level=level, seed=seed)

    found = []
    for seed, chance in enumerate([lambda x: 0.6, lambda x: 0.9 - 0.6 * x, lambda x: 1 - x]):
        model = planted(chance, seed=seed)
        report = ao.measure_positions(model, "kv_retrieval,needle,reasoning", lengths=130, seed=seed)
        assert report.to_dict()["models"]["planted"]["alarm_level"] == level
        found += [(task["biased"], is_found(task["scores"], seed)) for task in tasks_of(report).values()]
    assert set(found) == {(False, False), (True, True)}
    flat = np.full(9, 0.6)
    alarms = sum(any(is_found(draws(flat, 10, [seed, k]), seed) for k in range(3)) for seed in range(200))
    assert alarms <= 0.05 * 200


def describe(scores):
    return significance.describe(scores, margin=0.05, level=significance.alarm_level(1), seed=0)


def test_the_interval_of_pbi_covers_the_truth():
    curve = np.array([0.8, 0.6, 0.5, 0.6, 0.7])
    weights = np.array([0.5, 0, -1, 0, 0.5])
    intervals = [significance.contrast(draws(curve, 60, seed), weights, 0).interval for seed in range(200)]
    assert 0.9 <= np.mean([low <= 0.25 <= high for low, high in intervals]) <= 0.99


@pytest.mark.parametrize("examples", [10, 100])
@pytest.mark.parametrize("curve", [[0.8, 0.8, 0.6], [1, 1, 0.9], [0.9, 0.1, 0.5]])
def test_the_bound_on_the_gap_covers_the_true_one(curve, examples):
    bounds = [significance.bias_at_most(draws(np.array(curve), examples, seed)) for seed in range(300)]
    assert np.mean(np.array(bounds) >= np.ptp(curve)) >= 0.94


def test_the_bound_on_the_gap_shrinks_with_the_examples():
    few, some, many = (significance.bias_at_most(draws(np.full(9, 0.8), n, 0)) for n in (10, 1000, 10_000))
    assert (few > 0.3, 0.03 < some < 0.1, many < 0.03) == (True, True, True)


def test_examples_are_paired_across_positions():
    difficulty = np.random.default_rng(0).random((100, 1)) * 0.8
    low, high = describe(difficulty + np.array([0.1, 0, 0.1]))["intervals"]["pbi"]
    assert 0.05 < low < 0.1 < high < 0.15


def test_a_few_perfect_examples_do_not_prove_a_curve_flat():
    few, many = describe(np.ones((12, 9))), describe(np.ones((60, 9)))
    assert (few["classification"], few["decided"], many["decided"]) == ("flat", False, True)
    assert 60 <= few["examples_needed"] <= 75
    assert few["intervals"]["pbi"][1] > 0.2


@pytest.mark.slow
def test_the_number_of_examples_that_it_asks_for_is_about_enough():
    found = describe(draws(np.linspace(0.7, 0.4, 9), 20, 1))
    assert not found["decided"]
    more = [describe(draws(np.array(found["accuracies"]), found["examples_needed"], s)) for s in range(10)]
    assert sum(each["classification"] == found["classification"] and each["biased"] for each in more) >= 8


@pytest.mark.parametrize("curve", [[1, 0.3, 1, 1, 1, 1, 1, 1, 1], [1, 0.6, 0.2, 0.6, 1, 0.6, 0.2, 0.6, 1]])
def test_a_shape_outside_the_taxonomy_is_biased_but_not_decided(curve):
    found = describe(draws(np.array(curve), 100, 0))
    assert (found["biased"], found["fits_poorly"], found["decided"]) == (True, True, False)


def test_noise_alone_seldom_makes_tasks_differ():
    def p_value(curves, seed):
        tasks = {
            str(k): {
                "informative": True,
                "classification": "",
                "scores": draws(np.array(curve), 12, [seed, k]),
            }
            for k, curve in enumerate(curves)
        }
        return comparison.across_tasks(tasks, 0)["p_value"]

    assert np.mean([p_value([[0.8, 0.4, 0.7]] * 3, seed) <= 0.05 for seed in range(100)]) <= 0.1
    assert p_value([[0.9, 0.1, 0.9], [0.1, 0.9, 0.1]], 0) < 0.01


def taxonomies(pbis, able=True):
    return [
        {"tasks": {k: {"pbi": v, "informative": able} for k, v in zip("ab", pair, strict=True)}}
        for pair in pbis
    ]


def test_the_correlation_across_models_is_pearsons_and_needs_four():
    pbis = [(0.1, 0.2), (0.4, 0.3), (0.0, 0.1), (0.3, 0.6), (0.2, 0.0)]
    [found], expected = (
        comparison.across_models(taxonomies(pbis)),
        reference.pearsonr(*zip(*pbis, strict=True)),
    )
    assert found["correlation"] == pytest.approx(expected.statistic)
    assert found["intervals"]["correlation"] == pytest.approx(expected.confidence_interval(), abs=1e-6)
    assert comparison.across_models(taxonomies(pbis[:3]))[0]["correlation"] is None
    assert comparison.across_models(taxonomies([(0.1, k / 9) for k in range(4)]))[0]["correlation"] is None
    assert comparison.across_models(taxonomies(pbis, able=False))[0]["among_able"]["correlation"] is None
