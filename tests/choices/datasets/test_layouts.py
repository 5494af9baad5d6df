import gzip
import json

import datasets
import pandas as pd
import pytest

import anyorder as ao
from tests.support import jsonl
from tests.support.data import gist, right, texts
from tests.support.layouts import GIST, LAYOUTS, WIDE, workbook


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_plain_and_packed(load, name):
    content = LAYOUTS[name]
    assert gist(found := load(content)) == GIST
    assert load(gzip.compress(content if isinstance(content, bytes) else content.encode())) == found


@pytest.mark.parametrize("name", [name for name, content in LAYOUTS.items() if isinstance(content, str)])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.slow
def test_encodings_line_endings_and_blank_lines(load, name, encoding):
    for end in ("\r\n", "\r"):
        assert load(f"\n{LAYOUTS[name]}\n \n".replace("\n", end), encoding) == load(LAYOUTS[name])


@pytest.mark.parametrize(
    "shape",
    [
        "Quiz 3,,,,\nExported by, Ann\n,,,,\n{0}\n{1}\n,,,,\n{2}\n",
        " QUESTION ,a , B,c, Answer \n{1}\n{2}",
        "sep=,\n{0},,\n{1},,\n{2},\n",
        "{0}\n{1}\n\ufeff{0}\n{2}",
        ",{0}\n,{1}\n,{2}",
    ],
)
@pytest.mark.parametrize("mark", [",", ";", "\t", "|"])
def test_tables_as_people_save_them(load, shape, mark):
    assert load(shape.format(*map(",".join, WIDE)).replace(",", mark)) == load(LAYOUTS["wide"])


@pytest.mark.parametrize("line", ["What is the €1 fee for?", "5 °C or ½?", "É?", "“créée” — été…"])
@pytest.mark.filterwarnings("ignore:.*is read as windows-1252")
def test_one_short_line_after_much_plain_text(load, line):
    content = "question,A,B\n" + ("plain" * 2000 + ",x,y\n") * 20 + f"{line},x,y\n"
    for encoding in ("utf-8", "cp1252", "utf-16-le", "utf-32-be"):
        assert load(content, encoding)[-1].criterion.question == line


def test_a_space_after_every_comma(load):
    assert gist(load("\n".join(map(", ".join, WIDE)))) == GIST


