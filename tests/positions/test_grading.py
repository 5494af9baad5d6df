import itertools
import re

import pytest
import sacrebleu

import anyorder as ao
from tests.support.writers import replies_of, solve

FILLER = ["The code for the Ulby gate is 7733.", "At noon, the baker walked past the market."]
CODE = ao.Example(
    "The code for the Elton gate is 4821.", FILLER * 40, "What is the code for the Elton gate?", "4821"
)
# For each task, about how many words a unit of its filler has.
WORDS = {"kv_retrieval": 2, "needle": 9, "reasoning": 5, "summarization": 9, "translation": 10}


def graded(reply, task, **options):
    """The report of a model that gives `reply(prompt)`."""
    options = {"num_examples": 2, "positions": 3} | options
    return ao.measure_positions(lambda prompts: map(reply, prompts), task, **options)


def scores(report, condition="plain"):
    return {each["score"] for each in replies_of(report, condition)}


def score(example, reply):
    [found] = scores(graded(lambda prompt: reply, lambda rng: example))
    return found


def with_filler(piece, question, answer, **options):
    return ao.Example(piece, itertools.repeat("Nothing happened."), question, answer, **options)


@pytest.mark.parametrize(
    "reply",
    ["4821", "It is 4821.", "**4821**", "4,821", "- 4821", CODE.piece, "4821, not 7733", "Not 7733 but 4821.",
     "I am not sure, but 4821.", "No doubt 4821", "It is none other than 4821.",
     "\uff14\uff18\uff12\uff11", "As of 2023 it is 4821 (line 3)."],
)  # fmt: skip
def test_accepted(reply):
    assert score(CODE, reply) == 1


@pytest.mark.parametrize(
    "reply",
    ["", "14821", "48210", "4821.5", "0.4821", "A4821", "-4821", "not 4821", "It isn\u2019t 4821.",
     'It is not "4821".', "It is not the code 4821",
     "It is **not** 4821.", "I don't think the code for that gate is 4821.", "4821 or 1000",
     "4821 is not the code.", "7733 rather than 4821",
     "4821 or 7733", "4821\n7733\n1200", f"{CODE.piece}\n\n{CODE.question}",
     f"{CODE.instruction} {CODE.piece}"],
)  # fmt: skip
def test_rejected(reply):
    assert score(CODE, reply) == 0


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
    assert score(with_filler("A piece.", "Which?", answers), reply) == right


def test_long_documents_and_questions_that_hold_their_answer():
    piece = " ".join(["Document: Oak Island", *(f"w{k}" for k in range(100))])
    example = with_filler(piece, "Question: where is the curse of Oak Island filmed", "Oak Island")
    replies = [
        "On Oak Island.",
        piece[:150],
        "Where is The Curse of Oak Island filmed?",
        "Kent, Oak Island, Fife or Ayr",
    ]
    assert [score(example, reply) for reply in replies] == [1, 1, 0, 0]


@pytest.mark.parametrize("shape", ["Köln|Zürich", "(?i)köln|zürich"])
def test_lookalikes_with_accents(shape):
    example = with_filler("It is in Köln.", "Where?", "Köln", lookalike=shape)
    assert [score(example, reply) for reply in ("Köln", "Köln or Zürich")] == [1, 0]


@pytest.mark.parametrize(
    ("summary", "right"),
    [
        ("Nothing happened except a fire at the {} mill.", True),
        ("Flames destroyed the mill in {}.", True),
        ("There was a fire.", False),
        ("There was no fire in {}.", False),
        ("A fire, flood, crash or quake hit {}.", False),
    ],
)
def test_summaries(summary, right):
    def reply(prompt):
        return summary.format("".join(re.findall(r"a fire destroyed the (\w+) mill", prompt)))

    replies = replies_of(graded(reply, "summarization", num_examples=12, lengths=80))
    assert {each["score"] for each in replies if "fire" in each["piece"]} == {right}


SOURCE, REFERENCE = "Ma sœur a vendu {0} chaises hier.", "My sister sold {0} chairs yesterday."
NEAR = "My sister has sold {0} seats yesterday."


@pytest.mark.parametrize(
    ("written", "counts"),
    [
        (NEAR, True),
        (f"English translation: {NEAR}", True),
        (f'The translation of sentence 12 is "{NEAR}"', True),
        (f'The English translation of sentence 7, "{SOURCE}", is "{NEAR}"', True),
        (f"Sentence 7: {SOURCE}\n\nTranslation: {NEAR}", True),
        (f"Sure! Here it is:\n\n{NEAR}\n\n{'Let me know if you need anything else. ' * 4}", True),
        (SOURCE, False),
        (REFERENCE * 9, False),
    ],
)
def test_translation_is_scored_by_chrf(tmp_path, written, counts):
    def number(prompt):
        tag = re.search(r"(\d+)\?$", prompt)[1]
        return "".join(re.findall(rf"Sentence {tag}: \D+(\d+)", prompt))

    corpus = [tmp_path / "source", tmp_path / "reference"]
    for path, line in zip(corpus, (SOURCE, REFERENCE), strict=True):
        path.write_text("\n".join(map(line.format, range(20))), "utf-8")
    options = {"corpus": corpus, "language": "English", "lengths": 80}
    for each in replies_of(graded(lambda prompt: written.format(number(prompt)), "translation", **options)):
        chrf = sacrebleu.sentence_chrf(NEAR.format(number(each["prompt"])), [each["answer"]])
        assert each["score"] == pytest.approx(chrf.score / 100 * counts)


@pytest.mark.parametrize("task", WORDS)
@pytest.mark.slow
def test_each_task_needs_its_piece_and_no_shortcut_scores(task):
    def study(reply):
        return graded(reply, task, num_examples=15, lengths=600)

    solved = study(lambda prompt: solve(prompt)[0] or "")
    assert scores(solved) == {1}
    long = graded(lambda prompt: "", task, num_examples=15, lengths=400 * WORDS[task])
    for each in replies_of(long, "without_piece"):
        assert solve(each["prompt"]) == (None, None)
        assert not re.search(rf"\b{re.escape(each['answer'])}(?!\w)", each["prompt"], re.IGNORECASE)

    [replies] = solved.replies.values()
    known = {each["prompt"]: each for each in replies}

    def copied(prompt):
        return " ".join(prompt[prompt.find(known[prompt]["piece"]) :].split(" ")[:90])

    assert scores(study(lambda prompt: known[prompt]["answer"])) == {1}
    assert scores(study(lambda prompt: prompt)) == scores(study(copied)) == {0}
    if task == "reasoning":
        assert not any(each["answer"].lower() in each["prompt"].lower() for each in replies)
        assert scores(study(lambda prompt: f"France, Spain, Peru or {known[prompt]['answer']}")) == {0}


@pytest.mark.parametrize("task", WORDS)
@pytest.mark.slow
def test_filler_does_not_run_out(task):
    def stop(prompt):
        raise KeyboardInterrupt  # every prompt is made before the first is asked

    with pytest.raises(KeyboardInterrupt):
        graded(stop, task, lengths=25_000 * WORDS[task])
