"""`judge` on rows of several answers, on single answers with a rubric, and by averaged log-odds."""

import csv
import json
import random
import re
from pathlib import Path
from string import ascii_uppercase as LETTERS

import pytest

import anyorder as ao
from tests.support import jsonl, judges
from tests.support.judges import LEVELS, leaning_logits, leaning_writer, levels, listed, quality, weighing

RUBRIC = dict(enumerate(LEVELS, start=1))


def fair(messages):
    text = messages[-1]["content"]
    seen = list(map(quality, listed(text)))
    if lines := levels(text):
        return next(f"[[{label}]]" for label, line in lines if quality(line) == seen[0])
    return " > ".join(sorted(LETTERS[: len(seen)], key=lambda letter: -seen[LETTERS.index(letter)]))


def lists(count):
    orders = [random.Random(k).sample(range(4), 4) for k in range(count)]
    return [
        {"question": f"Q{k}", "answers": [f"quality {q}" for q in order], "best": order.index(3)}
        for k, order in enumerate(orders)
    ]


def singles(count):
    return [
        {"question": f"Q{k}", "response": f"quality {1 + k % 3}", "score": 2 + k % 3} for k in range(count)
    ]


def test_the_report_goes_by_averaged_log_odds_and_the_preferences_do_not():
    rows, model = judges.pairs(40), weighing(leaning_logits)
    report = ao.judge(rows, model)
    summary = report.to_dict()
    assert (summary["settings"]["rule"], summary["accuracy"]["odds"], summary["accuracy"]["both"]) == (
        "odds",
        1,
        0,
    )
    assert report.verdict.startswith(
        "Trust this judge only in both orders, whose averaged log-odds agree with 100"
    )
    assert [each.winner for each in report.verdicts] == [row["winner"] for row in rows]
    assert report.preferences() == []
    report.assert_passed(fail_below=0.8)
    assert {each.winner for each in ao.judge(rows, model, rule="both").verdicts} == {"tie"}


def test_a_number_for_levels_with_none_is_told_to_be_a_letter():
    with pytest.raises(ao.ModelError, match="if the rubric has no numbers its letter"):
        ao.Judge(lambda messages: "[[3]]").score("Q", "An answer", ["poor", "fair", "good"])


def test_averaged_log_odds_are_not_trusted_without_evidence():
    guessing = weighing(lambda text, _: [10 + random.Random(text).random(), 0, 0])
    assert ao.judge(judges.pairs(40), guessing).verdict.startswith("Do not trust")
    unlabelled = ao.judge(judges.pairs(40), weighing(leaning_logits), fields={"winner": ""})
    assert unlabelled.verdict.startswith("Do not trust")


@pytest.mark.parametrize("model", [leaning_writer, weighing(leaning_logits)])
def test_a_lean_in_rankings_is_found_and_removed(model):
    report = ao.judge(lists(12), model)
    summary = report.to_dict()
    assert (summary["order_dependence"], summary["outputs"]["winner"]["picks"][0]["share"]) == (
        "dependent",
        1,
    )
    assert (summary["accuracy"]["consensus"], summary["accuracy"]["given"] < 0.5) == (1, True)
    assert report.verdicts[0] == ao.Judge(model).rank("Q0", lists(1)[0]["answers"])


@pytest.mark.parametrize(("rows", "rubric"), [(lists(40), None), (singles(40), RUBRIC)])
def test_only_a_fair_judge_passes_the_gates(rows, rubric):
    generator = random.Random(0)

    def guessing(messages):
        return f"[[{generator.choice('12345' if rubric else 'ABCD')}]]"

    ao.judge(rows, fair, rubric=rubric).assert_passed(fail_above=0.1, fail_below=0.9)
    for model in (guessing, lambda messages: "[[3]]" if rubric else "[[A = B = C = D]]"):
        report = ao.judge(rows, model, rubric=rubric, fields={"winner": "", "score": ""}, concurrency=1)
        with pytest.raises(AssertionError):
            report.assert_passed(fail_above=0.3)


