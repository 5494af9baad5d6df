"""The one thing that a model sends back."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from anyorder.errors import ModelError, option
from anyorder.models.protocol import Failure, PromptError, RequestFailed
from anyorder.models.thinking import split_thinking

FinishReason = Literal["stop", "tool_calls", "length", "content_filter", "refusal", "error"]

_FAILURES: dict[FinishReason, Failure] = {
    "length": "truncated",
    "content_filter": "filtered",
    "refusal": "refused",
    "error": "error",
}


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is JSON text as the model wrote it. Unless it is an object, the reply is a failure."""

    name: str
    arguments: str = "{}"
    id: str = ""


@dataclass(frozen=True)
class Reply:
    """Where `failure` is set the reply is no answer, whatever else it holds.

    `logprobs` has one natural-log probability, over the whole vocabulary, for each text asked about.
    The texts are alternatives: a reply counts under the longest one that it starts with.
    """

    text: str = ""  # without its thinking, but as it was written where the request was `at_once`
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: FinishReason = "stop"
    failure: Failure | None = None
    detail: str = ""  # what the server or the function said about the failure
    input_tokens: int = 0  # 0 where the model does not tell
    output_tokens: int = 0  # thinking included
    thinking_tokens: int = 0
    logprobs: tuple[float, ...] = ()
    lengths: tuple[int, ...] = ()  # of each text, in tokens
    missing: tuple[int, ...] = ()  # the texts that a server left out; their values are upper bounds
    probabilities: tuple[float, ...] = ()  # of a `question`'s criteria, rounded as the server gave them

    @property
    def truncated(self) -> bool:
        """Whether the token cap ended it."""
        return self.finish_reason == "length"

    @property
    def has_thought(self) -> bool:
        return bool(self.thinking or self.thinking_tokens)

    def error(self) -> ModelError:
        """The failure's cause, as a clause to follow a row's name, and its fix."""
        return explain(self.failure or "error", self.detail)


OnReply = Callable[[int, Reply], None]


def explain(failure: Failure, detail: str = "") -> ModelError:
    cause, fix = {
        "empty": ("the reply was empty", "run it again, or try another prompt or model."),
        "truncated": ("the reply was cut off at the token limit", f"raise {option('max_tokens')}."),
        "refused": ("the model refused to answer", "reword the text, or use another model."),
        "filtered": ("the provider's content filter blocked it", "reword the text, or use another provider."),
        "too_long": ("the prompt is too long for the model", "shorten it, or raise the context length."),
        "rejected": (
            "the server rejected the request",
            f"change what it objects to: see {option('max_tokens')} and {option('extra_body')}.",
        ),
        "timeout": ("the request timed out", f"raise {option('timeout')}, or lower {option('concurrency')}."),
        "error": ("the request failed", "fix the cause in brackets, or run it again if that has passed."),
    }[failure]
    return ModelError(f"{cause} ({detail.rstrip('.')})." if detail else f"{cause}.", fix)


def failed_reply(error: RequestFailed | PromptError) -> Reply:
    if isinstance(error, PromptError):
        return Reply(finish_reason="error", failure="too_long", detail=error.complaint or error.cause)
    return Reply(finish_reason="error", failure=error.failure, detail=error.cause)


def written_at_once(text: str, *, truncated: bool, **more: Any) -> Reply:
    return Reply(text, finish_reason="length" if truncated else "stop", **more)


def cut_counts(reply: Reply) -> Reply:
    """`at_once` has a tight cap on purpose, so a cut answer still counts, unless thinking took its room."""
    if reply.failure == "truncated" and reply.text.strip() and not reply.has_thought:
        return replace(reply, failure=None, detail="")
    return reply


def is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def make_reply(
    content: str,
    *,
    thinking: str = "",
    tool_calls: Sequence[ToolCall] = (),
    finish_reason: FinishReason = "stop",
    detail: str = "",
    **tokens: Any,
) -> Reply:
    """Takes any thinking out of `content`, and decides whether the reply is a failure."""
    inline_thinking, text = split_thinking(content)
    failure = _FAILURES.get(finish_reason)
    if not failure and not text.strip() and not tool_calls:
        failure = "empty"
    if finish_reason == "stop" and tool_calls:
        finish_reason = "tool_calls"
    if not failure and (broken := [call.name for call in tool_calls if not is_json_object(call.arguments)]):
        failure, detail = "error", f"the model called {broken[0]} with arguments that are not a JSON object"
    if failure == "truncated" and not detail and not text.strip():
        detail = "it ended before the answer began"
    thinking = "\n".join(filter(None, (thinking, inline_thinking)))
    return Reply(
        text, thinking, tuple(tool_calls), finish_reason, failure, detail if failure else "", **tokens
    )
