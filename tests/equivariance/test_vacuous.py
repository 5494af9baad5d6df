"""A pass or a hint that holds for any function must not look like evidence."""

import pandas as pd
import pytest

import anyorder as ao


def test_a_step_that_works_in_place_is_pointed_out():
    def add_lag(table):
        table["previous"] = table.amount.shift()

    with pytest.warns(ao.AnyOrderWarning, match="returned None in every order"):
        report = ao.audit(add_lag, pd.DataFrame({"amount": [1.0, 5, 3]}), outputs=ao.Invariant())
    assert "changes its data in place" in repr(report)


@pytest.mark.parametrize(("least", "is_said"), [(9, True), (2, False)])
def test_an_empty_output_is_pointed_out(least, is_said):
    report = ao.audit(lambda xs: sorted(x for x in xs if x > least), [1, 5, 3], outputs=ao.Invariant())
    assert (report.passed, "empty in every order" in repr(report)) == (True, is_said)


def test_labels_that_all_differ_are_not_taken_for_clusters():
    report = ao.audit(
        lambda xs: [f"{k}{x}" for k, x in enumerate(xs)], list("abcd"), outputs=ao.Equivariant()
    )
    assert (report.passed, "Partition" in repr(report)) == (False, False)


def test_a_forgotten_input_gets_no_cure():
    def dot(x, y):
        return sum(a * b for a, b in zip(x, y, strict=True))

    report = ao.audit(dot, {"x": [1, 2, 3], "y": [4, 5, 7]}, inputs="x", outputs=ao.Invariant())
    assert ("Not named in inputs" in repr(report), report.to_dict()["cure"]) == (True, None)
