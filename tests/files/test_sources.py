"""Every loader takes the same kinds of source, and treats names and bad rows alike."""

import json

import pandas as pd
import polars as pl
import pytest

import anyorder as ao
from tests.support import jsonl

RECORDS = [{"question": f"Which {k}?", "options": ["tin", "oak"], "answer": "tin"} for k in range(4)]


def test_every_kind_of_source_gives_the_same_rows(tmp_path):
    first, second = tmp_path / "a", tmp_path / "b"
    first.write_text(jsonl.dumps(RECORDS[:2]))
    second.write_text(json.dumps(RECORDS[2:]))
    expected = ao.load_decisions(RECORDS)
    assert len(expected) == 4
    for source in (tmp_path, [first, str(second)], pd.DataFrame(RECORDS), pl.DataFrame(RECORDS), expected):
        assert ao.load_decisions(source) == expected


@pytest.mark.parametrize("text", ["Charged twice", "word " * 1000, "a\0b"], ids=["short", "long", "zero"])
def test_texts_given_in_place_of_paths_get_one_short_error(text):
    with pytest.raises(ao.DataError, match="Cannot read") as raised:
        ao.load_decisions([text, "Late"])
    assert len(str(raised.value)) < 500


def test_a_named_field_may_be_absent_from_a_row_but_not_from_all():
    records = [RECORDS[0], RECORDS[1] | {"Topic Name": "metals"}]
    rows = ao.load_decisions(records, fields={"group": "topic_name"})
    assert [row.group_id for row in rows] == [None, "metals"]
    with pytest.raises(ao.DataError, match="Row 0: There is no field 'topics' for the group"):
        ao.load_decisions(records, fields={"group": "topics"}, skip_bad=True)


@pytest.mark.parametrize("load", [ao.load_decisions, ao.load_episodes])
def test_loaders_say_the_same_of_bad_rows_and_of_none(load):
    with pytest.raises(ao.DataError, match=r"(?s)Row 0: 3 is not a dict.*skip_bad=True leaves"):
        load([3])
    with (
        pytest.warns(ao.AnyOrderWarning, match="Skipped Row 0"),
        pytest.raises(ao.DataError, match="Every row"),
    ):
        load([3], skip_bad=True)
    with pytest.raises(ao.DataError, match="The data holds no rows"):
        load([])