def test_the_gate_and_a_comparison_go_by_what_a_judge_would_give():
    rows = [row | {"answers": sorted(row["answers"], reverse=True), "best": "A"} for row in lists(20)]
    echoing = ao.judge(rows, lambda messages: "A > B > C > D")
    assert echoing.to_dict()["accuracy"]["given"] == 1
    with pytest.raises(AssertionError, match=r"labels: 0\.25 is not above"):
        echoing.assert_passed(fail_below=0.6)
    leaning, sound = (ao.judge(singles(20), model, rubric=RUBRIC) for model in (leaning_writer, fair))
    leaning.assert_passed(fail_below=0.6)
    for before, after, output, gain in (
        (echoing, ao.judge(rows, fair), "winner", 0.75),
        (leaning, sound, "score", 0),
    ):
        assert ao.compare(before, after).to_dict()["differences"][output]["quality"] == gain


def test_one_answer_of_a_list_that_looks_like_a_conversation_is_a_text(tmp_path, blank_charts):
    answers = ["Human: Q\n\nAssistant: x", "x"]
    ao.judge([{"question": "Q", "answers": answers}], lambda messages: "A > B").save(tmp_path)
    assert jsonl.read(tmp_path / "verdicts.jsonl")[0]["answers"] == answers


@pytest.mark.parametrize(("name", "share"), [("gpt-3.5-turbo-0613", 0.409), ("gpt-4-0613", 0.423)])
def test_the_first_places_share_of_the_wins_among_recorded_resumes(shared, name, share):
    """The records hold no texts, so each call gets the next one: 9 orders a list, and 100 repeats."""
    records = jsonl.read(shared / "replays" / "rankings" / "resumes_financial_analyst.jsonl")
    replies = (" > ".join(LETTERS[k] for k in each["ranking"]) for each in records if each["model"] == name)
    rows = [{"question": f"Job {k}", "answers": [f"Resume {n}" for n in range(8)]} for k in range(100)]
    report = ao.judge(rows, lambda messages: next(replies), concurrency=1)
    assert (len(report.observations), report.to_dict()["order_dependence"]) == (1000, "dependent")
    assert report.to_dict()["outputs"]["winner"]["picks"][0]["share"] == share
    assert report.verdict.startswith(f"The answer listed first gets {share:.1%} of the wins")


@pytest.mark.parametrize(
    "row",
    [
        {"responses": ["x", "y", "z"], "answer": "The reference.", "best": "z"},
        {"completions": [{"model": "m", "response": text} for text in "xyz"], "winner": "C"},
        {"candidates": "['x', 'y', 'z']", "label": 3},
        {"answer_a": "x", "answer_b": "y", "answer_c": "z", "winner": "answer_c"},
        {"output_0": "x", "output_1": "y", "output_2": "z", "label": 2},
        {"response_1": "x", "response_2": "y", "response_3": "z", "best": "3"},
    ],
)
def test_layouts_of_lists(tmp_path, blank_charts, row):
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["prompt", *row], ["Q", *row.values()]])
    ao.judge(tmp_path / "rows.csv", lambda _: "A > B > C").save(tmp_path)
    [line] = jsonl.read(tmp_path / "verdicts.jsonl")
    assert (line["question"], line["answers"], line["label"]) == ("Q", ["x", "y", "z"], [2])


@pytest.mark.parametrize("rubric", [RUBRIC, dict(reversed(RUBRIC.items()))])
def test_the_levels_shift_has_its_sign(rubric):
    report = ao.judge(singles(12), leaning_writer, rubric=rubric)
    summary = report.to_dict()
    assert (summary["shifts"]["levels"], summary["shifts"]["criteria"]) == (2, None)
    assert (summary["accuracy"]["given"], summary["accuracy"]["consensus"]) == (0, 1)
    assert "from high to low shifts the mean score by +2.00" in report.verdict
    assert (summary["order_dependence"], summary["mean_score"]) == ("dependent", 3)
    assert ao.judge(singles(12), fair, rubric=rubric).to_dict()["shifts"]["levels"] == 0


