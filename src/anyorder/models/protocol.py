"""What every kind of model offers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal, Protocol, runtime_checkable

from anyorder.errors import ModelError

GENERATED = "generated labels"  # the precision of a model that gives no probabilities
# Why a result is no answer. `refused`: by the model. `rejected`: the server found fault with the request.
Failure = Literal["empty", "truncated", "refused", "filtered", "too_long", "rejected", "timeout", "error"]


@dataclass(frozen=True)
class Prompt:
    """One user turn. `prefill` is the start of the model's own turn, which it continues.

    In a conversation, `history` holds the earlier turns as (role, text). Equal prompts are run once:
    `sample` numbers separate calls of one prompt.
    """

    user: str
    system: str = ""
    prefill: str = ""
    history: tuple[tuple[str, str], ...] | None = None
    sample: int = 0


@dataclass(frozen=True)
class Scores:
    """Natural-log probabilities over the whole vocabulary, one for each text asked about.

    The texts are alternatives: a reply counts under the longest one that it starts with.
    """

    logprobs: tuple[float, ...]
    tokens: int  # the length of the prompt
    lengths: tuple[int, ...] = ()  # of each text, in tokens
    missing: tuple[int, ...] = ()  # the texts that a server left out; their values are upper bounds
    failure: Failure | None = None  # where it is set, every text is missing
    detail: str = ""


@dataclass(frozen=True)
class SamplingParams:
    """What to generate after a prompt. `expected` is a reply to score in the same pass."""

    max_tokens: int
    expected: str | None = None


@dataclass(frozen=True)
class Generated:
    """A reply, greedy where the model allows that. `truncated` means that the token cap ended it."""

    text: str
    truncated: bool
    tokens: int  # the length of the prompt
    logprob: float | None = None  # of the expected reply, where the back end can give it
    failure: Failure | None = None  # where it is set, `text` is no answer
    detail: str = ""
    output_tokens: int = field(default=0, compare=False)  # for `usage`; it is not kept in the cache


@dataclass(frozen=True)
class ModelInfo:
    """What produced a number, as saved with results."""

    name: str
    precision: str | None = None
    device: str | None = None
    revision: str | None = None
    engine: str | None = None
    endpoint: str | None = None

    def saved(self) -> dict[str, str | None]:
        fields = asdict(self)
        return {"model": fields.pop("name"), **fields}


@dataclass(frozen=True)
class Limits:
    """What a model cannot do, known before it is asked."""

    window: float = math.inf  # tokens; infinite where the back end does not tell
    reply_in_window: bool = True  # an encoder's window holds the prompt alone
    has_tokenizer: bool = True  # without one, each count of tokens is a paid request
    no_scoring: str = ""  # why `continuation_logprobs` is refused
    prompts_per_pass: int = 1  # up to so many short prompts take about as long as one


@dataclass(frozen=True)
class Capabilities:
    """What a model can do. A server's are learnt from its replies, so read them anew after `NoLogprobs`."""

    logprobs: bool = False  # `label_logprobs` works. Where it is False, read what the model writes.
    scores_text: bool = False  # `continuation_logprobs` works
    chat: bool = True
    tools: bool = True


OnScores = Callable[[int, Scores], None]
OnGenerated = Callable[[int, Generated], None]


class PromptError(ModelError):
    """One prompt of a batch cannot be run. `index` lets the caller name the row behind it."""

    index = 0
    complaint = ""  # a server's, in its own words

    def at(self, index: int) -> "PromptError":
        self.index = index
        return self


class Unavailable(ModelError):
    """A server is not answering, whatever it is asked."""


class ModelChanged(ModelError):
    """Another model has begun to answer under the same name."""

    @classmethod
    def of(cls, name: str, how: str) -> "ModelChanged":
        return cls(
            f"{name} changed while it was in use ({how}), and one result must not mix two models.",
            "run it again, and the new model will answer it all. If several share the name, name one.",
        )


class RequestFailed(ModelError):
    """One request got no answer, while others may."""

    failure: Failure = "error"

    def of_kind(self, failure: Failure) -> "RequestFailed":
        self.failure = failure
        return self


class Refused(RequestFailed):
    """A server found fault with a request, and would do so again."""

    failure: Failure = "rejected"
    complaint = ""  # in the server's own words


def too_long(name: str, length: int | None, window: float) -> PromptError:
    size = "far too many" if length is None else f"{length:,}"
    return PromptError(
        f"its prompt has {size} tokens, and {name} reads at most {window:,.0f}.",
        "shorten that row, or use a model with a longer context window.",
    )


def prefix_key(prompt: Prompt) -> str:
    """The prompt's text in the order in which a model reads it."""
    return "\0".join(
        [prompt.system, *(text for _, text in prompt.history or ()), prompt.user, prompt.prefill]
    )


def prefix_order(prompts: Sequence[Prompt]) -> list[int]:
    """Their indices, with those that share a prefix next to each other."""
    return sorted(range(len(prompts)), key=lambda index: prefix_key(prompts[index]))


class TokenCounter(Protocol):
    """As much of a model as it takes to measure prompts."""

    @property
    def limits(self) -> Limits: ...

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """The length of each prompt as the model would see it, chat template included."""


@runtime_checkable
class Model(TokenCounter, Protocol):
    """Scores and generates text in batches. Verbs call back with (index, result) as each prompt finishes."""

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

    def generate(
        self,
        prompts: Sequence[Prompt],
        params: Sequence[SamplingParams],
        on_generated: OnGenerated | None = None,
    ) -> list[Generated]:
        """For each prompt, the most probable token again and again, until the reply ends."""

    def fresh(self) -> "Model":
        """This model with nothing remembered: its next answers are really computed."""


def check_scoring(model: Model, purpose: str, fix: str = "use a local model, vllm: or llamacpp:.") -> None:
    if reason := model.limits.no_scoring:
        raise ModelError(f"{model.info.name} cannot {purpose}: {reason}.", fix)
