import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

import anyorder as ao
from tests.support.writers import SHAPES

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
