"""A record's fields: the roles that the user gives them, and dotted paths such as `doc.question`."""

import math
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from anyorder.errors import DataError, brief, nearest, option
from anyorder.files.records import Record

Fields = Mapping[str, str]  # `fields=` and `--field`: for a role such as "question", the field that holds it


def field_option(**names: str) -> str:
    """How this user would name these fields: `--field answer=x`, or `fields={"answer": "x"}`."""
    flags = (f"--field {shlex.quote(f'{role}={name}')}" for role, name in names.items())
    return option("fields", names, flag=" ".join(flags))


def missing_field(role: str, name: str, names: Iterable[str]) -> DataError:
    known = list(names)
    return DataError(
        f"There is no field {name!r} for the {role}.",
        f"name one of {brief(known, 1000)}.{nearest(name, known)}",
    )


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """`answerKey`, `Answer key` and `ANSWER_KEY` are one name."""
    return re.sub(r"[\W_]+", "_", re.sub("(?<=[a-z]{2})(?=[A-Z][a-z])", "_", name).casefold()).strip("_")


def by_snake_case(names: Iterable[str]) -> dict[str, str]:
    """Each name under its snake case. Of `id` and `_id`, the one that is already written so wins."""
    found: dict[str, str] = {}
    for name in names:
        if (plain := snake_case(name)) not in found or name == plain:
            found[plain] = name
    return found


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    """`answerkey` is that name too."""
    return snake_case(name).replace("_", "")


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_empty(value: Any) -> bool:
    return is_blank(value) or (isinstance(value, list | dict) and not value)


def _members(value: Any) -> Iterable[tuple[Any, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value)


def flatten(record: Record, paths: Collection[str]) -> Record:
    """`record`, with each object or list that a path enters replaced by its members, under dotted names.

    So `flatten(record, [path])[path]` is the value, if there is one. A key that holds a dot itself wins.
    """
    flat: Record = {}
    for key, value in record.items():
        entered = any(path.startswith(f"{key}.") and path not in record for path in paths)
        if entered and isinstance(value, dict | list):
            flat |= flatten({f"{key}.{name}": inner for name, inner in _members(value)}, paths)
        else:
            flat[key] = value
    return flat


def updated(record: Record, changes: Record) -> Record:
    """A copy of `record` with new values, which are named as `flatten` names them."""
    new = dict(record)
    for path, value in changes.items():
        holders = (key for key in new if path.startswith(f"{key}.") and isinstance(new[key], dict | list))
        if path in new or (key := next(holders, None)) is None:
            new[path] = value
        else:
            members = {str(name): inner for name, inner in _members(new[key])}
            members = updated(members, {path.removeprefix(f"{key}."): value})
            new[key] = members if isinstance(new[key], dict) else list(members.values())
    return new


def paths_in(record: Record) -> Iterator[str]:
    """The names that a user could give for this record's fields, for an error to list."""
    for key, value in record.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}.{path}" for path in paths_in(value))