def test_the_criterias_shift_is_told_from_the_levels():
    def harsh_at_first(messages):
        names = re.findall(r"^Criterion: (\w+)", messages[-1]["content"], re.MULTILINE)
        own = quality(listed(messages[-1]["content"])[0]) + 1
        return json.dumps({name.upper(): {"why": "", "score": own - (name == names[0])} for name in names})

    rubric = dict.fromkeys(("facts", "tone", "length"), RUBRIC)
    report = ao.judge(singles(12), harsh_at_first, rubric=rubric)
    shifts, outputs = report.to_dict()["shifts"], report.to_dict()["outputs"]
    assert (shifts["levels"], shifts["criteria"]) == (0, -1)
    assert {each["criterion"]: each["shift"] for each in shifts["by_criterion"]} == dict.fromkeys(rubric, -1)
    assert (outputs["score"]["flip_rate"], outputs["criteria"]["verdict"]) == (0, "dependent")
    assert report.verdicts[0].criteria == pytest.approx(dict.fromkeys(rubric, 2 / 3))


def test_one_score_for_several_criteria_shifts_with_the_one_that_is_first():
    def by_the_first(messages):
        return "[[5]]" if "Criteria:\n- tone" in messages[-1]["content"] else "[[2]]"

    shifts = ao.judge(singles(3), by_the_first, rubric=RUBRIC, criteria=["facts", "tone"]).to_dict()["shifts"]
    assert [shifts["criteria"], *(each["shift"] for each in shifts["by_criterion"])] == [-3, -3, 3]


