"""A field with no role is shown to the model, left out for a reason, or named in a refusal."""

import json
import re
import shlex
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import jsonl
from tests.support.data import right, texts

LONG = "The ferry leaves at nine, calls at two islands on its way north, and is back before the shops close."
QUESTION = {"question": "Which?", "options": ["tin", "oak"], "answer": "A"}
TICKETS = [{"message": "See above", "label": "pay"}, {"message": "Hello", "label": "post"}]


@pytest.mark.parametrize(
    "name",
    [
        "background",
        "Instruction",
        "instructions",
        "hint",
        "wiki_paragraph",
        "Document",
        "prompt",
        "passage_2",
        "situation",
        "Kontext",
        "背景",
    ],
)
def test_what_a_question_needs_is_shown(load, name):
    assert load([QUESTION | {name: "It is wet."}])[0].state == "It is wet."
    state = load([QUESTION | {name: "It is wet.", "context": "It is old."}])[0].state
    assert ("It is wet." in state, "It is old." in state) == (True, True)


@pytest.mark.parametrize(
    "name", ["subject", "Title", "Email Subject", "Betreff", "body", "hypothesis", "instruction"]
)
def test_what_a_text_needs_is_shown(load, name):
    state = load([each | {name: "Charged twice"} for each in TICKETS])[0].state
    assert ("Charged twice" in state, "See above" in state) == (True, True)


def test_the_model_gets_the_subject_whatever_the_order_of_the_columns(cli):
    Path("mine.py").write_text(
        "from pathlib import Path\n"
        "def ask(messages):\n    Path('seen').write_text(messages[-1]['content'])\n    return 'A'"
    )
    Path("labels").write_text("pay\npost")
    for table in ("subject,message\nCharged twice,See above", "message,SUBJECT\nSee above,Charged twice"):
        Path("in").write_text(table)
        assert cli("decide", "in", "--labels", "labels", "--model", "mine.py:ask", "--no-cache").code == 0
        assert "Subject: Charged twice\nSee above" in Path("seen").read_text()


def test_passages_in_a_list_and_beside_the_questions_are_shown(load):
    assert LONG in load([QUESTION | {"documents": [{"title": "Ferry", "text": LONG}]}])[0].state
    shell = {"background": "It is wet.", "instructions": "Be exact.", "questions": [QUESTION]}
    assert load([shell])[0].state == "Be exact.\nIt is wet."
    with pytest.raises(ao.DataError, match="'reading', beside the list"):
        load([{"reading": LONG, "questions": [QUESTION]}])


@pytest.mark.parametrize(
    "more",
    [
        {
            "subject": "chemistry",
            "date": "2026-03-01",
            "passage_id": "p1",
            "has_context": "yes",
            "hint": "N/A",
            "url": "x" * 200,
        },
        {"explanation": LONG, "Why": LONG, "model_response": LONG, "meta_reading": LONG},
        {"document": "doc_12.pdf", "chunk": 3, "prompt": "v2", "Reference": "See the chapter on ores."},
        {"notes": LONG, "replies": {"first": LONG}, "metadata": {"why": LONG}, "listed": "A. tin\nB. oak"},
        {"prompt": "Question: Which?\nA. tin\nB. oak\nAnswer:"},
    ],
)
def test_what_is_ordinary_or_gives_the_answer_away_is_left_out(load, more):
    assert load([QUESTION | more])[0].state == ""


def test_a_subject_that_is_the_class_is_left_out(load):
    assert load([each | {"subject": each["label"].title()} for each in TICKETS])[0].state == "See above"


def test_a_helpdesks_own_columns_are_neither_shown_nor_refused(load):
    more = dict.fromkeys(
        ["Agent Notes", "comments", "resolution_notes", "agent_response", "root_cause"], LONG
    )
    more |= {
        "created": "May 3, 2026 4:10 p.m.",
        "first_response": "2026-05-03 17:00",
        "conversation": "c-4410",
        "company": "Oak and Elm Ltd.",
        "attachments": "bill.png\ncard.png",
    }
    assert load([each | more for each in TICKETS])[0].state == "See above"


@pytest.mark.parametrize(
    ("records", "more", "path"),
    [
        ([QUESTION], {"reading": LONG}, "reading"),
        ([QUESTION], {"lines": LONG.split(",")}, "lines"),
        ([QUESTION], {"page": {"url": "x", "body": LONG}}, "page.body"),
        ([QUESTION], {"hits": [{"snippet": LONG}], "hint": "Think."}, "hits"),
        ([QUESTION], {"材料": "渡轮九点出发向北航行途中停靠两个小岛并在商店关门之前返回港口"}, "材料"),
        ([QUESTION], {"Long Read": LONG}, "Long Read"),
        ([QUESTION], {"setting": "No. The tin is on the oak."}, "setting"),
        ([QUESTION], {"code": "No. 2"}, "code"),
        ([QUESTION], {"clinical_note": LONG}, "clinical_note"),
        ([QUESTION], {"reference": LONG}, "reference"),
        (TICKETS, {"response": "No."}, "response"),
    ],
)
def test_a_text_in_doubt_is_refused_with_two_fixes_that_work(cli, records, more, path):
    Path("in").write_text(jsonl.dumps([each | more for each in records]))
    refused = cli("augment", "in", "--skip-bad")
    assert (refused.code, f"{path!r} would not be shown" in refused.err) == (2, True)
    fixes = re.search("show it with (.*); or leave it out with (.*)", refused.err).groups()
    shown, hidden = (json.loads(cli("augment", "in", *shlex.split(fix)).out.split("\n")[0]) for fix in fixes)
    text = next(each for each in (LONG[:20], "渡轮", "No.") if each in str(more))
    assert (text in shown["state"], text in hidden["state"]) == (True, False)


@pytest.mark.parametrize(
    "header",
    [
        "A,B,Option C,Option D",
        "Option A,Option B,C,D",
        "A,B,option_3,Choice D",
        "option_1,option_2,Choice 3,D",
    ],
)
def test_columns_of_options_in_two_styles_are_one_list(load, header):
    [row] = load(f"question,{header},answer\nWhich?,tin,oak,elm,ash,D")
    assert (texts(row), right(row)) == (("tin", "oak", "elm", "ash"), "ash")


@pytest.mark.parametrize("title", ["Option E", "", "Antwort C", "Other option"])
def test_a_column_that_may_be_an_option_is_refused_with_two_fixes_that_work(cli, title):
    Path("in").write_text(f"question,A,B,{title},answer\nWhich?,tin,oak,elm,A")
    fixes = re.search("if it is, add (.*); if not, add (.*)", cli("augment", "in").err).groups()
    written = [json.loads(cli("augment", "in", *shlex.split(fix)).out) for fix in fixes]
    assert [len(each["options"]) for each in written] == [3, 2]
