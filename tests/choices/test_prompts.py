import pytest

import anyorder as ao
from anyorder.choices.decisions import DEFAULT_QUESTION
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.readers.wording import Wording
from anyorder.models.request import Request
from tests.support.data import row

TICKET = row(["x", "y"], state="Hello {question}")


@pytest.mark.parametrize(
    ("layout", "decision", "user"),
    [
        ("text_first", TICKET, "Hello {question}\n\nQuestion: Which?\nA. x\nB. y"),
        ("text_first", row(["x", "y"]), "Question: Which?\nA. x\nB. y"),
        ("text_first", row(["x", "y"], state="Hi", question=""), "Hi\n\nA. x\nB. y"),
        ("menu_first", TICKET, "Question: Which?\nA. x\nB. y\n\nText: Hello {question}"),
        ("menu_first", row(["x", "y"]), "A. x\nB. y\n\nQuestion: Which?"),
    ],
)
def test_our_layouts(layout, decision, user):
    assert Wording(layout).for_scoring(decision).request.user == user


def test_a_prompt_file_with_sections(tmp_path):
    text = (
        '[system]\nReply as {"a": 1}, {{x}}.\n[user]\n{question} {state}\n{options}\n[assistant]\nAnswer: \n'
    )
    (tmp_path / "prompt.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Wording(prompt=tmp_path / "prompt.txt").for_scoring(TICKET).request == Request.of(
        system='Reply as {"a": 1}, {x}.',
        user="Which? Hello {question}\nA. x\nB. y",
        prefill="Answer:",
        labels=["A", "B"],
    )


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("{question} {state}", "no {options}"),
        ("{options} {questoin}", "unknown field {questoin}"),
        ("{options} {question}", "has a state, which the prompt would leave out"),
        ("{options}\n[user]\n{state}", "section twice"),
        ("{options}\n[assistant]\n{state}", "field under"),
        ("absent.txt", "Cannot read absent.txt"),
    ],
)
def test_bad_prompts_are_refused_before_the_model_loads(prompt, message):
    with pytest.raises(ao.DataError, match=message):
        ao.evaluate([TICKET], "./no-such-model", prompt=prompt)


def test_a_users_line_stays_when_its_field_is_empty():
    prompt = (
        Wording(prompt="One letter. Context: {state}\n{question}\n{options}")
        .for_scoring(row(["x", "y"]))
        .request
    )
    assert prompt.user.startswith("One letter. Context:")


def test_a_prompt_needs_no_place_for_our_default_question_but_one_for_a_proposed_answer():
    wording, ticket = (
        Wording(prompt="{state}\n{options}"),
        row(["x", "y"], state="Hi", question=DEFAULT_QUESTION),
    )
    assert wording.for_scoring(ticket).request.user == "Hi\nA. x\nB. y"
    with pytest.raises(ao.DataError, match="would leave out"):
        wording.for_scoring(CanonicalRow(ticket).listing((0,)))
