"""Records from JSON: one a line, a list, a list inside an object, or indented objects in a row."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import ijson

from anyorder.errors import DataError
from anyorder.files import jsons
from anyorder.files.records import Form, Located, Record
from anyorder.files.text import MAX_RECORD, Head, Text
from anyorder.formatting import shortened

LIST_KEYS = ("examples", "data", "questions", "items", "rows", "records", "instances", "decisions")
MAX_MEMBERS = 100_000  # of the outermost object

Event = tuple[str, Any]  # as ijson gives it: ("map_key", "question"), ("end_map", None)

_JSON_START = re.compile(r'\s*(?:\{\s*(?:["\'}]|$)|\[\s*(?:[{\["\]]|$))')
_REMARK = re.compile("#|//|```")
_RECORD_KEYS = frozenset(("question", "options", "choices", "messages", "conversations", "dialog"))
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


def _for_ijson(piece: str, *, in_string: bool) -> bytes:
    if "NaN" in piece or "Infinity" in piece:
        opener = '"' if in_string else ""
        piece = _CONSTANT.sub(lambda match: _CONSTANTS.get(match[0], match[0]), opener + piece)[len(opener) :]
    if "\\ud" in piece or "\\uD" in piece:
        piece = _ESCAPE.sub(lambda match: _HALF_PAIR if match[1] else match[0], piece)
    return (piece if in_string else piece.removeprefix("\ufeff")).encode()


def _has_odd_quotes(piece: str) -> bool:
    return piece.replace("\\\\", "").replace('\\"', "").count('"') % 2 == 1


def _problem(error: BaseException) -> str:
    """ijson quotes the text round the error: as bytes, where that cuts a character in two."""
    message = (error.__cause__ or error).args[0]
    text = message.decode(errors="ignore") if isinstance(message, bytes) else str(message)
    return shortened(" ".join(text.partition("(right here)")[0].split()), 160)


class Document:
    """ijson's events, and the values that they make. It is fed by the line, so that errors can name one."""

    def __init__(self, text: Text) -> None:
        self._name, self._line = text.name, 0
        self.events = itertools.chain.from_iterable(self._parsed(text))
        self._size = 0  # in characters, of the record at hand
        self.total = 0  # of the records so far
        self.fault: DataError | None = None  # in the record at hand, which spoils no other

    @property
    def where(self) -> str:
        return f"{self._name}, line {self._line}"

    def _too_large(self) -> DataError:
        cause = f"{self.where}: a record of over {MAX_RECORD:,} characters."
        return DataError(cause, "close its brackets, or split it.")

    def _parsed(self, text: Text) -> Iterator[list[Event]]:
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        goes_on, in_string, held = False, False, 0  # ijson holds a string until it ends
        try:
            for piece in text.pieces():
                self._line += not goes_on
                parser.send(_for_ijson(piece, in_string=in_string) or b" ")
                goes_on = piece[-1] not in "\r\n"
                in_string = goes_on and in_string != _has_odd_quotes(piece)
                if (held := held + len(piece) if goes_on and not events else 0) > MAX_RECORD:
                    raise self._too_large()
                yield events
                events.clear()
            parser.send(b"\n")  # shows a string that is still open
            parser.close()
        except (ijson.JSONError, ArithmeticError, SystemError) as error:  # the last two: too long a number
            raise DataError(f"{self.where}: not valid JSON ({_problem(error)}).", _FIX) from None
        yield events

    def starts(self) -> Iterator[Event]:
        """The first event of each outermost value, or of each item where that is a list."""
        for first in self.events:
            yield from self.items() if first[0] == "start_array" else [first]

    def items(self) -> Iterator[Event]:
        """The first event of each value in the list that has just begun."""
        return iter(self.events.__next__, ("end_array", None))

    def names(self) -> Iterator[str]:
        return (key for _, key in iter(self.events.__next__, ("end_map", None)))

    def _counted(self, text: str) -> str:
        self._size += len(text) + 3
        if self._size > MAX_RECORD:
            raise self._too_large()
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
        pairs = []
        for kind, key in self.events:
            if kind == "end_map":
                break
            pairs.append((self._counted(key), self.value(next(self.events), depth + 1)))
        return self.as_dict(pairs)

    def as_dict(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        try:
            return jsons.as_dict(pairs)
        except DataError as error:
            self.fault = error
            return {}

    def checked(self, first: Event, depth: int = 0) -> Any:
        """A value, or the error in it."""
        of_shell = self._size, self.fault
        self._size, self.fault = 0, None
        value, fault = self.value(first, depth), self.fault
        self.total += self._size
        self._size, self.fault = of_shell
        return fault or value


def as_record(value: Any) -> Record | DataError:
    return value if isinstance(value, dict | DataError) else jsons.NotAnObject("not a JSON object.", _FIX)


def _member(document: Document, key: str) -> Any:
    """Of the outermost object. A list of records is passed over, and `[{}]` stands for it."""
    first = next(document.events)
    if key not in LIST_KEYS or first[0] != "start_array":
        return document.value(first)
    items = document.items()
    start = list(itertools.islice(items, 1))
    if start != [("start_map", None)]:
        return [document.value(item) for item in itertools.chain(start, items)]
    for item in itertools.chain(start, items):
        document.checked(item)
    return [{}]


def _form_of(text: Text) -> Form:
    """Where the text is one object round a list of records, the form holds that object's other members."""
    document = Document(text)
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


def _starts_under(document: Document, key: str) -> Iterator[Event]:
    next(document.events)
    for name in document.names():
        if name == key:
            next(document.events)
            yield from document.items()
        else:
            _member(document, name)


def _read(text: Text, form: Form) -> Iterator[Located]:
    document = Document(text)
    starts = _starts_under(document, form.list_key) if form.list_key else document.starts()
    for number, first in enumerate(starts, start=1):
        yield f"{document.where} (record {number})", as_record(document.checked(first))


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
