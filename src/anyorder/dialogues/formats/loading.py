"""Episodes from files, folders, pipes and Python objects."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from anyorder.dialogues.episodes import Episode
from anyorder.dialogues.formats import parlai, records
from anyorder.dialogues.formats.layouts import Layout, with_layout
from anyorder.errors import DataError, option
from anyorder.files.fields import Fields, by_snake_case, paths_in
from anyorder.files.records import Form, Located, NoRecords, Part, ShortRecord
from anyorder.files.schema import Schema
from anyorder.files.sources import Row, Source, open_source
from anyorder.files.text import Head, Text

PARLAI_KINDS = ("parlai", "fbdialog")
_TABLES = ("csv", "xlsx")


def _with_usual_names(table: Part) -> Iterator[Located]:
    """People write a header's names in any case."""
    header = by_snake_case(table.form.header)
    names = {header[usual]: usual for usual in records.USUAL_FIELDS if usual in header}
    for where, row in table.records():
        if not isinstance(row, DataError | ShortRecord):
            row = {names.get(name, name): cell for name, cell in row.items()}
        yield where, row


class _EpisodeSchema(Schema):
    roles = {role: (role,) for role in (*records.OF_A_RECORD, *records.OF_A_MESSAGE)} | {
        "messages": records.HOLD_MESSAGES
    }
    main = ("messages", "prompt", "chosen")
    inner = records.OF_A_MESSAGE

    def text_part(self, text: Text, head: Head) -> Part | None:
        line = next(head.filled(), (0, ""))[1]
        if parlai.TEXT_LINE.match(line):
            kind, read = "parlai", parlai.read_text
        elif parlai.NUMBERED_LINE.fullmatch(line.rstrip()):
            kind, read = "fbdialog", parlai.read_numbered
        else:
            return None
        if self.fields:
            fix = f"drop {option('fields', flag='--field')}."
            raise NoRecords(f"{text.name} is ParlAI text, which has no fields to name.", fix)

        def located() -> Iterator[Located]:
            for at, found in read(text):
                yield f"{text.name}, line {at}", found if isinstance(found, DataError) else {"episode": found}

        return Part(text.name, Form(kind), located, text)

    def unknown(self, names: list[str]) -> DataError:
        return records.no_conversation(names)

    def regrouped(self, part: Part) -> Part:
        """A file in which no record holds a conversation is passed over, where it lies in a folder."""
        if part.form.kind in _TABLES and not self.fields:
            part = replace(part, records=partial(_with_usual_names, part))
        objects = (record for _, record in part.records() if isinstance(record, dict))
        if part.form.kind in PARLAI_KINDS or (first := next(objects, None)) is None:
            return part
        if any(records.holds_one(each, self.fields) for each in itertools.chain([first], objects)):
            return part
        error = self.unknown(list(paths_in(first)))._within(part.name)
        raise NoRecords(error.cause, error.fix)


def open_episodes(
    data: Any, encoding: str | None, skip_bad: bool, fields: Fields | None
) -> tuple[Source, Iterator[Episode]]:
    def read(row: Row) -> Episode:
        kind = row.part.form.kind
        if kind in PARLAI_KINDS:
            return with_layout(row.original["episode"], Layout("parlai"))
        return records.read(row.original, source.schema.fields, from_table=kind in _TABLES)

    source = open_source(data, _EpisodeSchema(fields), encoding=encoding, skip_bad=skip_bad)
    return source, source.parsed(read)


def load_episodes(
    source: Any,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
    fields: Mapping[str, str] | None = None,
) -> list[Episode]:
    """Read conversations from a file, a folder, `-`, records or a DataFrame.

    The layout is told by the content: OpenAI's messages or Responses items, Anthropic's messages, Gemini's
    contents, ShareGPT, TRL's prompt-completion and preference rows, HH-RLHF's transcripts, ParlAI's three
    formats, and logged requests. A preference row is read as its shared history followed by the chosen reply.

    `fields` gives unusual names: `{"messages": "log.turns", "text": "body"}`. Its roles are "messages",
    "system", "prompt", "completion", "chosen" and "rejected" in a record, and "role" and "text" in a message.

    A bad episode is an error that names its line, or with `skip_bad` a warning. Text under an unknown key
    makes an episode bad, since no mutator would change it.
    """
    return list(open_episodes(source, encoding, skip_bad, fields)[1])
