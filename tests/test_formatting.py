import pytest

from anyorder.formatting import counted, percent, precise_percent


@pytest.mark.parametrize(
    ("share", "whole", "precise"),
    [
        (0, "0%", "0.0%"),
        (0.0001, "<0.1%", "<0.1%"),
        (0.003, "0.3%", "0.3%"),
        (0.421, "42%", "42.1%"),
        (0.997, "99.7%", "99.7%"),
        (0.9999, ">99.9%", ">99.9%"),
        (1, "100%", "100.0%"),
    ],
)
def test_a_rare_event_is_never_shown_as_none(share, whole, precise):
    assert (percent(share), precise_percent(share)) == (whole, precise)


def test_a_difference_keeps_its_sign_unless_it_rounds_to_zero():
    assert [precise_percent(each) for each in (-0.25, -0.0001)] == ["-25.0%", "0.0%"]


def test_counted():
    assert [counted(1, "pair"), counted(1200, "pair")] == ["1 pair", "1,200 pairs"]
    assert counted(0, "reply", "replies") == "0 replies"
