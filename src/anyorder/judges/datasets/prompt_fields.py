"""That each field of the judge's prompt can be filled, and belongs to neither answer."""

import itertools
import re
from collections.abc import Sequence

from anyorder.errors import DataError, brief
from anyorder.files.fields import snake_case, squeezed
from anyorder.judges.datasets.rows import SourceRow
from anyorder.judges.datasets.shown import PART_OF_THE_TASK, context_option
from anyorder.judges.prompts import JudgePrompt
from anyorder.models.templates import check_placeholders, fields_in

_SIDE_MARKS = (
    ("a", "b"),
    ("0", "1"),
    ("1", "2"),
    ("first", "second"),
    ("left", "right"),
    ("chosen", "rejected"),
)
_LATEX = re.compile(r"\\[a-z]+\{(\w+)\}")  # \boxed{A} is no field


def _is_of_one_side(name: str, row: SourceRow) -> bool:
    """As tests_1 is beside tests_2, and as a list of two may be. Not so if there is a tests_3."""
    layout, value = row.layout, row.record[name]
    if not layout.sides or name in (*layout.question, *layout.context, layout.reference):
        return False
    if name in layout.winner or (isinstance(value, list | dict) and len(value) == 2):
        return True
    one, other = (set(snake_case(side).split("_")) for side in layout.sides)
    marks = list(itertools.product(one - other, other - one))  # such as old and new
    marks += () if PART_OF_THE_TASK.fullmatch(snake_case(name)) else _SIDE_MARKS
    key, known = squeezed(name), set(map(squeezed, row.record))

    def with_mark(old: str, new: str) -> set[str]:
        return {key[:at] + new + key[at + len(old) :] for at in range(len(key)) if key.startswith(old, at)}

    counterparts = (with_mark(*two[::way]) for two in marks for way in (1, -1))
    return any(known & each for each in counterparts) and not known & (
        with_mark("1", "3") | with_mark("2", "3")
    )


def filled_fields(rows: Sequence[SourceRow], prompt: JudgePrompt) -> list[str]:
    """The prompt's other fields, without those that are just text in braces."""
    rows = list({tuple(row.record): row for row in rows}.values())  # one of each layout
    names = list(dict.fromkeys(name for row in rows for name in row.record))
    lacking = {name for name in prompt.extra_fields if not any(row.field_for(name) for row in rows)}
    check_placeholders(
        _LATEX.sub(lambda match: "" if match[1] in lacking else match[0], prompt.text),
        "The prompt",
        {*names, *fields_in(prompt.text)} - lacking,
        f"use one of {brief(names, 500)}",
    )
    placed = [(field, row) for name in prompt.extra_fields for row in rows if (field := row.field_for(name))]
    if of_one_side := [field for field, row in placed if _is_of_one_side(field, row)]:
        raise DataError(
            f"The prompt has the field {{{of_one_side[0]}}}, which would not move when the answers are "
            "exchanged.",
            "write what is said of an answer into that answer's own field. If the field is about neither "
            f"answer, add {context_option(rows, add=of_one_side)}",
        )
    return [name for name in prompt.extra_fields if name not in lacking]
