"""A conversation: its messages, and how its field spells them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from anyorder.chats import gemini, objects, parlai, responses, transcripts
from anyorder.chats.messages import Message
from anyorder.errors import DataError, brief
from anyorder.files.fields import Fields
from anyorder.files.records import Record

# Where a record keeps its list of messages.
LISTS = ("messages", "conversations", "conversation", "dialog", "contents")


@dataclass(frozen=True)
class Style:
    """How one field spells its messages. The keys and the speakers are those of a "chat"."""

    kind: Literal["chat", "responses", "gemini", "transcript", "text"]
    role_key: str = "role"
    text_key: str = "content"
    part_key: str = "text"
    speakers: Mapping[str, str] = field(default_factory=dict)  # its own name for each role

    @property
    def keys(self) -> objects.Keys:
        return objects.Keys(self.role_key, self.text_key, self.part_key)

    def write(self, messages: Sequence[Message]) -> Any:
        match self.kind:
            case "text":
                return "\n".join(message.text for message in messages)
            case "transcript":
                return transcripts.write(messages)
            case "responses":
                return [item for message in messages for item in responses.write(message)]
            case "gemini":
                return list(map(gemini.write, messages))
            case "chat":
                return list(map(self._write_object, messages))

    def _write_object(self, message: Message) -> Record:
        item = objects.write(message, self.keys)
        if "from" not in message.fields and message.role in self.speakers:
            item[self.role_key] = self.speakers[message.role]
        return item


def _chat_style(items: Sequence[Record], keys: Fields) -> Style:
    is_sharegpt = items and "from" in items[0] and "role" not in items[0]
    role_key, text_key, _ = objects.SHAREGPT if is_sharegpt else objects.CHAT
    role_key, named = keys.get("role", role_key), keys.get("text", text_key)
    if any(named in item for item in items):
        text_key = named
    contents = (objects.read_content(item.get(text_key)) for item in items)
    parts = (part for content in contents if isinstance(content, list) for part in content)
    in_parts = "text" in keys and any(isinstance(part, dict) and named in part for part in parts)
    names = [item[role_key] for item in items if isinstance(item.get(role_key), str)]
    speakers = {objects.role_of(name): name for name in names if name != "function_call"}
    return Style("chat", role_key, text_key, named if in_parts else "text", speakers)


@dataclass(frozen=True)
class Conversation:
    """`style.write(messages)` gives back what was read, but for ParlAI's dialog, which becomes a chat."""

    messages: list[Message]
    style: Style

    @classmethod
    def read(
        cls,
        value: Any,
        name: str,
        *,
        speaker: str = "user",
        keys: Fields | None = None,
        any_speaker: bool = False,
    ) -> "Conversation":
        """From the field `name`, in whichever layout it has. A plain text is one message of `speaker`.

        `keys` are the user's names for a message's "role" and "text".
        """
        if transcripts.is_transcript(value):
            return cls(transcripts.read(value), Style("transcript"))
        if isinstance(value, str):
            return cls([Message(speaker, value)], Style("text"))
        if not isinstance(value, list):
            raise DataError(f"Its {name!r} is {brief(value)}.", "give a list of messages there, or a text.")
        if not keys and name == "dialog" and not holds_messages(value):
            return cls(parlai.read(value), Style("chat"))
        if not keys and value and all(map(gemini.is_content, value)):
            return cls(list(map(gemini.read, value)), Style("gemini"))
        if not keys and _are_responses_items(value, name):
            return cls(responses.read(value), Style("responses"))
        style = _chat_style([item for item in value if isinstance(item, dict)], keys or {})
        return cls([objects.read(item, style.keys, any_speaker=any_speaker) for item in value], style)

    @classmethod
    def find(cls, value: Any) -> "Conversation | None":
        """For a value that may be anything: a transcript, messages, or a record that holds them."""
        name = "messages"
        if isinstance(value, dict):
            name = next((key for key in LISTS if isinstance(value.get(key), list)), name)
            halves = [value[key] for key in ("input", "output") if isinstance(value.get(key), list)]
            value = value.get(name) or [item for half in halves for item in half] or [value]
        is_dialog = name == "dialog" and parlai.is_dialog(value)
        if is_dialog or transcripts.is_transcript(value) or holds_messages(value):
            return cls.read(value, name, any_speaker=True)
        return None


def _are_responses_items(items: list[Any], name: str) -> bool:
    """Under the usual names of a chat, the parts keep their types."""
    if name in ("input", "output") or any(map(responses.is_speakerless, items)):
        return True
    return name not in LISTS and any(map(responses.has_own_text, items))


def holds_messages(value: Any) -> bool:
    """Whether it is a list in which every item is some layout's, and one at least says something."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return False
    layouts = (objects.CHAT, objects.SHAREGPT, objects.GEMINI)
    speaks = any(keys.role in item and keys.text in item for item in value for keys in layouts)
    items = [item for item in value if not item.keys() & {"role", "from"}]
    return (speaks or bool(items)) and all(map(responses.is_speakerless, items))
