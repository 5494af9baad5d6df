"""Warnings about fields that the model will not see, though it may need them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.listed import is_blank
from anyorder.choices.datasets.own import OTHER_META
from anyorder.errors import option
from anyorder.files.fields import field_option, snake_case
from anyorder.files.records import Record

_LONG = 80  # in bytes of UTF-8, which makes about the same length in any script
_PASSAGE = re.compile(
    r"(?:.*_)?(?:passage|context|article|paragraph|story|premise|scenario|document|background|hint|dialog(?:ue)?)s?"
)

_ANSWER = re.compile(r"(?:.*_)?(?:answer|ans|correct|gold|truth|label|target|completion|output)(?:_.*)?")


@lru_cache(maxsize=1024)
def _sounds_like_a_passage(name: str) -> bool:
    return bool(_PASSAGE.fullmatch(snake_case(name)))


def _is_metadata(path: str) -> bool:
    return ".meta_" in f".{path}"


def _texts(path: str, value: Any) -> Iterator[tuple[str, str]]:
    """The texts in a field, each with the path that would name it."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(f"{path}.{key}", inner)
    elif isinstance(value, list) and value and isinstance(value[0], str):
        yield path, "\n".join(map(str, value))
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        for index, inner in enumerate(value):
            yield from _texts(f"{path}.{index}", inner)


def _is_long_prose(text: str) -> bool:
    """Not a link or a hash."""
    return len(text[:_LONG].encode(errors="replace")) >= _LONG and (" " in text or not text.isascii())


def left_out(key: str, value: Any, shown: Sequence[str]) -> str | None:
    for path, text in _texts(key, value):
        if _is_metadata(path):
            continue
        if _is_long_prose(text) or (text.strip() and _sounds_like_a_passage(path)):
            whole = "\n".join(shown)
            if any(line.strip() not in whole for line in text.split("\n")):
                return path
    return None


def unread_answer(record: Record, mapped: FieldMap) -> str | None:
    """For a row with no answer field: the warning for a short value in a field that sounds like one."""
    for key in mapped.others:
        is_short = type(value := record[key]) is int or (type(value) is str and 0 < len(value.strip()) <= 3)
        if is_short and not _is_metadata(key) and _ANSWER.fullmatch(snake_case(key)):
            return (
                f"the rows are read without answers. If {key!r} holds them, add {field_option(answer=key)}."
            )
    return None


def warning(key: str, record: Record, mapped: FieldMap, shown: Sequence[str]) -> str | None:
    """For a field of `record` that has no role. `shown` are the texts that the model does see."""
    if _is_metadata(key) or key == OTHER_META:
        return None
    if key in mapped.suspects and not is_blank(record[key]):
        return (
            f"the field {key!r} is kept, but not shown to the model. If it is an option or a part of the "
            f"question, name it with {option('fields', flag='--field')}; if not, call it 'meta_{key}'."
        )
    if key.lower() == "winner" and len(mapped.columns) == 2 and not mapped.answers:
        return "'winner' is not read as an answer. For pairs of answers with a winner, use `anyorder judge`."
    if path := left_out(key, record[key], shown):
        parent, dot, name = path.rpartition(".")
        renamed = f"meta_{key}" if name.isdigit() else f"{parent}{dot}meta_{name}"
        return (
            f"the text in {path!r} is not shown to the model. If the model needs it, add "
            f"{field_option(state=','.join([path, *mapped.texts]))}; if not, call the field {renamed!r}."
        )
    return None
