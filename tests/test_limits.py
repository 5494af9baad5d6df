"""Each limit, made small here. benchmarks/limits.py passes the real ones under a cap on memory."""

import csv

import pytest

import anyorder as ao
from tests.support import tiny
from tests.support.data import row


@pytest.mark.parametrize(
    ("limit", "text", "message"),
    [
        ("files.documents.MAX_RECORD", '{\n"question": "Which is it, then?",\n"A": 1, "B": 2}', "a record"),
        (
            "files.documents.MAX_RECORD",
            '{"a": 1, "b": 2, "c": 3,\n"data": [{"q":1,"A":1,"B":2}]}',
            "a record",
        ),
        (
            "files.documents.MAX_RECORD",
            '[{"question": "Q", "options": [\n' + '"x",\n' * 30_000 + '"y"]}]',
            "a record",
        ),
        ("files.documents.MAX_RECORD", '[{"question": "Q", "options": ["x", "y"]}]', "a record of over 20"),
        ("files.tables.MAX_RECORD", "question,A,B\n" + "x" * 21 + ",y,z", "line 2: a cell of over 20"),
        (
            "choices.datasets.menus.MAX_LABELS",
            "text,label\n" + "".join(f"t,x{k}\n" for k in range(21)),
            "over 20 labels",
        ),
    ],
    ids=["indented", "round a list", "record", "record on a line", "cell", "labels"],
)
def test_a_file_is_read_within_a_limit_and_refused_past_it(
    tmp_path, monkeypatch, request, limit, text, message
):
    (tmp_path / "input").write_text(text)
    assert ao.load_decisions(tmp_path / "input")
    monkeypatch.setattr(f"anyorder.{limit}", 20)
    before = csv.field_size_limit(20)
    request.addfinalizer(lambda: csv.field_size_limit(before))
    with pytest.raises(ao.DataError, match=message):
        ao.load_decisions(tmp_path / "input")


def test_a_text_far_past_the_window_is_refused_without_being_tokenised(tmp_path, monkeypatch):
    tiny.save(tmp_path, "llama")
    model, sizes, kind = ao.load_model(tmp_path), [], type(tiny.tokenizer())
    encode = kind.__call__

    def counting(self, text, *arguments, **options):
        sizes.append(len(str(text)))
        return encode(self, text, *arguments, **options)

    monkeypatch.setattr(kind, "__call__", counting)
    with pytest.raises(ao.ModelError, match=r"Row 'r'.*far too many tokens.*at most 512"):
        ao.Decider(model).decide([row(["x", "y"], state="word " * 100_000)])
    assert 0 < max(sizes) < 20_000


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_line_read_in_pieces_is_one_line(tmp_path, monkeypatch, ending):
    monkeypatch.setattr("anyorder.files.text._PIECE", 4)
    lines = ["question,A,B", *(f"{'q' * size},x,y" for size in range(1, 10)), "bad,x"]
    (tmp_path / "input").write_bytes(ending.join(lines).encode())
    with pytest.warns(ao.AnyOrderWarning, match="line 11"):
        found = ao.load_decisions(tmp_path / "input", skip_bad=True)
    assert [each.criterion.question for each in found] == ["q" * size for size in range(1, 10)]


def test_an_object_with_too_many_keys(tmp_path, monkeypatch):
    monkeypatch.setattr("anyorder.files.documents.MAX_MEMBERS", 2)
    (tmp_path / "input").write_text('{\n"question": "Q", "A": "x", "B": "y"}')
    with pytest.raises(ao.DataError, match="over 2 keys"):
        ao.load_decisions(tmp_path / "input")


def test_too_many_positions():
    with pytest.raises(ao.DataError, match="from 3 to 201"):
        ao.measure_positions(lambda prompts: prompts, positions=203)
