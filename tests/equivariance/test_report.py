import json

import numpy as np
import pytest

import anyorder as ao
from tests.support.browser import MARKUP


def first(values):
    return values[0]


def pair(a, b):
    return a[0] == 0 or b[0] == 0


def ranking(results):
    return np.argsort(results)


def added(values):
    """From Python 3.12 on, `sum` corrects its rounding."""
    return values[0] + values[1] + values[2]


TWO_SETS = {"inputs": {"a": ao.Equivariant(over="a"), "b": ao.Equivariant(over="b")}}


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (first, {"data": list(range(100))}),
        (first, {"data": range, "sizes": [1, 4]}),
        (added, {"data": [0.1, 0.2, 0.3], "strict": True}),
        (pair, {"data": {"a": [0, 1], "b": [0, 1, 2]}, **TWO_SETS}),
        (pair, {"data": {"a": [0, 1], "b": [1, 0]}, "fixed": {"b": [0]}, **TWO_SETS}),
        (first, {"cases": [[1, 3], [2, 0]], "downstream": {"order": ao.Downstream(ranking, many=True)}}),
    ],
)
def test_the_printed_code_replays_the_failure(function, options):
    report = ao.audit(function, **options, outputs=ao.Invariant())
    for name, finding in report.outputs.items():
        assert finding.replay.splitlines()[-1] in repr(report)
        with pytest.raises(AssertionError, match=f"{name} is {finding.verdict}"):
            exec(finding.replay, globals() | options)


def test_pytest_shows_the_finding_and_none_of_our_frames():
    with pytest.raises(AssertionError, match="swapping elements 0 and") as raised:
        ao.audit(first, [1, 2, 3], outputs=ao.Invariant(why="a summary")).assert_passed()
    assert "a summary" in str(raised.value)
    assert [entry.name for entry in raised.traceback.filter(raised)] == [raised.traceback[0].name]


@pytest.mark.slow
def test_json_and_html(tmp_path, browse):
    report = ao.audit(first, [MARKUP, "b", "c"], outputs=ao.Invariant(why=MARKUP))
    report.save(tmp_path)
    saved = json.loads((tmp_path / "audit.json").read_text())
    assert (saved["format"], saved["passed"], saved["seed"]) == (1, False, 0)
    assert tuple(saved["outputs"]["output"]["witness"]) == report.outputs["output"].witness
    assert "<script" not in report._repr_html_()
    page = browse(tmp_path / "report.html", 360)
    assert MARKUP[:60] in page.locator("article").first.text_content()


def test_hints_name_an_argument_left_behind_and_labels_that_were_only_renamed():
    data = {"x": [1, 2, 3], "y": [4, 5, 6], "scale": 2}
    report = ao.audit(
        lambda x, y, scale: x[0] * y[0], data, inputs={"x": ao.Equivariant()}, outputs=ao.Invariant()
    )
    assert "not moved with the elements: y." in repr(report)

    def clusters(items):  # named by the first item, and wrong where that is 9
        return [int(item % 2 == items[0] % 2 and items[0] != 9) for item in items]

    orders = [[1, 0, 2, 3], [3, 1, 2, 0]]
    assert "only renames" in repr(ao.audit(clusters, [1, 2, 4, 9], outputs=ao.Equivariant(), orders=orders))
    assert "only renames" not in repr(
        ao.audit(clusters, [1, 2, 4, 9], outputs=ao.Equivariant(), orders=orders[1:])
    )
