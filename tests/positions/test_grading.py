import itertools
import random

import pytest
import sacrebleu

import anyorder as ao
from anyorder.positions.tasks import built_in, contexts, grading
from tests.support.writers import solve

FILLER = ["The code for the Ulby gate is 7733.", "At noon, the baker walked past the market."] * 3
CODE = ao.Example(
    "The code for the Elton gate is 4821.", FILLER, "What is the code for the Elton gate?", "4821"
)
PROMPT = contexts.prompt_for(CODE, [CODE.piece, *FILLER]).user
FIVE = [
    built_in.kv_retrieval,
    built_in.needle,
    built_in.reasoning,
    built_in.summarization,
    built_in.translation,
]


@pytest.mark.parametrize(
    "reply",
    ["4821", "It is 4821.", "**4821**", "4,821", "- 4821", CODE.piece, "4821, not 7733", "Not 7733 but 4821.",
     "I am not sure, but 4821.", "No doubt 4821", "It is none other than 4821.",
     "\uff14\uff18\uff12\uff11"],
)  # fmt: skip
def test_accepted(reply):
    assert grading.grade(CODE, reply, PROMPT) == 1


@pytest.mark.parametrize(
    "reply",
    ["", "14821", "48210", "4821.5", "0.4821", "A4821", "-4821", "not 4821", "It isn\u2019t 4821.",
     'It is not "4821".', "It is not the code 4821",
     "It is **not** 4821.", "I don't think the code for that gate is 4821.", "4821 or 1000",
     "4821 is not the code.", "7733 rather than 4821",
     "4821 or 7733", "4821\n7733\n1200", PROMPT, f"{CODE.piece}\n\n{CODE.question}",
     f"{CODE.instruction} {CODE.piece}"],
)  # fmt: skip
def test_rejected(reply):
    assert grading.grade(CODE, reply, PROMPT) == 0


@pytest.mark.parametrize(
    ("answers", "reply", "right"),
    [
        (["Wilhelm Conrad Röntgen"], "wilhelm conrad rontgen won it", True),
        (["The Beatles", "Wings"], "Beatles", True),
        (["Lord of the Rings"], "It is The Lord of the Rings.", True),
        (["May 18, 2018"], "On May 18 2018.", True),
        (["art"], "A start", False),
        (["*"], "Anything at all", False),
        (["*"], "The sign is *.", True),
        (["The The"], "the band", False),
        (["北京"], "答案是北京。", True),
        (["-4"], "4", False),
    ],
)
def test_answers_in_words(answers, reply, right):
    assert grading.states(reply, answers) == right


def test_a_number_in_passing_is_no_hedge():
    assert grading.grade(CODE, "As of 2023 it is 4821 (line 3).", PROMPT) == 1


def test_long_documents_and_questions_that_hold_their_answer():
    words = [f"w{k}" for k in range(100)]
    piece = " ".join(["Document: Oak Island", *words])
    example = ao.Example(piece, [], "Question: where is the curse of Oak Island filmed", "Oak Island")
    prompt = contexts.prompt_for(example, [piece]).user
    replies = [
        "On Oak Island.",
        piece[:150],
        "Where is The Curse of Oak Island filmed?",
        "Kent, Oak Island, Fife or Ayr",
    ]
    assert [grading.grade(example, reply, prompt) for reply in replies] == [1, 1, 0, 0]


@pytest.mark.parametrize("shape", ["Köln|Zürich", "(?i)köln|zürich"])
def test_lookalikes_with_accents(shape):
    example = ao.Example("It is in Köln.", [], "Where?", "Köln", lookalike=shape)
    assert [grading.grade(example, reply, "") for reply in ("Köln", "Köln or Zürich")] == [1, 0]


def test_summaries():
    example = next(e for k in range(99) if "fire" in (e := built_in.summarization(random.Random(k))).piece)
    place = example.piece.split()[-2]
    right = [f"Nothing happened except a fire at the {place} mill.", f"Flames destroyed the mill in {place}."]
    wrong = [
        "There was a fire.",
        f"There was no fire in {place}.",
        f"A fire, flood, crash or quake hit {place}.",
    ]
    assert [grading.grade(example, reply, "") for reply in right + wrong] == [1, 1, 0, 0, 0]


def test_translation_is_scored_by_chrf():
    source, reference = "Ma sœur a vendu deux chaises hier.", "My sister sold two chairs yesterday."
    near = "My sister has sold two seats yesterday."
    expected = sacrebleu.sentence_chrf(near, [reference]).score / 100
    for reply in (
        near,
        f"English translation: {near}",
        f'The translation of sentence 12 is "{near}"',
        f'The English translation of sentence 7, "{source}", is "{near}"',
        f"Sentence 7: {source}\n\nTranslation: {near}",
        f"Sure! Here it is:\n\n{near}\n\n{'Let me know if you need anything else. ' * 4}",
    ):
        assert grading.chrf(reply, reference, source) == pytest.approx(expected)
    assert grading.chrf(source, reference, source) == grading.chrf(reference * 9, reference, source) == 0


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("task", FIVE)
@pytest.mark.slow
def test_each_task_needs_its_piece_and_no_shortcut_scores(task, seed):
    example = task(random.Random(seed))
    filler = list(itertools.islice(example.filler, 400))
    prompt = contexts.prompt_for(example, [example.piece, *filler]).user
    assert grading.grade(example, solve(prompt)[0], prompt) == 1
    assert grading.grade(example, example.answers[0], prompt) == 1
    without = contexts.prompt_for(example, filler).user
    assert solve(without) == (None, None)
    assert not grading.states(without, example.answers)
    copied = example.separator.join([example.piece, *filler[:9]])
    assert grading.grade(example, prompt, prompt) == grading.grade(example, copied, prompt) == 0
    if task is built_in.reasoning:
        assert example.answers[0].lower() not in prompt.lower()
        assert grading.grade(example, f"France, Spain, Peru or {example.answers[0]}", prompt) == 0


@pytest.mark.parametrize("task", FIVE)
def test_filler_does_not_run_out(task):
    assert len(list(itertools.islice(task(random.Random(0)).filler, 25_000))) == 25_000
