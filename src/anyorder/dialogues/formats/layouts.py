"""Where a record keeps its conversation, so that a mutated one can be put back in the same fields."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from anyorder.chats import gemini
from anyorder.chats.conversation import Style
from anyorder.chats.messages import Message, as_read
from anyorder.dialogues.episodes import Episode
from anyorder.dialogues.formats import chats
from anyorder.files.fields import updated
from anyorder.files.records import Record


@dataclass(frozen=True)
class Holder:
    """A field that holds some of the conversation: of the history, and after that of the answer."""

    style: Style
    history: Literal["all", "none", "first prompt", "last prompt"]
    answer: bool = False
    own_answer: Sequence[Any] = ()  # as it was read, such as the rejected reply
    lines: tuple[int, int | None] | None = None  # its share of a prompt that several fields hold

    def value(self, history: Sequence[Message], answer: Sequence[Message]) -> Any:
        prompts = [message for message in history if message.kind == "user"]
        held = {"all": history, "none": (), "first prompt": prompts[:1], "last prompt": prompts[-1:]}
        written = self.style.write([*held[self.history], *(answer if self.answer else ())])
        if self.lines:
            return "\n".join(written.split("\n")[slice(*self.lines)])
        return written + self.own_answer if self.own_answer else written


@dataclass(frozen=True)
class Layout:
    """`format` is what is written by default. With no `holders`, it is all that is known."""

    format: str
    record: Record = field(default_factory=dict)  # as it was read
    holders: Mapping[str, Holder] = field(default_factory=dict)  # by dotted path
    system: str | None = None  # the field of the system prompt
    has_answer: bool = False  # the conversation ends with a completion, or a chosen reply
    verdict: tuple[str, ...] = ()  # the fields that judge the last reply, and no earlier one
    as_text: tuple[str, ...] = ()  # the fields that the file holds as JSON text

    def _split(self, episode: Episode) -> tuple[Message | None, list[Message], list[Message]] | None:
        """The system prompt, the history and the answer. None for a turn that the verdict is not about."""
        messages, reply = chats.in_order(episode), episode.turns[-1].reply
        marks = [k for k, message in enumerate(messages) if as_read(message).starts_answer]
        if self.verdict and not (marks if self.has_answer else not reply):
            return None
        start = marks[0] if marks else len(messages) - (len(reply) if self.has_answer else 0)
        if self.system and messages and messages[0].kind == "system":
            return messages[0], messages[1:start], messages[start:]
        return None, messages[:start], messages[start:]

    def values(self, episode: Episode) -> Record | None:
        """Of every field that holds some of the conversation."""
        if (split := self._split(episode)) is None:
            return None
        system, history, answer = split
        values = {path: holder.value(history, answer) for path, holder in self.holders.items()}
        if self.system and system:
            is_gemini = self.system.endswith(".parts")
            values[self.system] = gemini.write_parts(system.content) if is_gemini else system.content
        return values

    def write(self, episode: Episode) -> Record | None:
        """None for a turn that the record's verdict is not about."""
        if (values := self.values(episode)) is None:
            return None
        values = {**episode.fields, **values}
        if self.system and self.system not in self.record:  # a nested field is emptied, not removed
            values.setdefault(self.system, [] if self.system.endswith(".parts") else "")
        outermost = {*values, *(path.partition(".")[0] for path in values)}
        record = updated({key: value for key, value in self.record.items() if key in outermost}, values)
        as_text = {key: json.dumps(record[key], ensure_ascii=False) for key in self.as_text if key in record}
        return record | as_text


class RecordFields(dict[str, Any]):
    """An episode's fields, which remember the layout that it was read from."""

    layout: Layout


def layout_of(episode: Episode) -> Layout:
    return episode.fields.layout if isinstance(episode.fields, RecordFields) else Layout("messages")


def with_layout(episode: Episode, layout: Layout, fields: Mapping[str, Any] | None = None) -> Episode:
    remembering = RecordFields(episode.fields if fields is None else fields)
    remembering.layout = layout
    return Episode(episode.turns, episode.context, remembering)


def in_layout_of(source: Episode, made: Episode) -> Episode:
    """`made` came from `source`. Its fields that hold some of the conversation get what it now has."""
    if not isinstance(source.fields, RecordFields):
        return made
    layout, fields = source.fields.layout, dict(made.fields)
    if (layout.verdict or layout.holders.keys() & fields) and (values := layout.values(made)) is not None:
        fields |= {path: value for path, value in values.items() if path in fields}
    elif layout.verdict:
        fields = {k: v for k, v in fields.items() if k not in layout.holders and k not in layout.verdict}
    return with_layout(made, layout, fields)
