"""Strict JSON and JSON Lines."""

import base64
import datetime
import decimal
import json
import math
import re
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.files.records import Located
from anyorder.files.text import is_text

MAX_DEPTH = 200
TOO_DEEP = f"JSON nested too deeply (the limit is {MAX_DEPTH} levels)"


class NotAnObject(DataError):
    """The JSON is valid, but no record."""


class DuplicateKey(DataError):
    """`json` would silently drop one of the two values."""


def half_pair() -> DataError:
    return DataError("half of a surrogate pair, as left by a truncated emoji.", "remove that \\u escape.")


def as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise DuplicateKey(f"duplicate key {key!r} in one object.", "remove one of the two.")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=as_dict)


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        holders = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [inner for held in holders for inner in held if isinstance(inner, dict | list)]):
            return False
    return True


def decode(text: str, fix: str) -> Any:
    try:
        value = _DECODER.decode(text)
    except DataError:
        raise
    except json.JSONDecodeError as error:
        raise DataError(f"not valid JSON ({error.msg}, character {error.pos + 1}).", fix) from None
    except (ValueError, RecursionError):
        raise DataError(f"{TOO_DEEP}, or with too long a number.", fix) from None
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH and _too_deep(value):
        raise DataError(f"{TOO_DEEP}.", fix)
    if ("\\ud" in text or "\\uD" in text) and not is_text(json.dumps(value, ensure_ascii=False)):
        raise half_pair()
    return value


def parse(text: str, where: str, fix: str) -> Any:
    try:
        return decode(text, fix)
    except DataError as error:
        raise error._within(where) from None


def record(text: str, fix: str) -> dict[str, Any] | DataError:
    try:
        value = decode(text, fix)
    except DataError as error:
        return error
    return value if type(value) is dict else NotAnObject("not a JSON object.", fix)


def parse_lines(lines: Iterable[str], name: str) -> Iterator[Located]:
    """Blank lines are skipped."""
    fix = "write one JSON object on each line (JSON Lines)."
    for number, line in enumerate(lines, start=1):
        # Files joined with `cat` carry a byte order mark in the middle.
        if (text := line.removeprefix("\ufeff")) and not text.isspace():
            yield f"{name}, line {number}", record(text, fix)


def _as_text(value: object) -> str:
    """For what Parquet and DataFrames hold beside JSON's own types."""
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta | decimal.Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    raise TypeError(f"a {type(value).__name__} is not a JSON value")


def _valid(value: Any) -> Any:
    """With null for NaN and the infinities, which JSON lacks, and with text for every key."""
    if isinstance(value, dict):
        is_key = str | int | float | None
        return {k if isinstance(k, is_key) else _as_text(k): _valid(inner) for k, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_valid, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


@cache
def _encoder(indent: int | None) -> json.JSONEncoder:
    """A value that holds itself ends in a `RecursionError`, so the slow check for one is left out."""
    return json.JSONEncoder(
        ensure_ascii=False, check_circular=False, allow_nan=False, default=_as_text, indent=indent
    )


# Printed as they are, these would act on a terminal, or end a line for `str.splitlines`.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")


def dumps(value: Any, *, indent: int | None = None) -> str:
    """JSON text that ends with a newline. NaN and the infinities become null, and bytes Base64."""
    try:
        text = _encoder(indent).encode(value)
    except (TypeError, ValueError):
        text = _encoder(indent).encode(_valid(value))
    if "\x7f" in text or not text.isascii():
        text = _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return text + "\n"


def checked(value: Any, indent: int | None = None) -> str:
    """`dumps`, for values that came from a user."""
    try:
        return dumps(value, indent=indent)
    except (TypeError, ValueError, RecursionError) as error:
        cause = f"{brief(value)} cannot be written: {error}."
        raise DataError(cause, "keep only JSON values in a row's other fields (`meta`).") from error
