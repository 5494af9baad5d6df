"""The user's own retrieval data and prompt, and the remedies."""

import csv
import json
import re
import runpy
from pathlib import Path

import pytest

import anyorder as ao
from tests.support.writers import replies_of, tasks_of

ALL = ["question_first", "best_last", "best_at_ends"]


def passages(k, gold=(1,), count=5):
    return [
        f"The parcel of client c{k} is in locker L{k}x."
        if rank in gold
        else f"Note {rank} on shelf s{k} says that all is well."
        for rank in range(count)
    ]


def ragas(k, gold=(1,), count=5):
    return {
        "user_input": f"Where is the parcel of client c{k}?",
        "retrieved_contexts": passages(k, gold, count),
        "reference": f"L{k}x",
    }


def reading(part=lambda lines: lines):
    """A model that sees only `part` of the passages."""

    def reply(prompt):
        lines = [line for line in prompt.split("\n") if "locker" in line or "shelf" in line]
        client = re.search(r"client (c\d+)\?", prompt)[1]
        return "".join(re.findall(rf"{client} is in locker (\w+)", " ".join(part(lines)))[:1]) or "Unknown"

    return lambda prompts: map(reply, prompts)


def measure(rows, model=None, **options):
    return ao.measure_positions(model or reading(), retrieval=rows, **{"num_examples": 3} | options)


def prompts_of(report):
    return [reply["prompt"] for replies in report.replies.values() for reply in replies]


def laid_out(k):
    question, answer, texts = f"Where is the parcel of client c{k}?", f"L{k}x", passages(k)
    marks = [rank == 1 for rank in range(5)]
    return {
        "lost in the middle": {
            "question": question,
            "answers": [answer],
            "ctxs": [{"text": t, "isgold": m} for t, m in zip(texts, marks, strict=True)],
        },
        "ragas with its gold": ragas(k) | {"response": "wrong", "reference_contexts": [texts[1]]},
        "ragas with ids": ragas(k) | {"retrieved_context_ids": list("abcde"), "reference_context_ids": ["b"]},
        "older ragas": {"question": question, "answer": "wrong", "ground_truth": answer, "contexts": texts},
        "deepeval": {
            "input": question,
            "expected_output": answer,
            "retrieval_context": texts,
            "context": [texts[1]],
        },
        "langchain": {
            "query": question,
            "answer": answer,
            "documents": [{"page_content": t} for t in texts],
            "gold": 1,
        },
        "dpr": {
            "question": question,
            "answers": [answer],
            "ctxs": [{"id": str(n), "text": t, "has_answer": n == 1} for n, t in enumerate(texts)],
        },
        "ms marco": {
            "query": question,
            "answers": [answer],
            "passages": {"passage_text": texts, "is_selected": list(map(int, marks))},
        },
    }


@pytest.mark.parametrize("layout", laid_out(0))
@pytest.mark.slow
def test_the_usual_layouts_give_the_same_prompts(layout):
    given, plain = (
        measure(rows, remedy=ALL) for rows in ([laid_out(k)[layout] for k in range(3)], map(ragas, range(3)))
    )
    assert prompts_of(given) == prompts_of(plain)
    assert tasks_of(given)["document_qa"]["accuracies"] == [1] * 5


@pytest.mark.slow
def test_tables_and_named_fields(tmp_path):
    import pandas as pd

    rows, expected = list(map(ragas, range(3))), prompts_of(measure(map(ragas, range(3))))
    pd.DataFrame(rows).to_parquet(tmp_path / "rows.parquet")
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    for source in (
        tmp_path / "rows.csv",
        tmp_path / "rows.parquet",
        pd.read_parquet(tmp_path / "rows.parquet"),
    ):
        assert prompts_of(measure(source)) == expected
    nested = [
        {"q": {"text": row["user_input"]}, "hits": row["retrieved_contexts"], "truth": row["reference"]}
        for row in rows
    ]
    assert (
        prompts_of(measure(nested, fields={"question": "q.text", "passages": "hits", "answer": "truth"}))
        == expected
    )


def test_several_gold_passages_move_together():
    rows = [
        {
            "question": f"Where is the parcel of client c{k}?",
            "answer": f"L{k}x",
            "context": [[f"T{rank}", [text]] for rank, text in enumerate(passages(k))],
            "supporting_facts": [["T1", 0], ["T3", 0]],
        }
        for k in range(3)
    ]
    report = measure(rows)
    assert [re.findall(r"\(T(\d)\)", reply["prompt"]) for reply in replies_of(report)[:3]] == [
        list("13024"),
        list("01324"),
        list("02413"),
    ]
    assert re.findall(r"\(T(\d)\)", replies_of(report, "without_piece")[0]["prompt"]) == list("024")


