"""A reordered row says what it said before, in every field, or is refused."""

import json
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import jsonl
from tests.support.data import Planted, row, texts

QUESTION = {"question": "Which is a metal?", "options": ["tin", "oak", "elm"], "answer": "A"}


@pytest.fixture
def turn(cli):
    """Rotates in the input's own layout. The second row is oak, elm, tin."""

    def call(record):
        Path("in").write_text(jsonl.dumps([record]))
        return cli("augment", "in", "--orders", "rotations", "--format", "input")

    return call


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"ground_truth": "A"}, {"ground_truth": "C"}),
        ({"Key": "(a)", "model_answer": "B"}, {"Key": "(c)", "model_answer": "A"}),
        ({"target": 0, "gt_number": "1"}, {"target": 2, "gt_number": "3"}),
        (
            {"reward": {"style": "rule", "ground_truth": "A"}},
            {"reward": {"style": "rule", "ground_truth": "C"}},
        ),
        ({"explanation": "The answer is A."}, {"explanation": "The answer is C."}),
        (
            {"why": "A is correct. Options B and C are trees."},
            {"why": "C is correct. Options A and B are trees."},
        ),
        ({"cot": "A tree rots, so not (b). \\boxed{A}"}, {"cot": "A tree rots, so not (a). \\boxed{C}"}),
        (
            {"chat": [{"role": "x", "content": "Answer: A"}]},
            {"chat": [{"role": "x", "content": "Answer: C"}]},
        ),
        ({"exp": "Ans. is 'a', i.e. tin"}, {"exp": "Ans. is 'c', i.e. tin"}),
        (
            {"output": "A. tin", "reply": "<answer>A</answer>"},
            {"output": "C. tin", "reply": "<answer>C</answer>"},
        ),
        ({"wrong": ["B", "C"]}, {"wrong": ["A", "B"]}),
        ({"scores": [1, 0, 0]}, {"scores": [0, 0, 1]}),
        ({"votes": {"A": 7, "B": 2, "C": 1}}, {"votes": {"A": 2, "B": 1, "C": 7}}),
        ({"say_a": "Yes", "say_b": "No", "say_c": "Nor"}, {"say_a": "No", "say_b": "Nor", "say_c": "Yes"}),
    ],
)
def test_a_field_that_names_a_position_follows_its_option(turn, before, after):
    turned = json.loads(turn(QUESTION | before).out.splitlines()[1])
    assert turned.items() >= (after | {"options": ["oak", "elm", "tin"], "answer": "C"}).items()


def test_an_answer_under_another_name_alone_follows_too(turn):
    record = {"question": "Which?", "options": ["tin", "oak"], "ground_truth": "A"}
    assert [json.loads(line)["ground_truth"] for line in turn(record).out.splitlines()] == ["A", "B"]


def test_fields_that_name_no_position_stay(turn):
    more = {
        "grade": "A",
        "difficulty": 1,
        "is_correct": 1,
        "tags": ["x", "y", "z"],
        "answer_text": "tin",
        "passages": ["One.", "Two.", "Three."],
        **{f"turn_{k}": f"Said {k}" for k in (1, 2, 3)},
        "explanation": "A metal, as Vitamin C isn't. It melts at 232 \xb0C, e.g. in the U.S.A. I think.",
        "meta_old": "The answer is A.",
    }
    assert json.loads(turn(QUESTION | more).out.splitlines()[1]).items() >= more.items()


@pytest.mark.parametrize(
    "more",
    [
        {"explanation": "Die Antwort ist A."},
        {"explanation": "The answer is A, since B rots."},
        {"explanation": "The first option is a metal."},
        {"explanation": "\u7b54\u6848\u662fA\u3002"},
        {"rendered": "Which?\n(A) tin\n(B) oak\n(C) elm"},
        {"L\xf6sung": "A"},
        {"prediction": 1},
        {"scores": "[1, 0, 0]"},
        {"explanation": "The first one is right."},
        {"explanation": "For two reasons: (a) it shines, (b) it melts."},
        {"steps": ["look", "weigh", "decide"]},
    ],
)
def test_a_field_that_cannot_be_rewritten_is_refused_with_a_fix_that_works(turn, more):
    [(name, value)] = more.items()
    done = turn(QUESTION | more)
    assert (done.code, done.out, f"call it 'meta_{name}'" in done.err) == (2, "", True)
    assert turn(QUESTION | {f"meta_{name}": value}).code == 0


@pytest.mark.parametrize(
    "options", [["tin", "oak", "elm"], ["oak", "tin"], ["Tin metal", "Oak wood"], ["tinn", "oaks", "elm"]]
)
@pytest.mark.parametrize(
    "question",
    [
        "Which? (A) tin (B) oak",
        "Which?\nA. tin\nB. oak\nBe brief.",
        "Which?\nA - tin\nB - oak",
        "Which? **A.** tin **B.** oak",
        "Which?\n1. tin\n2. oak",
    ],
)
def test_two_lists_that_disagree_are_a_bad_row(cli, question, options):
    Path("in").write_text(jsonl.dumps([QUESTION | {"question": question, "options": options}, QUESTION]))
    done = cli("augment", "in", "--format", "messages")
    assert (done.code, "line 1: The field 'question' lists options too" in done.err) == (2, True)
    assert len(cli("augment", "in", "--format", "messages", "--skip-bad").out.splitlines()) == 1
    with pytest.raises(ao.DataError, match="lists options too"):
        ao.all_rotations(row(options, question=question))


@pytest.mark.parametrize(
    ("passage", "options"),
    [
        ("Results:\n1. Ann\n2. Bo", ["Ann", "Bo"]),
        ("Results:\n1. Ann\n2. Bo\n3. Cy", ["Bo", "Ann"]),
        ("Steps: (a) wash (b) dry", ["wash, dry", "dry, wash"]),
        ("Claims:\nA. It is long.\nB. It is wet.", ["A only", "B only", "It is neither"]),
    ],
)
def test_a_list_that_the_question_is_about_stays(passage, options):
    [read] = ao.load_decisions([{"context": passage, "question": "Which?", "options": options}])
    assert ao.all_rotations(read)[1].state == passage


@pytest.mark.filterwarnings("ignore:.*in the middle of its options")
@pytest.mark.parametrize(
    "text",
    [
        "All of the above",
        "All three of the metals above",
        "Geen van bovenstaande",
        "Всё вышеперечисленное",
        "Всё перечисленное",
    ],
)
@pytest.mark.parametrize(
    ("above", "below"), [(["tin", "iron"], ["oak"]), (["tin", "iron"], ["oak", "elm", "ash"])]
)
def test_nothing_crosses_a_catch_all(text, above, below):
    decision, reader = row([*above, text, *below], 2), Planted(slope=1)
    variants = ao.all_permutations(decision) + ao.all_rotations(decision)
    variants += ao.randomise_option_order([decision], seed=1)
    ao.evaluate([decision], reader, ["raw", "sorted", "cyclic", "fast", "ijev", "permutations"])
    listings = {texts(each) for each in variants + reader.seen}
    assert len(listings) > 1
    assert {(frozenset(each[:2]), each[2]) for each in listings} == {(frozenset(above), text)}


@pytest.mark.filterwarnings("ignore:.*in the middle of its options")
def test_the_order_on_neither_side_of_a_catch_all_reaches_the_answer():
    decider = ao.Decider(Planted(slope=1, tangle=1), "fast")
    given = [["a1", "a2", "All of the above", "b1", "b2"], ["a2", "a1", "All of the above", "b2", "b1"]]
    first, second = (decider.choose("Which?", options).probabilities for options in given)
    assert first == second
