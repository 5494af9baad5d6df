"""Which option a written reply picks."""

import json
import re

import pytest

import anyorder as ao
from tests.support.data import row

pytestmark = pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
QUEUES = ["billing", "delivery", "A refund", "other."]
INTENTS = [f"intent {k}x" for k in range(40)]  # more than there are letters, so they are numbered


def picked(reply, options=QUEUES, **how):
    """The position that a model picks by writing this reply."""
    model = ao.chat_model(lambda messages: reply)
    [answer] = ao.Decider(model, "raw", skip_bad=True, **how).decide([row(options)])
    return None if answer.choice is None else int(answer.choice.removeprefix("o"))


PICKS_B = [
    "B",
    "b",
    " B.\n",
    "(B)",
    "[B]",
    "**B**",
    "`B`",
    '"B"',
    "Option B",
    "B. delivery",
    "B) Delivery.",
    "B. delivery\n\nThe parcel is late, so A and C do not fit.",
    "The parcel is late.\n\nB",
    "delivery",
    "ANSWER: B",
    "answer: b",
    "Answer: (b) delivery",
    "ANSWER:B",
    "ANSWER\uff1aB",
    "**Answer:** B",
    "**Final answer**: **B**",
    "### Answer:\n\nB",
    "ANSWER: $B$",
    "ANSWER: <B>",
    "ANSWER: Option B",
    "ANSWER: delivery",
    "ANSWER: B - delivery",
    "ANSWER: B because the parcel is late",
    "ANSWER: B, since A is about money",
    "A) is about money, so it is wrong. ANSWER: B",
    "ANSWER: A\nNo, wait.\nANSWER: B",
    "ANSWER: B\nThe answer is A only for invoices.",
    "ANSWER: B\nWhy this answer: it is late.",
    'I must end with "ANSWER: X".\nANSWER: B',
    '{"reason": "not A", "answer": "B"}',
    '```json\n{\n  "final_answer": "B"\n}\n```',
    "$\\boxed{B}$",
    "Final answer: $\\boxed{\\text{B}}$",
    "[[B]]",
    "<answer>B</answer>",
    "The answer is B.",
    "The correct answer is: B. delivery",
    "The best option is (B), not A.",
    "The answer to this question is **B**.",
    "At first the answer is A, it seems. But I would choose B.",
    "Let me check each answer:\nA. billing: no.\nB. delivery: yes.\nThe correct answer is B.",
    "Answer:\nA. billing - no money is involved\nB. delivery - it is late\nI would choose B.",
    "Answer: The correct option is B.",
    "Thus, the best answer appears to be:\n\n(B) Delivery.",
    "The answer is B. If the answer is A, money would be involved.",
    "The answer is B. This answer is supported by the text.",
    "Here is my final answer:\n\nB. delivery\n\nC. A refund comes later.",
]
NO_PICK = [
    "",
    "I cannot help with that.",
    "A parcel is late.",
    "A) is about money, so it is wrong.",
    "A. billing\nB. delivery\nC. A refund\nD. other.",
    "Both B and C fit.",
    "ANSWER: E",
    "ANSWER: X",
    "ANSWER:",
    "ANSWER: A or B",
    "ANSWER: B, C",
    "ANSWER: B/C",
    "ANSWER: (B) and (C)",
    "ANSWER: billing, delivery",
    "ANSWER: billing or delivery",
    "ANSWER: B. billing",
    "ANSWER: A parcel that is late",
    "ANSWER: Both fit",
    "ANSWER: A\nOn second thought, no.\nANSWER: none of them",
    "The answer is not A.",
    "The answer is a matter of taste.",
    "The wrong answer is A.",
    "Wrong answer: A",
    "ANSWER: b, c",
    "ANSWER: B; C",
    "ANSWER: B C",
    "I don't think the answer is A.",
    "Some might say that the correct answer is A, but it is late.",
    "The least likely answer is C.",
    "I would choose A. But no: the answer is none of these.",
    "The answer is A. Wait, the answer is B or C.",
]


@pytest.mark.parametrize("reply", PICKS_B)
def test_the_usual_forms_of_an_answer(reply):
    assert picked(reply) == 1


@pytest.mark.parametrize("reply", NO_PICK)
def test_a_reply_in_doubt_picks_nothing(reply):
    assert picked(reply) is None


@pytest.mark.parametrize(
    ("reply", "position"),
    [("ANSWER: A refund", 2), ("ANSWER: A", 0), ("ANSWER: A because it is money", 0), ("Other", 3)],
)
def test_a_word_is_told_from_a_label(reply, position):
    assert picked(reply) == position


def test_options_that_are_numbers_or_differ_only_in_case_or_sign():
    options = ["-1", "1", "1.5", "CO", "Co"]
    replies = ["-1", "1", "ANSWER: 1.5", "B. 1", "A. -1", "Co", "CO", "co", "ANSWER: 15", "ANSWER: D. CO"]
    assert [picked(reply, options) for reply in replies] == [0, 1, 2, 1, 0, 4, 3, None, None, 3]
    assert picked("ANSWER: co, since it is a gas", options) is None


def test_numbers_as_labels():
    replies = ["ANSWER: 31", "3", "ANSWER: 12. intent 11x", "ANSWER: 41", "ANSWER: 3.5", "ANSWER: 3 or 4"]
    assert [picked(reply, INTENTS) for reply in replies] == [30, 2, 11, None, None, None]


def test_a_pattern_replaces_the_rule_and_its_last_match_counts():
    pattern = re.compile(r"Verdict=(\w+)")
    assert picked("Verdict=A, or rather Verdict=c. ANSWER: B", answer_pattern=pattern) == 2
    assert picked("ANSWER: B", answer_pattern=pattern) is None
    assert picked("Verdict=A, or rather Verdict=Z", answer_pattern=pattern) is None
    assert picked("so D", answer_pattern=re.compile(r"[A-D]$")) == 3


def test_a_list_of_steps_is_no_numbered_answer():
    assert picked("To find the answer:\n1. Read it.\n2. Compare.\nSo the best option is 31.", INTENTS) == 30


def test_the_first_label_may_stand_alone_above_its_reasons():
    assert picked("Final answer:\nA\n\nB. delivery does not fit.") == 0


def test_an_option_that_looks_like_a_decorated_label():
    options = ["C#", "Java", "Go"]
    assert [picked(reply, options) for reply in ("ANSWER: C#.", "**C#**", "ANSWER: C.")] == [0, 0, 2]


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["so the answer: no ", "the answer is so\n", "[", "\\boxed{", ","])
def test_a_model_that_loops_for_a_long_time(loop):
    """Any of these would take minutes if the time grew with the square of the length."""
    looping = loop * (100_000 // len(loop))
    assert picked(f"{looping}\nANSWER: B") == 1
    assert picked(f"The answer is A or B{looping}") is None


def test_recorded_replies_that_end_in_another_form_never_vote_for_another_option(shared):
    """GPT-4o on MMLU-Pro, asked to end with its letter five times. That ending is the reference."""
    picks = []
    for line in (shared / "replays/judges/judgebench_pairs_35.jsonl").read_text().splitlines():
        pair = json.loads(line)
        if options := dict(re.findall(r"^\(([A-J])\) (.*)", pair["question"], re.MULTILINE)):
            for reply in (pair["response_A"], pair["response_B"]):
                meant, position = re.findall(r"([A-J])\1{4}", reply), picked(reply, list(options.values()))
                if meant and position is not None:
                    picks.append(list(options)[position] == meant[-1])
    assert len(picks) >= 20
    assert all(picks)
