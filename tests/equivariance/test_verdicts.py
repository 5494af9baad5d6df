import dataclasses
import itertools
import math
import random
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.stats import binomtest

import anyorder as ao
from anyorder import stats

X = np.random.default_rng(0).normal(size=200)
SAME, EACH = ao.Invariant(), ao.Equivariant()


def one(function, data=X, role=SAME, **options):
    return ao.audit(function, data, outputs=role, **options).outputs["output"]


def moved(order):
    return [place for place, old in enumerate(order) if place != old]


@pytest.mark.parametrize(("dtype", "leak"), [(np.float64, 1e-9), (np.float32, 1e-4)])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e9])
def test_the_default_tolerance_is_tight(dtype, leak, scale):
    data, slope = (X * scale).astype(dtype), np.linspace(1, 1 + leak, len(X), dtype=dtype)
    assert one(lambda x: x - x.mean(), data, EACH).verdict == "rounding"
    assert one(lambda x: x * slope, data, EACH).verdict == "dependent"
    assert one(lambda x: abs(x).sum() * slope[x.argmax()], data).verdict == "dependent"


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_honest_sums_raise_no_alarm(dtype):
    for seed in range(20):
        data = np.random.default_rng(seed).normal(size=(300, 4)).astype(dtype)
        for function in (
            lambda x: x.sum(0),
            lambda x: x.T @ x,
            lambda x: (x - x.mean()).mean(),
            lambda x: abs(x).sum().item(),
        ):
            assert one(function, data, trials=30, seed=seed).passed


def test_big_inputs_and_big_neighbours_hide_no_small_output():
    assert one(lambda x: 1e-30 * x[0]).verdict == "dependent"
    assert one(lambda x: 1 + 1e-9 * x.argmax(), X * 1e6).verdict == "dependent"
    assert one(lambda x: np.array([1e3, 1 + 1e-9 * x.argmax()])).verdict == "dependent"
    assert one(lambda x: 10**17 + int(x.argmax())).verdict == "dependent"


PRICES = np.array([2e5, 4e5, 9e5], dtype=np.float32)


@pytest.mark.parametrize(
    ("function", "data", "role"),
    [
        (lambda x: x[0] / x.max(), PRICES, SAME),
        (lambda x: np.sort(x) / x.sum() / 1000, PRICES, EACH),
        (lambda f: f.v.iloc[0], pd.DataFrame({"v": [1.0, 2, 3], "time": [1.7e18] * 3}), SAME),
        (lambda x: {"sorted": np.sort(x)}, PRICES, EACH),
        (lambda x: {"bytes": 1e15, "first": x[0]}, [1.0, 2.0], SAME),
        (lambda x: [1_700_000_000_000 + x[0], 0.5], [0, 1], SAME),
        (lambda x: pd.Series([10**15 + x[0], None], dtype="Int64"), [0, 1], SAME),
        (lambda s: s.dropna().iloc[0], pd.Series([2**60 + 1, 2**60 + 2, None], dtype=object), SAME),
        (lambda f: f.loc[f.v.idxmax()], pd.DataFrame({"v": [1, 3, 3]}), SAME),
        (lambda s: s.astype(pd.CategoricalDtype(s.unique(), ordered=True)), pd.Series([*"abca"]), EACH),
        (lambda x: SimpleNamespace(values=x), PRICES, SAME),
        (lambda x: np.array(x, dtype=np.dtypes.StringDType()), ["a", "b"], SAME),
        (lambda x: x[0] > 1 and sys.exit(1), [1, 2], SAME),
        (lambda x: x[:1], b"bytes!!", SAME),
    ],
)
def test_faults_that_could_hide(function, data, role):
    assert one(function, data, role).verdict == "dependent"


