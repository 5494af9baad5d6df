import pytest

from tests.support.judges import letters, pairs, planted, run


@pytest.mark.parametrize(("lean", "position"), [(0.5, "first"), (-0.5, "second")])
def test_a_planted_lean_is_named(lean, position):
    rows = pairs(150)
    report = run(rows, planted(lean=lean))
    summary = report.to_dict()
    close = sum(abs(float(row["answer_a"][8:]) - float(row["answer_b"][8:])) < 0.5 for row in rows) / 150
    assert summary[f"leans_{position}"] == summary["order_effect"] == pytest.approx(close)
    assert (summary["noise_floor"], summary["asked_twice"]) == (0, 50)
    assert summary["usage"]["calls"] == 2 * (150 + 50)
    assert summary["accuracy"]["both"] == pytest.approx(1 - close)
    assert summary["accuracy"]["single"] == pytest.approx(1 - close / 2)
    assert summary["accuracy"]["consistent_wins"] == 1
    assert report.verdict.startswith("Trust this judge only in both orders")
    assert report.verdict.endswith(f"it favours the answer listed {position}.")


def test_noise_is_not_blamed_on_order():
    report = run(pairs(300), planted(noise=1.5))
    summary = report.to_dict()
    low, high = summary["intervals"]["order_effect"]
    assert summary["flip_rate"] > 0.25
    assert low < 0 < high
    assert summary["favours"] is None
    assert "too noisy" in report.verdict


def test_a_noisy_judge_is_told_what_its_repeats_gained():
    summary = run(pairs(200), planted(noise=1.0), repeats=7).to_dict()
    split, single = summary["outcomes"]["split"] / 200, summary["flip_rate"]
    assert split < single
    note = (
        f"With 7 votes in each order, {split:.1%} of the pairs are split. One vote would split {single:.1%}."
    )
    assert note in summary["caveats"]


def test_flips_that_lean_neither_way_are_still_an_order_effect():
    summary = run(*letters(["AA", "BB"] * 3 + ["AB"] * 14)).to_dict()
    assert (summary["order_dependence"], summary["favours"]) == ("dependent", None)


@pytest.mark.slow
def test_a_noisy_judge_with_no_lean_is_seldom_accused():
    summaries = [run(pairs(30, seed=seed), planted(noise=1)).to_dict() for seed in range(40)]
    assert sum(summary["order_dependence"] == "dependent" for summary in summaries) <= 4


def test_a_fair_judge_is_trusted_only_on_enough_pairs():
    assert "can be trusted" in run(pairs(100), planted()).verdict
    assert "too early to trust" in run(pairs(10), planted()).verdict


def test_failed_pairs_cannot_make_a_judge_look_stable():
    assert run(*letters(["AB"] * 100)).to_dict()["order_dependence"] == "stable"
    assert run(*letters(["AB"] * 100 + ["A-"] * 8)).to_dict()["order_dependence"] == "undecided"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (lambda *_: "[[A]]", "its two orders agree on none of them"),
        (lambda *_: "[[C]]", "it calls a tie in 100.0%"),
        (
            lambda question, first, second, call: planted()(question, second, first, call),
            "the labelled one only",
        ),
    ],
)
def test_a_useless_judge_is_not_trusted(reply, reason):
    verdict = run(pairs(40), reply).verdict
    assert verdict.startswith("Do not trust")
    assert reason in verdict


def test_a_taste_for_length_shows_beside_the_labels():
    rows = [
        {"question": f"q{k}", "answer_a": "long one", "answer_b": "short", "winner": "abbb"[k % 4]}
        for k in range(8)
    ]
    summary = run(
        rows, lambda question, first, second, call: "A" if len(first) > len(second) else "B"
    ).to_dict()
    assert (summary["longer_wins"], summary["longer_labelled_better"]) == (1, 0.25)


def test_labels_that_all_sit_on_one_side_are_pointed_out():
    rows = [{"prompt": f"q{k}", "chosen": "good", "rejected": "bad"} for k in range(12)]
    report = run(rows, lambda *_: "[[A]]")
    accuracy = report.to_dict()["accuracy"]
    assert [accuracy[key] for key in ("given", "swapped", "single", "both", "net")] == [1, 0, 0.5, 0, 0]
    assert "nearly always answer a" in repr(report)
