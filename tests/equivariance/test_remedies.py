"""A study sees every place, and what a report advises is never worse than the order given."""

import math
import random
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import anyorder as ao
from tests.support.data import seeded


def haystacks(count, key=0):
    return [
        {"passages": [f"key {k}" if j == key else f"filler {k}.{j}" for j in range(20)]} for k in range(count)
    ]


def place_of_key(passages):
    return next(place for place, text in enumerate(passages) if text.startswith("key"))


def reader(kept):
    return lambda passages: passages[place] if (place := place_of_key(passages)) in kept else "unknown"


@pytest.mark.parametrize("key", [0, 7])
def test_every_place_is_visited_over_a_study(key):
    places = set()
    ao.sensitivity(
        lambda passages: places.add(place_of_key(passages)) or "seen", haystacks(20, key), orders=2
    )
    assert places == set(range(20))


@pytest.mark.parametrize("kept", [{0, 1, 8, 9, 10, 11, 18, 19}, {0, 1, 2, 3, 9, 10, 18, 19}])
def test_a_key_that_is_lost_in_most_places_is_found_out(kept):
    output = ao.sensitivity(reader(kept), haystacks(40), concurrency=1).outputs["output"]
    assert (output.verdict, output.order_effect) == ("dependent", pytest.approx(0.48, abs=0.1))


def test_it_is_found_out_where_the_canonical_orders_are_the_same_in_every_case():
    options = {"sort_key": lambda text: not text.startswith("key"), "score": lambda output, case: 1}
    report = ao.sensitivity(reader({0, 9, 10, 19}), haystacks(40), concurrency=1, **options)
    assert report.outputs["output"].verdict == "dependent"
    [case] = haystacks(1)
    start = ao.order_proof(place_of_key, outputs=ao.Invariant())(case["passages"]) % 10
    kept = {0, start, start + 10, 9 - start, 19 - start}
    cases, read = [case | {"query": k} for k in range(40)], reader(kept)
    report = ao.sensitivity(
        lambda passages, query: read(passages), cases, score=options["score"], concurrency=1
    )
    assert report.outputs["output"].verdict == "dependent"


def test_an_effect_of_neighbours_is_found():
    def two_hops(passages):
        place = place_of_key(passages)
        return (
            passages[place]
            if any(passages[(place + step) % 20].endswith(".1") for step in (-1, 1))
            else "unknown"
        )

    assert ao.sensitivity(two_hops, haystacks(20), concurrency=1).outputs["output"].verdict == "dependent"


def planted_cases(seed, count, *, best_first):
    """The best passage has a label, by which a sort would bring it to the front."""
    dice, cases = random.Random(seed), []
    for _ in range(count):
        merits = sorted((dice.gauss(0, 1) for _ in range(5)), reverse=True)
        passages = [{"bad": k > 0, "merit": merit} for k, merit in enumerate(merits)]
        cases.append({"passages": passages if best_first else dice.sample(passages, 5), "best": merits[0]})
    return cases


BIASES = {
    "first": [9, 0, 0, 0, 0],
    "early": [2, 1.5, 1, 0.5, 0],
    "ends": [1, 0, 0, 0, 1],
    "last": [0, 0, 0, 0, 1],
}


@pytest.mark.parametrize("best_first", [True, False])
@pytest.mark.parametrize("bias", BIASES)
def test_what_a_study_advises_is_no_worse_on_fresh_cases(bias, best_first):
    def pick(passages):
        return max(zip(BIASES[bias], passages, strict=True), key=lambda each: each[0] + each[1]["merit"])[1][
            "merit"
        ]

    role, data = ao.Invariant(by=str), planted_cases(0, 50, best_first=best_first)
    report = ao.sensitivity(
        pick, data, outputs=role, score=lambda merit, case: merit == case["best"], concurrency=1
    )
    lines = re.findall("`(.*)`", report.advice)
    assert lines or report.advice.startswith("Keep the given order")
    advised = eval(lines[0], {"ao": ao, "pick": pick}) if lines else pick
    # In use, passages come without their labels.
    gains = [
        int(advised(passages) == case["best"]) - (pick(passages) == case["best"])
        for case in planted_cases(1, 200, best_first=best_first)
        for passages in [[{"merit": each["merit"]} for each in case["passages"]]]
    ]
    assert np.mean(gains) >= -3 * np.std(gains) / math.sqrt(len(gains))


