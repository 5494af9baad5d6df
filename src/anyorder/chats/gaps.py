"""What a logger has taken out of a conversation."""

import re
from collections.abc import Sequence
from typing import Any

from anyorder.files.records import Record

# What LiteLLM, OpenInference and Langfuse leave in the place of a text, or of a part of one.
_MARKS = (
    *("redacted-by-litellm", "litellm_truncated", "truncated by litellm", "[base64_data truncated"),
    *("__REDACTED__", "@@@langfuseMedia:", "<truncated due to size exceeding limit>"),
    "<fully masked due to failed mask function>",
)
_HIDDEN = re.compile(r"[\[<{*_ ]*(redacted|hidden|masked)[\]>}*_ ]+|REDACTED|\*{3,}", re.IGNORECASE)


def is_redacted(messages: Sequence[Record]) -> bool:
    """A word that the application itself masked before it sent the text does not count."""
    said: list[Any] = [message["content"] for message in messages]
    said += [call["function"]["arguments"] for message in messages for call in message.get("tool_calls", ())]
    texts = list(map(str, said))
    whole = "\n".join(texts)
    return any(mark in whole for mark in _MARKS) or any(map(_HIDDEN.fullmatch, texts))


def pair_results(messages: Sequence[Record]) -> bool:
    """Whether each call has its result, and each result its call. Some loggers give the two different ids.

    Then the calls take the ids of the results that are left, in their order.
    """
    for at, message in enumerate(messages):
        if message["role"] == "tool" and (not at or messages[at - 1]["role"] not in ("tool", "assistant")):
            return False
        if message["role"] != "assistant":
            continue
        end = next((k for k in range(at + 1, len(messages)) if messages[k]["role"] != "tool"), len(messages))
        calls = message.get("tool_calls", ())
        results = [each["tool_call_id"] for each in messages[at + 1 : end]]
        if len(calls) != len(results):
            return False
        unanswered = [call for call in calls if call["id"] not in results]
        spare = [result for result in results if all(call["id"] != result for call in calls)]
        if len(unanswered) != len(spare):
            return False
        for call, result in zip(unanswered, spare, strict=True):
            call["id"] = result
    return True
