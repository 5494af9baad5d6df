"""That the judge's prompt shows all that it needs of a row."""

import re
from collections.abc import Sequence
from functools import lru_cache

from anyorder.errors import DataError, brief
from anyorder.files.fields import field_option, snake_case, squeezed
from anyorder.files.other_fields import PASSAGE_WORDS, Kind, kind_of, needed_paths, texts_in
from anyorder.judges.datasets.rows import SourceRow
from anyorder.judges.prompts import JudgePrompt

PART_OF_THE_TASK = re.compile(
    rf"(?:.*_)?(?:{PASSAGE_WORDS}|option|choice|hint|rubric|criteria|history)s?(?:_?\d+|_[a-z]|_text)?"
)
# What belongs to one system or to an earlier judgment, and a reference answer that is not in use.
_OF_A_RUN = re.compile(
    r"(?:.*_)?(?:system|error|comment|note|preference|annotation|evaluation|judge?ment|rating|score|critique"
    r"|feedback|reference|truth|gold|ideal|expected|target)s?(?:_.*)?|.*_[ab]|(?:g\d|labell?ing)_(?:user_)?prompt"
)


@lru_cache(maxsize=1024)
def _kind(path: str) -> Kind:
    kind, name = kind_of(path), snake_case(path)
    if kind != "aside" and PART_OF_THE_TASK.fullmatch(name):
        return "passage"
    return "aside" if kind == "reply" or _OF_A_RUN.fullmatch(name) else kind


def _left_out(row: SourceRow, prompt: JudgePrompt) -> list[str]:
    layout = row.layout
    asked = (*layout.question, *layout.context)
    fields = {*(layout.sides or ()), layout.answer, *(row.field_for(name) for name in prompt.extra_fields)}
    if "question" in prompt.fields:
        fields |= {*asked, layout.system_prompt}
    elif len(filled := [name for name in asked if row.passage(name)]) == 1:
        fields |= {*filled}  # a prompt may judge the answers alone
    roles = {
        layout.id,
        layout.model,
        layout.reference,
        layout.group,
        *layout.systems,
        *layout.winner,
        *fields,
    }
    others = [name for name in row.record if name not in roles]
    shown = (text for name in filter(None, fields) for _, text in texts_in(name, row.record.get(name)))
    return needed_paths(row.record, others, shown, lambda path: "passage" if path in asked else _kind(path))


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