def test_a_few_cases_or_an_output_with_no_role_get_no_remedy():
    def pick(passages):
        return {"pick": passages[0], "scores": list(map(len, passages))}

    options = {"outputs": {"pick": ao.Invariant()}, "score": lambda output, case: 1, "concurrency": 1}
    assert ao.sensitivity(pick, haystacks(10), **options).advice.startswith("Give 'scores' a role")
    options["outputs"] = ao.Invariant()
    assert ao.sensitivity(pick, haystacks(9), **options).advice.startswith("Keep the given order")


def cured(function, data, **options):
    """The function as the printed cure leaves it, or None where there is none."""
    report = ao.audit(function, data, **{"outputs": ao.Invariant(), "trials": 12} | options)
    assert not report.passed
    if (line := report.to_dict()["cure"]) is None:
        assert "order_proof" not in repr(report)
        return None
    assert line in repr(report)
    exec(line, names := {"ao": ao, "function": function, function.__name__: function})
    return names["steady"]


def test_columns_are_cured_by_their_given_order_by_name():
    table = pd.DataFrame(
        seeded("houses").normal(size=(120, 4)) + np.array([9, 0, 6, 3]),
        columns=["size", "age", "zone", "floor"],
    )
    labels = table["size"] - 9 > table["age"]
    tree = DecisionTreeClassifier(random_state=0).fit(table.to_numpy(), labels)

    def predict(rows):
        return tree.predict(np.asarray(rows))

    steady = cured(predict, table[:60], inputs=ao.Equivariant(axis=1))
    assert (steady(table[60:].sort_index(axis=1)) == labels[60:]).all()
    with pytest.raises(ao.DataError, match="does not list 'new'"):
        steady(table.assign(new=1))
    assert cured(predict, table.to_numpy(), inputs=ao.Equivariant(axis=1)) is None


def test_a_dict_of_features_is_cured_by_name():
    def price(house):
        return np.dot(list(house.values()), [100, -1, 7])

    steady = cured(price, {"size": 2, "age": 30, "floor": 1})
    assert steady({"age": 5, "floor": 0, "size": 9}) == 895


@pytest.mark.parametrize("kind", [list, pd.DataFrame])
@pytest.mark.parametrize("step", [1, -1])
def test_rows_are_cured_by_the_key_by_which_they_came(kind, step):
    def latest(rows):
        return pd.DataFrame(rows)["price"].iloc[-1]

    def sales(prices):
        return [{"price": price, "time": step * k} for k, price in enumerate(prices)]

    steady = cured(latest, kind(sales([5, 9, 2, 7])))
    assert steady(kind(sales([1, 8, 3, 6, 4])[::-1])) == 4


@pytest.mark.parametrize("seed", range(8))
def test_an_order_that_the_data_do_not_explain_gets_no_cure(seed):
    """The given order may be evidence, which a fixed order would keep only by luck."""
    passages = [f"{letter}{seed}" for letter in "bca"]
    assert cured(lambda passages: passages[0], passages) is None


def test_drift_by_rounding_is_cured_by_any_fixed_order():
    def added(values):
        return values[0] + values[1] + values[2]

    steady = cured(added, [0.2, 0.3, 0.1], strict=True)
    assert ao.audit(steady, [0.2, 0.3, 0.1], outputs=ao.Invariant(), strict=True).passed


def test_a_cure_keeps_the_audits_limits():
    def first(items):
        return items[0]

    options = {"inputs": "items", "outputs": ao.Invariant(), "fixed": [2]}
    assert ao.audit(
        cured(first, {"items": [1, 2, 3, 4]}, **options), {"items": [4, 1, 3, 2]}, **options
    ).passed
