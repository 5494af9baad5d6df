"""The items of OpenAI's Responses API, as chat messages and back."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from anyorder.dialogues.episodes import Message, is_text_part
from anyorder.dialogues.formats import chats
from anyorder.dialogues.formats.chats import MessageFields
from anyorder.files.records import Record

_TEXT_TYPES = ("input_text", "output_text")
_CALL, _RESULT = "function_call", "function_call_output"


def is_item(item: Any) -> bool:
    """Whether only the Responses API would write it."""
    if not isinstance(item, dict):
        return False
    parts = item["content"] if isinstance(item.get("content"), list) else ()
    has_own_text = any(isinstance(part, dict) and part.get("type") in _TEXT_TYPES for part in parts)
    return has_own_text or (not item.get("role") and item.get("type") in (_CALL, _RESULT, "reasoning"))


def is_opaque(item: Any) -> bool:
    """Such as reasoning, or a search that the server ran. A chat has no message for it."""
    if not isinstance(item, dict) or item.get("role") or not isinstance(kind := item.get("type"), str):
        return False
    has_speech = kind != "reasoning" and any(item.get(key) for key in ("content", "text"))
    return not has_speech and kind not in (_CALL, _RESULT, "message")


def with_opaque_items(message: Message) -> Message:
    """For a layout that has no such items: in a field of the message that they travel with."""
    items = [item for item in getattr(message.fields, "source", ()) if is_opaque(item)]
    return replace(message, fields={**message.fields, "responses_items": items}) if items else message


def _as_chat_part(part: Any) -> Any:
    return {**part, "type": "text"} if is_text_part(part) and part.get("type") in _TEXT_TYPES else part


def _message(item: Any) -> Message:
    kind = item.get("type") if isinstance(item, dict) else None
    if kind == _CALL:
        function = {"name": item.get("name"), "arguments": item.get("arguments")}
        call = {"id": item.get("call_id"), "type": "function", "function": function}
        return Message("assistant", None, MessageFields(tool_calls=[call]))
    if kind == _RESULT:
        return Message("tool", item.get("output"), MessageFields(tool_call_id=item.get("call_id")))
    message = chats.read_message(item, "role", "content")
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
        if is_opaque(item):
            continue
        message = _message(item)
        if item.get("type") == _CALL and last.source and last.source[-1].get("type") == _CALL:
            last["tool_calls"] += message.fields["tool_calls"]
        else:
            assert isinstance(message.fields, MessageFields)
            messages.append(message)
            last = message.fields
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


def write(messages: Sequence[Message]) -> list[Record]:
    items = []
    for message in messages:
        written = chats.write_message(message, "role", "content", lambda key: None)
        if isinstance(message.content, list | tuple):
            written["content"] = [_as_item_part(part, message.role) for part in message.content]
        source = message.fields.source if isinstance(message.fields, MessageFields) else ()
        items += [item | written if item.get("role") else item for item in source] or [written]
    return items
