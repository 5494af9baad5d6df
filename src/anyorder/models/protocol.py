"""What a model says of itself, and the errors that it raises."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, Protocol, Self

from anyorder.errors import ModelError
from anyorder.models.request import Request

GENERATED = "generated labels"  # the precision of a model that gives no probabilities
# Why a result is no answer. `refused`: by the model. `rejected`: the server found fault with the request.
Failure = Literal["empty", "truncated", "refused", "filtered", "too_long", "rejected", "timeout", "error"]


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
    no_scoring: str = ""  # why `continuations` are refused
    prompts_per_pass: int = 1  # up to so many short prompts take about as long as one
    tokens_kept: float = math.inf  # of the latest prompts, which a later one may share


@dataclass(frozen=True)
class Capabilities:
    """What a model can do. A server's are learnt from its replies, so read them anew after `NoLogprobs`."""

    logprobs: bool = False  # it takes `labels`. Where it is False, read what the model writes.
    scores_text: bool = False  # it takes `continuations`
    chat: bool = True
    response_format: bool = False  # it can be sent one. `Model.enforces_schema` tells whether it obeys.
    routes: tuple[str, ...] = ()  # the vendors' routes that it may be sent to


class ComplaintError(ModelError):
    complaint = ""  # a server's, in its own words

    def saying(self, complaint: str) -> Self:
        self.complaint = complaint
        return self


class PromptError(ComplaintError):
    """One prompt of a batch cannot be run. `index` lets the caller name the row behind it."""

    index = 0

    def at(self, index: int) -> "PromptError":
        self.index = index
        return self


class NoLogprobs(ModelError):
    """The model gives no log-probabilities. Its `capabilities.logprobs` is False from now on."""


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


class RequestFailed(ComplaintError):
    """One request got no answer, while others may."""

    failure: Failure = "error"

    def of_kind(self, failure: Failure) -> "RequestFailed":
        self.failure = failure
        return self


class Refused(RequestFailed):
    """A server found fault with a request, and would do so again."""

    failure: Failure = "rejected"


def too_long(name: str, length: int | None, window: float) -> PromptError:
    size = "far too many" if length is None else f"{length:,}"
    return PromptError(
        f"its prompt has {size} tokens, and {name} reads at most {window:,.0f}.",
        "shorten that row, or use a model with a longer context window.",
    )


class TokenCounter(Protocol):
    """As much of a model as it takes to measure prompts."""

    @property
    def limits(self) -> Limits: ...

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        """The length of each prompt as the model would see it, chat template included."""
