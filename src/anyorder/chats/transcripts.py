"""A conversation as one text, as in Anthropic's HH-RLHF: "\\n\\nHuman: Hi\\n\\nAssistant: Hello"."""

import re
from collections.abc import Iterable

from anyorder.chats.messages import Message
from anyorder.chats.objects import role_of

_SPEAKER = re.compile(r"(?:^\s*|\n\n)(Human|Assistant): ?")


def is_transcript(value: object) -> bool:
    return isinstance(value, str) and value.lstrip().startswith("Human:") and "\n\nAssistant:" in value


def read(text: str) -> list[Message]:
    _, *pieces = _SPEAKER.split(text)
    return [Message(role_of(speaker), said) for speaker, said in zip(pieces[::2], pieces[1::2], strict=True)]


def write(messages: Iterable[Message]) -> str:
    return "".join(f"\n\n{'Assistant' if m.kind == 'assistant' else 'Human'}: {m.text}" for m in messages)
