"""That the judge's prompt shows all that it needs of a row, and nothing that belongs to one side."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from anyorder.errors import DataError, brief, nearest
from anyorder.files.fields import field_option, paths_in, snake_case, squeezed
from anyorder.files.names import is_placeholder
from anyorder.judges.datasets.layouts import PASSAGE_WORDS, PairLayout
from anyorder.judges.datasets.rows import SourceRow
from anyorder.judges.prompts import JudgePrompt

_LONG = 80  # in bytes of UTF-8, which makes about the same length in any script
_PART_OF_THE_TASK = re.compile(
    rf"(?:.*_)?(?:{PASSAGE_WORDS}|option|choice|hint|rubric|criteria|history)s?(?:_?\d+|_[a-z]|_text)?"
)
_ASIDE = re.compile(  # what is said of the answers, or of the row itself
    r"(?:.*_)?(?:explanation|rationale|reason|reasoning|justification|feedback|critique|comment|note|judge"
    r"|judge?ment|annotation|evaluation|preference|rating|score|thinking|thought|cot|answer|response|output"
    r"|completion|generation|prediction|reply|replies|solution|chosen|rejected|system|model|error|meta|metadata|url"
    r"|licen[cs]e|citation|canary|category|tag|user_agent)s?(?:_.*)?|.*_[ab]"
)
_SIDE_MARKS = (
    ("a", "b"),
    ("0", "1"),
    ("1", "2"),
    ("first", "second"),
    ("left", "right"),
    ("chosen", "rejected"),
)
_NO_FIELD = re.compile(r"(?<!\{)\{([\w .-]+)\}")  # such as { reference } and {doc.passage}


def _texts(path: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each with the path that would name it. Lists differ in length, so no path enters one."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(f"{path}.{key}", inner)
    elif isinstance(value, list):
        yield from ((path, text) for each in value for _, text in _texts(path, each))
    elif isinstance(value, str) and not is_placeholder(value):
        yield path, value.strip()


def _may_be_needed(path: str, text: str, shown: Sequence[str]) -> bool:
    name = snake_case(path)
    if _ASIDE.fullmatch(name.removesuffix("_a").removesuffix("_b")) or any(text in each for each in shown):
        return False
    if _PART_OF_THE_TASK.fullmatch(name):
        return True
    for each in shown:  # a copy of the chat in a template adds little to it
        text = text.replace(each, "") if len(each) > 1 else text
    is_prose = " " in text or not text.isascii()
    return is_prose and len(text[:_LONG].encode(errors="replace")) >= _LONG and not _ASIDE.fullmatch(name)


def _left_out(row: SourceRow, prompt: JudgePrompt) -> list[str]:
    layout = row.layout
    asked = (*layout.question, *layout.context)
    fields = {*(layout.sides or ()), layout.answer, *(row.field_for(name) for name in prompt.extra_fields)}
    if "question" in prompt.fields:
        fields |= {*asked, layout.system_prompt}
    elif len(filled := [name for name in asked if row.passage(name)]) == 1:
        fields |= {*filled}  # a prompt may judge the answers alone
    shown = [text for name in filter(None, fields) for _, text in _texts(name, row.record.get(name))]
    shown.sort(key=len, reverse=True)
    roles = {layout.id, layout.model, layout.reference, *layout.systems, *layout.winner, *fields}
    return [
        path
        for name, value in row.record.items()
        if name not in roles
        for path, text in _texts(name, value)
        if (all(text not in each for each in shown) if name in asked else _may_be_needed(path, text, shown))
    ]


def check_all_is_shown(rows: Sequence[SourceRow], prompt: JudgePrompt, *, context_named: bool) -> None:
    """A text that the judge would not see may be the passage without which the pair cannot be judged."""
    left_out = ((path, row) for row in rows for path in _left_out(row, prompt))
    # Where the user has named the passages, they have left the rest out on purpose.
    paths = list(
        dict.fromkeys(path for path, row in left_out if not context_named or path in row.layout.context)
    )
    if not paths:
        return
    context = [name for row in rows for name in row.layout.context if name not in paths]
    context += [name for row in rows for name in row.layout.question if squeezed(name) == "context"]
    context = list(dict.fromkeys(context))
    show = f"show it with {field_option(context=','.join(context + paths))}"
    if "question" not in prompt.fields:
        show = "put {question} in the prompt"
    raise DataError(
        f"The judge would not see the text in {' and '.join(map(brief, paths))}.",
        f"{show}; or leave it out with {field_option(context=','.join(context))}",
    )


def _has_a_twin(name: str, layout: PairLayout, names: Collection[str]) -> bool:
    """As tests_1 has in tests_2. A third one makes them a list."""
    marks = list(_SIDE_MARKS)
    if layout.sides:
        one, other = (set(snake_case(side).split("_")) for side in layout.sides)
        marks += itertools.product(one - other, other - one)  # such as old and new
    key, known = squeezed(name), set(map(squeezed, names))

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
        found = [(field, row) for row in rows if (field := row.field_for(name))]
        if not found and not re.search(rf"\\[a-z]+\{{{name}\}}", prompt.text):  # LaTeX's \boxed{A}
            raise DataError(
                f"The prompt has {{{name}}}, and no row has such a field.",
                f"use one of {brief(names, 500)}, or write {{{{{name}}}}} for the text itself."
                + nearest(name, names),
            )
        if any(
            field in row.layout.winner or (row.layout.sides and _has_a_twin(field, row.layout, row.record))
            for field, row in found
        ):
            raise DataError(
                f"The prompt has the field {{{name}}}, which would not move when the answers are exchanged.",
                "write what is said of an answer into that answer's own field. If the field is about "
                "neither answer, give it a name that no other field shares.",
            )
    references = [row.layout.reference for row in rows if row.layout.reference]
    shown = {row.field_for(name) for row in rows for name in prompt.extra_fields}
    if not prompt.is_ours and (unseen := [name for name in references if name not in shown]):
        raise DataError(
            f"The judge would not see the reference answer in {brief(unseen[0])}.",
            f"put {{reference}} in the prompt; or leave it out with {field_option(reference='')}",
        )
