"""The classes that a column of labels names."""

import pytest

import anyorder as ao
from tests.support.data import right, texts


def labelled(*labels):
    return [{"text": f"text {k}", "label": label} for k, label in enumerate(labels)]


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("billing", "Billing"),
        ("caf\xe9", "cafe\u0301"),
        ("card fee", "card\xa0 fee."),
        ("card_fee", "Card-Fee"),
        ("GPT", "\uff27\uff30\uff34\u200b"),
        ("billing", "['billing']"),
    ],
)
def test_one_name_is_one_class_in_its_commonest_spelling(load, usual, other):
    for options in ({}, {"labels": [usual, "post"]}):
        rows = load(labelled(other, usual, "post", usual), **options)
        assert (texts(rows[0]), right(rows[0])) == ((usual, "post"), usual)


def test_names_that_only_look_alike_stay_apart(load):
    labels = ("A", "A-", "A+", "C++", "C#", "Sci/Tech", "Q&A", "Health, beauty", "none", "unknown", "[spam]")
    assert texts(load(labelled(*labels))[0]) == labels
    assert list(map(right, load(labelled("us", "US"), labels=["US", "us"]))) == ["us", "US"]


@pytest.mark.parametrize(
    "word", ["NA", "n/a", "#N/A", "<NA>", "None", "NaN", "NULL", "\\N", "-", "#VALUE!", "TBD"]
)
def test_a_placeholder_is_no_label_unless_the_menu_lists_it(load, word):
    records = labelled("pay", "post", word)
    for rows in (load(records), load(records, labels=["pay", "post"])):
        assert (texts(rows[2]), rows[2].answer_id) == (("pay", "post"), None)
    assert load(records, labels=["pay", "post", word])[2].answer_id == word


@pytest.mark.parametrize("labels", [("Low", "High", "None"), ("EU", "APAC", "NA"), ("+", "o", "-")])
def test_a_placeholder_that_is_written_like_the_classes_is_refused(load, labels):
    with pytest.raises(ao.DataError, match=r"may be a class.*\n.*`labels`"):
        load(labelled(*labels))


@pytest.mark.parametrize(
    "cell", ["billing|card", "billing; fees", "Billing, fees", "billing/post", "post & billing", "['a', 'b']"]
)
def test_several_labels_are_no_class(load, cell):
    records = labelled("billing", "post", cell)
    with pytest.raises(ao.DataError, match=r"line 3: .* names 2 classes"):
        load(records)
    assert right(load(records, labels=["billing", "post", cell])[2]) == cell


def test_numbers_with_no_names_are_classes(load):
    with pytest.warns(ao.AnyOrderWarning, match="are numbers"):
        assert texts(load(labelled(5, 1))[0]) == ("5", "1")
    rows = load(labelled(1, -1), labels={"0": "bad", "1": "good"})
    assert [row.answer_id for row in rows] == ["1", None]


def test_numbers_take_their_names_from_the_column_beside_them(load):
    rows = load([each | {"label_text": ["bad", "good"][each["label"]]} for each in labelled(1, 0)])
    assert (texts(rows[0]), rows[0].answer_id, rows[0].state) == (("good", "bad"), "1", "text 0")


def test_a_data_sets_classes_keep_their_names_in_parquet(tmp_path):
    datasets = pytest.importorskip("datasets")
    named = datasets.ClassLabel(names=["bad", "good", "mixed"])
    datasets.Dataset.from_list(labelled(1, 0, -1)).cast_column("label", named).to_parquet(tmp_path / "rows")
    rows = ao.load_decisions(tmp_path / "rows")
    assert (texts(rows[0]), [row.answer_id for row in rows]) == (("bad", "good", "mixed"), ["1", "0", None])


def test_an_answer_names_its_option_in_any_form_and_a_placeholder_none(load):
    answers = ["CAFE\u0301", "N/A", "NA", "None"]
    rows = load([{"question": "Which?", "options": ["caf\xe9", "NA", "None"], "answer": a} for a in answers])
    assert list(map(right, rows)) == ["caf\xe9", None, "NA", "None"]
