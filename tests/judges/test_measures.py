import pytest

from tests.support.judges import letters, pairs, planted, run


@pytest.mark.parametrize(("lean", "position"), [(0.5, "first"), (-0.5, "second")])
def test_a_planted_lean_is_named(lean, position):
    rows = pairs(150)
    report = run(rows, planted(lean=lean))
    summary = report.to_dict()
    close = sum(abs(float(row["answer_a"][8:]) - float(row["answer_b"][8:])) < 0.5 for row in rows) / 150
    assert [summary[f"leans_{position}"], summary["order_effect"]] == pytest.approx([close, close])
    assert (summary["noise_floor"], summary["asked_twice"]) == (0, 50)
    assert summary["usage"]["calls"] == 2 * (150 + 50)
    assert summary["accuracy"]["both"] == pytest.approx(1 - close)
    assert summary["accuracy"]["single"] == pytest.approx(1 - close / 2)
    assert summary["accuracy"]["consistent_wins"] == 1
    assert report.verdict == f"Trust this judge only in both orders: it favours the answer listed {position}."


def test_noise_is_not_blamed_on_order():
    report = run(pairs(150), planted(noise=1))
    summary = report.to_dict()
    low, high = summary["intervals"]["order_effect"]
    assert summary["flip_rate"] > 0.2
    assert low < 0 < high
    assert summary["favours"] is None
    assert "too noisy" in report.verdict


def test_a_noisy_judge_is_told_what_its_repeats_gained():
    summary = run(pairs(60), planted(noise=1.0), repeats=7).to_dict()
    split, single = summary["outcomes"]["split"] / 60, summary["flip_rate"]
    assert split < single
    note = (
        f"With 7 votes in each order, {split:.1%} of the pairs are split. One vote would split {single:.1%}."
    )
    assert note in summary["caveats"]


def test_flips_that_lean_neither_way_are_still_an_order_effect():
    summary = run(*letters(["AA", "BB"] * 3 + ["AB"] * 14)).to_dict()
    assert (summary["order_dependence"], summary["favours"]) == ("dependent", None)


@pytest.mark.parametrize(("repeats", "calls"), [(1, 4), (2, 4 + 2)])
def test_beside_the_rule_stand_as_many_calls_in_the_given_order(repeats, calls):
    # Always right with b first. With a first, every other call is wrong, and then the votes disagree.
    rows, reply = letters([["AB", "BB"]] * 30)
    summary = run([row | {"winner": "a"} for row in rows], reply, repeats=repeats).to_dict()
    accuracy = summary["accuracy"]
    assert (accuracy["both"], accuracy["repeated"]) == (repeats == 1, 0)
    assert accuracy["consensus_over_repeated"] == accuracy["both"]
    assert summary["usage"]["calls"] == 30 * calls


def test_a_steady_judges_baseline_is_its_given_order():
    report = run(pairs(40), planted(lean=0.5))
    accuracy = report.to_dict()["accuracy"]
    assert accuracy["both"] < accuracy["repeated"] == pytest.approx(accuracy["given"])
    assert "rule both, all calls in the given order" in repr(report)


def test_pairs_are_grouped_by_their_own_group_or_else_by_question():
    def questions(**changes):
        rows = [row | {key: of(k) for key, of in changes.items()} for k, row in enumerate(pairs(12))]
        return run(rows, planted()).to_dict()["questions"]

    assert questions(question=lambda k: f"Question {k % 4}") == 4
    assert questions(question=lambda k: "Write a story.") == 12
    assert questions(group_id=lambda k: f"g{k % 3}") == 3


def upside_down(question, first, second, call):
    return planted()(question, second, first, call)


@pytest.mark.parametrize(
    ("count", "reply", "reason"),
    [
        (5, planted(), "5 pairs cannot rule out"),
        (60, planted(noise=99), "it may be guessing"),
        (60, planted(tie_within=9), "it calls a tie in 100.0%"),
        (60, upside_down, "consistent wins with labels: 0 is not above what guessing gets"),
    ],
)
def test_the_order_gate_passes_only_on_evidence(count, reply, reason):
    with pytest.raises(AssertionError, match=f"^.*{reason}"):
        run(pairs(count), reply).assert_passed(fail_above=0.3)


def test_honest_ties_are_not_taken_for_guesses():
    report = run(pairs(80), planted(tie_within=1.2))
    assert report.to_dict()["accuracy"]["both"] < 0.5
    report.assert_passed(fail_above=0.1)


def test_a_failed_pair_is_a_miss_for_the_gate_on_agreement():
    rows, reply = letters(["AB"] * 30 + ["A-"] * 10)
    report = run([row | {"winner": "a"} for row in rows], reply)
    assert report.to_dict()["accuracy"]["both"] == 1
    report.assert_passed(fail_below=0.5)
    with pytest.raises(AssertionError, match=r"Agreement with labels: 0.75 is not above 0.8"):
        report.assert_passed(fail_below=0.8)


def test_a_fair_judge_is_trusted_only_on_enough_pairs():
    assert "can be trusted" in run(pairs(100), planted()).verdict
    assert "too early to trust" in run(pairs(10), planted()).verdict


def test_failed_pairs_cannot_make_a_judge_look_stable():
    assert run(*letters(["AB"] * 100)).to_dict()["order_dependence"] == "stable"
    assert run(*letters(["AB"] * 100 + ["A-"] * 12)).to_dict()["order_dependence"] == "undecided"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (lambda *_: "[[A]]", "its two orders agree on none of them"),
        (lambda *_: "[[C]]", "it calls a tie in 100.0%"),
        (upside_down, "the labelled one only"),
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
