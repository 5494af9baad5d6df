"""Real judges' recorded replies, against the figures that their authors published."""

import csv
from collections import Counter

import pytest

from tests.support import jsonl
from tests.support.judges import letters, read, run


@pytest.fixture
def folder(shared):
    return shared / "replays" / "judges"


def llmbar(folder, judge):
    path = folder / "llmbar_natural_cot.jsonl"
    replies = {}
    for row in jsonl.read(path):
        replies[row["input"], row["output_1"], row["output_2"]] = row["replies"][judge][0]
        replies[row["input"], row["output_2"], row["output_1"]] = row["replies"][judge][1]
    report = run(path, lambda *shown: replies[shown[:3]], answer_pattern=r"Output \(([ab])\) is better")
    summary = report.to_dict()
    rates = [*(summary["accuracy"][key] for key in ("given", "swapped", "both")), summary["consistency"]]
    counts = [round(rate * (summary["pairs"] - summary["failed"])) for rate in rates]
    ours = [
        [{"a": 1, "b": 2, None: None}[game["winner"]] for game in v.to_dict()["games"]]
        for v in report.verdicts
    ]
    differences = {
        index: (row["winners"][judge], winners, row["label"])
        for index, (row, winners) in enumerate(zip(jsonl.read(path), ours, strict=True))
        if row["winners"][judge] != winners
    }
    return counts, differences, summary


def test_llmbar_gpt4(folder):
    counts, differences, _ = llmbar(folder, "GPT-4")
    assert (counts, differences) == ([94, 95, 90, 91], {})


def test_llmbar_chatgpt_differs_by_its_one_failed_pair(folder):
    counts, differences, summary = llmbar(folder, "ChatGPT")
    # Published: 70, 78, 56, 64. One reply names no winner, and its pair's other reply was right.
    assert (counts, differences, summary["failed"]) == ([70, 78 - 1, 56, 64], {}, 1)


def test_llmbar_falcon_differs_by_its_doubly_marked_replies(folder):
    counts, differences, summary = llmbar(folder, "Falcon")
    # Published: 49, 65, 14, 14, taking (a) wherever it is named. Two of three such replies end on (b).
    assert differences == {7: ([1, 2], [2, 2], 2), 74: ([1, 2], [2, 2], 2)}
    assert (counts, summary["conflicting_replies"]) == ([49 + 2, 65, 14 + 2, 14 + 2], 3)


def test_judgebench(folder):
    recorded = jsonl.read(folder / "judgebench_o1_mini.jsonl")
    rows = [
        {"question": str(k), "response_A": "a", "response_B": "b", "label": row["label"]}
        for k, row in enumerate(recorded)
    ]
    report = run(
        rows, lambda question, first, *_: recorded[int(question)]["replies"][first == "b"], rule="net"
    )
    accuracy = report.to_dict()["accuracy"]
    assert [round(100 * accuracy[key], 2) for key in ("net", "both", "single")] == [65.71, 58.0, 72.71]


@pytest.mark.slow
def test_mt_bench(folder):
    recorded = list(csv.DictReader((folder / "mtbench_verdicts.csv").read_text().splitlines()))
    rows, reply = letters([row["gpt-4-0613"] for row in recorded])
    for row, record in zip(rows, recorded, strict=True):
        row |= {"question": record["question_id"], "model_a": record["model"], "model_b": "baseline"}
    summary = run(rows, reply, baseline="baseline").to_dict()
    assert (summary["outcomes"]["consistent"], summary["questions"]) == (1957, 80)
    assert [round(2400 * summary[key]) for key in ("leans_first", "leans_second")] == [198, 245]
    board = {row["system"]: row for row in summary["leaderboard"]}
    assert round(board["gpt-4"]["win_rate"], 3) == 0.906
    del board["baseline"]
    assert max(
        abs(row["win_rate_first"] - row["win_rate_second"]) for row in board.values()
    ) == pytest.approx(0.125)
    assert sum(not each["met"] for each in summary["reversals"]) == 23


def test_repeats_give_the_flip_rate_and_the_noise_floor(folder):
    cells = [row["verdicts"]["gpt-4-0613"] for row in jsonl.read(folder / "mtbench_repeats.jsonl")]
    summary = run(*letters(cells), repeats=3).to_dict()
    rates = [summary[key] for key in ("flip_rate", "noise_floor", "order_effect")]
    assert rates == pytest.approx([0.128, 0.064, 0.064], abs=0.001)


def test_odd_replies(folder):
    replies = [row["reply"] for row in jsonl.read(folder / "mtbench_odd_replies.jsonl")]
    assert Counter(read(replies)) == {(None, False): 18, ("second", True): 1, ("tie", False): 1}
