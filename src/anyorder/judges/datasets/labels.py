"""The label of a pair: which answer its authors hold to be the better one."""

import math
import re
from collections.abc import Iterable
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files.fields import field_option, squeezed
from anyorder.files.names import is_placeholder
from anyorder.files.records import AmbiguousFile, Record
from anyorder.judges.datasets.layouts import PairLayout
from anyorder.judges.datasets.systems import system_key
from anyorder.judges.markers import pick_named
from anyorder.judges.pairs import Winner

_WINNERS: tuple[Winner, ...] = ("a", "b", "tie")
_BY_POSITION: dict[str | None, Winner] = {"first": "a", "second": "b", "tie": "tie"}
_TIE = re.compile(r"tie(bothbad|inconsistent)?|both(bad|good)?|neither|same")
_NUMBERED_SIDES = ("01", "12", "10", "21")


def _number(value: Any) -> float | None:
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _is_no_label(value: Any) -> bool:
    return is_placeholder(str(value)) or str(value).strip().lower() == "none"


def _fix() -> str:
    return f"write each winner as a, b or tie; or leave the labels out with {field_option(winner='')}."


def uses_two(labels: Iterable[Any]) -> bool:
    """Whether a file's labels show that they count from 1. A 1 alone could be either answer."""
    return any(_number(label) == 2 for label in labels)


def _numbered(number: float, sides: tuple[str, str], from_one: bool) -> Winner:
    """Counted as the answers' own fields are, where they end in numbers. Between the two is a soft label."""
    marks = "".join(squeezed(side)[-1:] for side in sides)
    if from_one and marks not in _NUMBERED_SIDES:
        marks = "12"
    if marks not in _NUMBERED_SIDES or not int(min(marks)) <= number <= int(max(marks)):
        raise AmbiguousFile(f"the winner {number:g} could mean {sides[0]}, {sides[1]} or a tie.", _fix())
    distance = abs(number - int(marks[0]))
    return "tie" if distance == 0.5 else "a" if distance < 0.5 else "b"


def _flagged(record: Record, names: tuple[str, ...]) -> Winner | None:
    flags = [squeezed(str(record[name])) for name in names]
    if all(_is_no_label(record[name]) for name in names):
        return None
    raised = [flag == "true" or _number(record[name]) == 1 for flag, name in zip(flags, names, strict=True)]
    if sum(raised) != 1:
        raise DataError(f"{sum(raised)} of the fields {list(names)} are 1.", "set one to 1, and two to 0.")
    return _WINNERS[raised.index(True)]


def read_label(
    record: Record, layout: PairLayout, systems: tuple[str | None, str | None], *, from_one: bool
) -> Winner | None:
    if layout.ranked:
        return "a"
    if not layout.winner or not layout.sides:
        return None
    if len(layout.winner) > 1:
        return _flagged(record, layout.winner)
    value = record[layout.winner[0]]
    text = str(value).strip()
    if not isinstance(value, bool) and (number := _number(value)) is not None:
        return _numbered(number, layout.sides, from_one)
    if _is_no_label(value):
        return None
    # A system may be called "model-b" and be listed first. Only a, b and the fields' names outrank that.
    fields = [
        {squeezed(side), squeezed(name or side)}
        for side, name in zip(layout.sides, layout.systems, strict=True)
    ]
    if text in _WINNERS:
        return _WINNERS[_WINNERS.index(text)]
    keys = [system_key(system or "") for system in systems]
    if keys.count(system_key(text)) == 1 and text not in layout.systems:
        return _WINNERS[keys.index(system_key(text))]
    for winner, names in zip(_WINNERS, fields, strict=False):
        if squeezed(text) in names:
            return winner
    if _TIE.fullmatch(squeezed(text)):
        return "tie"
    # A number in a name such as output_1 was tried above, against the fields themselves.
    if not re.search(r"\d", text) and (pick := pick_named(text)):
        return _BY_POSITION[pick]
    raise DataError(f"the winner {brief(value)} names neither answer, nor a tie.", _fix())
