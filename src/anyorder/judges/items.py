"""An item: one question with several answers to rank, or with one to score."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from anyorder.core.canonical import content_hash
from anyorder.files.failed_calls import is_failed_call
from anyorder.judges.pairs import Messages, transcript
from anyorder.judges.rubrics import Rubric


@dataclass(frozen=True)
class Item:
    """Its `label` is the index of the best answer, or else the right level on each scale of its rubric."""

    id: str
    prompt: Messages
    answers: tuple[str, ...]
    extras: Mapping[str, str] = field(default_factory=dict)  # other fields that the judge's prompt shows
    group: str | None = None
    rubric: Rubric = field(default_factory=Rubric)
    label: tuple[float, ...] = ()

    @property
    def question(self) -> str:
        return transcript(self.prompt)

    @cached_property
    def distinct(self) -> tuple[str, ...]:
        """The list that the judge is shown. Equal answers are in it once, and so they tie."""
        return tuple(dict.fromkeys(self.answers))

    @cached_property
    def failed_calls(self) -> list[str]:
        return [text for text in self.answers if is_failed_call(text, self.question)]

    @cached_property
    def digest(self) -> bytes:
        content = [self.prompt, sorted(self.distinct), sorted(self.extras.items()), self.rubric.content]
        return content_hash(json.dumps(content))
