"""A pair: one question, and two answers to it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from anyorder.core.canonical import content_hash
from anyorder.files.failed_calls import is_failed_call

Side = Literal["a", "b"]
Winner = Literal["a", "b", "tie"]
Messages = tuple[tuple[str, str], ...]  # each is (role, text)


def transcript(messages: Messages) -> str:
    """One message is its own text. Several are each headed by their role."""
    if len(messages) == 1:
        return messages[0][1]
    return "\n\n".join(f"{role.title()}: {text}" for role, text in messages)


@dataclass(frozen=True)
class Pair:
    """`prompt` is what the two sides share. In a conversation, `a` and `b` may hold several turns."""

    id: str
    prompt: Messages
    a: Messages
    b: Messages
    model_a: str | None = None
    model_b: str | None = None
    label: Winner | None = None
    extras: Mapping[str, str] = field(default_factory=dict)  # other fields that the judge's prompt shows
    group: str | None = None  # related pairs share one, and are resampled together

    @property
    def question(self) -> str:
        return transcript(self.prompt)

    @property
    def answer_a(self) -> str:
        return transcript(self.a)

    @property
    def answer_b(self) -> str:
        return transcript(self.b)

    @property
    def a_sorts_first(self) -> bool:
        return (self.a, self.model_a or "") <= (self.b, self.model_b or "")

    @cached_property
    def failed_calls(self) -> dict[Side, str]:
        """By side, what stands in place of an answer. Such a pair is not judged."""
        sides: dict[Side, Messages] = {"a": self.a, "b": self.b}
        return {
            side: text
            for side, messages in sides.items()
            for role, text in messages
            if role == "assistant" and is_failed_call(text, self.question)
        }

    @cached_property
    def digest(self) -> bytes:
        """A hash of the content. It is the same wherever the pair is in its file, and either way round."""
        return content_hash(json.dumps([self.prompt, sorted([self.a, self.b]), sorted(self.extras.items())]))


def systems_in(pairs: Iterable[Pair]) -> list[str]:
    return sorted({name for pair in pairs for name in (pair.model_a, pair.model_b) if name})