@pytest.mark.parametrize(
    ("function", "data", "role"),
    [
        (lambda x: {"doubled": 2 * x}, PRICES, EACH),
        (lambda s: s.value_counts(dropna=False).to_dict(), pd.Series([1, math.nan, 3, 3]), SAME),
        (lambda x: set(x.tolist()), np.array([1, math.nan, 3]), SAME),
        (lambda x: {"sum": x.sum(), "rate": 0.1}, X.astype(np.float32), SAME),
        (lambda x: (x - x.mean()).mean(), np.arange(37) ** 2, SAME),
        *[(lambda x: ((x - x.mean()) / x.std()).mean(), X * scale, SAME) for scale in (1e-3, 1e5)],
        (lambda s: max(v for v in s if v is not None), pd.Series([1, None, 3], dtype=object), SAME),
        (lambda f: f.groupby("k").indices, pd.DataFrame({"k": [0, 1, 0]}, index=[*"abc"]), ao.Partition()),
        (lambda x: [(v % 2, 0) for v in x], [0, 1, 2, 3], ao.Partition()),
        (lambda s: s, pd.Series(["a", None, "a"], dtype="string"), ao.Partition()),
        (lambda x: pd.cut(x, 2), PRICES, EACH),
        (
            lambda x: [(i, j) for i in range(3) for j in range(3) if x[i] < x[j]],
            PRICES,
            ao.Indices(ordered=False),
        ),
    ],
)
def test_sound_functions_that_could_alarm(function, data, role):
    assert one(function, data, role, trials=20).passed


def test_nothing_goes_unaudited_by_accident():
    with pytest.raises(ao.DataError, match="has 1 entries"):
        one(lambda x: {"count": len(x)}, role=EACH)
    assert (
        not ao.audit(
            lambda x: (map(abs, x), 0),
            [1, 2],
            outputs=(EACH, SAME),
            downstream={"first": lambda both: next(iter(both[0]))},
        )
        .outputs["first"]
        .passed
    )
    many = {"count": ao.Downstream(len, many=True)}
    assert not ao.audit(
        tuple, cases=[[1, 2]], outputs=SAME, downstream=many, orders=[{"0: elements": [1, 0]}]
    ).passed
    by_name = {"role": ao.Ids(), "relabel": True, "sampling": "adversarial"}
    assert not one(lambda d: min(d, key=lambda k: (d[k], k)), {"a": 1, "b": 1, "c": 2}, **by_name).passed


def test_strictness_and_tolerances_of_ones_own():
    assert (one(np.sum).verdict, one(np.sum).passed) == ("rounding", True)
    assert not one(np.sum, strict=True).passed
    assert not one(np.sum, role=ao.Invariant(strict=True)).passed
    assert one(np.sum, role=ao.Invariant(strict=False), strict=True).passed
    assert one(np.sum, role=ao.Invariant(atol=0)).verdict == "dependent"
    assert one(lambda x: 100 + x[0], role=ao.Invariant(rtol=0.1)).verdict == "rounding"
    assert one(max, [0.0, -0.0]).verdict == "rounding"


def test_nan_equals_nan_and_hides_nothing():
    assert one(lambda x: [math.nan, math.inf, x.max()]).verdict == "exact"
    assert one(lambda x: [math.nan, math.inf, x[0]]).verdict == "dependent"
    assert one(lambda x: math.nan if x[0] > 0 else 1.0, role=ao.Invariant(atol=1e9)).verdict == "dependent"


@pytest.mark.parametrize("chance", [0.5, 0.1])
def test_a_random_function_is_not_blamed_on_order(chance):
    for seed in range(40):
        coin = random.Random(seed)
        assert one(lambda x: coin.random() < chance, list(range(9))).verdict == "nondeterministic"  # noqa: B023


def test_state_jitter_and_reused_buffers():
    calls, buffer = itertools.count(), np.zeros(1)
    assert one(lambda x: next(calls) > 50).verdict == "nondeterministic"
    assert one(lambda x: 1 + next(calls) % 2 * 2e-16).verdict == "rounding"
    assert one(lambda x: 1 + next(calls) % 2 * 2e-16, strict=True).verdict == "nondeterministic"
    assert one(lambda x: np.add(x[:1], 0, out=buffer)).verdict == "dependent"


