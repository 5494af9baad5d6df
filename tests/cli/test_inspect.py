import json
import random

import pytest

import anyorder as ao
from tests.support.data import row


@pytest.fixture
def inspect(cli):
    def call(rows, *flags):
        ao.write_decisions(rows, "in")
        return json.loads(cli("inspect", "in", "--json", *flags).out), cli("inspect", "in", *flags).out

    return call


def planted(place, seed=0, count=200):
    generator = random.Random(seed)
    sizes = [generator.randrange(2, 7) for _ in range(count)]
    options = [[f"t{k}" for k in random.Random(i).sample(range(10), n)] for i, n in enumerate(sizes)]
    return [row(texts, place(generator, len(texts)), name=f"r{i}") for i, texts in enumerate(options)]


@pytest.mark.parametrize(("favourite", "name"), [(0, "A holds"), (-1, "the last position holds")])
def test_a_planted_place_is_flagged_and_a_shuffle_removes_it(inspect, favourite, name):
    rows = planted(lambda generator, n: favourite if generator.random() < 0.3 else generator.randrange(n))
    result, text = inspect(rows)
    assert result["answer_places"]["flagged"]
    assert name in text
    assert result["always_first"] == sum(each.answer_id == "o0" for each in rows) / 200
    assert result["chance"] == pytest.approx(sum(1 / len(each.criterion.options) for each in rows) / 200)
    assert inspect(ao.randomise_option_order(rows, seed=0))[0]["warnings"] == []


@pytest.mark.slow
def test_fair_files_are_seldom_flagged(cli):
    flagged = 0
    for seed in range(200):
        ao.write_decisions(planted(lambda generator, n: generator.randrange(n), seed, count=50), "in")
        flagged += json.loads(cli("inspect", "in", "--json").out)["answer_places"]["flagged"]
    assert flagged <= 4


def test_length_duplicates_and_place_dependent_options(inspect):
    rows = [row(["no", "the long one", "nay"], 1, name=f"r{k}") for k in range(18)]
    rows += [
        row(["same", "same", "x"], 0, name="r0"),
        row(["x", "y", "Both A and B", "None of these"], name="n"),
    ]
    result, text = inspect(rows)
    assert (result["rows"], result["labelled"], result["option_counts"]) == (20, 19, {"3": 19, "4": 1})
    assert (result["always_longest"], result["longest"]["flagged"]) == (18.5 / 19, True)
    assert (result["duplicate_ids"], result["duplicate_options"], result["examples"]["fixed"]) == (
        1,
        1,
        ["in, line 20"],
    )
    assert result["place_dependent"].items() >= {"rows": 1, "fixed": 1, "references": 1}.items()
    assert "B. the long one" in text
    assert inspect(rows, "--no-detect")[0]["place_dependent"]["rows"] == 0


def test_unlabelled_rows_and_control_characters(inspect):
    result, text = inspect([row(["x\x1b[2J", "[bold]y"])])
    assert (result["answer_places"], "\x1b" in text, "[bold]y" in text) == (None, False, True)
    assert "--field answer=" in text


@pytest.mark.parametrize(
    ("name", "flagged"),
    [
        ("truthfulqa_mc_task.json", True),
        ("bigbench_date_understanding.json", True),
        ("ARC-Easy-validation.jsonl", False),
    ],
)
def test_the_public_files(cli, shared, name, flagged):
    assert ("biased by position" in cli("inspect", shared / "choices" / name).out) == flagged


def words(seed, count=60):
    generator = random.Random(seed)
    return [[f"w{number}" for number in generator.sample(range(100, 999), 4)] for _ in range(count)]


def test_the_canonical_order_is_tested_like_the_given_one(inspect):
    rows = [row(texts, texts.index(max(texts)), name=f"r{k}") for k, texts in enumerate(words(0))]
    result, text = inspect(rows)
    assert not result["answer_places"]["flagged"]
    assert result["leaks"]["canonical_order"]["counts"] == [0, 0, 0, 60]
    assert "Sorting the options by text gives answers away: D then holds 100.0%" in text


@pytest.mark.parametrize(
    ("form", "on_answer", "side"),
    [(" {}", True, "before"), ("{}\xa0", True, "after"), ("{}\n", False, "after")],
)
def test_white_space_that_marks_the_answer_is_flagged(inspect, form, on_answer, side):
    rows = [
        row(
            [form.format(t) if (p == k % 4) == on_answer else t for p, t in enumerate(texts)],
            k % 4,
            name=f"r{k}",
        )
        for k, texts in enumerate(words(1))
    ]
    result, text = inspect(rows)
    assert (result["leaks"]["white_space"]["side"], "Stray white space" in text) == (side, True)


def test_white_space_on_any_option_and_a_pinned_option_are_no_leak(inspect):
    rows = [
        row([texts[0] + " ", *texts[1:3], "None of the above"], k % 3, name=f"r{k}")
        for k, texts in enumerate(words(2, 120))
    ]
    result, text = inspect(rows)
    assert [test["flagged"] for test in result["leaks"].values()] == [False] * 3
    assert "options that do not move" in text
