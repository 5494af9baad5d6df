"""A right answer scores, the model sees the whole question, and the advice does no harm."""

import random
import re

import pytest

import anyorder as ao
from tests.support.writers import replies_of, tasks_of

GOLD = (
    "After the old shed burned down in a dry summer, the company looked for land by road, rail, or canal, "
    "and at last it built the new depot not far from Selby, where two hundred people work in shifts."
)
OTHERS = [
    f"The ledger of year {k} lists coal and timber and wool that came up the river by barge." for k in (1, 2)
]
ROW = {
    "question": "Where did the company build its new depot?",
    "answer": "Selby",
    "passages": [GOLD, *OTHERS],
}


def measure(row, reply="Selby", **options):
    def model(prompts):
        return [reply if "two hundred" in prompt else "Unknown" for prompt in prompts]

    return ao.measure_positions(model, retrieval=[row] * 2, num_examples=2, positions=3, **options)


def score(row, reply):
    return tasks_of(measure(row, reply))["document_qa"]["controls"]["piece_alone"]


@pytest.mark.parametrize(
    "reply",
    [
        GOLD,
        f'Selby. "{GOLD}"',
        f"Question: {ROW['question']}\nAnswer: {GOLD}",
        f"Selby\n{GOLD}\n{OTHERS[0]}",
        "Selby. It opens by day, by night, at dawn or never.",
    ],
)
def test_a_right_answer_is_right_whatever_it_quotes(reply):
    row = ROW | {"gold": 0}
    assert tasks_of(measure(row, reply))["document_qa"]["accuracies"] == [1, 1, 1]


def test_a_copy_of_the_whole_prompt_is_no_answer():
    report = ao.measure_positions(list, retrieval=[ROW] * 2, num_examples=2, positions=3)
    assert tasks_of(report)["document_qa"]["accuracies"] == [0, 0, 0]


@pytest.mark.parametrize("reply", ["It is not Selby.", "York, Selby, Hull or Goole"])
def test_a_denial_or_a_hedge_of_the_replys_own_is_wrong(reply):
    assert score(ROW, reply) == 0


def test_a_number_in_a_quoted_passage_is_no_rival_answer():
    other = OTHERS[0].replace("year 1", "year 1955")
    row = ROW | {"answer": "1969", "gold": 0, "passages": [f"{GOLD} It opened in 1969.", other, OTHERS[1]]}
    reply = f"1969. {row['passages'][0]} {other}"
    assert tasks_of(measure(row, reply))["document_qa"]["accuracies"] == [1, 1, 1]


def test_a_year_that_a_table_made_a_float_is_still_that_year():
    assert score(ROW | {"answer": 1969.0, "gold": 0}, "In 1969.") == 1


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"options": ["Selby is it", "Hull is it"]}, "Hull is it"),
        ({"choices": {"A": "York", "B": "Hull"}}, "B: Hull"),
        ({"Instruction": "Name a town."}, "Name a town."),
        ({"input": "The company is Acme."}, "The company is Acme."),
    ],
)
@pytest.mark.filterwarnings("ignore:.*also occurs outside")
def test_every_part_of_a_question_is_shown(fields, shown):
    assert all(shown in reply["prompt"] for reply in replies_of(measure(ROW | fields)))


@pytest.mark.parametrize(
    "slip", ["{ tone }", "{{ tone }}", "{chat-history}", "{0}", "{réponse}", "{doc.title}"]
)
def test_a_mistyped_placeholder_is_not_sent(slip):
    with pytest.raises(ao.DataError, match=re.escape(slip)):
        measure(ROW, prompt=f"{{context}}\n{slip}\n{{question}}")


@pytest.mark.parametrize("gold", [["de\u0301pôt  history"], [["DÉPÔT HISTORY", 0]], [GOLD.upper()]])
def test_a_gold_passage_is_found_in_any_spelling(gold):
    passages = [{"Title": "Dépôt history", "pageContent": GOLD}, *OTHERS]
    report = measure(ROW | {"passages": passages, "gold": gold})
    assert replies_of(report)[0]["piece"] == f"Document (Dépôt history): {GOLD}"


def test_a_placeholder_is_no_right_answer():
    rows = [ROW | {"gold": 0, "answer": answer} for answer in ("N/A", "Selby", "Selby")]
    with pytest.warns(ao.AnyOrderWarning, match="Left out 1 of 3"):
        report = ao.measure_positions(
            lambda p: ["Selby"] * len(p), retrieval=rows, num_examples=2, positions=3
        )
    assert tasks_of(report)["document_qa"]["accuracies"] == [1, 1, 1]


# A planted reader gives, for the key's place among five and whether the question came first, its chance of
# a right answer and that of a reply that fails.
READERS = {
    "likes the top": lambda place, asked_first: (0.9 - 0.15 * place, 0),
    "likes the end": lambda place, asked_first: (0.1 + 0.2 * place, 0),
    "gains everywhere but at the top": lambda place, asked_first: (
        (place > 1) if asked_first else place < 2,
        0,
    ),
    "is right but seldom answers": lambda place, asked_first: (1, 0.6) if asked_first else (0.55, 0),
}
# Where each remedy puts the key, which the retriever ranks first or second.
AFTER = {
    "plain": [(0, False), (1, False)],
    "question_first": [(0, True), (1, True)],
    "best_last": [(4, False), (3, False)],
    "best_at_ends": [(0, False), (4, False)],
}


@pytest.mark.parametrize("remedies", [["question_first"], ["best_last", "best_at_ends"]])
@pytest.mark.parametrize("name", READERS)
def test_the_advised_remedy_is_no_worse_than_the_list_as_retrieved(name, remedies):
    def reply(prompt):
        lines = re.findall("Document: (.*)", prompt)
        [(place, key)] = [(k, line.split()[-1]) for k, line in enumerate(lines) if "key" in line] or [
            (0, "?")
        ]
        right, fails = READERS[name](place, prompt.count("Question") == 2) if lines[1:] else (1, 0)
        generator = random.Random(prompt)
        return "<think>" if generator.random() < fails else key if generator.random() < right else "?"

    def truly_right(remedy):
        return sum(right * (1 - fails) for right, fails in (READERS[name](*each) for each in AFTER[remedy]))

    rows = [
        {
            "question": f"What opens door {k}?",
            "answer": f"K{k}x",
            "passages": [f"The key is K{k}x" if rank == k % 2 else f"Note {k}.{rank}" for rank in range(5)],
        }
        for k in range(60)
    ]
    report = ao.measure_positions(
        lambda p: map(reply, p), retrieval=rows, num_examples=60, positions=5, remedy=remedies
    )
    chosen = tasks_of(report)["document_qa"]["recommended"]
    assert truly_right(chosen) >= truly_right("plain")
    assert (chosen != "plain") == (name == "likes the end" and "best_last" in remedies)