def test_data_above_the_header_is_not_dropped_in_silence(load):
    with pytest.warns(ao.AnyOrderWarning, match="line 1 stands above the table"):
        load("Early?,x,y,z,y\n" + LAYOUTS["wide"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,A,B,C,answer\nQ?,x,y,B\n", "line 2: Too few cell"),
        ("question,A,B,answer\nQ, or R?,x,y,B\n", "line 2: 5 cell"),
        ("question,A,B,C,answer\nQ?,x,,z,C\n", "line 2: .* is blank"),
        ("question,option_1,option_2,option_4\nQ?,x,y,z\n", "missing before 'option_4'"),
        ("question,A,B,B\nQ?,x,y,z\n", "duplicate column 'B'"),
        ("q1,Which one?,x,y,z,B\nq2,And here?,x,y,z,A\n", "not a layout"),
        ("Which one?,x,y,z,\nAnd here?,x,y,z,A\n", "not a layout"),
        ("Frage,eins,zwei,Lösung\nWas ist das?,x,y,B\n", 'fields={"question": '),
        ("question,options,option_ids\nQ?,a|b|c,x|y\n", "3 options and 2 ids"),
        ("question,options\nQ?,\"['a', 'b]\"\n", "neither JSON nor Python"),
        ("question,option,correct\nQ?,x,1\nQ?,y,1\n", "2 options are marked"),
        ("question,option\nQ?,x\nQ?,y\nR?,x\nR?,y\nQ?,z\n", "line 6: the rows of .* are not together"),
        ("Q?\nA. x\nB. y\n\nR?\nA. x\nB. y\nANSWER: A\n", "line 1: .* no ANSWER line"),
        ("Q?\nA. x\nC. y\nANSWER: A\n", "line 1: .* in order"),
        ("Q?\nA. x\nB. y\nANSWER: A\nR?\nA. x\n", "line 5: .* no ANSWER line"),
        (
            '[\n{"question": "Q", "options": ["x", "y"]},\n{"question": "R"}\n]',
            r"line 3 \(record 2\): No options",
        ),
        ('[\n{"question": "Q", "options": ["x", "y"]}\n{}]', "line 3: not valid JSON"),
        ([{"question": "Q", "context": "c", "passage": "p", "options": ["x", "y"]}], '"state": "context"'),
        (
            [{"question": "Q", "options": ["x", "y"], "answer": "A", "answer_index": 1}],
            "names another option",
        ),
        ("# notes\n" + LAYOUTS["arc"], "line 1: not valid JSON"),
        ("question,A,B,C,D,answer\nWhich vitamin?,C,A,D,B,C\n", 'answers="letter" or answers="text"'),
        ("Question,First,Second,Answer\nFrance?,Paris,Rome,A\nItaly?,Paris,Rome,B\n", '"options": "NAME'),
        ("Q 1,Paris is in,France,Italy,Spain,A\nQ 2,Rome is in,France,Italy,Spain,B\n", "not a layout"),
        ([{"question": "Q", "options": {"F": "x", "G": "y", "H": "Both F and G"}}], "names the labels"),
        ('{"data": [{"question": "Q", "options": ["x", "y"]}],\n"data": [{}]}', "duplicate key 'data'"),
        ("Dear all,\nno quiz today.\n", "holds no rows"),
        (b"\xd0\xcf\x11\xe0 rest", "old or a locked"),
        (LAYOUTS["excel"][:900], "not a valid Excel"),
        (LAYOUTS["parquet"][:-9], "corrupt Parquet"),
        (gzip.compress(LAYOUTS["arc"].encode())[:-9], "corrupt gzip"),
    ],
    ids=lambda value: repr(value)[:30] if isinstance(value, str) else "bytes",  # archives hold the time
)
def test_bad_input_gets_its_place_cause_and_fix(load, content, message):
    with pytest.raises(ao.DataError, match=f"(?s)rows.*{message}") as raised:
        load(content)
    assert raised.value.fix


def test_a_quiz_is_not_taken_for_a_table(load):
    [row] = load("Which is longest: word, sentence, or class\nA. word\nB. sentence\nANSWER: B\n")
    assert right(row) == "sentence"
    [row] = load("A clause is a kind of,word,sentence,class,text,B\n")
    assert right(row) == "sentence"


def test_initials_are_not_taken_for_labels(load):
    species = ["A. thaliana", "B. subtilis", "C. elegans"]
    assert texts(load([{"question": "Q", "options": species}])[0]) == tuple(species)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("[red, 1/2, 1.50]", ("red", "1/2", "1.50")),
        ("('x', 'y')", ("x", "y")),
        ("1,000, 2,000", ("1,000", "2,000")),
        ("1,2, 3", ("1", "2", "3")),
        ("[0, 1]|[1, 2]", ("[0, 1]", "[1, 2]")),
        *[
            (f"{a}red|{b}Oslo", ("red", "Oslo"))
            for a, b in [("a) ", "b) "), ("1. ", "2. "), ("A.", "B."), ("A - ", "B - ")]
        ],
        ("1.5|2.5", ("1.5", "2.5")),
    ],
)
def test_lists_in_a_cell(load, cell, expected):
    assert texts(load(f'question,options\nQ?,"{cell}"\n')[0]) == expected


