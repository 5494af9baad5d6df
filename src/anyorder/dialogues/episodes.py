"""A conversation, as its context and its turns. Nothing here is ever changed in place."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from anyorder.chats.messages import Message
from anyorder.errors import DataError, brief, each_checked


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
        if not said:
            return ()
        first, others = "\n".join(message.transcript for message in said), said[0].fields.get("other_labels")
        return (first, *others) if isinstance(others, list) else (first,)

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
        return Episode((turn,), self.context if context is None else context, fields)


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
    return Episode(tuple(Turn(*map(tuple, sides)) for sides in turns), tuple(context), fields)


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
