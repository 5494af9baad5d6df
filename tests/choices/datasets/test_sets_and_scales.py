"""Several labels and ratings, as people save them."""

import json

import pytest

import anyorder as ao

RIVERS = {"question": "Which are rivers?", "options": ["Nile", "Oslo", "Volga"]}


@pytest.fixture
def read(tmp_path):
    def load(content, **options):
        if isinstance(content, str):
            (tmp_path / "rows.csv").write_text(content)
        return ao.load_decisions(tmp_path / "rows.csv" if isinstance(content, str) else content, **options)

    return load


def right(row):
    return {each.description for each in row.criterion.options if each.id in row.answer_ids}


@pytest.mark.parametrize("labels", [None, ["billing", "card", "Sci/Tech"]])
@pytest.mark.parametrize(
    "cell",
    ["billing|card", "card; billing", '"billing, card"', "\"['billing', 'card']\"", "billing | card|billing"],
)
def test_cells_of_several_labels(read, cell, labels):
    content = f"text,label\na,\nb,{cell}\nc,Sci/Tech\nd,[]\ne,none\n"
    rows = read(content, multiple=True, labels=labels)
    assert list(map(right, rows)) == [set(), {"billing", "card"}, {"Sci/Tech"}, set(), set()]
    assert set(rows[0].criterion.option_ids) == {"billing", "card", "Sci/Tech"}
    with pytest.raises(ao.DataError, match="multiple=True"):
        read(f"text,label\nb,{cell}\nc,card\n", labels=labels)


@pytest.mark.parametrize(
    "cells",
    [
        (["Food, drink", "CI/CD"], ["CI"], [], ["Food, drink"], ["CD"]),
        ("Food, drink|CI/CD", "CI", "", "Food, drink", "CD"),
        ("{'Food, drink', 'CI/CD'}", "{'CI'}", "set()", "{'Food, drink'}", "{'CD'}"),
        ("('Food, drink', 'CI/CD')", "('CI',)", "()", "('Food, drink',)", "('CD',)"),
        ('{CI/CD,"Food, drink"}', "{CI}", "{}", '{"Food, drink"}', "{CD}"),
        ('["Food, drink", "CI/CD"]', "[CI]", "[]", '{"Food, drink": true, "CI": false}', "{'CD': True}"),
    ],
)
def test_the_entries_of_a_list_are_whole_labels(read, cells):
    rows = read([{"text": "Some text", "tags": cell} for cell in cells], multiple=True)
    assert list(map(right, rows)) == [{"Food, drink", "CI/CD"}, {"CI"}, set(), {"Food, drink"}, {"CD"}]
    assert len(rows[0].criterion.options) == 4


@pytest.mark.parametrize(
    "marks",
    [
        *({"labels": each} for each in ([1, 0, 1], [True, False, True], "[1. 0. 1.]")),
        {"new": 1, "old": 0, "pin": "1"},
    ],
)
def test_a_mark_for_each_label_of_a_menu(read, marks):
    rows = [{"text": "Some text"} | marks]
    numbered = [{"0": "pin", "1": "old", "2": "new"}] if "labels" in marks else []
    for labels in (["pin", "old", "new"], *numbered):
        assert right(read(rows, multiple=True, labels=labels)[0]) == {"pin", "new"}
    with pytest.raises(ao.DataError, match=r"are marks|column of 0 and 1"):
        read(rows, multiple=True)


def test_labels_that_are_passed_over_are_warned_of(read):
    with pytest.warns(ao.AnyOrderWarning, match="'label2' are not read"):
        read("text,label,label2\na,pin,new\nb,old,\n", multiple=True)
    with pytest.warns(ao.AnyOrderWarning, match="-1 is taken to mean no rating"):
        read("text,rating\na,-1\nb,0\nc,1\nd,2\n", scale=True)


def test_a_row_without_the_field_has_no_label_and_a_file_without_it_is_unlabelled(read):
    rows = [{"text": "Hello"}, {"text": "New pin", "intents": ["pin", "new"]}, {"text": "Bye", "intents": []}]
    assert list(map(right, read(rows, multiple=True))) == [set(), {"pin", "new"}, set()]
    assert read(rows[:1], multiple=True, labels=["pin", "new"])[0].answer_ids is None
    for given in (rows, rows[1:]):
        with pytest.raises(ao.DataError, match=r"'intents'.*multiple=True"):
            read(given)
    with pytest.warns(ao.AnyOrderWarning, match=r"'intents'.*multiple=True"):
        read(rows, labels=["pin", "new"])
    with pytest.raises(ao.DataError, match="'new' is not in the menu"):
        read(rows, multiple=True, labels=["pin", "old"])


@pytest.mark.parametrize(
    "row",
    [
        *(
            RIVERS | {"answer": each}
            for each in ("A,C", "AC", "A and C", ["A", "C"], [0, 2], "Nile|Volga", [1, 0, 1])
        ),
        RIVERS | {"answers": ["Nile", "Volga"]},
        {"question": "Q", "correct_answers": ["Nile", "Volga"], "incorrect_answers": ["Oslo"]},
        {"question": "Q", "target_scores": {"Nile": 1, "Oslo": 0, "Volga": 1}},
    ],
)
def test_questions_with_several_right_options(read, row):
    assert right(read([row], multiple=True)[0]) == {"Nile", "Volga"}


