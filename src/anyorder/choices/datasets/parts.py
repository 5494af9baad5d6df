"""Opening files of questions: which row is a header, and the two layouts that have none."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from anyorder.choices.datasets import aiken, field_map, inline, nested, stacked
from anyorder.errors import DataError, warn
from anyorder.files import tables
from anyorder.files.fields import Fields, missing_field, snake_case
from anyorder.files.headers import MOST_TITLE_ROWS, text_candidates
from anyorder.files.records import Form, Header, Part
from anyorder.files.schema import Schema
from anyorder.files.sniffing import Head
from anyorder.files.text import Text

_IDENTIFIER = re.compile(r"[\w.#-]*|\w+ \d+[.:)]?", re.ASCII)
_MMLU_OPTIONS = 4


@dataclass(frozen=True, eq=False)
class QuestionPart(Part):
    stacking: stacked.Stacking | None = None
    nested_in: str | None = None  # the field under which each record lists its questions


def _is_mmlu(cells: Sequence[str]) -> bool:
    """A question, its options and a letter. An id or a subject in front must not pass for the question."""
    letter = cells[-1].upper()
    return (
        4 <= len(cells) <= 28
        and len(letter) == 1
        and letter in ascii_uppercase[: len(cells) - 2]
        and not _IDENTIFIER.fullmatch(cells[0])
        and (cells[0].endswith("?") or not cells[1].endswith("?") or cells[2].endswith("?"))
    )


class QuestionSchema(Schema):
    roles = field_map.NAMES
    joined = ("options", "state")
    short_rows = True

    def _missing(self, names: Sequence[str]) -> DataError | None:
        """The error for the first field that the user named and these names lack."""
        for role in field_map.SHOWN:
            for name in field_map.names_in(role, self.fields.get(role, ""), names):
                if snake_case(name) not in map(snake_case, tables.field_names(names)):
                    return missing_field(role, name, names)
        return None

    def _kind(self, names: Sequence[str]) -> str | None:
        """Whether these could name the columns of "questions", or of "texts" that share a menu."""
        if self._missing(names):
            return None
        distinct = list(dict.fromkeys(filter(None, names)))
        try:
            mapped = field_map.find(distinct, self.fields)
            if stacked.find(distinct, self.fields):
                return "questions"
        except DataError:  # the names are known, and the parser will say what is wrong with them
            return "texts"
        if not mapped.is_menu:
            return "questions" if mapped.by_role.keys() & {"question", "state"} else None
        return "texts" if "state" in mapped.by_role and not names[0].endswith("?") else None

    def _inline_kind(self, names: list[str], below: Iterable[list[str]]) -> str | None:
        """`question,answer` is a header only above a question that lists its options."""
        if self._missing(names) or not any(inline.options_in(cell) for row in below for cell in row):
            return None
        distinct = list(dict.fromkeys(filter(None, names)))
        try:
            return "questions" if field_map.find(distinct, self.fields, inline=True).stems else None
        except DataError:
            return "texts"

    def _unused(self, names: list[str]) -> list[int]:
        named = list(filter(None, names))
        try:
            others = [] if stacked.find(named, self.fields) else field_map.find(named, self.fields).others
        except DataError:
            return []
        return [column for column, name in enumerate(names) if name in others]

    def header(self, names: list[str], below: Iterable[list[str]]) -> Header | None:
        kind = self._kind(names) or self._inline_kind(names, below)
        if kind != "questions" and not self.fields and _is_mmlu(names):
            return Header(("question", *ascii_uppercase[: len(names) - 2], "answer"), headless=True)
        # One word such as "Passage" is enough for "texts", so it may be the title of a table of questions.
        is_title = kind == "texts" and any(self._kind(tables.titles(row)) == "questions" for row in below)
        return Header(tuple(names), unused=self._unused(names)) if kind and not is_title else None

    def unknown(self, names: list[str]) -> DataError:
        return self._missing(names) or field_map.unknown_fields(names)

    def text_part(self, text: Text, head: Head) -> Part | None:
        """A quiz is told first: its question may hold commas, and words such as "text"."""
        rows = itertools.islice(text_candidates(text.name, head), MOST_TITLE_ROWS)
        for row, below in itertools.pairwise(rows):
            if aiken.starts_quiz(head.since(below.index, 60)):
                return Part(text.name, Form("aiken"), lambda: aiken.read(text, text.name), text)
            splits = filter(None, map(tables.titles, row.splits.values()))
            if any(self.header(names, below.splits.values()) for names in splits):
                break
        return None

    def regrouped(self, part: Part) -> Part:
        if part.form.headless and (count := len(part.form.header) - 2) != _MMLU_OPTIONS:
            warn(f"{part.name} has no header. Each row is read as a question, {count} options and a letter.")
        return _with_a_record_for_each_question(part, self.fields)


def _with_a_record_for_each_question(part: Part, fields: Fields) -> QuestionPart:
    is_flat = part.form.kind in ("csv", "xlsx", "aiken")
    first = {} if is_flat else next(iter(part.records()), ("", {}))[1]
    first = first if isinstance(first, dict) else {}
    if key := nested.questions_key(first, fields):
        return QuestionPart(
            part.name,
            part.form,
            lambda: nested.each_question(part.records(), key),
            part.text,
            part.piped,
            nested_in=key,
        )
    names = [] if part.form.tabular else list(first)
    try:
        stacking = stacked.find(names or list(filter(None, part.form.header)), fields)
    except DataError:  # the parser will say what is wrong with the names
        stacking = None
    records = (lambda: stacking.gather(part.records())) if stacking else part.records
    return QuestionPart(part.name, part.form, records, part.text, part.piped, stacking)
