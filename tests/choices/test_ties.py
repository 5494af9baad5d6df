"""No tie goes to the alphabet."""

from collections import Counter

import pytest

import anyorder as ao
from tests.support.data import rows

MENU = ["apple", "birch", "cedar", "daisy"]


def level(listings):
    return [[1] * len(each.criterion.options) for each in listings]


def test_the_runner_up_among_level_options_is_any_of_them():
    answers = ao.Decider(level, "fast").decide(rows(200, menu=MENU))
    for place in (0, 1, 3):
        counts = Counter(list(answer.probabilities)[place] for answer in answers)
        assert [30 < counts[f"o{k}"] < 70 for k in range(4)] == [True] * 4


@pytest.mark.parametrize("shortlist", ["text", "heats"])
def test_every_option_of_a_level_large_menu_can_reach_the_shortlist(shortlist):
    menu = [f"intent {number:02}" for number in range(30)]
    decider = ao.Decider(level, "fast", shortlist=shortlist)
    batch = rows(60, menu=menu)
    answers = decider.decide(batch)
    counts = Counter(name for answer in answers for name in answer.shortlist)
    assert (len(counts), max(counts.values()) < 25) == (30, True)
    assert decider.decide([batch[0].reordered(range(29, -1, -1))]) == answers[:1]
