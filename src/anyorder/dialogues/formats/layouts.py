"""Where a record keeps its conversation, so that a mutated one can be put back in the same fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from anyorder.dialogues.episodes import Episode, Message
from anyorder.dialogues.formats import chats, responses
from anyorder.dialogues.formats.chats import MessageFields
from anyorder.files import transcripts
from anyorder.files.fields import updated
from anyorder.files.records import Record


@dataclass(frozen=True)
class Style:
    """How one field spells its messages: as chat messages, Responses items, a transcript or one text."""

    kind: Literal["chat", "responses", "transcript", "text"]
    role_key: str = "role"
    text_key: str = "content"
    part_key: str = "text"
    speakers: Mapping[str, str] = field(default_factory=dict)  # its own name for each role

    def write(self, messages: Sequence[Message]) -> Any:
        if self.kind == "text":
            return "\n".join(message.text for message in messages)
        if self.kind == "transcript":
            return transcripts.join((message.kind, message.text) for message in messages)
        if self.kind == "responses":
            return responses.write(messages)
        items = []
        for message in messages:
            respelled = replace(message, content=chats.write_content(message.content, self.part_key))
            item = chats.write_message(respelled, self.role_key, self.text_key, lambda key: None)
            if "from" not in message.fields and message.role in self.speakers:
                item[self.role_key] = self.speakers[message.role]
            items.append(item)
        return items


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

    def _split(self, episode: Episode) -> tuple[Message | None, list[Message], list[Message]] | None:
        """The system prompt, the history and the answer. None for a turn that the verdict is not about."""
        messages, reply = chats.in_order(episode), episode.turns[-1].reply
        marks = [k for k, message in enumerate(messages) if getattr(message.fields, "starts_answer", False)]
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
        return values | ({self.system: system.content} if self.system and system else {})

    def write(self, episode: Episode) -> Record | None:
        """None for a turn that the record's verdict is not about."""
        if (values := self.values(episode)) is None:
            return None
        values = {**episode.fields, **values}
        if self.system and self.system not in self.record:  # a nested field is emptied, not removed
            values.setdefault(self.system, "")
        outermost = {*values, *(path.partition(".")[0] for path in values)}
        return updated({key: value for key, value in self.record.items() if key in outermost}, values)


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


def marked_as_answer(messages: Sequence[Message]) -> tuple[Message, ...]:
    """The mark stays with the message through any mutator."""
    first, *rest = messages
    fields = MessageFields(first.fields)
    fields.source, fields.starts_answer = getattr(first.fields, "source", ()), True
    return replace(first, fields=fields), *rest
