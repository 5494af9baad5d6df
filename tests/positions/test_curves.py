import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate
from scipy import stats as reference

import anyorder as ao
from anyorder.positions.analysis import comparison, significance
from tests.support.writers import SHAPES, draws

CURVES = st.integers(1, 8).flatmap(
    lambda k: st.lists(st.integers(0, 1000).map(lambda n: n / 1000), min_size=2 * k + 1, max_size=2 * k + 1)
)


@pytest.mark.parametrize(
    ("curve", "pbi", "name"),
    [
        ([0.758, 0.572, 0.538, 0.554, 0.632], 0.157, "u_shaped"),
        ([0.370, 0.382, 0.354, 0.656, 0.886], 0.274, "recency"),
        ([0.9, 0.8, 0.7, 0.6, 0.5], 0, "primacy"),
        ([0.54, 0.52, 0.5, 0.48, 0.46], 0, "primacy"),
        ([0.599, 0.559, 0.568, 0.572, 0.601], 0.032, "flat"),
        ([0.686, 0.574, 0.553, 0.525, 0.550], 0.065, "primacy"),
        ([1.0, 0.54, 0.46, 0.67, 1.0], 0.54, "u_shaped"),
        ([0.9, 0.9, 0.5, 0.9, 0.9], 0.4, "middle_sag"),
        ([0.9, 0.9, 0.9, 0.9, 0.5, 0.9, 0.9, 0.9, 0.9], 0.4, "middle_sag"),
        ([0.9, 0.8, 0.7, 0.6, 0.5, 0.6, 0.7, 0.8, 0.9], 0.4, "u_shaped"),
        ([0.5, 0.8, 0.9, 0.8, 0.5], -0.4, "inverted_u"),
        ([0.9, 0.5, 0.9], 0.4, "u_shaped"),
        ([0.2, 0.2, 0.2, 0.2, 0.9], 0.35, "recency"),
        ([0.29, 0.04, 0.04, 0, 0.08], 0.145, "primacy"),
        ([0.08, 0, 0.04, 0.04, 0.29], 0.145, "recency"),
        ([0.71, 0.96, 0.96, 1, 0.92], -0.145, "recency"),
    ],
)
def test_known_curves(curve, pbi, name):
    found = ao.classify_curve(curve)
    assert (found.pbi, found.classification, found.strong) == (pytest.approx(pbi), name, pbi > 0.3)


@pytest.mark.parametrize("points", [5, 7, 9, 15, 33])
@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_on_each_grid(name, points):
    assert ao.classify_curve([SHAPES[name](x) for x in np.linspace(0, 1, points)]).classification == name


@given(CURVES)
def test_the_weighted_index_is_simpsons_rule(curve):
    x = np.linspace(0, 1, 9)
    y = np.interp(x, np.linspace(0, 1, len(curve)), curve)
    first, middle, last = (integrate.simpson(y[s], x=x[s]) for s in (slice(3), slice(2, 7), slice(6, 9)))
    assert ao.classify_curve(curve).weighted_pbi == pytest.approx(2 * (first + last - middle), abs=1e-9)


@given(CURVES, st.sampled_from([0.05, 0.3]))
def test_flat_is_within_the_margin(curve, margin):
    flat = ao.classify_curve(curve, margin=margin).classification == "flat"
    assert flat >= (np.ptp(curve) <= margin)
    assert flat <= (np.abs(np.array(curve) - np.mean(curve)).max() <= margin + 1e-6)


@given(CURVES)
def test_the_lower_side_of_a_u_rises_by_a_third_of_the_higher(curve):
    if ao.classify_curve(curve).classification == "u_shaped":
        lower, higher = sorted(end - min(curve) for end in (curve[0], curve[-1]))
        assert lower >= higher / 3 - 1e-6


@pytest.mark.parametrize(
    "curve", [[0.5, 0.6], [76, 57, 54], [0.5, float("nan"), 0.5], "abc", [[0.1] * 3] * 3]
)
def test_bad_curves(curve):
    with pytest.raises(ao.DataError, match="from 0 to 1"):
        ao.classify_curve(curve)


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