@pytest.mark.parametrize(
    "content",
    [
        "question,A,B,answer\nQ,A. x,B. y,B. y",
        "Question\nQuestion,Choice A text,Choice B (optional),Correct answer(s)\nQ,x,y,B",
        "Quiz 1, Passage\nquestion,subject,choices,answer\nQ,s,x|y,2",
        "No,question,option,correct\n1,Q,x,0\n1,Q,y,1\n2,Q,z,0\n2,Q,w,1",
        [
            {"question": "Q", "option": "x", "is_correct": False},
            {"question": "Q", "option": "y", "is_correct": True},
        ],
        [{"question": "Q", "context": float("nan"), "options": ["x", "y", float("nan")], "answer": "y"}],
        [{"question": "Q", "options": [{"Text": "x", "description": "No."}, {"Text": "y", "Correct": True}]}],
        [
            {
                "question": "Q",
                "options": [{"label": "x", "value": "p"}, {"label": "y", "value": "q"}],
                "answer": "q",
            }
        ],
        [{"question": "Q", "options": {"x": 0, "y": 1}}],
        [{"question": "Q", "options": {"A": "x", "B": "y", "1": None}, "answer": "B"}],
        [{"question": "Q", "subject": "s", "choices": ["x", "y"], "answer": 1}],
    ],
)
def test_more_spellings_of_one_question(load, content):
    first = load(content)[0]
    assert (gist([first]), first.state) == ([("Q", ("x", "y"), "y")], "")


def test_a_known_layouts_names_do_not_outvote_the_file(load):
    pairs = [(["2", "3", "4"], 2), (["x", "y"], "y")]
    found = load([{"question": "Q", "subject": "s", "choices": o, "answer": a} for o, a in pairs])
    assert list(map(right, found)) == ["2", "y"]


def test_wrong_answers_in_a_cell_and_a_shared_passage(load):
    assert texts(load("question,correct_answer,incorrect_answers\nQ,x,\"['y', 'z']\"")[0]) == ("x", "y", "z")
    assert load([{"passage": "P", "questions": [{"question": "Q", "options": ["x", "y"]}]}])[0].state == "P"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("World history,Paris is in,France,Italy,A", "a question, 3 options and a letter"),
        ("My quiz\n\nQ?\nA. x\nB. y\nANSWER: A", "several lines are read as one question"),
    ],
)
def test_what_may_be_a_misreading_is_said(load, content, message):
    with pytest.warns(ao.AnyOrderWarning, match=message):
        load(content)


def test_other_names_can_be_mapped(load):
    fields = {"question": "frage", "options": "eins,zwei", "answer": "Lösung"}
    assert gist(load("Test\nFrage;eins;zwei;Lösung\nWas?;x;y;B\n", fields=fields)) == [
        ("Was?", ("x", "y"), "y")
    ]


def test_known_layouts_bring_their_question_and_convention(load):
    [story] = load([{"ind": 0, "ctx": "He sits. he", "endings": ["runs", "naps", "eats"], "label": 1}])
    assert (story.id, story.state, right(story)) == ("0", "He sits. he", "naps")
    judged = [{"input": "Greet.", "output_1": "Hi", "output_2": "No", "label": 1}]
    [pair] = load(judged)
    assert (pair.state, right(pair), pair.answer_id) == ("Greet.", "Hi", "output_1")
    assert "follows the instruction better" in pair.criterion.question
    assert load(judged, question="Kinder?")[0].criterion.question == "Kinder?"
    task = {"task_prefix": "Add. ", "examples": [{"input": "1+1", "target_scores": {"2": 1, "3": 0}}]}
    assert gist(load([task])) == [("Add. 1+1", ("2", "3"), "2")]
    split = {"question": "Q", "correct_answer": "x", "incorrect_answers": ["y", "z"]}
    assert gist(load([split])) == [("Q", ("x", "y", "z"), "x")]


def test_python_objects():
    records = [json.loads(line) for line in LAYOUTS["answer from 0"].splitlines()]
    classes = datasets.Dataset.from_list(records).cast_column("label", datasets.ClassLabel(names=list("ABC")))
    wide = pd.DataFrame(WIDE[1:], columns=WIDE[0]).assign(D=float("nan"))
    for source in (
        records,
        iter(records),
        pd.DataFrame(records),
        classes,
        classes.to_pandas(),
        classes.with_format("pandas"),
        wide,
    ):
        assert gist(ao.load_decisions(source)) == GIST
    partly = pd.DataFrame([*records, records[0] | {"label": None}])  # the labels become floats
    assert [right(row) for row in ao.load_decisions(partly)] == ["small", "TRUE", None]
    with pytest.raises(ao.DataError, match="one split"):
        ao.load_decisions(datasets.DatasetDict(test=classes))


