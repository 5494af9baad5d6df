"""The value that a reply in JSON concludes with."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from anyorder.files.fields import squeezed

_OPENING = re.compile(r'\{\s*"')
_CONCLUDING = ("final", "overall")
_IN_A_SENTENCE = re.compile(r"[a-z] `?\Z")  # "it prints {...}" quotes an answer
_MOST_TRIED = 200  # a model that loops can write thousands
_DECODER = json.JSONDecoder(strict=False)  # models put plain line breaks in their texts


def value_in(found: Any, keys: Sequence[str]) -> Any:
    """Under the first of `keys` that the object has, or else that exactly one object inside it has.

    What is called "final" or "overall" comes before the rest, which may be about one criterion.
    """
    if not isinstance(found, dict):
        return None
    members = {squeezed(name): value for name, value in found.items()}
    for name in (*(word + key for word in _CONCLUDING for key in keys), *keys, *_CONCLUDING):
        if (value := members.get(name)) is not None:
            return value_in(value, keys) if isinstance(value, dict) else value
    inner = [value for each in found.values() if (value := value_in(each, keys)) is not None]
    return inner[0] if len(inner) == 1 else None


def last_object(reply: str) -> tuple[dict[str, Any], str, str]:
    """With the text before and after it. It is empty where the reply has none."""
    found: dict[str, Any] = {}
    start = end = 0
    for opening in list(_OPENING.finditer(reply))[-_MOST_TRIED:]:
        if opening.start() >= end:
            try:
                found, end = _DECODER.raw_decode(reply, opening.start())
            except (ValueError, RecursionError):
                continue
            start = opening.start()
    return found, reply[:start], reply[end:]


def with_json_stated(reply: str, keys: Sequence[str], label: Callable[[str], str | None] = str) -> str:
    """The reply, with its JSON's conclusion as a `label` in double brackets, or nothing if it is none.

    The rest of that JSON goes, since its reasoning may name every label.
    """
    found, before, after = last_object(reply)
    if (value := value_in(found, keys)) is None or _IN_A_SENTENCE.search(before[-3:]):
        return reply
    tiers = value if isinstance(value, list) else [value]  # of a ranking
    text = ", ".join(" = ".join(map(str, each)) if isinstance(each, list) else str(each) for each in tiers)
    named = label(text.strip("[] "))
    return f"{before}\n[[{named}]]\n{after}" if named else f"{before}\n{after}"
