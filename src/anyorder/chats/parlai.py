"""ParlAI's logged conversations, whose turns are under "dialog"."""

import itertools
from typing import Any

from anyorder.chats.messages import Message
from anyorder.errors import DataError
from anyorder.files.names import name_key
from anyorder.files.records import Record


def _items(dialog: list[Any]) -> list[Any]:
    return [item for pair in dialog for item in (pair if isinstance(pair, list) else [pair])]


def _speaker(item: Record) -> str:
    return name_key(str(item.get("id")))


def _message(role: str, item: Record) -> Message:
    own = ("text", "episode_done", "id") if role == "system" else ("text", "episode_done")
    return Message(role, item["text"], {key: value for key, value in item.items() if key not in own})


def is_dialog(value: Any) -> bool:
    return isinstance(value, list) and any("id" in item for item in _items(value) if isinstance(item, dict))


def read(dialog: list[Any], context: Any = None) -> list[Message]:
    """Of two speakers, the first is the user. Any other number take turns by position, as in ParlAI."""
    given = context if isinstance(context, list) else []
    items = [item | {"id": "context"} for item in given if isinstance(item, dict)]
    items += _items(dialog)
    if not all(isinstance(item, dict) and isinstance(item.get("text"), str) for item in items):
        raise DataError("A turn of the dialog has no text.", 'write each as {"id": "...", "text": "..."}.')
    messages = [_message("system", item) for item in items if item.get("id") == "context"]
    spoken = [item for item in items if item.get("id") != "context"]
    speakers = list(dict.fromkeys(map(_speaker, spoken)))
    for item, role in zip(spoken, itertools.cycle(("user", "assistant"))):
        if len(speakers) == 2:
            role = "user" if _speaker(item) == speakers[0] else "assistant"
        messages.append(_message(role, item))
    return messages
