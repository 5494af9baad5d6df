"""A pass or a hint that holds for any function must not look like evidence."""

import math
import threading

import numpy as np
import pandas as pd
import pytest

import anyorder as ao

CASES = [{"query": f"q{k}", "items": [f"item {k}.{j}" for j in range(4)]} for k in range(40)]
TABLE = pd.DataFrame({"amount": [3.0, 1, 5, 2], "shop": list("abab")})


def measure(function, **options):
    return ao.sensitivity(function, CASES, inputs="items", concurrency=1, **options)


@pytest.mark.parametrize(
    ("output", "role"),
    [
        ("Sorry, I cannot help with that.", None),
        ({"answer": "unavailable", "sources": []}, None),
        ([], None),
        (0, None),
        (False, None),
        (0.5, None),
        ([0.0] * 4, ao.Equivariant()),
        (-1, ao.Indices()),
    ],
    ids=str,
)
def test_one_output_for_every_case_is_not_stable(output, role):
    report = measure(lambda query, items: output, outputs=role)
    assert (report.passed, report.outputs["output"].obstacle) == (False, "constant")
    assert "proves nothing" in repr(report)


def test_the_same_element_in_every_case_is_an_answer():
    assert measure(lambda query, items: items.index(min(items)), outputs=ao.Indices()).passed


@pytest.mark.parametrize(
    "error",
    [
        "Error: rate limit".format,
        "[ERROR] no reply to {}".format,
        "An error occurred while answering {}".format,
        "RateLimitError('{}')".format,
        "Error code: 429 - {}".format,
        "The request for {} failed: 429 Too Many Requests".format,
        "Rate limit reached for {}".format,
        "503 Server Error: {}".format,
        "Fehler: {}".format,
        lambda query: {"error": {"message": query}},
        lambda query: {"answer": f"Error: {query}", "sources": []},
        TimeoutError,
    ],
)
def test_an_error_that_is_returned_is_a_failure(error):
    report = measure(lambda query, items: error(query) if int(query[1:]) % 2 else min(items))
    assert (report.failed, report.passed) == (report.calls // 2, False)
    replies = iter([error("q"), error("q"), "oak", "oak"])
    assert ao.order_proof(lambda items: next(replies), orders=4)(list("abcd")) == "oak"


@pytest.mark.parametrize("text", ["error", "Terror: a history", "Errors are rare", "Error correction"])
def test_an_answer_may_speak_of_errors(text):
    assert ao.order_proof(lambda items: text).explain(["a", "b"]).failed == 0


def test_an_element_may_be_an_errors_text():
    assert ao.order_proof(min).explain(["ERROR: disk full", "INFO: started"]).failed == 0


def test_an_error_is_not_served_from_the_cache():
    recovered = threading.Event()

    def limited(query, items):
        return min(items) if recovered.is_set() or query >= "q2" else "Error: rate limit"

    measure(limited, name="rate limited")
    recovered.set()
    report = measure(limited, name="rate limited")
    assert (report.failed, report.cached, report.passed) == (0, 28 * 8, True)


@pytest.mark.parametrize("status", [None, True, "done", 4, {"rows": 4}])
@pytest.mark.parametrize(
    ("step", "is_sound"),
    [
        (lambda table: table.insert(0, "previous", table.amount.shift()), False),
        (lambda table: table.insert(0, "share", table.amount / table.amount.sum()), True),
    ],
)
def test_a_step_that_works_in_place_is_judged_by_what_it_changed(step, is_sound, status):
    report = ao.audit(lambda table: step(table) or status, TABLE, outputs=ao.Invariant())
    assert report.passed == report.outputs["data after the call"].passed == is_sound


def test_lists_and_arrays_that_are_changed_in_place():
    def number(rows):
        for position, row in enumerate(rows):
            row["number"] = position

    assert not ao.audit(number, [{"id": "a"}, {"id": "b"}], outputs=ao.Equivariant()).passed
    assert ao.audit(lambda x: x.sort(), np.array([2.0, 1, 3]), outputs=ao.Invariant()).passed


@pytest.mark.parametrize("status", [None, True, "done", 1000])
def test_order_proof_does_not_lose_a_change_that_was_made_in_place(status):
    with pytest.raises(ao.DataError, match="return table"):
        ao.order_proof(lambda table: table.insert(0, "new", 1) or status)(TABLE)
    assert ao.order_proof(lambda numbers: numbers.sort() or numbers[1])([30, 10, 20]) == 20


@pytest.mark.parametrize(
    "output",
    [None, math.nan, np.full((2, 2), np.nan), TABLE[["amount"]] * np.nan, TABLE[:0], [], "", "Error: no key"],
    ids=lambda output: type(output).__name__,
)
def test_an_output_with_nothing_in_it_is_unaudited(output):
    report = ao.audit(lambda items: output, [1, 2, 3], outputs=ao.Invariant())
    assert (report.passed, report.outputs["output"].verdict) == (False, "unaudited")


def test_an_output_may_be_empty_beside_others_or_in_some_cases():
    roles = {"total": ao.Invariant(), "other": ao.Invariant()}
    assert ao.audit(lambda items: (sum(items), None), [1, 2], outputs=roles).passed
    assert not ao.audit(lambda items: (sum(items), math.nan), [1, 2], outputs=roles).passed
    cases = [[1, 2], [7, 8]]
    assert ao.audit(lambda xs: {x for x in xs if x > 5}, cases=cases, outputs=ao.Invariant()).passed


@pytest.mark.parametrize(
    ("function", "is_sound"),
    [
        (lambda rows: (rows * 2).sort_index(), True),
        (lambda rows: rows.groupby(level=0).amount.sum(), True),
        (lambda rows: rows.reset_index(drop=True).sort_values("amount").sort_index(), True),
        (lambda rows: rows.amount.cumsum().sort_index(), False),
        (lambda rows: rows.sort_index().reset_index(drop=True), False),
    ],
)
def test_a_default_index_that_is_sorted_still_names_its_rows(function, is_sound):
    assert ao.audit(function, TABLE, outputs=ao.Equivariant()).passed == is_sound


def test_groups_of_a_default_indexs_labels_are_not_read_as_positions():
    def shops(rows):
        return rows.groupby("shop").groups

    assert ao.audit(shops, TABLE, outputs=ao.Partition()).passed
    groups = ao.order_proof(shops, outputs=ao.Partition(), sort_key=lambda row: row["amount"])(TABLE)
    assert {shop: sorted(labels) for shop, labels in groups.items()} == {"a": [0, 2], "b": [1, 3]}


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


@pytest.mark.parametrize("index", [None, list("uvwxyz"), [10, 20, 30, 40, 50, 60]])
@pytest.mark.parametrize("form", [list, np.asarray, lambda part: part])
def test_groups_of_row_labels_are_the_callers_rows(index, form):
    table = pd.DataFrame({"shop": list("abacba"), "amount": range(6)}, index=index)

    def groups(rows):
        return [form(part) for part in rows.groupby("shop").groups.values()]

    def halves(rows):
        return [form(rows.index[:3]), form(rows.index[3:])]

    assert ao.audit(groups, table, outputs=ao.Partition()).passed
    assert not ao.audit(halves, table, outputs=ao.Partition()).passed
    proof = ao.order_proof(groups, outputs=ao.Partition())
    assert set(map(frozenset, proof(table))) == set(map(frozenset, groups(table)))
