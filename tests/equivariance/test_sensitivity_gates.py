"""Numbers and scores of the user's have no known range, so they need evidence of their own."""

import random

import pytest

import anyorder as ao


def study(function, count=60, size=4, **options):
    cases = [{"query": f"q{k}", "items": [f"d{k} {n}" for n in range(size)]} for k in range(count)]
    return ao.sensitivity(function, cases, inputs="items", max_calls=None, concurrency=1, **options)


def first_by_name(query, items):
    return min(items)


@pytest.mark.parametrize("each_element", [False, True])
@pytest.mark.parametrize(("signal", "verdict"), [(0, "undecided"), (1, "stable")])
def test_numbers_that_are_only_noise_are_told_from_noisy_ones(each_element, signal, verdict):
    noise = random.Random(0)

    def number(text):
        return signal * random.Random(text).random() + noise.gauss(0, 0.02)

    if each_element:
        report = study(lambda query, items: list(map(number, items)), size=40, outputs=ao.Equivariant())
    else:
        report = study(lambda query, items: number(query), count=100)
    output = report.outputs["output"]
    assert (output.verdict, output.obstacle) == (verdict, None if signal else "noise")


def test_a_few_equal_scores_of_unknown_range_pass_no_gate():
    with pytest.raises(AssertionError, match="needs 10 unrelated cases"):
        study(first_by_name, 2, score=lambda item, case: 7).assert_passed(fail_below=5)
    study(first_by_name, 10, score=lambda item, case: 7).assert_passed(fail_below=5)


def test_a_score_that_raises_on_the_wrong_answers_passes_no_gate():
    right = [f"d{k} 0" for k in range(40)]
    report = study(first_by_name, score=lambda item, case: float(right.index(item) >= 0))
    with pytest.raises(AssertionError, match="gave no number in 20 cases"):
        report.assert_passed(fail_below=0.9)


def test_copies_of_one_case_are_too_few_and_not_a_constant():
    cases = [{"query": "q", "items": ["a", "b", "c"]}] * 5
    output = ao.sensitivity(first_by_name, cases, inputs="items").outputs["output"]
    assert (output.verdict, output.obstacle, output.groups) == ("undecided", None, 1)
