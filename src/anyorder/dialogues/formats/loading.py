"""Episodes from files, folders, pipes and Python objects."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from anyorder.dialogues.episodes import Episode
from anyorder.dialogues.formats import parlai, records
from anyorder.dialogues.formats.layouts import Layout, with_layout
from anyorder.dialogues.formats.parlai import LocatedEpisode
from anyorder.errors import DataError, option, warn
from anyorder.files import objects, parquet
from anyorder.files.fields import Fields, check_fields
from anyorder.files.inputs import Input, files_in, is_folder
from anyorder.files.records import Form, Located, skip_or_raise
from anyorder.files.sniffing import Head, json_records
from anyorder.files.text import NotText, Text, check_encoding


@dataclass(frozen=True)
class _Part:
    # parlai, fbdialog, conversations, messages, sharegpt or input; empty if it holds no conversation
    format: str
    form: Form
    read: Callable[[], Iterable[LocatedEpisode]]


class _Unknown(DataError):
    """In a folder, such a file is skipped."""


def _of_records(form: Form, located: Callable[[], Iterable[Located]], fields: Fields) -> _Part:
    def read() -> Iterator[LocatedEpisode]:
        for where, record in located():
            try:
                yield where, record if isinstance(record, DataError) else records.read(record, fields)
            except DataError as error:
                yield where, error

    formats = (records.format_of(record, fields) for _, record in located() if isinstance(record, dict))
    return _Part(next(filter(None, formats), ""), form, read)


def _of_text(format: str, text: Text, fields: Fields) -> _Part:
    if fields:
        raise _Unknown(
            f"{text.name} is ParlAI text, which has no fields to name.",
            f"drop {option('fields', flag='--field')}.",
        )

    def read() -> Iterator[LocatedEpisode]:
        reader = parlai.read_text if format == "parlai" else parlai.read_numbered
        for where, episode in reader(text, text.name):
            yield where, episode if isinstance(episode, DataError) else with_layout(episode, Layout("parlai"))

    return _Part(format, Form("text"), read)


def _of_file(source: Input, encoding: str | None, fields: Fields) -> _Part:
    if source.start() == parquet.MAGIC:
        return _of_records(Form("parquet"), partial(parquet.read, source), fields)
    text = Text(source, encoding)
    head = Head(text)
    if as_json := json_records(text, head):
        return _of_records(*as_json, fields)
    at, line = next(head.filled(), (0, ""))
    if parlai.TEXT_LINE.match(line):
        return _of_text("parlai", text, fields)
    if parlai.NUMBERED_LINE.fullmatch(line.rstrip()):
        return _of_text("fbdialog", text, fields)
    raise _Unknown(
        f"{text.name}, line {at + 1}: not a conversation that anyorder reads."
        if line
        else f"{text.name} is empty.",
        "give conversations as JSON, JSON Lines or Parquet, or as ParlAI text or numbered FbDialog.",
    )


class EpisodeSource:
    """Episodes, streamed. `format` and `form` are those of the first file."""

    def __init__(
        self,
        source: Any,
        *,
        encoding: str | None = None,
        skip_bad: bool = False,
        fields: Fields | None = None,
    ) -> None:
        fields = {} if fields is None else fields
        check_fields(fields, records.ROLES)
        if encoding is not None:
            check_encoding(encoding)
        self._skip_bad, self._name = skip_bad, "The data"
        self._parts: list[_Part] = []
        if not isinstance(source, str | os.PathLike):
            rows = objects.part(objects.listed(source), as_json=True).records
            self._parts.append(_of_records(Form("python"), rows, fields))
        elif is_folder(source):
            self._name = os.fspath(source)
            for path in files_in(source):
                try:
                    part = _of_file(Input(path), encoding, fields)
                except (_Unknown, NotText):
                    part = None
                except DataError as error:
                    if not skip_bad:
                        raise error._skippable() from None
                    warn(f"Passed over: {error.cause}")
                    continue
                if part and part.format:
                    self._parts.append(part)
                else:
                    warn(f"Passed over: {path} holds no conversation.")
        else:
            file = Input(source)
            self._name, self._parts = file.name, [_of_file(file, encoding, fields)]
        if not self._parts:
            raise self._empty()
        self.format, self.form = self._parts[0].format or "messages", self._parts[0].form
        if self.form.kind == "text" and any(part.form.kind != "text" for part in self._parts):
            self.format, self.form = "messages", Form("jsonl")  # ParlAI text could not hold the others

    def _empty(self) -> DataError:
        return DataError(
            f"{self._name} holds no conversation that can be read.", "give at least one conversation."
        )

    def __iter__(self) -> Iterator[Episode]:
        any_good = False
        for where, episode in (each for part in self._parts for each in part.read()):
            if isinstance(episode, DataError):
                skip_or_raise(where, episode, skip_bad=self._skip_bad)
            else:
                any_good = True
                yield episode
        if not any_good:
            raise self._empty()


def load_episodes(
    source: Any,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
    fields: Mapping[str, str] | None = None,
) -> list[Episode]:
    """Read conversations from a file, a folder, `-`, or the records themselves.

    The layout is told by the content: OpenAI's messages or Responses items, Anthropic's messages, ShareGPT,
    TRL's prompt-completion and preference rows, HH-RLHF's transcripts, and ParlAI's three formats. A
    preference row is read as its shared history followed by the chosen reply.

    `fields` gives unusual names: `{"messages": "log.turns", "text": "body"}`. Its roles are "messages",
    "system", "prompt", "completion", "chosen" and "rejected" in a record, and "role" and "text" in a message.

    A bad episode is an error that names its line, or with `skip_bad` a warning. Text under an unknown key
    makes an episode bad, since no mutator would change it.
    """
    return list(EpisodeSource(source, encoding=encoding, skip_bad=skip_bad, fields=fields))
