"""A conversation as one text, as in Anthropic's HH-RLHF: "\\n\\nHuman: Hi\\n\\nAssistant: Hello"."""

import re
from collections.abc import Iterable

_SPEAKER = re.compile(r"(?:^\s*|\n\n)(Human|Assistant): ?")
_ROLES = {"Human": "user", "Assistant": "assistant"}


def split(value: object) -> list[tuple[str, str]]:
    """Each turn's role and text. Empty for anything else."""
    if not (isinstance(value, str) and value.lstrip().startswith("Human:") and "\n\nAssistant:" in value):
        return []
    _, *pieces = _SPEAKER.split(value)
    return [(_ROLES[speaker], text) for speaker, text in zip(pieces[::2], pieces[1::2], strict=True)]


def join(turns: Iterable[tuple[str, str]]) -> str:
    return "".join(f"\n\n{'Assistant' if role == 'assistant' else 'Human'}: {text}" for role, text in turns)