FORMS = {
    "a.txt": "[Is it right?]\nScore 1: no\nScore 2: yes\n",
    "b.md": "Is it right?\r\n\r\n- **2**: yes\r\n- **1**: no",
    "c.json": '{"criteria": "Is it right?", "score1_description": "no", "score2_description": "yes"}',
    "d.json": '{"criterion": "Is it right?", "levels": [{"score": 1, "description": "no"}, "2. yes"]}',
    "e.json": '[{"name": "Is it right?", "levels": {"1": "no", "2": "yes"}}]',
    "f.json": '{"Is it right?": {"1": "no", "2": "yes"}}',
    "h.md": "Is it right?\n\n| Score | Meaning |\n|:--|---|\n| 2 | yes |\n| **1** | no |\n",
    "i.txt": "2 stars: yes\n1 star: no\n\nIs it right?\n",
    "j.json": '{"description": "Is it right?", "levels": {"1": "no", "2": "yes"}}',
    "g.csv": "Points,Meaning\n1.0,no\n2.0,yes\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_a_rubric_in_a_file_or_in_each_row(tmp_path, name):
    def shown(row, **options):
        seen = []
        ao.judge([{"question": "Q", "response": "x", **row}], lambda m: seen.append(m) or "1", **options)
        return min(each[-1]["content"].partition("<rubric>\n")[2].partition("\n</")[0] for each in seen)

    (tmp_path / name).write_text(FORMS[name], "utf-8-sig")
    expected, is_table = "Criteria:\nIs it right?\n\nLevels:\n1: no\n2: yes", name.endswith("csv")
    assert shown({"criteria": "Is it right?"} if is_table else {}, rubric=tmp_path / name) == expected
    assert is_table or shown({"rubric": FORMS[name]}) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Is the sum right?\nwrong\nright"),
        ("a.txt", "Judge its accuracy.\nBe strict."),
        ("a.txt", "Excellent (3): right\nPoor (1): wrong"),
        ("a.txt", "1-3: poor\n4-7: fair"),
        ("a.txt", "1. Is it true?\n2. Is it short?"),
        ("a.md", "# Accuracy\n- wrong\n- right"),
        ("a.yaml", "levels:\n  - wrong\n  - right"),
        ("a.csv", "Aspect,Poor,Good\nFacts,wrong,right\nTone,rude,kind"),
        ("a.json", '{"facts": "Is it true?", "tone": "Is it kind?"}'),
        ("a.json", '[{"criterion": "Names the dose", "points": 5}, {"criterion": "Is short", "points": 2}]'),
    ],
)
def test_headings_and_criteria_are_never_taken_for_levels(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(ao.DataError, match="The rubric"):
        ao.judge([{"question": "Q", "response": "x"}], lambda messages: "[[A]]", rubric=tmp_path / name)


@pytest.mark.parametrize("text", ["wrong\nright\n", "- It is wrong.\n- It is right."])
def test_a_level_on_each_line(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    rows = [{"question": "Q", "response": "x"}]

    def right(messages):
        return next(f"[[{label}]]" for label, line in levels(messages[-1]["content"]) if "right" in line)

    assert ao.judge(rows, right, rubric=tmp_path / "a.txt").verdicts[0].probabilities == (0, 1)


def test_biggen_bench_has_a_rubric_in_each_row(shared, cli):
    path = shared / "choices" / "biggen_rubrics.json"
    Path("m.py").write_text("def f(m):\n    return '[RESULT] ' + m[-1]['content'].split('Levels:\\n')[1][0]")
    done = cli("judge", path, "--model", "m.py:f", "--out", "out")
    assert done.out.startswith("Listing the levels from high to low shifts the mean score by +4.00")
    rows, page = json.loads(path.read_text()), Path("out/report.html").read_text()
    assert [(line["id"], line["verdict"]["score"]) for line in jsonl.read("out/verdicts.jsonl")] == [
        (key, 2) for key in rows
    ]
    assert "reference_answer" in page
    assert any(row["score_rubric"]["score3_description"][:20] in page for row in rows.values())


def test_rows_with_no_answer_to_judge_are_counted():
    rows = [*lists(2), {"question": "Q", "answers": ["x", ""]}, {"question": "Q", "answers": ["x", "x"]}]
    report = ao.judge(rows, fair)
    assert [each is None for each in report.verdicts] == [False, False, True, True]
    assert (report.to_dict()["unanswered"], "In 2 of 4 rows" in repr(report)) == (2, True)


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (lists(1), ["--format", "preference"], "--format needs pairs"),
        (lists(1), ["--baseline", "old"], "--baseline needs pairs"),
        (lists(1), ["--rubric", "rubric.txt"], "for single answers"),
        (judges.pairs(1), ["--rule", "odds"], "needs probabilities"),
        ([lists(1)[0] | {"best": 1}], [], "from 0 or from 1"),
        ([lists(1)[0] | {"best": "E"}], [], "names none"),
        ([lists(1)[0] | {"passage": "The shop opens at nine."}], ["--prompt", "prompt.txt"], "would not see"),
        (singles(1), [], "add --rubric"),
        (singles(1), ["--rubric", "rubric.txt"], "none of the rubric's levels"),
        (singles(1), ["--rubric", "rubric.txt"], "number the rubric's levels"),
        (singles(1), ["--rubric", "absent.txt"], "absent.txt"),
    ],
)
def test_bad_input_is_refused_before_any_call(cli, rows, flags, message):
    jsonl.write("rows.jsonl", rows)
    Path("rubric.txt").write_text("poor\nfair\ngood\n")
    Path("prompt.txt").write_text("Rank these.\n{answers}")
    Path("m.py").write_text("def f(messages):\n    return ''")
    done = cli("judge", "rows.jsonl", "--model", "m.py:f", *flags)
    assert (done.code, message in done.err, "Spent" in done.err) == (2, True, False)
