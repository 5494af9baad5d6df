"""A local model's verdict fails where it meant no marker, or could not see the pair."""

import pytest

import anyorder as ao
from tests.support import lettered, tiny

PAIR = {"question": "Add 2 and 2.", "answer_a": "five", "answer_b": "four"}
PROMPT = "{question} {answer_a} {answer_b} [[A]] [[B]]"


def test_markers_with_next_to_no_probability_are_no_verdict(tmp_path):
    tiny.save(tmp_path, "llama", vocab_size=4000)  # its guesses spread over them all
    with pytest.warns(ao.AnyOrderWarning, match="meant to say something else.\n.*generated_labels"):
        report = ao.judge([PAIR], str(tmp_path), prompt=PROMPT)
    assert report.to_dict()["failures"] == {"low_label_mass": 2}


def test_a_pair_that_the_tokenizer_cannot_see_fails_alone(tmp_path):
    lettered.save(tmp_path, tokens=lettered.ascii_tokenizer(unknown="<unk>"))
    rows = [PAIR, PAIR | {"answer_b": "四"}, PAIR | {"question": "二加二等于几"}]
    report = ao.judge(rows, str(tmp_path), prompt=PROMPT)
    assert [each.outcome == "failed" for each in report.verdicts] == [False, True, True]
    assert report.to_dict()["failures"] == {"unseen_text": 4}
    assert "cannot see" in report.to_html()
