"""A row's group is read in every layout, and ties together the variants that `augment` writes."""

from dataclasses import replace
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import jsonl
from tests.support.layouts import LAYOUTS, parquet

QUESTION = {"question": "Which?", "options": ["tin", "oak"], "answer": "tin"}
GROUPED = {
    "list": jsonl.dumps([QUESTION | {"NAME": "g"}]),
    "columns": "question,A,B,answer,NAME\nWhich?,tin,oak,A,g",
    "a row each": "question,option,correct,NAME\nWhich?,tin,1,g\n,oak,0,",
    "apart": "question,correct_answer,distractor1,NAME\nWhich?,tin,oak,g",
    "inline": 'question,answer,NAME\n"Which?\n(A) tin\n(B) oak",A,g',
    "menu": "text,label,NAME\nLate,post,g\nTwice,pay,g",
    "questions to sort": "question,label,NAME\nLate?,post,g\nTwice?,pay,g",
    "nested": jsonl.dumps([{"passage": "P", "NAME": "g", "qas": [QUESTION]}] * 2),
    "mmlu": jsonl.dumps([{"question": "Q", "subject": "s", "choices": ["x", "y"], "answer": 1, "NAME": "g"}]),
}


@pytest.mark.parametrize("layout", GROUPED)
@pytest.mark.parametrize("name", ["group_id", "Group"])
def test_a_group_is_read_in_every_layout(load, layout, name):
    assert {row.group_id for row in load(GROUPED[layout].replace("NAME", name))} == {"g"}


def test_any_field_can_be_the_group(load):
    passages = [{"id": name, "passage": "P", "qas": [QUESTION] * 2} for name in "pq"]
    assert [row.group_id for row in load(passages, fields={"group": "parent_id"})] == list("ppqq")
    assert load([QUESTION | {"group_id": None, "group": 7}])[0].group_id == "7"


@pytest.mark.parametrize("name", ["question", "context", "background"])
def test_the_model_still_sees_the_field_that_names_the_group(load, name):
    records = [QUESTION | {"context": "It is old.", "background": "It is wet."}]
    assert load(records, fields={"group": name}) == [replace(load(records)[0], group_id=records[0][name])]


def test_the_rows_of_one_question_have_one_group(load):
    with pytest.raises(ao.DataError, match="differ in 'group'"):
        load("question,option,correct,group\nWhich?,tin,1,g\n,oak,0,h")


SOURCES = {name: content for name, content in LAYOUTS.items() if name not in ("aiken", "headless")}
SOURCES["untyped parquet column"] = parquet([QUESTION | {"id": name, "group_id": None} for name in "pq"])


@pytest.mark.parametrize("name", SOURCES)
def test_variants_in_the_inputs_layout_share_a_group(cli, name):
    Path("in").write_bytes(SOURCES[name] if isinstance(SOURCES[name], bytes) else SOURCES[name].encode())
    assert cli("augment", "in", "--orders", "rotations", "--format", "input", "-o", "out").code == 0
    expected = [row.id for row in ao.load_decisions("in") for _ in row.criterion.options]
    assert [row.group_id for row in ao.load_decisions("out")] == expected
