"""The verdict in a judge's reply."""

import re
from typing import Literal

Favoured = Literal["first", "second", "tie"]  # by position, as the judge saw the answers

_GRADED = r"(?:A\s*(?:>>?|<<?|=)\s*B|B\s*(?:>>?|<<?|=)\s*A)"
_DECORATION = r"""[\s"'`*_]*"""
_MARKER = re.compile(rf"\[\[{_DECORATION}({_GRADED}|[ABC]|tie){_DECORATION}\]\]", re.IGNORECASE)
_SINGLE_BRACKETS = re.compile(rf"\[({_GRADED})\]", re.IGNORECASE)
_NAMED = re.compile(r"^(?:assistant|answer|response|output|model|option)")
_PICKS: dict[Favoured, tuple[str, ...]] = {
    "first": ("a", "1", "first", "a>b", "a>>b", "b<a", "b<<a"),
    "second": ("b", "2", "second", "b>a", "b>>a", "a<b", "a<<b"),
    "tie": ("c", "tie", "draw", "equal", "a=b", "b=a"),
}


def pick_named(label: str) -> Favoured | None:
    """What a label such as `B`, `A>>B` or `Output (a)` stands for."""
    plain = _NAMED.sub("", re.sub(r"""[\s"'`*_()\[\].]""", "", label.lower()))
    return next((pick for pick, labels in _PICKS.items() if plain in labels), None)


def markers_in(text: str) -> list[str]:
    """The text inside each double-bracketed marker, in order."""
    return _MARKER.findall(text)


def parse_verdict(reply: str, pattern: re.Pattern[str] | None = None) -> tuple[Favoured | None, bool]:
    """The verdict, and whether another marker in the reply disagrees with it.

    The last marker counts: a judge that changes its mind, or quotes the format, concludes last.
    """
    if pattern:
        labels = [next(filter(None, match.groups() or [match[0]]), "") for match in pattern.finditer(reply)]
    else:
        labels = markers_in(reply) or _SINGLE_BRACKETS.findall(reply)
        # A bare number is more likely the judge's own answer to the question than a verdict.
        if not labels and not re.search(r"\d", reply):
            labels = [reply]
    picks = [pick_named(label) for label in labels]
    if not picks or picks[-1] is None:
        return None, False
    return picks[-1], len(set(picks) - {None}) > 1