def test_a_short_list_is_padded_from_other_rows_with_nothing_that_answers_it():
    rows = [ragas(k, gold=[0], count=2) for k in range(40)]
    rows[5]["retrieved_contexts"][1] = "A shelf note: L0x is a locker too."
    report = measure(rows, lengths=[200, 600])
    for reply in replies_of(report):
        lines = reply["prompt"].split("\n")[2:-3]
        assert (reply["length"] - 15 < reply["tokens"] <= reply["length"], len(set(lines))) == (
            True,
            len(lines),
        )
        assert reply["prompt"].count(reply["answer"]) == 1
    with pytest.raises(ao.DataError, match="material ends"):
        measure(rows, lengths="4k")


def test_the_users_own_prompt_is_sent_as_written():
    rows = [ragas(k, count=3) for k in range(3)]
    rows[0]["retrieved_contexts"][0] = "A shelf with {question} on it."
    report = measure(
        rows, prompt='Notes:\n{context}\nReply as {{"a": 1}}. {question}', remedy="question_first"
    )
    expected = 'Notes:\n{}\nReply as {{"a": 1}}. {}'.format(
        "\n\n".join(rows[0]["retrieved_contexts"]), rows[0]["user_input"]
    )
    assert replies_of(report)[1]["prompt"] == expected
    assert replies_of(report, "question_first")[1]["prompt"] == f"{rows[0]['user_input']}\n\n{expected}"


def test_nested_json_in_a_prompt_keeps_its_braces():
    report = measure([ragas(k) for k in range(3)], prompt='{context}\n{question} {"a": {"b": 1}}')
    assert replies_of(report)[0]["prompt"].endswith('{"a": {"b": 1}}')


def test_the_reorderings_follow_the_retrievers_ranks():
    report = measure([ragas(k, gold=[k]) for k in range(3)], remedy=ALL)

    def ranks(name):
        lines = replies_of(report, f"ranked_{name}")[0]["prompt"].split("\n")[2:-3]
        return [passages(0, [0]).index(line.removeprefix("Document: ")) + 1 for line in lines]

    assert [ranks(name) for name in ("plain", "best_last", "best_at_ends")] == [
        [1, 2, 3, 4, 5],
        [5, 4, 3, 2, 1],
        [1, 3, 5, 4, 2],
    ]


@pytest.mark.parametrize(
    ("sees", "scores", "advice"),
    [
        (lambda lines: lines[-2:], [0, 1, 0.5], "use best_last"),
        (lambda lines: [lines[0], lines[-1]], [0.5, 0.5, 1], "use best_at_ends"),
        (lambda lines: lines[:2], [1, 0, 0.5], "keep the plain prompt."),
    ],
)
@pytest.mark.slow
def test_the_report_ends_with_the_remedy_that_suits_the_model(sees, scores, advice):
    rows = [ragas(k, gold=[k % 2]) for k in range(24)]
    report = measure(rows, reading(sees), remedy=ALL, num_examples=24, positions=3)
    task = tasks_of(report)["document_qa"]
    assert [task["as_ranked"][name]["accuracy"] for name in ("plain", "best_last", "best_at_ends")] == scores
    assert task["remedies"]["best_last"]["gain"] == pytest.approx(scores[1] - scores[0])
    assert str(report).splitlines()[-1].startswith(f"For document_qa, {advice}")


@pytest.mark.slow
def test_a_gold_passage_that_was_not_retrieved_is_in_no_ranked_prompt():
    rows = [ragas(k, gold=[k]) for k in range(3)]
    rows[0] = ragas(0, gold=[]) | {"reference_contexts": [passages(0)[1]]}
    report = measure(rows, remedy="best_last")
    assert [reply["score"] for reply in replies_of(report, "ranked_best_last")] == [0, 1, 1]
    assert "In 1 row the retriever returned no gold passage" in str(report)
    with pytest.warns(ao.AnyOrderWarning, match="Left out 1 of 4 rows"):
        measure([ragas(9, gold=[]), *rows])


def test_a_reference_that_is_a_sentence_is_scored_by_its_words():
    rows = [ragas(k) | {"reference": f"The parcel of client c{k} is in locker L{k}x."} for k in range(3)]
    task = tasks_of(measure(rows))["document_qa"]
    assert (task["metric"], task["accuracies"], task["controls"]["without_piece"]) == (
        "word recall",
        [0.5] * 5,
        0,
    )


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, {"reference": None}, "no answer among"),
        ({}, {"retrieved_contexts": [{"body": "x"}]}, "has no text"),
        ({}, {"retrieved_contexts": "['L0x', 'and so o"}, "does not end where its cell does"),
        ({}, {"gold": 7}, "names passage 7, and it has 5"),
        ({"fields": {"passages": "hits"}}, {}, "no field 'hits'"),
        ({"fields": {"pasages": "hits"}}, {}, "Did you mean 'passages'"),
        ({"prompt": "{question} only"}, {}, "has {context} 0 times"),
        ({"prompt": "{context} {question} {style}"}, {}, "unknown field"),
    ],
)
def test_bad_rows_and_prompts(options, change, message):
    with pytest.raises(ao.DataError, match=re.escape(message)):
        measure([ragas(k) | change for k in range(3)], **options)