def test_numbers_that_could_be_marks_or_positions_are_not_guessed_at(read):
    with pytest.raises(ao.DataError, match="could be"):
        read([{"question": "Q", "options": ["Nile", "Oslo"], "answer": [0, 1]}], multiple=True)


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet"])
def test_written_rows_read_back(read, tmp_path, ending):
    for shape, rows in (
        ("multiple", [RIVERS | {"answer": each, "id": f"r{each}"} for each in ("A,C", "B", "")]),
        ("scale", [{"text": f"t{k}", "rating": k} for k in (2, 1, 3)]),
    ):
        ao.write_decisions(loaded := read(rows, **{shape: True}), tmp_path / f"out.{ending}")
        assert ao.load_decisions(tmp_path / f"out.{ending}", **{shape: True}) == loaded


@pytest.mark.filterwarnings("ignore:No row of", "ignore:In .* no rating")
@pytest.mark.parametrize(
    ("cells", "levels", "answers"),
    [
        ("10 8 9", "8 9 10", "10 8 9"),
        ("4.0 1 4 2,0", "1 2 3 4", "4 1 4 2"),
        ("1 -1 0", "-1 0 1", "1 -1 0"),
        ("2 -1 1 3", "1 2 3", "2 None 1 3"),
        ("1E+01 9E+00", "9 10", "10 9"),
        ("1.5 1 2", "1 1.5 2", "1.5 1 2"),
        ("3_stars 1_star 2_stars", "1_star 2_stars 3_stars", "3_stars 1_star 2_stars"),
    ],
)
def test_levels_go_by_their_numbers(read, cells, levels, answers):
    rows = read("text,rating\n" + "".join(f'Some text,"{cell}"\n' for cell in cells.split()), scale=True)
    assert rows[0].criterion.option_ids == tuple(levels.split())
    assert [str(row.answer_id) for row in rows] == answers.split()


def test_levels_that_do_not_show_their_order_must_be_listed(read):
    content = "text,label\na,high\nb,low\nc,medium\n"
    with pytest.raises(ao.DataError, match=r"(?s)do not show their order.*from low to high"):
        read(content, scale=True)
    assert read(content, scale=True, labels=["low", "medium", "high"])[0].criterion.option_ids[1] == "medium"
    with pytest.raises(ao.DataError, match="say what they mean"):  # 1 may be the first level or the second
        read("text,rating\na,1", scale=True, labels=["low", "high"])
    spans = ("1 day", "2 weeks", "1 year")
    assert read("text,label\na,1 year", scale=True, labels=spans)[0].criterion.option_ids == spans
    with pytest.raises(ao.DataError, match="not evenly spaced"):
        read("text,score\na,3\nb,50\nc,97.5\n", scale=True)
    with pytest.raises(ao.DataError, match="not evenly spaced"):
        read("text,score\na,1 star\nb,2 stars\nc,4 stars\n", scale=True)
    with pytest.raises(ao.DataError, match="scale=True"):
        read("text,rating\na,3\nb,1\n")


@pytest.mark.parametrize(
    ("texts", "shown"),
    [
        (["0 errors", "2 errors", "many"], ["1: 0 errors", "2 errors", "3: many"]),
        (["0 stars", "1 star", "2 stars"], ["0 stars", "1 star", "2 stars"]),
    ],
)
def test_a_count_in_a_description_is_not_its_levels_number(read, texts, shown):
    [row] = read("text,rating\na,1", scale=True, labels=dict(zip("123", texts, strict=True)))
    assert [each.description for each in row.criterion.options] == shown


def test_named_levels_keep_their_numbers(read):
    named = [
        {"text": "a", "label": k, "label_text": name} for k, name in ((2, "good"), (0, "bad"), (1, "fair"))
    ]
    labels = json.loads(json.dumps({"10": "good", "8": "bad", "9": "fair"}, sort_keys=True))
    for rows, first in (
        (read(named, scale=True), 0),
        (read("text,rating\na,9.0", scale=True, labels=labels), 8),
    ):
        shown = [each.description for each in rows[0].criterion.options]
        assert shown == [f"{first + k}: {name}" for k, name in enumerate(["bad", "fair", "good"])]


def test_levels_in_several_units_need_their_order(read):
    with pytest.raises(ao.DataError, match="do not show their order"):
        read("text,label\na,1 month\nb,2 weeks\nc,3 days\n", scale=True)
    [row, *_] = read("text,label\na,2 days\nb,1 day\nc,3 days\n", scale=True)
    assert list(row.criterion.option_ids) == ["1 day", "2 days", "3 days"]


def test_labels_parted_by_spaces_are_not_taken_for_one(read):
    content = "text,label\na,billing\nb,card\nc,billing card\n"
    with pytest.raises(ao.DataError, match="may be one label, or 2"):
        read(content, multiple=True)
    assert right(read(f"{content}d,billing|card\n", multiple=True)[2]) == {"billing card"}


def test_a_row_for_each_label_is_not_measured_as_whole_answers(read):
    rows = read("text,label\na,billing\na,card\nb,card\n", multiple=True)
    with pytest.raises(ao.DataError, match="all its labels in one cell"):
        ao.evaluate(rows, ao.chat_model(lambda messages: "ANSWER: A"), multiple=True)
