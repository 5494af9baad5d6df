import itertools
import math

import numpy as np
import pytest

from tests.support.judges import answers, battles, planted, run

# The worst sorts first and the best last, so that a rule that goes by the text would show.
STRENGTHS = {"alder": -1.2, "birch": -0.4, "cedar": 0.4, "damson": 1.2}
ELO = 400 / math.log(10)


def board(*arguments, **options):
    summary = run(*arguments, **options).to_dict()
    return {row["system"]: row for row in summary["leaderboard"]}, summary


@pytest.mark.parametrize("baseline", [None, "birch"])
def test_planted_systems_come_out_in_their_true_order_under_a_strong_lean(baseline):
    rows, summary = board(answers(STRENGTHS, 60), planted(lean=2), baseline=baseline)
    assert summary["leans_first"] > 0.5
    assert list(rows) == ["damson", "cedar", "birch", "alder"]
    assert rows["alder"]["win_rate_first"] > rows["cedar"]["win_rate_second"]
    assert {tuple(each["systems"]) for each in summary["reversals"]} >= {
        ("alder", "birch"),
        ("birch", "cedar"),
    }
    if baseline:
        assert (rows["birch"]["rating"], summary["pairs"]) == (1000, 180)


def test_a_fair_judge_moves_no_system():
    rows, summary = board(answers(STRENGTHS, 10), planted())
    assert summary["reversals"] == []
    assert all(row["win_rate"] == row["win_rate_first"] == row["win_rate_second"] for row in rows.values())


def test_the_ratings_agree_with_zermelos_iteration():
    wins = np.random.default_rng(0).integers(1, 9, size=(5, 5)) * (1 - np.eye(5, dtype=int))
    met = [(f"s{i}", f"s{k}", wins[i, k], wins[k, i]) for i, k in itertools.combinations(range(5), 2)]
    rows, _ = board(battles(*met), planted())
    wins, strengths = wins + (1 - np.eye(5)) / 8, np.ones(5)  # one drawn game, spread over four opponents
    for _ in range(500):
        strengths = wins.sum(axis=1) / ((wins + wins.T) / (strengths[:, None] + strengths)).sum(axis=1)
    expected = 1000 + ELO * (np.log(strengths) - np.log(strengths).mean())
    assert [rows[f"s{k}"]["rating"] for k in range(5)] == pytest.approx(expected, abs=0.01)


def test_ratings_allow_for_the_opponents_where_win_rates_cannot():
    rows, _ = board(battles(("top", "good", 12, 8), ("good", "poor", 38, 2)), planted())
    assert rows["good"]["win_rate"] > rows["top"]["win_rate"]
    assert list(rows) == ["top", "good", "poor"]
    assert rows["top"]["rating"] - rows["good"]["rating"] == pytest.approx(
        ELO * math.log(12.5 / 8.5), abs=0.02
    )


def test_a_system_that_never_lost_has_a_finite_rating_and_a_wide_interval():
    rows, summary = board(battles(("ace", "mid", 20, 0), ("mid", "low", 12, 8)), planted())
    low, high = rows["ace"]["intervals"]["rating"]
    assert 1000 < low < rows["ace"]["rating"] < high < 5000
    assert high - low > 300
    assert rows["ace"]["intervals"]["win_rate"][0] < 0.9
    assert any("'ace' never lost" in note for note in summary["caveats"])


def test_systems_that_never_met_are_ranked_in_separate_groups():
    rows, summary = board(battles(("p", "q", 6, 4), ("q", "r", 6, 4), ("x", "y", 9, 1)), planted())
    assert [(name, row["group"]) for name, row in rows.items()] == [
        ("p", 1),
        ("q", 1),
        ("r", 1),
        ("x", 2),
        ("y", 2),
    ]
    assert any("2 groups" in note for note in summary["caveats"])


def test_failed_and_unnamed_pairs_are_left_out():
    def reply(question, first, second, call):
        return "" if question == "Question 4" else planted()(question, first, second, call)

    rows, summary = board(battles(("p", "q", 3, 1), ("lost", "q", 1, 0), (None, None, 2, 0)), reply)
    assert {name: row["win_rate"] for name, row in rows.items()} == {"p": 0.75, "q": 0.25}
    assert "'lost'" in summary["caveats"][-1]
    assert "2 pairs without two systems' names" in summary["caveats"][-2]


def test_more_games_on_the_same_questions_do_not_narrow_an_interval():
    once = battles(("p", "q", 18, 12))
    many = [row | {"answer_b": f"quality 0.5 {k}"} for row in once for k in range(5)]
    one, other = (board(rows, planted())[0]["p"]["intervals"] for rows in (once, many))
    assert other["win_rate"] == pytest.approx(one["win_rate"])
    assert other["rating"] == pytest.approx(one["rating"], abs=8)


def test_copies_count_once_and_two_systems_with_one_answer_are_no_copies():
    once = battles(("p", "q", 3, 3))
    also = [row | {"model_a": "r"} for row in once[:3]]
    rows, _ = board(once + once[:1] * 9 + also, planted())
    assert (rows["p"]["win_rate"], rows["p"]["win_rate_first"]) == pytest.approx((0.5, 0.5))
    assert (rows["p"]["pairs"], rows["p"]["rating"]) == (15, pytest.approx(rows["q"]["rating"], abs=0.02))


def test_the_gate_goes_by_each_candidates_win_rate_against_the_baseline():
    report = run(battles(("good", "old", 36, 4), ("old", "poor", 30, 10)), planted(), baseline="old")
    report.assert_passed(fail_below=0.1)
    with pytest.raises(AssertionError, match=r"^The win rate of 'poor': 0.25 is not above 0.5.*\n\n"):
        report.assert_passed(fail_below=0.5)


def test_a_candidates_failed_calls_cannot_help_it_through_the_gate():
    rows = battles(("new", "old", 50, 0))
    rows[:30] = [row | {"answer_a": "$ERROR$"} for row in rows[:30]]
    with pytest.raises(AssertionError, match=r"with a loss for 30 failed pairs: 0.4 is not above"):
        run(rows, planted(), baseline="old").assert_passed(fail_below=0.5)


@pytest.mark.parametrize("reply", [planted(lean=9), planted(tie_within=9), planted(noise=99)])
def test_a_blind_judges_even_win_rate_passes_no_gate(reply):
    report = run(battles(("new", "old", 0, 60)), reply, baseline="old")
    with pytest.raises(AssertionError, match="is no evidence: the judge cannot be trusted"):
        report.assert_passed(fail_below=0.3)


def test_a_candidate_that_gives_the_baselines_answers_is_no_worse():
    rows = [row | {"answer_a": row["answer_b"]} for row in battles(("new", "old", 60, 0))]
    run(rows, planted(tie_within=0.1), baseline="old").assert_passed(fail_below=0.45)


def coverage(runs, questions):
    """Each answer plays three games, so the games of a question are far from independent."""
    covered = {"win_rate": [], "rating": []}
    for seed in range(runs):
        for row in board(answers(STRENGTHS, questions, seed=seed), planted())[0].values():
            own = STRENGTHS[row["system"]]
            chances = [1 / (1 + math.exp(other - own)) for other in STRENGTHS.values() if other != own]
            for key, truth in (("win_rate", np.mean(chances)), ("rating", 1000 + ELO * own)):
                low, high = row["intervals"][key]
                covered[key].append(low <= truth <= high)
    return {key: float(np.mean(hits)) for key, hits in covered.items()}


@pytest.mark.slow
def test_intervals_cover_the_truth_in_about_95_percent_of_runs():
    assert all(0.9 <= share < 0.99 for share in coverage(20, 40).values())
