import json

import pytest

import anyorder as ao
from tests.support.data import rows, texts

GOOD = '{"question": "Größe?", "options": ["x", "y"]}'


def test_both_arc_layouts_keep_the_files_own_labels(load):
    by_column = {
        "id": 7,
        "question": "Q",
        "choices": {"text": ["x", "y"], "label": ["1", "2"]},
        "answerKey": "2",
    }
    choices = [{"text": "x", "label": "1"}, {"text": "y", "label": "2"}]
    by_row = {"id": "7", "question": {"stem": "Q", "choices": choices}, "answerKey": "2"}
    expected = ao.Decision(
        "7", "", ao.Criterion("choice", "Q", (ao.Option("1", "x"), ao.Option("2", "y"))), "2"
    )
    assert load(f"{json.dumps(by_column)}\n{json.dumps(by_row)}") == [expected, expected]


def test_ids_come_from_the_text_where_the_file_has_none(load):
    first, second = load(
        '{"question": "Q", "options": ["x", "y", "x"]}\n{"question": "Q", "options": ["y", "x", "x"]}'
    )
    assert first.criterion.option_ids == ("x", "y", "x#2")
    assert first.id == second.id


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"question": "Q", "options": ["x", "y"]', "not valid JSON"),
        ("[1]", "not a JSON object"),
        ('{"question": "Q"}', "No options"),
        ('{"question": "Q", "options": ["x", "y"], "answer_id": "z"}', "not an option's id"),
        ('{"question": "Q", "options": ["x", "y"], "options": ["z", "w"]}', "duplicate key"),
        ('{"question": "Q\\ud83d", "options": ["x", "y"]}', "surrogate"),
        ('{"question": "Q", "choices": {"text": ["x", "y"], "label": ["A"]}}', "The choices are"),
        pytest.param('{"question": ' + "[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_row_names_its_line_cause_and_fix(load, line, message):
    with pytest.raises(ao.DataError, match=f"rows, line 3: .*{message}.*\nFix: "):
        load(f"{GOOD}\n\n{line}\n")


def test_empty_absent_and_folder(load, tmp_path):
    for attempt in (
        lambda: load("\n"),
        lambda: ao.load_decisions(tmp_path / "no"),
        lambda: ao.load_decisions(tmp_path),
    ):
        with pytest.raises(ao.DataError, match=r"no rows|Cannot read"):
            attempt()


@pytest.mark.parametrize("mark", [",", ";", "\t"])
def test_a_label_column_makes_a_menu(load, mark):
    found = load(
        ' Text | Category|note\r\n"a, b;\nc"|post |007\r\n||\r\nNA|pay|\r\nd||\r\n'.replace("|", mark)
    )
    assert [(row.state, row.answer_id) for row in found] == [("a, b;\nc", "post"), ("NA", "pay"), ("d", None)]
    assert ({texts(row) for row in found}, found[0].meta) == ({("post", "pay")}, {"note": "007"})


@pytest.mark.parametrize("content", ["x\r\n\r\ny\r\n", '["x", "y"]', '{"x": "Ex", "y": "Why"}'])
def test_a_labels_file(load, tmp_path, content):
    (tmp_path / "labels").write_text(content)
    [row] = load("text\nhello, you\n", labels=tmp_path / "labels", question="Which?")
    assert (row.state, row.criterion.question, row.criterion.option_ids) == (
        "hello, you",
        "Which?",
        ("x", "y"),
    )


def test_unusual_columns_can_be_named(load):
    fields = {"state": "body", "answer": "queue", "id": "n"}
    [row] = load(
        '{"n": 4, "body": "hi", "queue": 1, "label": "x"}', labels={"0": "no", "1": "yes"}, fields=fields
    )
    assert (row.id, row.state, row.answer_id) == ("4", "hi", "1")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,label\na,x\nb, c,y\n", {}, "line 3: 3 cell"),
        ('text,label\na,x\n"b,y\nc,x\n', {}, "line 3: not a valid table row"),
        ("text,label\na,x\n,y\n", {}, "line 3: There is no text under 'text'"),
        ("text,label\na,x\n", {}, "1 distinct label"),
        ("text,label,intent\na,x,y\n", {}, '"answer": "label"'),
        ("body,queue\na,x\n", {}, '"state": "NAME"'),
        ("text,label\na,x\n", {"fields": {"answer": "lable"}}, "no field 'lable'"),
        ("text,label\na,z\n", {"labels": ["x", "y"]}, "line 2: The label 'z' is not in the menu"),
        ("text\na\n", {"labels": ["x", "x"]}, "duplicate label 'x'"),
        (GOOD, {"labels": ["x", "y"]}, "their own questions"),
    ],
)
def test_bad_menus(load, content, options, message):
    with pytest.raises(ao.DataError, match=message):
        load(content, **options)


@pytest.mark.slow
def test_the_public_files(shared):
    easy, challenge, own_layout, [ticket], banking = (
        ao.load_decisions(shared / "choices" / name)
        for name in (
            "ARC-Easy-validation.jsonl",
            "ARC-Challenge-validation.jsonl",
            "ARC-Challenge-Dev.ai2.jsonl",
            "typedecide_example.jsonl",
            "banking77/test.csv",
        )
    )
    assert (len(easy), len(challenge), len(banking)) == (570, 299, 3080)
    assert challenge == own_layout
    assert all(row.answer_id for row in easy + challenge + banking)
    assert (ticket.answer_id, ticket.group_id, ticket.criterion.key) == ("billing", "T-0", "queue")
    listed = json.loads((shared / "choices/banking77/categories.json").read_text())
    assert sorted(texts(banking[0])) == sorted(listed)


def test_texts_that_share_a_menu_keep_their_own_questions(load):
    content = "text,question,label\nsky,Blue?,yes\nsky,Green?,no\n"
    assert [row.criterion.question for row in load(content)] == ["Blue?", "Green?"]
    with pytest.raises(ao.DataError, match="its own question"):
        load(content, question="Red?")


def test_wrong_arguments(tmp_path):
    [good] = rows(1)
    for arguments in [(good, tmp_path / "out"), (tmp_path / "out", [good]), ([{}], tmp_path / "out")]:
        with pytest.raises(ao.DataError, match="Fix"):
            ao.write_decisions(*arguments)
    with pytest.raises(ao.DataError, match="is not a dict"):
        ao.load_decisions([3])
    assert ao.load_decisions(iter([good])) == [good]
    with pytest.raises(ao.DataError, match="already Decisions"):
        ao.load_decisions([good], question="Which?")
