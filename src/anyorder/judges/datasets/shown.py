"""That the judge's prompt shows all that it needs of a row."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files.fields import field_option, snake_case, squeezed
from anyorder.files.names import is_placeholder
from anyorder.judges.datasets.layouts import PASSAGE_WORDS
from anyorder.judges.datasets.rows import SourceRow
from anyorder.judges.prompts import JudgePrompt

_LONG = 80  # in bytes of UTF-8, which makes about the same length in any script
PART_OF_THE_TASK = re.compile(
    rf"(?:.*_)?(?:{PASSAGE_WORDS}|option|choice|hint|rubric|criteria|history)s?(?:_?\d+|_[a-z]|_text)?"
)
_ASIDE = re.compile(  # what is said of the answers, or of the row itself
    r"(?:.*_)?(?:explanation|rationale|reason|reasoning|justification|feedback|critique|comment|note|judge"
    r"|judge?ment|annotation|evaluation|preference|rating|score|thinking|thought|cot|answer|response|output"
    r"|completion|generation|prediction|reply|replies|solution|chosen|rejected|system|model|error|meta"
    r"|metadata|url|licen[cs]e|citation|canary|category|tag|user_agent)s?(?:_.*)?"
)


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
    if _ASIDE.fullmatch(name) or any(text in each for each in shown):
        return False
    if PART_OF_THE_TASK.fullmatch(name):
        return True
    for each in shown:  # a copy of the chat in a template adds little to it
        text = text.replace(each, "") if len(each) > 1 else text
    is_prose = " " in text or not text.isascii()
    return (
        is_prose and len(text[:_LONG].encode(errors="replace")) >= _LONG and not name.endswith(("_a", "_b"))
    )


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


def context_option(rows: Sequence[SourceRow], *, add: Sequence[str] = (), drop: Sequence[str] = ()) -> str:
    """It names all the passages, so it must repeat those that are shown already."""
    names = [name for row in rows for name in row.layout.question if squeezed(name) == "context"]
    names += [name for row in rows for name in row.layout.context]
    return field_option(context=",".join(name for name in dict.fromkeys([*names, *add]) if name not in drop))


def check_all_is_shown(rows: Sequence[SourceRow], prompt: JudgePrompt, *, context_named: bool) -> None:
    """A text that the judge would not see may be the passage without which the pair cannot be judged."""
    left_out = ((path, row) for row in rows for path in _left_out(row, prompt))
    # Where the user has named the passages, they have left the rest out on purpose.
    paths = sorted({path for path, row in left_out if not context_named or path in row.layout.context})
    if paths:
        show = f"show it with {context_option(rows, add=paths)}"
        raise DataError(
            f"The judge would not see the text in {' and '.join(map(brief, paths))}.",
            f"{show if 'question' in prompt.fields else 'put {question} in the prompt'}; "
            f"or leave it out with {context_option(rows, drop=paths)}",
        )
    for row in () if prompt.is_ours else rows:
        if row.passage(name := row.layout.reference) and name not in map(row.field_for, prompt.extra_fields):
            raise DataError(
                f"The judge would not see the reference answer in {brief(name)}.",
                f"put {{reference}} in the prompt; or leave it out with {field_option(reference='')}",
            )
