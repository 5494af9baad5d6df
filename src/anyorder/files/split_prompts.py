"""A prompt that a row spreads over several fields, as Alpaca does over `instruction` and `input`."""

from collections.abc import Collection
from typing import Any

from anyorder.files.fields import by_snake_case, snake_case
from anyorder.files.names import is_placeholder
from anyorder.files.records import Record

_LONG = 20  # characters; a shorter text could be inside another by chance
# In the order in which a model should read them.
_PARTS = (
    *("instruction", "background", "context", "contexts", "passage", "passages", "document", "documents"),
    *("question", "query", "input", "options", "choices"),
)


def _text(value: Any, name: str) -> str:
    """Empty for what is no part of a prompt, such as a trace's `context` or a reply's `choices`."""
    if name in ("options", "choices") and isinstance(value, dict):
        value = [f"{key}: {text}" for key, text in value.items() if isinstance(text, str)]
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        value = "\n".join(value)
    return value if isinstance(value, str) and not is_placeholder(value) else ""


def _repeats(whole: str, part: str) -> bool:
    return part.strip() == whole.strip() or (len(part) >= _LONG and part.strip() in whole)


def prompt_parts(record: Record, main: str, taken: Collection[str] = ()) -> dict[str, str]:
    """The text of `main` and of each field that goes with it, but for those that have another role."""
    prompt, names = str(record[main]), by_snake_case(record)
    place = snake_case(main) if snake_case(main) in _PARTS else "question"
    parts: dict[str, str] = {}
    for name in _PARTS:
        if name in names and names[name] != main and not {name, names[name]} & set(taken):
            text = _text(record[names[name]], name)
            # An `input` that holds the question is the whole prompt, as it was once rendered.
            if text and not _repeats(prompt, text) and not (name == "input" and _repeats(text, prompt)):
                parts[names[name]] = text
        if name == place:
            parts[main] = prompt
    return parts
