import dataclasses

import numpy as np
import pytest

import anyorder as ao
from tests.support.data import Planted, row, rows

A, B = ao.Option("a", "x"), ao.Option("b", "y")


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ao.Option("a", " "), "blank"),
        (lambda: ao.Option(1, "x"), "not text"),
        (lambda: ao.Option("a", "\ud83d"), "surrogate"),
        (lambda: ao.Criterion("k", "?", (A,)), "1 option"),
        (lambda: ao.Criterion("k", "?", (A, A)), "Two options have the id 'a'"),
        (lambda: ao.Criterion("k", "?", ("x", "y")), "Option"),
        (lambda: ao.Decision("r", "", ao.Criterion("k", "?", (A, B)), 0), "not an option's id"),
        (lambda: ao.Decision("r", "", ao.Criterion("k", "", (A, B))), "neither"),
        (lambda: row(["x", "y"]).reordered([0, 0]), "not an order"),
        (lambda: ao.Decider(Planted(), "ijef"), "Did you mean 'ijev'"),
        (lambda: ao.Decider(Planted(), rounds=0), "rounds"),
        (lambda: ao.Decider(Planted(), abstain_below=60), "from 0 to 1"),
        (lambda: ao.Decider(Planted(), abstain_below=float("nan")), "from 0 to 1"),
        (lambda: ao.Decider(Planted(), prior="batches"), "Unknown prior"),
        (lambda: ao.Decider(Planted(), layout="menu"), "Unknown layout"),
        (lambda: ao.Decider(Planted(), prompt="{options}"), "reader function"),
        (lambda: ao.Decider(Planted()).choose("?", "xy"), "give a list"),
        (lambda: ao.Decider(Planted()).decide("rows.jsonl"), "load_decisions"),
        (lambda: ao.Decider(Planted()).decide([3]), "Row 0"),
        (lambda: ao.evaluate([], Planted()), "no rows"),
        (lambda: ao.evaluate(rows(1), Planted(), []), "No method"),
        (lambda: ao.evaluate(rows(1), Planted(), shuffles=0), "shuffles"),
    ],
)
def test_bad_arguments_get_a_cause_and_a_fix(attempt, message):
    with pytest.raises(ao.DataError, match=message) as caught:
        attempt()
    assert "\nFix: " in str(caught.value)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "returned None for 1 listings"),
        ([0.5, 0.5], "2 rows for 1 listings"),
        ([[0.2, 0.3, 0.5]], "not 2 numbers"),
        ([{"x": 0.5, "y": 0.5}], "not 2 numbers"),
        ([[-0.1, -2.3]], "apply exp"),
        ([[np.nan, 1]], "not probabilities"),
        ([[0, 0]], "all zero"),
    ],
)
def test_a_readers_bad_output_is_never_used(returned, message):
    with pytest.raises(ao.ModelError, match=message):
        ao.Decider(lambda listings: returned, "raw").choose("?", ["x", "y"])


def test_decisions_are_frozen_values():
    decision = row(["x", "y"], 0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        decision.answer_id = "o1"
    assert len({decision, row(["x", "y"], 0), decision.reordered([1, 0])}) == 2
    assert decision.reordered([1, 0]).answer_id == "o0"


@pytest.mark.parametrize(
    ("options", "ids"),
    [(["x", "x", "x#2"], {"x", "x#3", "x#2"}), ({"a": "x", "b": "y"}, {"a", "b"}), ([A, B], {"a", "b"})],
)
def test_choose_takes_options_in_three_forms(options, ids):
    assert set(ao.Decider(Planted()).choose("?", options).probabilities) == ids


def test_no_rows_get_no_answers():
    assert ao.Decider(Planted()).decide(iter([])) == []
