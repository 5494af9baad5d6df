"""A Decider and a judge read a reply alike, and one that is in doubt casts no vote."""

import pytest

import anyorder as ao

pytestmark = pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
OPTIONS = ["tin", "oak", "wool", "glass"]

MEANS_B = [
    "I first thought [[A]].\nFinal answer: B",
    "It would be a slip to say [[A]]. My verdict is [[Answer B]].",
    "Not [[A]]. [[Assistant B]]",
    "[[A]] is tempting. Verdict: **B**",
    "At first [[A]]. In the end: [[B]",
    "At first [[A]]. In the end: \\[\\[B\\]\\]",
    "At first [[A]]. In the end: [[\uff22]]",
    "At first [[A]]. In the end: \u3010\u3010B\u3011\u3011",
    "At first [[A]]. In the end: [[\nB\n]]",
    "At first [[A]]. In the end: [[B wins]]",
    "At first [[A]], but my verdict is ((B)) because it is exact.",
    "Answer: A\nWait, no. The correct answer is B.",
    "Answer: A\nOn second thought, I would choose B.",
    "[[B]], not [[A]]",
    "[[B]] rather than [[A]].",
    "I must say [[A]] if the first is better, and [[B]] if the second is. So: [[B]]",
    "[[B]]\nThe other one writes df[['a']], which fails.",
    "[[B]]\nIts result is [[1, 2], [3, 4]].",
    "[[B]]\n\n### Assistant A\nIt is short. This is incorrect.\n\n### Assistant B\nIt is better than A.",
    "Answer: B\n\nA. This one is vague.\nC. No source backs it.\nThere is an error in A.",
    "Answer: B is the best, since the customer had to wait.",
    "The first is wrong [[B]] If in doubt, look it up.",
    "Tin: wrong\nANSWER: B",
    "Answer: B\nWait, let me check that. It has bark. Yes.",
    "Answer: B. On second thought, B is still right.",
    "Answer: B\nIts fruit holds vitamin C.",
    "Answer: B\n\nEliminated: A, C, D",
    "Correct answer: B\nIncorrect answer: A",
    "Answer: B\nA common mistake is to pick A.",
    "[[B]]\nI would pick B over A.",
    "[[B]]\nThe other returns [[1, 2]], and tests [[ -f x ]] first.",
    "<think>[[A]]</think>\nFinal answer: B",
]
IN_DOUBT = [
    "Answer: C is incorrect, so D.",
    "Answer: B is wrong.",
    "Answer: A \u274c\nB \u2705",
    "Answer: A\nHowever, on reflection B fits better.",
    "Answer: A\nWait, is it B? Yes.",
    "The answer is B.\nIf it asked for a metal, the answer would be A.",
    "Answer: B ist falsch.",
    "Answer: B (incorrect)",
    "Answer: (B) is incorrect because it floats.",
    "Answer: B? Hardly.",
    "Answer: B or maybe A",
    "Answer: A\nThat is wrong.",
    "Answer: A\nWait, that cannot be.",
    "Answer: A. Actually, it is oak.",
    "Answer: A\nHmm, no, B fits better",
    "Answer: A\nThe correct answer is B.",
    "Answer: A\nLet me change that to B.",
    "Answer: A\nThinking it over, it is not A.",
    "Answer: A\nDie richtige Antwort ist doch B. Eiche ist ein Baum.",
    "Answer: A\n\u5e94\u8be5\u9009B\u3002",
    "A\nSorry, I meant B",
    "The better one is not [[A]].",
    "[[A]] or [[B]]",
    "[[A]], [[B]], [[C]]",
    "[[B]]. It would be a slip to say [[A]].",
    "[[B]]. [[A]] would be a mistake.",
    "[[B]]. The weaker one is [[A]].",
    '[[B]]. The first one ends with "[[A]]".',
    "[[A]] is tempting. My verdict is [[the other one]].",
    "[[A]] is tempting. My verdict is [[\u0392]].",
    "[[A]] is tempting. In the end [[]]",
    "[[A]] is tempting. In the end [[2]]",
    "[[A]] is tempting. In the end [[A/B]]",
    "[[A]] is tempting. In the end [B] carries it",
    "[[A]] is tempting. In the end **B**",
    "[[A]] is tempting. Winner: B",
    "[[A]] is tempting. Still, Assistant B is better.",
    "[[A]] is tempting.\nFinal answer: die zweite",
    "[[A]] is tempting.\nVerdict: undecided",
    'Say "[[A]]" if the first is better, "[[B]]" if the second is, and "[[C]]" for a tie.',
    "It would be a slip to say [[A]].",
    "[[A]] looks tempting but is wrong.",
    "Answer: A\nHowever, B is the tree, so I switch.",
    "Answer: C, no wait, D is it",
    "The answer is B. Some say the answer is A.",
    "The answer with the error is B.",
]


def decided(reply):
    decider = ao.Decider(ao.chat_model(lambda messages: reply), "raw", skip_bad=True)
    return decider.choose("Which is a tree?", OPTIONS).choice


def judged(reply, question="Which is a tree?"):
    pair = {"question": question, "answer_a": "tin", "answer_b": "oak"}
    return ao.judge([pair], lambda messages: reply).verdicts[0].to_dict()["games"][0]["pick"]


@pytest.mark.parametrize("reply", MEANS_B)
def test_the_conclusion_counts(reply):
    assert (decided(reply), judged(reply)) == ("oak", "second")


@pytest.mark.parametrize("reply", IN_DOUBT)
def test_a_reply_in_doubt_casts_no_vote(reply):
    assert (decided(reply), judged(reply)) == (None, None)


def test_a_judges_own_answer_to_the_question_is_no_verdict():
    lettered = "Which is a tree? (A) tin (B) oak (C) wool"
    assert judged("Final answer: B", lettered) is None
    assert judged("The correct answer is C, and only the first has it. [[A]]", lettered) == "first"
    assert judged("[[A]]\nMy answer: a pentagon, or \\boxed{5}") == "first"


def test_a_judge_may_name_an_answer_by_its_place():
    assert judged("Verdict: the second answer.") == "second"
    assert judged("[[A]]. Still, the second answer is better.") is None


def test_an_option_that_sounds_like_a_correction_can_be_picked():
    model = ao.chat_model(lambda messages: "Answer: B\nNo, it sinks.")
    assert (
        ao.Decider(model, "raw").choose("Does tin float?", ["It does", "No, it sinks"]).choice
        == "No, it sinks"
    )


@pytest.mark.usefixtures("empty_cache")
def test_the_cache_holds_the_reply_and_not_its_reading():
    model = ao.chat_model(lambda messages: "Answer: A\nWait, no. The correct answer is B.", name="kept")
    first = ao.Decider(model, "raw", answer_pattern=r"Answer: (\w)").choose("Which is a tree?", OPTIONS)
    again = ao.Decider(model, "raw").choose("Which is a tree?", OPTIONS)
    assert (first.choice, again.choice, model.usage.calls) == ("tin", "oak", 1)
