"""`anyorder compare`, on the results of every task."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import stored_0_2
from tests.support.jobs import COMMANDS, FUNCTIONS, TASKS, model

pytestmark = pytest.mark.usefixtures("blank_charts")
STORED = Path(__file__).parents[1] / "stored"


def on(jobs):
    return pytest.mark.parametrize("job", jobs, ids=str)


@pytest.fixture
def study(job, tmp_path):
    def study(name, pick, rows=40, **options):
        (tmp_path / name).mkdir()
        rows = job.rows(rows, labelled=True) if isinstance(rows, int) else rows
        return job(pick, rows, tmp_path / name, **options).folder

    return study


def wrong_on(numbers):
    """In every order, so that only the quality changes."""
    return lambda row, shown: min(set(shown) - {row.best}) if row.number in numbers else row.best


@on(TASKS)
def test_it_tells_worse_from_better_and_the_same(study, cli):
    sound, again = study("sound", model()), study("again", model())
    biased, wrong = study("biased", model(biased=range(16))), study("wrong", wrong_on(range(12)))
    for before, after, verdict in [
        (sound, again, "same"),
        (sound, biased, "worse"),
        (sound, wrong, "worse"),
        (wrong, sound, "better"),
        (biased, sound, "better"),
    ]:
        done = cli("compare", before, after, "--fail-worse", "--json")
        result = json.loads(done.out)
        assert (result["verdict"], result["cases"]) == (verdict, 40)
        assert done.code == (result["verdict"] not in ("same", "better"))
    found = next(iter(ao.compare(sound, wrong).to_dict()["differences"].values()))
    assert (found["quality"], found["order_effect"]) == (pytest.approx(-12 / 40), 0)
    assert found["intervals"]["quality"][0] < -12 / 40 < found["intervals"]["quality"][1] < 0
    assert cli("compare", sound, wrong).code == 0


@on(COMMANDS[:1])
def test_it_passes_only_on_evidence(study, job):
    def verdict(name, before, after, rows):
        return ao.compare(study(f"{name}1", before, rows), study(f"{name}2", after, rows)).verdict

    assert verdict("few", model(), model(), 12) == "undecided"
    assert verdict("related", model(), model(), job.rows(60, group_size=6, labelled=True)) == "undecided"
    # With no labels, neither a coin nor a model that fails is a cure for an order effect.
    assert verdict("coin", model(first=1), model(guess=1), job.rows(40)) == "undecided"
    assert verdict("fails", model(), model(fail=0.4), job.rows(40)) == "worse"
    # Its order effect is gone, but it may have lost much in quality.
    assert verdict("trade", model(biased=range(20)), wrong_on(range(20, 36)), 40) == "undecided"
    unlabelled = ao.compare(study("labelled", model()), study("not", model(), job.rows(40)))
    assert (unlabelled.verdict, "cannot be compared" in repr(unlabelled)) == ("undecided", True)


@on(FUNCTIONS)
def test_with_no_labels_changed_answers_do_not_pass(job, tmp_path):
    before, after = (job(pick, job.rows(40), tmp_path) for pick in (model(), wrong_on(range(30))))
    report = ao.compare(before.report, after.report)
    assert (report.verdict, "in 30 of 40 cases. Only labels" in repr(report)) == ("undecided", True)
    itself = ao.compare(after.folder, after.report).to_dict()
    assert (itself["verdict"], itself["changed"]) == ("same", 0)


@on(FUNCTIONS[:1])
def test_with_no_labels_neither_a_biased_coin_nor_one_answer_is_a_cure(job, tmp_path):
    biased, coin = (
        job(model(first=first, guess=1), job.rows(60), tmp_path, save=False) for first in (1, 0.25)
    )
    assert (coin.verdict, ao.compare(biased.report, coin.report).verdict) == ("dependent", "undecided")
    rows = [{"question": f"Q{k}?", "options": list("xyz" if k % 2 else "zyx")} for k in range(40)]
    before, after = (
        ao.evaluate(rows, read, ["raw"])
        for read in (
            lambda listings: [[1, 0, 0]] * len(listings),
            lambda listings: [[float(o.description == "y") for o in d.criterion.options] for d in listings],
        )
    )
    assert ao.compare(before, after).verdict == "undecided"


def test_cases_that_share_a_question_are_paired_with_themselves_in_a_sorted_file():
    pairs = [{"question": f"Q{k // 2}?", "answer_a": "xz"[k % 2], "answer_b": "y"} for k in range(8)]

    def judge(messages):
        return (
            "[[A]]"
            if re.findall(r"(?m)^[xyz]$", messages[-1]["content"]) in (["y", "x"], ["z", "y"])
            else "[[B]]"
        )

    before, after = ao.judge(pairs, judge), ao.judge([pairs[k ^ 1] for k in range(8)], judge)
    assert [each.winner for each in before.verdicts[:2]] == ["b", "a"]
    assert ao.compare(before, after).to_dict()["changed"] == 0


@on(COMMANDS[1:])
def test_cases_are_checked_against_their_questions(study, job):
    rows = job.rows(40, labelled=True)
    before = study("before", wrong_on(range(9)), rows)
    turned = ao.compare(before, study("turned", wrong_on(range(9)), rows[::-1])).to_dict()
    assert (turned["verdict"], turned["cases"], turned["changed"]) == ("same", 40, 0)
    others = [*rows[:5], *(replace(row, salt=1) for row in rows[5:])]
    report = ao.compare(before, study("others", model(), others))
    assert (report.verdict, report.to_dict()["cases"]) == ("undecided", 5)
    assert "share only 5 cases" in repr(report) and "35 ids in both stood for different" in repr(report)
    apart = ao.compare(before, study("apart", model(), [replace(row, salt=1) for row in rows]))
    assert apart.verdict == "undecided" and "no case and output in common" in repr(apart)
    assert "share only" not in repr(apart) and "Quality was measured" not in repr(apart)


def test_a_changed_prompt_keeps_its_cases_and_shows_what_changed(cli, tmp_path):
    rows = [{"id": k, "text": f"<b>ticket {k}</b>", "label": "ab"[k % 2]} for k in range(40)]

    def read(listings):
        return [
            [
                float(
                    (o.description == "ab"[int(d.state[10:-4]) % 2])
                    != ("new" in d.criterion.question and d.id < "2")
                )
                for o in d.criterion.options
            ]
            for d in listings
        ]

    before, after = (ao.evaluate(rows, read, ["raw"], question=each) for each in ("old?", "new?"))
    report = ao.compare(before, after)
    with pytest.raises(AssertionError, match=r"It is worse: quality -0\.300"):
        report.assert_passed()
    report.save(tmp_path / "out")
    changed = [json.loads(line) for line in (tmp_path / "out" / "changed.jsonl").read_text().splitlines()]
    assert (len(changed), changed[0]["text"]) == (12, "<b>ticket 0</b>")
    assert (changed[0]["before"]["answer"], changed[0]["after"]["answer"]) == ("a", "b")
    assert "&lt;b&gt;ticket 19" in report.to_html()


def test_costs_are_compared_where_both_have_them():
    def judged(tokens, **options):
        usage = {"prompt_tokens": tokens, "completion_tokens": 0}
        chat = ao.chat_model(
            lambda messages: {"choices": [{"message": {"content": "[[A]]"}}], "usage": usage}
        )
        return ao.judge(stored_0_2.PAIRS, chat, **options)

    cheap, dear = judged(100, price=(1, 1)), judged(300, price=(1, 1))
    assert ao.compare(cheap, dear).to_dict()["differences"]["winner"]["cost_per_1000"] == pytest.approx(0.4)
    assert ao.compare(judged(100), dear).to_dict()["differences"]["winner"]["cost_per_1000"] is None


@pytest.mark.parametrize("kind", ["evaluation", "judge", "sensitivity", "tools"])
@pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
def test_a_released_result_agrees_with_the_same_study_today(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored_0_2.write_results(tmp_path)
    result = ao.compare(STORED / "0.2.0" / kind, tmp_path / kind).to_dict()
    assert (result["verdict"], result["cases"]) == ("undecided", 1 if kind == "tools" else 3)
    first = next(iter(result["differences"].values()))
    # Today `sensitivity` asks one case in another canonical order.
    assert (first["order_effect"], first["cost_per_1000"]) == (pytest.approx(0, abs=0.02), None)
    assert first["quality"] == (None if kind == "tools" else 0)


def test_the_first_release_opens_too():
    assert ao.compare(STORED / "results" / "evaluation.json", STORED / "0.2.0" / "evaluation").to_dict()[
        "cases"
    ]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "does not exist"),
        (lambda folder: (folder / "judge.json").unlink(), "holds no result"),
        (lambda folder: (folder / "judge_cases.jsonl").unlink(), "judge_cases.jsonl is missing"),
        (lambda folder: (folder / "judge_cases.jsonl").write_text('{"id": 1}'), "not as it was saved"),
        (lambda folder: (folder / "judge.json").rename(folder / "tools.json"), "two results of one command"),
    ],
)
def test_a_bad_folder_is_one_error(cli, tmp_path, spoil, message):
    ao.judge(stored_0_2.PAIRS, stored_0_2.judge).save(tmp_path / "after")
    spoil(tmp_path / "after")
    done = cli("compare", STORED / "0.2.0" / "judge", "after")
    assert (done.code, message in done.err, "Fix:" in done.err) == (2, True, True)


APP = """
import re

def chat(messages):
    shown = re.findall(r"(?m)^([A-C])\\. (\\w+)", messages[-1]["content"])
    return "ANSWER: " + {pick}
"""


def test_the_guides_gate_passes_a_harmless_change_and_fails_a_bad_one(cli):
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    guide = page.partition("## Comparing runs")[2]
    store, measure, gate = (line.split()[1:] for line in guide.splitlines() if line.startswith("anyorder "))
    rows = [f"Question {k}?,{'right,x,y,A' if k % 2 else 'x,y,right,C'}" for k in range(40)]
    Path("questions.csv").write_text("\n".join(["question,A,B,C,answer", *rows]))

    def build(pick, *lines):
        Path("app.py").write_text(APP.format(pick=pick))
        return [cli(*line) for line in lines][-1]

    assert build("next(label for label, text in shown if text == 'right')", store).code == 0
    assert build("{text: label for label, text in shown}['right']", measure, gate).code == 0
    failed = build("shown[0][0]", measure, gate)
    assert (failed.code, failed.out.startswith("It is worse")) == (1, True)
    assert "Question" in Path("comparison/report.html").read_text()
