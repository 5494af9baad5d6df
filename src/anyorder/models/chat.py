"""The protocol of a model that chats: messages and tools in; text, tool calls and a finish reason out."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol, runtime_checkable

from anyorder.errors import ModelError, option
from anyorder.models.protocol import Capabilities as Capabilities
from anyorder.models.protocol import Failure as Failure
from anyorder.models.protocol import Generated, ModelInfo, Prompt, PromptError, RequestFailed
from anyorder.models.thinking import split_thinking
from anyorder.models.usage import Usage

ChatMessage = Mapping[str, Any]
FinishReason = Literal["stop", "tool_calls", "length", "content_filter", "refusal", "error"]

_FAILURES: dict[FinishReason, Failure] = {
    "length": "truncated",
    "content_filter": "filtered",
    "refusal": "refused",
    "error": "error",
}


class NoLogprobs(ModelError):
    """The model gives no log-probabilities. Its `capabilities.logprobs` is False from now on."""


@dataclass(frozen=True, eq=False)
class ChatRequest:
    """Messages, function tools and `tool_choice`, all in the form of OpenAI's Chat Completions.

    Equal requests are sent once and share a reply. `sample` numbers separate calls of one request.
    `max_tokens` replaces the model's own cap, which leaves room to think.
    """

    messages: Sequence[ChatMessage]
    tools: Sequence[Mapping[str, Any]] = ()
    sample: int = 0
    tool_choice: str | Mapping[str, Any] | None = None
    max_tokens: int | None = None

    @classmethod
    def from_prompt(cls, prompt: Prompt, *, sample: int = 0) -> "ChatRequest":
        """Few servers take a prefill, so it ends the user's turn. `sample` replaces the prompt's own."""
        return cls(messages_of(prompt, cue=prompt.prefill), sample=sample or prompt.sample)

    @cached_property
    def key(self) -> str:
        """Part of the cache's keys, so it must never change. The order of every list and object counts."""
        return json.dumps([self.messages, self.tools, self.sample, self.tool_choice, self.max_tokens])

    @property
    def prefix_key(self) -> str:
        """Its text in the order in which a model reads it, which is tools first."""
        return json.dumps([self.tools, self.messages])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ChatRequest) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is JSON text as the model wrote it. Unless it is an object, the reply is a failure."""

    name: str
    arguments: str = "{}"
    id: str = ""


@dataclass(frozen=True)
class ChatReply:
    """`text` has no thinking in it. Where `failure` is set the reply is no answer, whatever `text` holds."""

    text: str = ""
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: FinishReason = "stop"
    failure: Failure | None = None
    detail: str = ""  # what the server or the function said about the failure
    input_tokens: int = 0  # 0 where the model does not tell
    output_tokens: int = 0  # thinking included
    thinking_tokens: int = 0

    @property
    def has_thought(self) -> bool:
        return bool(self.thinking or self.thinking_tokens)

    def error(self) -> ModelError:
        """The failure's cause, as a clause to follow a row's name, and its fix."""
        return explain(self.failure or "error", self.detail)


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


def failed_reply(error: RequestFailed | PromptError) -> ChatReply:
    if isinstance(error, PromptError):
        return ChatReply(finish_reason="error", failure="too_long", detail=error.complaint or error.cause)
    return ChatReply(finish_reason="error", failure=error.failure, detail=error.cause)


def as_generated(reply: ChatReply) -> Generated:
    """`generate` has a tight cap on purpose, so a cut answer still counts, unless thinking took its room."""
    truncated = reply.failure == "truncated"
    if truncated and reply.text.strip() and not reply.has_thought:
        return Generated(reply.text, True, reply.input_tokens)
    return Generated(reply.text, truncated, reply.input_tokens, None, reply.failure, reply.detail)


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
    input_tokens: int = 0,
    output_tokens: int = 0,
    thinking_tokens: int = 0,
) -> ChatReply:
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
    return ChatReply(
        text,
        "\n".join(part for part in (thinking, inline_thinking) if part),
        tuple(tool_calls),
        finish_reason,
        failure,
        detail if failure else "",
        input_tokens,
        output_tokens,
        thinking_tokens,
    )


def messages_of(prompt: Prompt, *, cue: str = "") -> list[dict[str, str]]:
    """`cue` ends the user's turn."""
    turns = [("system", prompt.system)] if prompt.system else []
    turns += prompt.history or ()
    turns.append(("user", f"{prompt.user}\n{cue}" if cue else prompt.user))
    return [{"role": role, "content": text} for role, text in turns]


def text_of(content: Any) -> str:
    """The text of a message's content, which is a string, a list of parts or None."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part if isinstance(part, str) else part.get("text") or "" for part in content)


def tool_calls_of(message: ChatMessage) -> list[ToolCall]:
    """Those of an assistant's message. Some servers give the arguments as an object, or leave them out."""
    calls = []
    for call in message.get("tool_calls") or ():
        arguments = call["function"].get("arguments") or {}
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        calls.append(ToolCall(call["function"]["name"], text, call.get("id") or ""))
    return calls


def prefix_order_of(requests: Sequence[ChatRequest]) -> list[int]:
    """Their indices, with those that share a prefix next to each other."""
    return sorted(range(len(requests)), key=lambda k: requests[k].prefix_key)


OnReply = Callable[[int, ChatReply], None]


@runtime_checkable
class ChatModel(Protocol):
    """One request that fails gives a reply with `failure`. What no request can survive raises `ModelError`:
    a wrong key, a server that is down, `CallLimitReached`, or a batch in which everything fails.
    """

    @property
    def info(self) -> ModelInfo: ...

    @property
    def capabilities(self) -> Capabilities: ...

    @property
    def usage(self) -> Usage: ...

    def chat(self, requests: Sequence[ChatRequest], on_reply: OnReply | None = None) -> list[ChatReply]:
        """A reply for each request. `on_reply` gets (index, reply) as each arrives, and may raise to stop."""

    async def achat(
        self, requests: Sequence[ChatRequest], on_reply: OnReply | None = None
    ) -> list[ChatReply]:
        """The same, without blocking the event loop. Cancelling it stops the requests."""
