"""The one thing that a model is sent."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from anyorder.models.settings import Settings

ChatMessage = Mapping[str, Any]
Kind = Literal["chat", "at_once", "labels", "continuations", "length", "question"]


class Question(NamedTuple):
    """A choice, as System One's protocol writes it. The keys of its `criteria` are the options, in order."""

    state: str
    body: dict[str, Any]

    @property
    def options(self) -> list[str]:
        return list(self.body["criteria"])


@dataclass(frozen=True, eq=False)
class Request:
    """Messages, function tools, `tool_choice` and `response_format` are as in OpenAI's Chat Completions.

    It asks for a written reply, unless it has `labels` or `continuations`. With those, or with `at_once`,
    its messages are plain text and end with the user's. Equal requests are sent once and share a reply.
    """

    messages: Sequence[ChatMessage]
    tools: Sequence[Mapping[str, Any]] = ()
    sample: int = 0  # numbers separate calls of one request
    tool_choice: str | Mapping[str, Any] | None = None
    max_tokens: int | None = None  # in place of the model's own cap, which leaves room to think
    prefill: str = ""  # the start of the model's own turn, which it continues
    labels: Sequence[str] = ()  # asks how likely each comes next, with or without a space before it
    continuations: Sequence[str] = ()  # asks how likely the reply is to go on with each
    at_once: bool = False  # no thinking, and a reply that `max_tokens` cuts still counts
    expected: str | None = None  # with `at_once`: a reply to score in the same pass
    length_only: bool = False  # asks for nothing but the reply's `input_tokens`
    question: Question | None = None  # for a decision model, in place of messages
    is_dialogue: bool = False  # with no chat template, even its first turn is shown with the speaker's name
    shares_history: bool = False  # many requests begin with its earlier turns, so a server should cache them
    response_format: Mapping[str, Any] | None = None  # of a written reply
    format_in_key: bool = True  # if not, a cached reply without the format serves as well
    settings: Settings | None = None  # a logged request's, in place of our defaults but not the user's
    native: Mapping[str, Any] | None = None  # of a logged request: its "api", and what only that route takes

    @classmethod
    def of(
        cls, user: str, system: str = "", *, history: Sequence[tuple[str, str]] | None = None, **more: Any
    ) -> Self:
        """One user turn. In a dialogue, `history` holds the earlier turns as (role, text)."""
        turns = [*([("system", system)] if system else []), *(history or ()), ("user", user)]
        messages = [{"role": role, "content": text} for role, text in turns]
        return cls(messages, is_dialogue=history is not None, **more)

    @property
    def kind(self) -> Kind:
        if self.question:
            return "question"
        if self.length_only:
            return "length"
        if self.labels:
            return "labels"
        if self.continuations:
            return "continuations"
        return "at_once" if self.at_once else "chat"

    @property
    def system(self) -> str:
        return str(self.messages[0]["content"]) if self.messages[0]["role"] == "system" else ""

    @property
    def history(self) -> tuple[tuple[str, str], ...] | None:
        earlier = self.messages[bool(self.system) : -1]
        turns = tuple((message["role"], message["content"]) for message in earlier)
        return turns if turns or self.is_dialogue else None

    @property
    def user(self) -> str:
        return str(self.messages[-1]["content"])

    @property
    def text(self) -> str:
        """All that its plain messages say."""
        return " ".join([self.system, *(said for _, said in self.history or ()), self.user, self.prefill])

    def as_chat(self) -> Self:
        """Few servers take a prefill, so it ends the user's turn, also in the turns of solved examples."""
        if not self.prefill:
            return self
        messages = [*map(dict, self.messages), {"role": "assistant", "content": self.prefill}]
        for asked, reply in itertools.pairwise(messages):
            if reply["role"] == "assistant" and reply["content"].startswith(self.prefill):
                asked["content"] += f"\n{self.prefill}"
                reply["content"] = reply["content"].removeprefix(self.prefill).lstrip()
        return replace(self, messages=messages[:-1], prefill="")

    @property
    def key(self) -> str:
        """Of a chat. It is part of the cache's keys, so it must never change. Every order in it counts."""
        parts: list[Any] = [self.messages, self.tools, self.sample, self.tool_choice, self.max_tokens]
        if (self.response_format and self.format_in_key) or self.settings:
            parts += [self.response_format, self.settings and self.settings.key]
        return json.dumps([*parts, self.native] if self.native else parts)

    @property
    def prefix_key(self) -> str:
        """Its text in the order in which a model reads it, which is tools first."""
        return json.dumps([self.tools, self.response_format, self.messages, self.prefill])

    @cached_property
    def _content(self) -> str:
        return json.dumps([getattr(self, field.name) for field in fields(self)])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Request) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)


Requests = Mapping[int, Request]  # by the numbers that their replies and errors go by


def prefix_order(requests: Requests) -> list[int]:
    """Their numbers, with those that share a prefix next to each other."""
    return sorted(requests, key=lambda index: requests[index].prefix_key)
