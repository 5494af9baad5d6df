"""Whether a value is one of the elements, or the name of one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from anyorder.equivariance.values import records


def is_whole(value: Any) -> bool:
    return type(value) is int or isinstance(value, np.integer)


def names_of(element: Any) -> list[Any]:
    """The texts and whole numbers that can stand for it: itself, its texts and its id."""
    fields = records.fields(element) or getattr(element, "__dict__", {})
    if isinstance(fields.get("function"), Mapping):  # a tool, in OpenAI's form
        fields = fields["function"]
    names = [element, *(each for key, each in fields.items() if isinstance(each, str) or key == "id")]
    return [name for name in names if isinstance(name, str | int | np.integer)]


def is_named(element: Any, value: Any) -> bool:
    if element is value:
        return True
    if isinstance(value, str | int | np.integer) and not isinstance(value, bool):
        return value in names_of(element)
    is_alike = isinstance(value, dict | tuple | float) and type(value) is type(element)
    return is_alike and repr(value) == repr(element)
