"""That each field of the judge's prompt can be filled, and belongs to neither answer."""

import itertools
import re
from collections.abc import Sequence

from anyorder.errors import DataError, brief, nearest
from anyorder.files.fields import field_option, paths_in, snake_case, squeezed
from anyorder.judges.datasets.rows import SourceRow
from anyorder.judges.datasets.shown import PART_OF_THE_TASK, context_option
from anyorder.judges.prompts import JudgePrompt

_SIDE_MARKS = (
    ("a", "b"),
    ("0", "1"),
    ("1", "2"),
    ("first", "second"),
    ("left", "right"),
    ("chosen", "rejected"),
)
_NO_FIELD = re.compile(r"(?<!\{)\{([\w .-]+)\}")  # such as { reference } and {doc.passage}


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

    twins = (with_mark(*two[::way]) for two in marks for way in (1, -1))
    return any(known & each for each in twins) and not known & (with_mark("1", "3") | with_mark("2", "3"))


def check_prompt_fields(rows: Sequence[SourceRow], prompt: JudgePrompt) -> None:
    """`rows` has one of each layout."""
    names = list(dict.fromkeys(path for row in rows for path in paths_in(row.record)))
    for text in _NO_FIELD.findall(prompt.text):
        if not text.isidentifier() and squeezed(text) in map(squeezed, [*names, "question"]):
            raise DataError(
                f"The prompt has {{{text}}}, which would be sent as it is.",
                f"write {{{snake_case(text)}}}, and name a nested field with {field_option(context='NAME')}.",
            )
    for name in prompt.extra_fields:
        is_latex = re.search(rf"\\[a-z]+\{{{name}\}}", prompt.text)  # \boxed{A}
        if not is_latex and not any(row.field_for(name) for row in rows):
            raise DataError(
                f"The prompt has {{{name}}}, and no row has such a field.",
                f"use one of {brief(names, 500)}, or write {{{{{name}}}}} for the text itself."
                + nearest(name, names),
            )
    placed = [(field, row) for name in prompt.extra_fields for row in rows if (field := row.field_for(name))]
    if of_one_side := [field for field, row in placed if _is_of_one_side(field, row)]:
        raise DataError(
            f"The prompt has the field {{{of_one_side[0]}}}, which would not move when the answers are "
            "exchanged.",
            "write what is said of an answer into that answer's own field. If the field is about neither "
            f"answer, add {context_option(rows, add=of_one_side)}",
        )
