"""Strict JSON and JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from anyorder.errors import DataError
from anyorder.files.text import is_text


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise DataError(f"the key {key!r} stands twice in one object.", "remove one of the two.")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def parse(text: str, where: str, fix: str) -> Any:
    """One JSON value. A repeated key, which `json` would silently drop, is an error."""
    try:
        value = _DECODER.decode(text)
    except DataError as error:
        raise DataError(f"{where}: {error.cause}", error.fix) from None
    except json.JSONDecodeError as error:
        raise DataError(f"{where}: not valid JSON ({error.msg}, character {error.pos + 1}).", fix) from None
    except (ValueError, RecursionError):
        raise DataError(f"{where}: JSON nested too deeply, or with too long a number.", fix) from None
    if ("\\ud" in text or "\\uD" in text) and not is_text(json.dumps(value, ensure_ascii=False)):
        raise DataError(f"{where}: half of a surrogate pair, as left by a cut emoji.", "remove that escape.")
    return value


def parse_lines(lines: Iterable[str], name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object, with where it stands for use in messages. Blank lines are skipped."""
    fix = "write one JSON object on each line (JSON Lines)."
    for number, line in enumerate(lines, start=1):
        if line.isspace():
            continue
        where = f"{name}, line {number}"
        # Files joined with `cat` carry a byte order mark in the middle.
        record = parse(line.removeprefix("\ufeff"), where, fix)
        if not isinstance(record, dict):
            raise DataError(f"{where}: not a JSON object.", fix)
        yield where, record


# Printed as they are, these would act on a terminal, or end a line for `str.splitlines`.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def dumps(value: Any, *, indent: int | None = None) -> str:
    """JSON text that ends with a newline."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return (text if text.isascii() else text.translate(_ESCAPES)) + "\n"
