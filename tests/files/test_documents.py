"""JSON that is not one record a line reads as `json` would read it, a record at a time."""

import json
import math

import pytest

import anyorder as ao

GOOD = '{"question": "Q", "options": ["x", "y"]}'
SHAPES = ["[%s]", '{"name": "t", "data": [%s], "after": 1}', '{\n"data":\n[%s]\n}']


@pytest.fixture
def load(tmp_path):
    def call(text, **options):
        (tmp_path / "rows").write_text(text, "utf-8")
        return ao.load_decisions(tmp_path / "rows", **options)

    return call


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("indent", [None, 1])
def test_values_are_those_of_the_standard_library(load, shape, indent):
    values = [10**30, -0.1, 1e-7, 2.0, math.inf, -math.inf, True, None, [], {}, {"item": [[1], {"": 0}]}]
    values += ['"NaN" \\', "Infinity", "\U0001f600", "\\ud83d", "\0\t\u2028"]
    record = json.loads(GOOD) | {"meta_values": values, "meta_gap": math.nan}
    [row] = load(shape % json.dumps(record, indent=indent))
    assert repr(row.meta) == repr({"values": values, "gap": None})


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"question": "Q\\ud83d", "options": ["x", "y"]}', "half of a surrogate pair"),
        ('{"question": "Q", "options": [{"text": "x", "text": "z"}, "y"]}', "duplicate key 'text'"),
        ("[1]", "not a JSON object"),
    ],
)
def test_a_bad_record_is_named_and_spoils_no_other(load, shape, bad, message):
    text = shape % f"{GOOD},\n{bad},\n{GOOD}"
    where = rf"line {text[: text.index(bad)].count(chr(10)) + 1} \(record 2\)"
    with pytest.raises(ao.DataError, match=f"{where}: {message}"):
        load(text)
    with pytest.warns(ao.AnyOrderWarning, match=where):
        assert len(load(text, skip_bad=True)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"[\n{GOOD},\n{GOOD}", "line 3: not valid JSON"),
        (f"[\n{GOOD},\n{{'é': 1}}]", "line 3: not valid JSON.*'é'"),
        (f'[{GOOD},\n{{"n": {"9" * 5000}}}]', "line 2: not valid JSON"),
        ("[\n" + "[" * 100_000, "line 2: JSON nested too deeply"),
    ],
    ids=["cut off", "quotes", "long number", "deep"],
)
def test_broken_json_names_its_line(load, text, message):
    with pytest.raises(ao.DataError, match=message):
        load(text, skip_bad=True)