@pytest.mark.slow
def test_on_the_command_line(cli):
    rows = [{"q": row.pop("user_input"), **row} for row in map(ragas, range(3))]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("prompt.txt").write_bytes(b"\xef\xbb\xbf{context}\r\nQ: {question}\r\n")
    Path("mine.py").write_text("def reply(messages):\n    return 'L0x L1x L2x'\n")
    line = "positions --models mine.py:reply --retrieval rows.jsonl --field question=q --prompt prompt.txt"
    for flags, remedies in (("--remedy", ALL[:1]), ("--remedy best_last,best_at_ends", ALL[1:])):
        done = cli(*f"{line} --num-examples 3 --json {flags}".split())
        assert (
            list(json.loads(done.out)["models"]["mine.py:reply"]["tasks"]["document_qa"]["remedies"])
            == remedies
        )
    first = json.loads(Path("results/replies_mine.py_reply.jsonl").read_text().splitlines()[0])
    assert first["prompt"].endswith("all is well.\nQ: Where is the parcel of client c0?")


def test_the_script_that_makes_the_documented_rows_ranks_by_the_question(tmp_path, monkeypatch, capsys):
    texts = ["Owls hunt at night. They see well.", "Bees make honey.", "Cats sleep at night."]
    row = {
        "question": "When do owls hunt at night?",
        "answers": ["x"],
        "ctxs": [{"title": "T", "text": t} for t in texts],
    }
    (tmp_path / "rows").write_text(json.dumps(row))
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "rows"), "--top", "2", "--words", "3"])
    runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/rag_rows.py"), run_name="__main__")
    assert json.loads(capsys.readouterr().out)["contexts"] == [
        "T: Owls hunt at night.",
        "T: Cats sleep at night.",
    ]


def test_a_right_answer_that_quotes_its_passage_at_length_is_no_echo():
    quote = " ".join(f"word{n}" for n in range(30)) + "."
    rows = [
        ragas(k) | {"reference": quote, "retrieved_contexts": [f"{quote} {'And more. ' * 20}", *"abcd"]}
        for k in range(3)
    ]
    report = measure(rows, lambda prompts: [quote if quote in prompt else "Unknown" for prompt in prompts])
    assert tasks_of(report)["document_qa"]["accuracies"] == [1] * 5


def test_the_remedies_are_compared_on_the_lists_as_retrieved_without_padding():
    report = measure([ragas(k, gold=[k % 2], count=2) for k in range(12)], remedy="best_last")
    counts = {
        name: {reply["prompt"].count("Document: ") for reply in replies_of(report, name)}
        for name in ("plain", "ranked_plain", "ranked_best_last")
    }
    assert counts == {"plain": {9}, "ranked_plain": {2}, "ranked_best_last": {2}}


@pytest.mark.parametrize("marks", [[0, 0, 0, 1, 0], "[0, 0, 0, 1, 0]", "[False False False True False]"])
def test_gold_may_be_a_mark_for_each_passage(marks):
    report = measure([ragas(k, gold=[3]) | {"gold": marks} for k in range(3)])
    assert replies_of(report)[0]["piece"] == f"Document: {passages(0, [3])[3]}"


@pytest.mark.filterwarnings("ignore:.*also occurs outside")
@pytest.mark.parametrize("index", [3, "3", 3.0, "3.0"])
def test_gold_may_be_an_index_as_a_spreadsheet_writes_it(index):
    report = measure([ragas(k, gold=[1, 3]) | {"gold": index} for k in range(3)])
    assert replies_of(report)[0]["piece"] == f"Document: {passages(0, [3])[3]}"


@pytest.mark.parametrize(("gold", "title"), [("doc17", ""), ("Lockers of the north hall", "Shelves")])
def test_a_gold_id_or_title_that_no_passage_has_is_not_taken_for_a_passage(gold, title):
    listed = [{"text": text, "title": title} for text in passages(0)]
    with pytest.raises(ao.DataError, match="must be one that a passage has"):
        measure([ragas(0) | {"retrieved_contexts": listed, "gold": [gold]}] * 3)


def test_a_models_own_answer_does_not_stand_in_for_an_empty_reference():
    rows = [ragas(k) | {"answer": f"L{k}x"} for k in range(3)]
    rows[1]["reference"] = ""
    with pytest.raises(ao.DataError, match="its 'reference' is empty"):
        measure(rows)
    assert tasks_of(measure(rows, fields={"answer": "answer"}))["document_qa"]["accuracies"] == [1] * 5


def test_no_prompt_is_advised_from_a_run_that_says_nothing():
    rows = [ragas(k, gold=[0]) for k in range(3)]
    report = measure(rows, lambda prompts: ["Unknown"] * len(prompts), remedy="best_last")
    assert str(report).endswith("since it fails a control: the model cannot do this task.")

    def fails_when_reversed(prompts):
        replies = zip(prompts, reading()(prompts), strict=True)
        return ["<think>" if re.search("(?s)Note 4.*Note 3", prompt) else reply for prompt, reply in replies]

    report = measure(rows, fails_when_reversed, remedy="best_last")
    assert str(report).endswith("too many replies failed to compare the prompts.")
