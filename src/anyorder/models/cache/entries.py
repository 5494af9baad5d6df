"""The kinds of result in the cache: how each is stored, and which are sound enough to keep and to serve."""

import math
from typing import Any

from anyorder.models.reply import Reply, ToolCall, written_at_once
from anyorder.models.request import Kind
from anyorder.models.thinking import split_thinking

NAMES: dict[Kind, str] = {
    "chat": "replies",
    "at_once": "generations",
    "length": "generations",
    "labels": "reads",
    "question": "reads",
    "continuations": "scores",
}
_ROUNDING = 1e-3  # in a sum of a server's probabilities


def encode(kind: Kind, reply: Reply) -> list[Any]:
    if kind == "chat":
        calls = [[call.name, call.arguments, call.id] for call in reply.tool_calls]
        tokens = [reply.input_tokens, reply.output_tokens, reply.thinking_tokens]
        return [reply.text, reply.thinking, calls, reply.finish_reason, tokens]
    if kind in ("at_once", "length"):
        return [reply.text, reply.truncated, reply.input_tokens, next(iter(reply.logprobs), None)]
    if kind == "question":
        return [reply.probabilities, reply.input_tokens]
    return [reply.logprobs, reply.input_tokens, reply.lengths, reply.missing]


def decode(kind: Kind, value: Any) -> Reply:
    if kind == "chat":
        text, thinking, calls, reason, tokens = value
        return Reply(text, thinking, tuple(ToolCall(*call) for call in calls), reason, None, "", *tokens)
    if kind in ("at_once", "length"):
        text, truncated, tokens, logprob = value
        logprobs = () if logprob is None else (logprob,)
        return written_at_once(text, truncated=truncated, input_tokens=tokens, logprobs=logprobs)
    if kind == "question":
        return Reply(probabilities=tuple(value[0]), input_tokens=value[1])
    values, tokens, lengths, missing = value
    return Reply(input_tokens=tokens, logprobs=tuple(values), lengths=tuple(lengths), missing=tuple(missing))


def is_sound(kind: Kind, reply: Reply, *, max_tokens: int | None, has_tokenizer: bool) -> bool:
    """It is also asked of what is read, since version 0.1.0 stored some faults as results."""
    if reply.failure:
        return False
    if kind == "chat":  # it holds under any cap that it fits, so raising the cap pays only for what was cut
        return reply.output_tokens <= (max_tokens or math.inf)
    if kind == "length":
        return reply.input_tokens > 0
    # A model whose own tokens we read has no passing faults: its empty reply would be empty again.
    if kind == "at_once" and not has_tokenizer:
        thinking, answer = split_thinking(reply.text)
        return bool(answer.strip()) and not (thinking and reply.truncated)
    return kind != "labels" or not reply.missing or _has_sound_bound(reply)


def _has_sound_bound(scores: Reply) -> bool:
    """Some label was listed, and none that was left out is level with it or takes more than was left."""
    listed = [value for k, value in enumerate(scores.logprobs) if k not in scores.missing]
    bound = max(scores.logprobs[k] for k in scores.missing)
    if not listed:
        return False
    is_by_token_id = bool(scores.lengths)
    return is_by_token_id or (bound < max(listed) and sum(map(math.exp, [*listed, bound])) < 1 + _ROUNDING)
