"""The items of OpenAI's Responses API, as messages and back."""

from collections.abc import Iterable
from typing import Any

from anyorder.chats import objects
from anyorder.chats.messages import THINKING, Message, MessageFields, as_read, is_text_part, type_of
from anyorder.files.records import Record

_TEXT_TYPES = ("input_text", "output_text")
_CALL, _RESULT = "function_call", "function_call_output"


def is_speakerless(item: Any) -> bool:
    """A call, its result, or reasoning. No other layout has them outside a message."""
    return type_of(item) in (_CALL, _RESULT, *THINKING) and not item.get("role")


def has_own_text(item: Any) -> bool:
    """Whether the type of its text is one that only this API has."""
    parts = item.get("content") if isinstance(item, dict) else None
    return isinstance(parts, list) and any(type_of(part) in _TEXT_TYPES for part in parts)


def _is_opaque(item: Any) -> bool:
    if not isinstance(kind := type_of(item), str) or item.get("role"):
        return False
    has_speech = kind not in THINKING and any(item.get(key) for key in ("content", "text"))
    return not has_speech and kind not in (_CALL, _RESULT, "message")


def opaque_items(message: Message) -> list[Record]:
    """Those that travel with it, such as reasoning, or a search that the server ran."""
    return list(filter(_is_opaque, as_read(message).source))


def with_opaque_items(message: Message) -> Message:
    """For a format that has no such items: in a field of the message."""
    if not (items := opaque_items(message)):
        return message
    return Message(message.role, message.content, {**message.fields, "responses_items": items})


def call_items(message: Message) -> list[Record]:
    """Empty unless it was read from calls."""
    return [item for item in as_read(message).source if type_of(item) == _CALL]


def _as_chat_part(part: Any) -> Any:
    return {**part, "type": "text"} if is_text_part(part) and part.get("type") in _TEXT_TYPES else part


def _message(item: Any) -> Message:
    if type_of(item) == _CALL:
        function = {"name": item.get("name"), "arguments": item.get("arguments")}
        call = {"id": item.get("call_id"), "type": "function", "function": function}
        return Message("assistant", None, MessageFields(tool_calls=[call]))
    if type_of(item) == _RESULT:
        return Message("tool", item.get("output"), MessageFields(tool_call_id=item.get("call_id")))
    message = objects.read(item)
    content = message.content
    content = content if isinstance(content, str | None) else list(map(_as_chat_part, content))
    own = {key: value for key, value in message.fields.items() if key not in ("type", "id", "status")}
    return Message(message.role, content, MessageFields(own))


def read(items: Iterable[Any]) -> list[Message]:
    """An opaque item travels with the message after it. Calls in a row are one message, as in a chat."""
    messages: list[Message] = []
    waiting: list[Record] = []
    last = MessageFields()
    for item in items:
        waiting.append(item)
        if _is_opaque(item):
            continue
        message = _message(item)
        if type_of(item) == _CALL and messages and call_items(messages[-1]):
            last["tool_calls"] += message.fields["tool_calls"]
        else:
            messages.append(message)
            last = as_read(message)
        last.source, waiting = (*last.source, *waiting), []
    last.source = (*last.source, *waiting)
    return messages


def _as_item_part(part: Any, role: str) -> Any:
    """A text may have moved to the other speaker, whose parts have another type."""
    if not is_text_part(part):
        return part
    if role == "assistant":
        return {**part, "type": "output_text"}
    return {k: v for k, v in part.items() if k not in ("annotations", "logprobs")} | {"type": "input_text"}


def write(message: Message) -> list[Record]:
    written = objects.write(message)
    if isinstance(message.content, list | tuple):
        written["content"] = [_as_item_part(part, message.role) for part in message.content]
    return [item | written if item.get("role") else item for item in as_read(message).source] or [written]
