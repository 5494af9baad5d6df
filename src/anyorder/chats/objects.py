"""A message as an object with a key for its speaker and one for its text: OpenAI, Anthropic and ShareGPT."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from anyorder.chats.messages import ROLES, Message, MessageFields, as_read, is_text_part
from anyorder.errors import DataError, brief
from anyorder.files.records import Record

_IN_SHAREGPT = {"user": "human", "assistant": "gpt", "tool": "observation"}
_ALIASES = {
    **{name: role for role, name in _IN_SHAREGPT.items()},
    **dict.fromkeys(("chatgpt", "bing", "bard", "model", "bot", "ai", "agent", "function_call"), "assistant"),
    **dict.fromkeys(("customer", "prompter"), "user"),
    "function_response": "tool",
}


class Keys(NamedTuple):
    """Of a message's speaker, of its text, and of the text in a part."""

    role: str = "role"
    text: str = "content"
    part: str = "text"


CHAT, SHAREGPT, GEMINI = Keys(), Keys("from", "value"), Keys("role", "parts")


class NoSpeaker(DataError):
    """Where a command lets the user name the speaker's key, it says so."""


def role_of(speaker: str) -> str:
    name = speaker.strip().lower()
    return _ALIASES.get(name, name)


def _renamed(part: Any, old: str, new: str) -> Record:
    return {new if key == old else key: value for key, value in part.items() if key != new or old == new}


def read_content(content: Any, part_key: str = "text") -> Any:
    """With the text of each part under "text"."""
    if isinstance(content, int | float):
        return json.dumps(content)
    if not isinstance(parts := [content] if isinstance(content, dict) else content, list):
        return content
    return [_renamed(p, part_key, "text") if isinstance(p, dict) and p.get(part_key) else p for p in parts]


def read(item: Any, keys: Keys = CHAT, *, any_speaker: bool = False) -> Message:
    """With `any_speaker`, one that is not known counts as the user."""
    if not isinstance(item, dict) or not isinstance(speaker := item.get(keys.role), str):
        raise NoSpeaker(f"The message {brief(item)} has no {keys.role!r}.", "say who speaks in each message.")
    role, content = role_of(speaker), item.get(keys.text)
    fields = MessageFields({key: value for key, value in item.items() if key not in (keys.role, keys.text)})
    fields.speaker, fields.has_lone_part = speaker, isinstance(content, dict)
    # These two survive a conversion to another format and back.
    if speaker == "function_call" or (keys.role == "from" and speaker != _IN_SHAREGPT.get(role, role)):
        fields["from"] = speaker
    if content is None and keys.text in item:
        fields["content"] = None
    role = "user" if any_speaker and role not in ROLES else role
    return Message(role, read_content(content, keys.part), fields)


def write(message: Message, keys: Keys = CHAT, renamed: Callable[[str], None] = lambda key: None) -> Record:
    """`renamed` is told of each field whose name the layout needs for itself."""
    fields, speaker = dict(message.fields), message.role
    if keys.role == "from":
        has_own_name = isinstance(fields.get("from"), str) and role_of(fields["from"]) == message.role
        speaker = fields.pop("from") if has_own_name else _IN_SHAREGPT.get(speaker, speaker)
    item: Record = {keys.role: speaker}
    if "content" in fields and fields["content"] is None:
        item[keys.text] = fields.pop("content")
    if isinstance(message.content, str):
        item[keys.text] = message.content
    elif message.content is not None:
        parts = [
            _renamed(part, "text", keys.part) if is_text_part(part) else part for part in message.content
        ]
        item[keys.text] = parts[0] if len(parts) == 1 and as_read(message).has_lone_part else parts
    for key, value in fields.items():
        if clashes := key in (keys.role, keys.text):
            renamed(key)
        item[f"original_{key}" if clashes else key] = value
    return item
