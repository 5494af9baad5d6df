"""The kinds of result in the cache: how each is stored, and which are sound enough to keep and to serve."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from anyorder.models.reply import Reply, ToolCall, written_at_once
from anyorder.models.request import Kind
from anyorder.models.thinking import split_thinking

REPLIES = "replies"
_ROUNDING = 1e-3  # in a sum of a server's probabilities


@dataclass(frozen=True)
class EntryKind:
    """`is_sound` is also asked of what is read, since version 0.1.0 stored some faults as results."""

    name: str
    encode: Callable[[Reply], Any]
    decode: Callable[[Any], Reply]
    is_sound: Callable[[Reply], bool]


def _encode_scores(scores: Reply) -> Any:
    return [scores.logprobs, scores.input_tokens, scores.lengths, scores.missing]


def _decode_scores(value: Any) -> Reply:
    logprobs, tokens, lengths, missing = value
    return Reply(
        input_tokens=tokens, logprobs=tuple(logprobs), lengths=tuple(lengths), missing=tuple(missing)
    )


def _is_sound_read(scores: Reply) -> bool:
    """Some label was listed, and none that was left out is level with it or takes more than was left."""
    if not scores.missing:
        return not scores.failure
    listed = [value for k, value in enumerate(scores.logprobs) if k not in scores.missing]
    bound = max(scores.logprobs[k] for k in scores.missing)
    if not listed:
        return False
    is_by_token_id = bool(scores.lengths)
    return is_by_token_id or (bound < max(listed) and sum(map(math.exp, [*listed, bound])) < 1 + _ROUNDING)


def _is_sound_generation(generated: Reply) -> bool:
    """Not empty, and not cut off by a cap that the thinking used up."""
    thinking, answer = split_thinking(generated.text)
    return not generated.failure and bool(answer.strip()) and not (thinking and generated.truncated)


def _encode_generated(generated: Reply) -> Any:
    return [generated.text, generated.truncated, generated.input_tokens, next(iter(generated.logprobs), None)]


def _decode_generated(value: Any) -> Reply:
    text, truncated, tokens, logprob = value
    logprobs = () if logprob is None else (logprob,)
    return written_at_once(text, truncated=truncated, input_tokens=tokens, logprobs=logprobs)


def _encode_reply(reply: Reply) -> Any:
    calls = [[call.name, call.arguments, call.id] for call in reply.tool_calls]
    tokens = [reply.input_tokens, reply.output_tokens, reply.thinking_tokens]
    return [reply.text, reply.thinking, calls, reply.finish_reason, tokens]


def _decode_reply(value: Any) -> Reply:
    text, thinking, calls, finish_reason, tokens = value
    return Reply(text, thinking, tuple(ToolCall(*call) for call in calls), finish_reason, None, "", *tokens)


def _generations(is_sound: Callable[[Reply], bool]) -> EntryKind:
    return EntryKind("generations", _encode_generated, _decode_generated, is_sound)


def _is_answer(reply: Reply) -> bool:
    return not reply.failure


_KINDS: dict[Kind, EntryKind] = {
    "labels": EntryKind("reads", _encode_scores, _decode_scores, _is_sound_read),
    "continuations": EntryKind("scores", _encode_scores, _decode_scores, _is_answer),
    "length": _generations(lambda reply: reply.input_tokens > 0),
    "question": EntryKind(
        "reads",
        lambda reply: [reply.probabilities, reply.input_tokens],
        lambda value: Reply(probabilities=tuple(value[0]), input_tokens=value[1]),
        _is_answer,
    ),
}


def entry_kind(kind: Kind, *, max_tokens: int | None, has_tokenizer: bool) -> EntryKind:
    def fits(reply: Reply) -> bool:
        """A whole reply holds under any cap that it fits, so raising the cap pays only for what was cut."""
        return not reply.failure and reply.output_tokens <= (max_tokens or math.inf)

    if kind == "chat":
        return EntryKind(REPLIES, _encode_reply, _decode_reply, fits)
    if kind == "at_once":
        # A model whose own tokens we read has no passing faults: its empty reply would be empty again.
        return _generations(_is_answer if has_tokenizer else _is_sound_generation)
    return _KINDS[kind]
