"""One field's value as a text, a name or a truth value."""

import json
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files.fields import is_blank

_YES, _NO = ("true", "yes", "1", "1.0", "x", "y"), ("false", "no", "0", "0.0", "n")


def as_text(value: Any) -> str:
    """A number or a truth value, as JSON writes it."""
    if isinstance(value, str):
        return value
    if is_blank(value) or isinstance(value, list | dict | bytes):
        raise DataError(f"{brief(value)} is not text.", "give it as a string.")
    return json.dumps(value) if isinstance(value, int | float) else str(value)


def is_lines(value: Any) -> bool:
    return type(value) is list and all(type(line) is str for line in value)


def as_passage(value: Any) -> str:
    """It may be blank, or come as a list of its sentences."""
    if type(value) is str:
        return value
    return "\n".join(value) if is_lines(value) else "" if is_blank(value) else as_text(value)


def as_name(value: Any) -> str:
    """Empty for a blank. pandas turns a column of whole numbers into floats once a cell is empty."""
    if type(value) is str:
        return value if value.strip() else ""
    if is_blank(value):
        return ""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_truth(value: Any) -> bool | None:
    word = "" if is_blank(value) else as_text(value).strip().lower()
    if word and word not in _YES + _NO:
        raise DataError(f"{brief(value)} is neither true nor false.", "write true or false, or nothing.")
    return word in _YES if word else None
