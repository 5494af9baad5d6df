"""A conversation, as its context and its turns. Nothing here is ever changed in place."""

import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from anyorder.errors import DataError, brief, each_checked

_KINDS = {"developer": "system", "function": "tool", "ipython": "tool"}
ROLES = ("system", "user", "assistant", "tool", *_KINDS)
CALLS = ("tool_calls", "function_call")
_MEDIA = re.compile("image|audio|video|file|document|inline", re.IGNORECASE)

MessageContent = str | Sequence[Any] | None


def is_text_part(part: Any) -> bool:
    return isinstance(part, Mapping) and isinstance(part.get("text"), str)


@dataclass(frozen=True, slots=True)
class Message:
    """`content` is text, a list of parts, or None. `fields` holds all else: tool calls, candidates, names."""

    role: str
    content: MessageContent
    fields: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.role not in ROLES:
            raise DataError(
                f"A message has the role {brief(self.role)}.", f"use one of {', '.join(ROLES[:4])}."
            )
        if not isinstance(self.content, str | list | tuple | None):
            raise DataError(
                f"A message's content is {brief(self.content)}.", "give text, or a list of parts."
            )

    @property
    def parts(self) -> Sequence[Any]:
        """Its content as a list, with any bare string as a part of the type "text"."""
        parts = [self.content] if isinstance(self.content, str) else self.content or ()
        return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]

    @property
    def kind(self) -> str:
        """One of system, user, assistant and tool. Some formats send a tool's result as the user."""
        parts = () if isinstance(self.content, str) else self.parts
        if any(isinstance(part, Mapping) and part.get("type") == "tool_result" for part in parts):
            return "tool"
        return _KINDS.get(self.role, self.role)

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part["text"] for part in self.parts if is_text_part(part))

    @property
    def calls(self) -> list[Any]:
        """Its tool calls, however the format spells them."""
        in_fields = [self.fields[key] for key in CALLS if self.fields.get(key)]
        parts = () if isinstance(self.content, str) else self.parts
        return in_fields + [
            p for p in parts if isinstance(p, Mapping) and p.get("type") in ("tool_use", "tool_result")
        ]

    @property
    def is_speech(self) -> bool:
        """False for a tool's call or result, whose words must not be touched."""
        return self.kind != "tool" and self.fields.get("from") != "function_call"

    @property
    def transcript(self) -> str:
        """Its text, and its tool calls as JSON."""
        calls = [json.dumps(call, ensure_ascii=False, default=str) for call in self.calls]
        return "\n".join([self.text, *calls] if self.text else calls)

    def map_text(self, change: Callable[[str], str]) -> "Message":
        """With each of its texts changed. Other parts, and a tool's call or result, stay."""
        if self.content is None or not self.is_speech:
            return self
        if isinstance(self.content, str):
            return Message(self.role, change(self.content), self.fields)

        def changed(part: Any) -> Any:
            if isinstance(part, str):
                return change(part)
            return {**part, "text": change(part["text"])} if is_text_part(part) else part

        return Message(self.role, list(map(changed, self.content)), self.fields)


def has_media(message: Message) -> bool:
    """Whether it holds a picture, a sound or a file."""
    parts = (part for part in message.parts if isinstance(part, Mapping) and not is_text_part(part))
    return any(_MEDIA.search(str(part.get("type") or list(part))) for part in parts)


@dataclass(frozen=True, slots=True)
class Turn:
    """What the model is given, and its answer with any tool calls and results. Either may be empty."""

    prompt: tuple[Message, ...]
    reply: tuple[Message, ...] = ()

    def __post_init__(self) -> None:
        for side in (self.prompt, self.reply):
            if type(side) is not tuple or not all(isinstance(message, Message) for message in side):
                raise DataError(
                    f"A turn holds {brief(side)}.", 'give tuples such as (Message("user", "hi"),).'
                )

    @property
    def text(self) -> str:
        return "\n".join(message.transcript for message in self.prompt)

    @property
    def labels(self) -> tuple[str, ...]:
        """The right replies, as ParlAI has them."""
        said = [message for message in self.reply if message.kind == "assistant"]
        others = said[0].fields.get("other_labels") if said else None
        return (
            ("\n".join(m.transcript for m in said), *(others if isinstance(others, list) else ()))
            if said
            else ()
        )

    def map_text(self, change: Callable[[str], str]) -> "Turn":
        """With the prompt's texts changed. The reply stays."""
        return Turn(tuple([message.map_text(change) for message in self.prompt]), self.reply)


@dataclass(frozen=True, slots=True)
class Episode:
    """`context` holds the system prompts and persona lines. `fields` holds the record's other fields."""

    turns: tuple[Turn, ...]
    context: tuple[Message, ...] = ()
    fields: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def messages(self) -> list[Message]:
        return [*self.context, *(message for turn in self.turns for message in (*turn.prompt, *turn.reply))]

    @property
    def id(self) -> str:
        """The file's own, or else one from the content."""
        if self.fields.get("id") not in (None, ""):
            return str(self.fields["id"])
        content = json.dumps([[message.kind, message.transcript] for message in self.messages])
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def map_text(self, change: Callable[[str], str]) -> "Episode":
        """With the texts of the context and the prompts changed, from the top down. Replies stay."""
        context = tuple([message.map_text(change) for message in self.context])
        return Episode(tuple([turn.map_text(change) for turn in self.turns]), context, self.fields)

    def of_turn(self, index: int, turn: Turn, context: tuple[Message, ...] | None = None) -> "Episode":
        """An episode of one turn, which stands for this one's turn `index`."""
        named = self.fields.get("id") not in (None, "") and len(self.turns) > 1
        fields = {**self.fields, "id": f"{self.id}#t{index}"} if named else self.fields
        return replace(
            self, turns=(turn,), context=self.context if context is None else context, fields=fields
        )


def from_messages(messages: Iterable[Message], fields: Mapping[str, Any]) -> Episode:
    """Leading system messages are the context. A turn ends where the user speaks again."""
    context: list[Message] = []
    turns: list[tuple[list[Message], list[Message]]] = []
    for message in messages:
        replies = message.kind in ("assistant", "tool")
        if message.kind == "system" and not turns:
            context.append(message)
            continue
        if message.kind == "tool" and len(turns) > 1 and not turns[-1][1]:  # the user spoke while it ran
            interruption = turns.pop()[0]
            turns[-1][1].extend(interruption)
        if not turns or (not replies and turns[-1][1]):
            turns.append(([], []))
        turns[-1][replies].append(message)
    if not turns:
        raise DataError("The conversation has no turn.", "give it a message from the user or the assistant.")
    return Episode(
        tuple(Turn(tuple(prompt), tuple(reply)) for prompt, reply in turns), tuple(context), fields
    )


def alternation_faults(episode: Episode) -> set[str]:
    """The ways in which its turns do not alternate, as many servers and chat templates demand."""
    messages = list(itertools.dropwhile(lambda message: message.kind == "system", episode.messages))
    faults = set()
    if messages and messages[0].kind != "user":
        faults.add("the user does not speak first")
    if any(message.kind == "system" for message in messages):
        faults.add("a system message comes after the start")
    for before, after in itertools.pairwise(messages):
        if before.kind == after.kind and after.kind in ("user", "assistant"):
            faults.add(f"the {after.kind} speaks twice in a row")
    return faults


def checked_episodes(episodes: Iterable[Episode]) -> Iterator[Episode]:
    return each_checked(episodes, Episode, "episode", "load_episodes")
