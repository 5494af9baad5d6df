import itertools
import random
from dataclasses import replace

import pytest

import anyorder as ao
from tests.support.data import row, rows, texts


def test_a_shuffle_is_one_draw_seeded_by_the_rows_id():
    given = rows(20, n=5)
    shuffled = ao.randomise_option_order(given, seed=3)
    for before, after in zip(given, shuffled, strict=True):
        order = list(range(5))
        random.Random(f"3:{before.id}").shuffle(order)
        assert after.criterion.options == tuple(before.criterion.options[k] for k in order)
        assert (after.id, after.answer_id) == (before.id, before.answer_id)
    assert ao.randomise_option_order(given[7:2:-1], seed=3) == shuffled[7:2:-1]


def test_rotations_and_permutations():
    given = row(["x", "y", "z"], 1)
    turned, every = ao.all_rotations(given), ao.all_permutations(given)
    assert [(v.id, "".join(texts(v))) for v in turned] == [("r#r0", "xyz"), ("r#r1", "yzx"), ("r#r2", "zxy")]
    assert [(v.id, texts(v)) for v in every] == [
        (f"r#p{k}", p) for k, p in enumerate(itertools.permutations("xyz"))
    ]
    assert {(v.answer_id, v.group_id, v.meta["source_id"]) for v in turned + every} == {("o1", "r", "r")}
    assert {v.group_id for v in ao.all_rotations(replace(given, group_id="g"))} == {"g"}


def test_too_many_permutations():
    with pytest.raises(ao.DataError, match=r"(?s)Row 'r0'.*9 options.*rotations"):
        ao.all_permutations(rows(1, n=9)[0])


def test_the_source_is_remembered_through_repeated_reordering_and_files(tmp_path):
    given = replace(row(["x", "y", "z", "w"], ids=["a, b", "c", "d", "e"]), meta={"source_id": "video 4"})
    ao.write_decisions(ao.randomise_option_order(ao.all_rotations(given), seed=1), tmp_path / "once.csv")
    again = [v for once in ao.load_decisions(tmp_path / "once.csv") for v in ao.all_rotations(once)]
    assert len({v.id for v in again}) == 16
    for variant in again:
        assert (variant.group_id, variant.meta["source_id"], variant.meta["original_source_id"]) == (
            "r",
            "r",
            "video 4",
        )
        assert (
            given.reordered(list(map(int, variant.meta["source_order"].split(",")))).criterion
            == variant.criterion
        )
        assert variant.meta["option_order"] == ",".join(variant.criterion.option_ids)