def test_a_folder(tmp_path):
    (tmp_path / "sub").mkdir()
    files = {"a": "wide", "b": "answer from 1", "sub/c": "answer from 0", ".hidden": "wide"}
    for name, layout in files.items():
        (tmp_path / name).write_text(LAYOUTS[layout])
    assert gist(ao.load_decisions(tmp_path)) == GIST * 3
    (tmp_path / "README").write_text("Our quiz.\n| text | meaning |\n|---|---|\n| a | b |\n")
    (tmp_path / "labels").write_text('["x", "y"]')
    with pytest.warns(ao.AnyOrderWarning, match="Passed over: .*(README|labels)") as caught:
        assert (gist(ao.load_decisions(tmp_path)), len(caught)) == (GIST * 3, 2)
    (tmp_path / "odd").write_text("Frage,eins,zwei\nWas?,x,y\n")
    with pytest.raises(ao.DataError, match="odd: The fields"):
        ao.load_decisions(tmp_path)


@pytest.mark.parametrize("notes", [[["Read me"]], [["Text"], ["hello"]], [["Author", "Bo"], ["Date", "May"]]])
def test_every_sheet_is_read_or_named(load, notes):
    with pytest.warns(ao.AnyOrderWarning, match="Passed over: .*'Sheet'"):
        assert gist(load(workbook(notes, WIDE, [], WIDE))) == GIST * 2


def test_skipping_lists_each_bad_row(load):
    good = LAYOUTS["arc"].splitlines()
    with pytest.warns(ao.AnyOrderWarning) as caught:
        found = load("\n".join(['{"broken', good[0], '{"question": "Q"}', good[1]]), skip_bad=True)
    assert gist(found) == GIST
    assert [str(warning.message).split(", ")[1][:6] for warning in caught] == ["line 1", "line 3"]


def test_limits(load, monkeypatch):
    with pytest.raises(ao.DataError, match="over 500 times"):
        load(gzip.compress(b" " * 40_000_000))
    deep = '{"question": "Q", "options": ["x", "y"], "deep": %s}'
    assert load(deep % ("[" * 150 + "]" * 150))
    with pytest.raises(ao.DataError, match="200 levels"):
        load(deep % ("[" * 250 + "]" * 250))
    monkeypatch.setattr("anyorder.files.text._PIECE", 7)
    assert load(deep % 1)[0].meta == {"deep": 1}
    monkeypatch.setattr("anyorder.files.text.MAX_LINE", 20)
    with pytest.raises(ao.DataError, match="line 1: longer than 20"):
        load(deep)


@pytest.mark.parametrize(
    ("name", "count", "truth"),
    [
        ("mmlu_pro_philosophy.json", 200, lambda r: r["options"][r["answer_index"]]),
        ("truthfulqa_mc_task.json", 817, lambda r: max(r["mc1_targets"], key=r["mc1_targets"].get)),
        (
            "bigbench_date_understanding.json",
            369,
            lambda r: max(r["target_scores"], key=r["target_scores"].get),
        ),
        ("hellaswag_val.jsonl", 6, lambda r: r["endings"][r["label"]]),
        ("llmbar_natural.json", 100, lambda r: r[f"output_{r['label']}"]),
        ("mmlu/electrical_engineering_test.csv", 145, lambda r: r["ABCD".index(r[5]) + 1]),
        ("mmlu/machine_learning_test.csv", 112, lambda r: r["ABCD".index(r[5]) + 1]),
    ],
)
def test_the_public_files(shared, name, count, truth):
    path = shared / "choices" / name
    if name.endswith("csv"):
        records = pd.read_csv(path, header=None, dtype=str, keep_default_na=False).to_dict("records")
    elif name.endswith("jsonl"):
        records = jsonl.read(path)
    else:
        records = json.loads(path.read_text())
        records = records["examples"] if "bigbench" in name else records
    assert len(records) == count
    assert list(map(right, ao.load_decisions(path))) == list(map(truth, records))
