"""What every kind of model offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from anyorder.errors import ModelError


@dataclass(frozen=True)
class Prompt:
    """One user turn. `reply` is the start of the model's own turn, which it continues.

    In a conversation, `history` holds the earlier turns as (role, text).
    """

    user: str
    system: str = ""
    reply: str = ""
    history: tuple[tuple[str, str], ...] | None = None


@dataclass(frozen=True)
class Scores:
    """Natural-log probabilities over the whole vocabulary, one for each text asked about.

    The texts are alternatives: a reply counts under the longest one that it starts with.
    """

    logprobs: tuple[float, ...]
    tokens: int  # the length of the prompt
    lengths: tuple[int, ...] = ()  # of each text, in tokens


@dataclass(frozen=True)
class ModelInfo:
    """What produced a number, as saved with results."""

    name: str
    precision: str | None = None
    device: str | None = None
    revision: str | None = None
    engine: str | None = None


OnScores = Callable[[int, Scores], None]


class PromptError(ModelError):
    """One prompt of a batch cannot be run. `index` lets the caller name the row behind it."""

    index = 0

    def at(self, index: int) -> "PromptError":
        self.index = index
        return self


@runtime_checkable
class Model(Protocol):
    """A batched scorer of text. Verbs call `on_scores(index, scores)` as each prompt finishes."""

    @property
    def info(self) -> ModelInfo: ...

    @property
    def tokens_computed(self) -> int:
        """Tokens run through the network since it was loaded."""

    def label_logprobs(
        self, prompts: Sequence[Prompt], labels: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        """For each prompt, how likely each of its labels comes next, with or without a space before it."""

    def continuation_logprobs(
        self, prompts: Sequence[Prompt], texts: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        """For each prompt, how likely the reply is to go on with each of its texts."""

    def fresh(self) -> "Model":
        """This model with nothing remembered: its next answers are really computed."""
