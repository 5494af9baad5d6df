from dataclasses import replace

import pytest

import anyorder as ao
from anyorder.choices.constraints.counts import stranded_note
from anyorder.choices.decisions import SharedMenu, anchors_of
from tests.support.data import row


def as_menu(decision):
    criterion = decision.criterion
    return replace(decision, criterion=replace(criterion, options=SharedMenu(criterion.options)))


@pytest.mark.parametrize(
    ("options", "pinned", "shuffled"),
    [
        (["none of these", "x", "y"], {0: 2}, (0, 1, 2)),
        (["none of these", "x", "all of these", "y"], {2: 2, 0: 3}, (0, 1, 2, 3)),
        (["x", "y", "None of the above", "All of the above"], {3: 2, 2: 3}, (0, 1)),
        (["All of the above", "x", "y"], {0: 2}, (1, 2)),
        (["none of these", "x", "All of the above", "y"], {0: 1, 2: 2, 3: 3}, (1,)),
    ],
)
def test_where_catch_alls_stand(options, pinned, shuffled):
    anchors = anchors_of(row(options))
    assert list(anchors.pinned(range(len(options))).items()) == list(pinned.items())
    assert anchors.shuffled == shuffled


def test_only_a_questions_own_list_strands_all_of_the_above():
    own = row(["x", "All of the above", "y"])
    assert "in the middle of its options" in stranded_note([(own, anchors_of(own))])
    menu = as_menu(own)
    assert (menu == own, stranded_note([(menu, anchors_of(menu))])) == (True, None)
    assert anchors_of(ao.all_rotations(menu)[1]).pinned(range(3)) == {1: 2}