def test_an_exception_in_some_orders_is_a_finding():
    for data in ([1, 0, 2], [0, 1, 2]):
        found = one(lambda x: 0 * (1 // x[0]), data)
        assert (found.verdict, "raises an exception" in found.notes[0]) == ("dependent", True)
    with pytest.raises(ao.DataError, match=r"every order tried: ZeroDivisionError") as raised:
        one(lambda x: 1 // 0)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


@dataclasses.dataclass
class Pair:
    doubled: list
    first: int


@pytest.mark.parametrize("shape", [Pair, lambda *both: both, lambda *both: vars(Pair(*both))])
def test_each_output_is_declared_or_skipped(shape):
    def run(outputs):
        return ao.audit(lambda x: shape([2 * v for v in x], x[0]), [1, 2, 3], outputs=outputs)

    report = run({"doubled": EACH})
    assert ([f.verdict for f in report.outputs.values()], report.passed) == (["exact", "unaudited"], False)
    report = run({"doubled": EACH, "first": ao.Skip("for display")})
    assert (report.passed, "for display" in repr(report)) == (True, True)
    assert run({"doubled": EACH, "first": SAME}).outputs["first"].verdict == "dependent"


@pytest.mark.parametrize(
    ("function", "role", "fits"),
    [
        (np.sort, EACH, "Invariant()"),
        (np.exp, SAME, "Equivariant()"),
        (np.argmax, SAME, "Indices()"),
        (np.cumsum, EACH, None),
    ],
)
def test_it_says_when_another_role_fits(function, role, fits):
    notes = one(function, role=role).notes
    assert f"fits {fits}" in notes[0] if fits else not notes


def test_a_partition_may_be_renamed_but_not_its_noise():
    def by_first_seen(values, names):
        return [names[list(dict.fromkeys(values)).index(value)] for value in values]

    assert one(lambda x: by_first_seen(x, [0, 1]), "aabab", ao.Partition()).verdict == "exact"
    assert one(lambda x: by_first_seen(x, [0, -1]), "aabab", ao.Partition()).verdict == "dependent"
    assert one(
        lambda x: [{k for k, v in enumerate(x) if v == c} for c in dict.fromkeys(x)], "aabab", ao.Partition()
    ).passed
    assert not one(
        lambda x: [0] * 5 if x[0] == "b" else by_first_seen(x, [0, 1]), "aabab", ao.Partition()
    ).passed


FAULTS = {
    "who is first": lambda x: x[0] == 17,
    "who is last": lambda x: x[-1],
    "who comes before whom": lambda x: x.index(11) < x.index(23),
    "what stands at one place": lambda x: x[20] % 2,
    "a weighted sum": lambda x: sum(k * v for k, v in enumerate(x)),
    "one swap and no other order": lambda x: x[5] == 6 and x[6] == 5,
}


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.slow
def test_planted_faults_shrink_to_one_swap(name):
    data, fault = list(range(30)), FAULTS[name]
    for seed in range(20):
        witness = one(fault, data, seed=seed, trials=200).witness
        assert len(moved(witness)) == 2
        assert fault([data[k] for k in witness]) != fault(data)


def test_it_shrinks_to_fewer_elements():
    found = one(lambda x: max(x, key=abs), [*range(30), 50, *range(30), -50])
    assert set(found.elements) == {30, 61, *moved(found.witness)}
    assert (len(moved(found.witness)), found.expected, found.actual) == (2, 50, -50)


def test_the_share_of_orders_that_show_it():
    exact = one(max, [1.0, math.nan, 2.0, 3.0, 4.0])
    assert (exact.share, exact.interval) == (0.2, (0.2, 0.2))
    intervals = [one(lambda x: x[0] < 3, list(range(10)), seed=seed).interval for seed in range(20)]
    assert sum(low < 0.7 < high for low, high in intervals) >= 18
    for hits in (0, 3, 60):
        assert stats.binomial_interval(hits, 60) == pytest.approx(tuple(binomtest(hits, 60).proportion_ci()))


def test_a_pass_says_what_it_covers():
    assert "every order of this input (24" in ao.audit(sum, [1, 2, 3, 4], outputs=SAME).covers
    assert "under 3.0% of all" in ao.audit(max, X, outputs=SAME, sampling="random", trials=100).covers
    assert "only the" in ao.audit(max, X, outputs=SAME, sampling="adversarial").covers


def seen(data, **options):
    calls = []
    ao.audit(lambda x: calls.append(tuple(x)) or 0, data, outputs=SAME, **options)
    return calls


def test_sampling_is_seeded_and_keeps_to_its_scope():
    state, data, scope = np.random.get_state()[1].copy(), list(range(12)), {"within": "ab" * 6, "fixed": [4]}
    assert seen(data, seed=1) == seen(data, seed=1) != seen(data, seed=2)
    assert (np.random.get_state()[1] == state).all()
    assert set(seen(data[:4])) == set(itertools.permutations(range(4)))
    assert len(set(seen(data[:7], within="aaabbbb", fixed=[6]))) == 36
    for sampling in ("auto", "random", "adversarial"):
        orders = seen(data, sampling=sampling, **scope)
        assert len(set(orders)) > 5
        assert all(order[4] == 4 and [k % 2 for k in order] == [0, 1] * 6 for order in orders)


def test_ties_are_found_by_inputs_outputs_or_a_key():
    words = [f"w{k}" for k in range(500)]
    weight = dict(zip(words, range(500), strict=True)) | {"w400": 7.001}
    options = {"sampling": "adversarial", "trials": 3}

    def fault(x):
        return x[7] == "w400"

    assert one(fault, words, **options).passed
    assert not one(fault, words, key=[weight[word] for word in words], **options).passed
    assert not one(lambda x: x[7] == 7.001, list(weight.values()), **options).passed
    assert (
        not ao.audit(lambda x: ([weight[w] for w in x], fault(x)), words, outputs=(EACH, SAME), **options)
        .outputs[1]
        .passed
    )


def test_accepted_dependences():
    found = one(lambda x: x[0], accepted={"output": "first wins"})
    assert (found.verdict, found.passed, found.accepted, found.stale) == (
        "dependent",
        True,
        "first wins",
        False,
    )
    with pytest.warns(ao.AnyOrderWarning, match="no longer shows"):
        assert one(max, accepted={"output": "first wins"}).stale
    assert not one(lambda x: random.random(), accepted={"output": "first wins"}).passed


def test_sizes():
    report = ao.audit(lambda x: sum(x[:8]), lambda n: list(range(n)), outputs=SAME, sizes=[1, 8, 9])
    assert [found["output"].verdict for found in report.cases.values()] == ["exact", "exact", "dependent"]
    assert ["9", "dependent"] in [line.split() for line in repr(report).splitlines()]


@given(ao.order_strategy(6, within="aabbbb", fixed=[5]))
def test_the_strategy(order):
    assert (sorted(order[:2]), sorted(order[2:5]), order[5]) == ([0, 1], [2, 3, 4], 5)
    assert one(tuple, range(6), orders=[order]).passed == (not moved(order))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1], {}, "no two elements"),
        ({1, 2}, {}, "no axis 0"),
        (X, {"outputs": ao.Invariant}, "brackets"),
        (X, {"outputs": EACH}, "declare it Invariant"),
        (X, {"outputs": ao.Indices()}, "not positions"),
        (X, {"outputs": {"a": SAME, "b": SAME}}, "'b' is declared"),
        (X, {"outputs": {"a": ao.Skip("why")}}, "nothing would be audited"),
        (X, {"sampling": "exhaustive"}, "too many orders"),
        (X, {"within": "ab"}, "each of the 200"),
        (X, {"fixed": [200]}, "positions below 200"),
        (list(X), {"key": abs}, "given as key raised"),
        (X, {"relabel": True}, "No input has ids"),
        (X, {"accepted": {"outptu": "why"}}, "not audited"),
        ([1, 2], {"orders": [[0, 0]]}, "not an allowed order"),
        ({"a": [1, 2], "b": [1]}, {"inputs": {"a": EACH, "b": EACH}}, "have 2 and 1 elements"),
        ({"a": [1, 2]}, {"inputs": {"c": EACH}}, "dict of the function's arguments"),
    ],
)
def test_wrong_declarations(data, options, message):
    with pytest.raises(ao.DataError, match=message):
        ao.audit(max, data, **{"outputs": SAME} | options)
