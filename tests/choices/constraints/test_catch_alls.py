import pytest

import anyorder as ao
from tests.support.data import Planted, row, texts

ALL, NONE = "All of the above", "None of the above"


def sorted_listing(decision):
    ao.Decider(reader := Planted(), "sorted").decide([decision])
    return list(texts(reader.seen[0]))


@pytest.mark.filterwarnings("ignore:.*in the middle of its options")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["none of these", "x", "y"], ["x", "y", "none of these"]),
        (["none of these", "x", "all of these", "y"], ["x", "y", "all of these", "none of these"]),
        (["x", "y", NONE, ALL], ["x", "y", ALL, NONE]),
        ([ALL, "x", "y"], ["x", "y", ALL]),
        (["none of these", "x", ALL, "y"], ["x", "none of these", ALL, "y"]),
    ],
)
def test_where_catch_alls_stand_in_the_sorted_order(options, expected):
    assert sorted_listing(row(options)) == expected


@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
@pytest.mark.parametrize(
    ("options", "moving"),
    [
        (["none of these", "x", "y"], [0, 1, 2]),
        (["none of these", "x", "all of these", "y"], [0, 1, 2, 3]),
        (["x", "y", NONE, ALL], [0, 1]),
        ([ALL, "x", "y"], [1, 2]),
    ],
)
def test_a_study_moves_a_catch_all_unless_one_says_above(options, moving):
    rows = [row(options, name=f"r{k}", state=f"Text {k}") for k in range(5)]
    ao.evaluate(rows, reader := Planted(), ["raw"])
    columns = zip(*map(texts, reader.seen), strict=True)
    assert [position for position, column in enumerate(columns) if len(set(column)) > 1] == moving


def test_only_a_questions_own_list_strands_all_of_the_above():
    with pytest.warns(ao.AnyOrderWarning, match="in the middle of its options"):
        assert sorted_listing(row(["x", ALL, "y"])) == ["x", ALL, "y"]
    [shared] = ao.load_decisions([{"text": "Hi"}], labels=["x", ALL, "y"])
    assert sorted_listing(ao.all_rotations(shared)[1]) == ["x", "y", ALL]
