"""Text under a key that is not known, which would come out of every mutator unchanged."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from anyorder.chats.messages import CALL_FIELDS, Message, is_text_part
from anyorder.errors import DataError, brief
from anyorder.files.fields import field_option

# A part that has one of these in its type, or else in a key, holds nothing for a mutator to change.
_NOT_SPEECH = re.compile(
    "image|audio|video|file|document|upload|inline|cache|tool|function|search|thinking|thought|reasoning|refusal",
    re.IGNORECASE,
)
# Keys that hold the text in some layout, so are refused even beside an empty text or a tool call.
_TEXT_LIKE = {"content", "value", "text", "parts", "message", "body", "utterance"}
# What a message with no content may hold.
_NOT_CONTENT = (
    *("type", "id", "name", "from", "status", "tool_call_id", "audio", "images", "refusal"),
    *("thinking", "reasoning", "reasoning_content", *CALL_FIELDS),
)


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(value.strip())


def _refuse_text(holder: Mapping[str, Any], known: Iterable[str], what: str, usual: str) -> None:
    """Of several keys, the longest is likeliest the text."""
    unread = [key for key, value in holder.items() if key not in known and _holds_text(value)]
    if not unread:
        return
    key = max(unread, key=lambda key: len(str(holder[key])))
    if key == usual:
        raise DataError(f"{what} has {brief(holder[key])} as its {key!r}.", "give the text itself there.")
    raise DataError(
        f"{what} has {key!r} in place of {usual!r}: {brief(holder[key])}.",
        f"if that is its text, add {field_option(text=key)}, or rename the key.",
    )


def check_is_read(message: Message, text_key: str = "content") -> None:
    if not message.content:
        fields = message.fields
        may_be_silent = message.content is not None or any(fields.get(key) for key in CALL_FIELDS)
        known = fields.keys() - _TEXT_LIKE if may_be_silent else _NOT_CONTENT
        _refuse_text(fields, known, "A message", text_key)
    if isinstance(message.content, str) or message.role == "tool":  # no mutator changes a tool's result
        return
    for part in message.parts:
        if isinstance(part, list):
            raise DataError(f"A part of a message is the list {brief(part)}.", "give each part as an object.")
        is_unknown = isinstance(part, dict) and not is_text_part(part)
        if is_unknown and not _NOT_SPEECH.search(str(part.get("type") or list(part))):
            _refuse_text(part, ["type"], "A part of a message", "text")
