"""Records from JSON: one a line, a list, a list inside an object, or indented objects in a row."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import ijson

from anyorder.errors import DataError
from anyorder.files import jsons
from anyorder.files.records import Form, Located
from anyorder.files.text import MAX_RECORD, Head, Text
from anyorder.formatting import shortened

LIST_KEYS = ("examples", "data", "questions", "items", "rows", "records", "instances", "decisions")
MAX_MEMBERS = 100_000  # of the outermost object

Event = tuple[str, Any]  # as ijson gives it: ("map_key", "question"), ("end_map", None)

_JSON_START = re.compile(r'\s*(?:\{\s*(?:["\'}]|$)|\[\s*(?:[{\["\]]|$))')
_REMARK = re.compile("#|//|```")
_RECORD_KEYS = frozenset(("question", "options", "choices", "messages", "conversations", "dialog"))
_PIECE = 1 << 18  # bytes, whose events are held at once
_FIX = "fix the JSON there, or write one object on each line (JSON Lines)."
# Python writes NaN and Infinity, which ijson refuses. It turns half of a surrogate pair into "?".
_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*+"?|NaN|Infinity')
_CONSTANTS = {"NaN": "null", "Infinity": "1e999 "}
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)
_HALF_PAIR = "\U0010ffff"  # no character, so it can stand for one


def list_key(value: Any) -> str | None:
    """The key under which an object holds a list of records."""
    if not isinstance(value, dict) or not _RECORD_KEYS.isdisjoint(value):
        return None
    held = (key for key in LIST_KEYS if isinstance(value.get(key), list) and value[key])
    keys = [key for key in held if isinstance(value[key][0], dict)]
    return keys[0] if len(keys) == 1 else None


def _for_ijson(line: str) -> bytes:
    if "NaN" in line or "Infinity" in line:
        line = _CONSTANT.sub(lambda match: _CONSTANTS.get(match[0], match[0]), line)
    if "\\ud" in line or "\\uD" in line:
        line = _ESCAPE.sub(lambda match: _HALF_PAIR if match[1] else match[0], line)
    return line.removeprefix("\ufeff").encode()


def _problem(error: BaseException) -> str:
    """ijson quotes the text round the error: as bytes, where that cuts a character in two."""
    message = (error.__cause__ or error).args[0]
    text = message.decode(errors="ignore") if isinstance(message, bytes) else str(message)
    return shortened(" ".join(text.partition("(right here)")[0].split()), 160)


class _Document:
    """ijson's events, and the values that they make. It is fed by the line, so that errors can name one."""

    def __init__(self, text: Text) -> None:
        self._name, self._line = text.name, 0
        self.events = self._parsed(text)
        self.size = 0  # in characters, of the record at hand
        self.fault: DataError | None = None  # in that record, which spoils no other

    @property
    def where(self) -> str:
        return f"{self._name}, line {self._line}"

    def _parsed(self, text: Text) -> Iterator[Event]:
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        try:
            for self._line, line in enumerate(map(_for_ijson, text), start=1):
                size = _PIECE + len(line) // 32  # ijson goes over an open string again with each piece
                for start in range(0, len(line), size):
                    parser.send(line[start : start + size])
                    yield from events
                    events.clear()
            parser.send(b"\n")  # shows a string that is still open
            parser.close()
        except (ijson.JSONError, ArithmeticError, SystemError) as error:  # the last two: too long a number
            raise DataError(f"{self.where}: not valid JSON ({_problem(error)}).", _FIX) from None
        yield from events

    def items(self) -> Iterator[Event]:
        """The first event of each value in the list that has just begun."""
        return iter(self.events.__next__, ("end_array", None))

    def names(self) -> Iterator[str]:
        return (key for _, key in iter(self.events.__next__, ("end_map", None)))

    def _counted(self, text: str) -> str:
        self.size += len(text) + 3
        if self.size > MAX_RECORD:
            cause = f"{self.where}: a record of over {MAX_RECORD:,} characters."
            raise DataError(cause, "close its brackets, or split it.")
        if _HALF_PAIR in text:
            self.fault = jsons.half_pair()
        return text

    def value(self, first: Event, depth: int = 0) -> Any:
        kind, scalar = first
        if kind == "string":
            return self._counted(scalar)
        self._counted("")
        if kind not in ("start_array", "start_map"):
            return float(scalar) if kind == "number" and type(scalar) is not int else scalar
        if depth >= jsons.MAX_DEPTH:
            raise DataError(f"{self.where}: {jsons.TOO_DEEP}.", _FIX)
        if kind == "start_array":
            return [self.value(item, depth + 1) for item in self.items()]
        pairs = [(self._counted(key), self.value(next(self.events), depth + 1)) for key in self.names()]
        return self.as_dict(pairs)

    def as_dict(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        try:
            return jsons.as_dict(pairs)
        except DataError as error:
            self.fault = error
            return {}

    def record(self, first: Event) -> Any:
        """A value, or the error in it."""
        of_shell = self.size, self.fault
        self.size, self.fault = 0, None
        value, fault = self.value(first), self.fault
        self.size, self.fault = of_shell
        return fault or (value if isinstance(value, dict) else jsons.NotAnObject("not a JSON object.", _FIX))


def _member(document: _Document, key: str) -> Any:
    """Of the outermost object. A list of records is passed over, and `[{}]` stands for it."""
    first = next(document.events)
    if key not in LIST_KEYS or first[0] != "start_array":
        return document.value(first)
    items = document.items()
    start = list(itertools.islice(items, 1))
    if start != [("start_map", None)]:
        return [document.value(item) for item in itertools.chain(start, items)]
    for item in itertools.chain(start, items):
        document.record(item)
    return [{}]


def _form_of(text: Text) -> Form:
    """Where the text is one object round a list of records, the form holds that object's other members."""
    document = _Document(text)
    if next(document.events, None) != ("start_map", None):
        return Form("json")
    members = [(key, _member(document, key)) for key in itertools.islice(document.names(), MAX_MEMBERS + 1)]
    if len(members) > MAX_MEMBERS:
        raise DataError(
            f"{text.name} is one object with over {MAX_MEMBERS:,} keys.", "give a list of records."
        )
    if next(document.events, None):
        return Form("json")
    shell = document.as_dict(members)
    if document.fault:
        raise document.fault._within(text.name)
    return Form("json", shell=shell | {key: None}, list_key=key) if (key := list_key(shell)) else Form("json")


def _record_starts(document: _Document, key: str | None) -> Iterator[Event]:
    for first in document.events:
        if key is None:
            yield from document.items() if first[0] == "start_array" else [first]
            continue
        for name in document.names():
            if name == key:
                next(document.events)
                yield from document.items()
            else:
                _member(document, name)


def _read(text: Text, form: Form) -> Iterator[Located]:
    document = _Document(text)
    for number, first in enumerate(_record_starts(document, form.list_key), start=1):
        yield f"{document.where} (record {number})", document.record(first)


def json_records(text: Text, head: Head) -> tuple[Form, Callable[[], Iterable[Located]]] | None:
    """None if the text is not JSON of any kind."""
    if not _JSON_START.match(next((line for _, line in head.filled() if not _REMARK.match(line)), "")):
        return None
    lines = (line for _, line in head.filled())
    start = next(lines)
    if not isinstance(first := jsons.record(start, ""), DataError):
        is_document = list_key(first) is not None and not next(lines, "")
    else:  # indented JSON; or JSON Lines with a bad first row, which can be skipped
        opens = start.lstrip().startswith("[") or start.rstrip().endswith(("{", "[", ","))
        is_document = not _REMARK.match(start) and (opens or not next(lines, "").startswith("{"))
    if not is_document:
        return Form("jsonl"), lambda: jsons.parse_lines(text, text.name)
    form = _form_of(text)
    return form, lambda: _read(text, form)
