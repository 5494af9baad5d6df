"""Records from JSON that is not one a line: a list, a list inside an object, or indented objects in a row."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from anyorder.errors import DataError
from anyorder.files import jsons
from anyorder.files.records import Form, Located
from anyorder.files.text import MAX_RECORD, Text

LIST_KEYS = ("examples", "data", "questions", "items", "rows", "records", "instances", "decisions")

_RECORD_KEYS = frozenset(("question", "options", "choices", "messages", "conversations", "dialog"))
_CHUNK = 1 << 16
_FIX = "mend the JSON there, or write one object on each line (JSON Lines)."
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_LENIENT = json.JSONDecoder()

Span = tuple[int, int]


def list_key(value: Any) -> str | None:
    """The key under which an object holds a list of records."""
    if not isinstance(value, dict) or not _RECORD_KEYS.isdisjoint(value):
        return None
    held = (key for key in LIST_KEYS if isinstance(value.get(key), list) and value[key])
    keys = [key for key in held if isinstance(value[key][0], dict)]
    return keys[0] if len(keys) == 1 else None


class Document:
    """Keeps where each record stands, so that an error can name its line."""

    def __init__(self, text: Text) -> None:
        text.check_size("use JSON Lines, or one JSON list.")
        self._name = name = text.name
        self._text = "\n".join(line.rstrip("\r\n") for line in text)
        self.form = Form("json")
        try:
            self._spans = self._scan()
        except DataError:
            raise
        except json.JSONDecodeError as error:
            raise DataError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}).", _FIX) from None
        except (ValueError, RecursionError):
            raise DataError(f"{name}: JSON nested too deeply, or with too long a number.", _FIX) from None

    def _skip(self, at: int) -> int:
        match = _SPACE.match(self._text, at)
        return match.end() if match else at

    def _values(self, at: int) -> tuple[list[Span], int]:
        """What the list or object at `at` holds (keys too), and where it ends."""
        text, spans = self._text, []
        closer, between = ("]", ",") if text[at] == "[" else ("}", ":,")
        at = self._skip(at + 1)
        while not text.startswith(closer, at):
            end = _LENIENT.raw_decode(text, at)[1]
            spans.append((at, end))
            at = self._skip(end)
            if not text.startswith(closer, at):
                if not text.startswith(expected := between[(len(spans) - 1) % len(between)], at):
                    raise json.JSONDecodeError(f"Expecting {expected!r} or {closer!r}", text, at)
                at = self._skip(at + 1)
        return spans, at + 1

    def _scan(self) -> list[Span]:
        text, at, spans = self._text, self._skip(0), []
        while at < len(text):
            value, end = _LENIENT.raw_decode(text, at)
            key = list_key(value)
            found = self._inside((at, end), key) if key else [(at, end)]
            spans += found
            at = self._skip(end)
        return spans

    def _inside(self, whole: Span, key: str) -> list[Span]:
        if self.form.list_key:
            raise DataError(
                f"{self._name} holds several lists of records.",
                "write one record for each question, with its passage.",
            )
        members = self._values(whole[0])[0]
        named = zip(members[::2], members[1::2], strict=True)
        lists = [span for (a, b), span in named if json.loads(self._text[a:b]) == key]
        if len(lists) > 1:
            raise DataError(f"{self._name}: the key {key!r} stands twice.", "join the two lists.")
        shell = f"{self._text[whole[0] : lists[0][0]]}null{self._text[lists[0][1] : whole[1]]}"
        self.form = Form("json", shell=jsons.parse(shell, self._name, _FIX), list_key=key)
        return self._values(lists[0][0])[0]

    def __iter__(self) -> Iterator[Located]:
        line, counted = 1, 0
        for number, (start, end) in enumerate(self._spans, start=1):
            line, counted = line + self._text.count("\n", counted, start), start
            yield f"{self._name}, line {line} (record {number})", jsons.record(self._text[start:end], _FIX)


class _Window:
    """As much of a text as the record at hand needs. It always ends where a line does."""

    def __init__(self, lines: Iterable[str], name: str) -> None:
        self._lines, self._name = iter(lines), name
        self._text, self._at, self.line = "", 0, 1

    def _check_size(self, size: int) -> int:
        if size > MAX_RECORD:
            raise DataError(
                f"{self._name}, line {self.line}: a record of over {MAX_RECORD:,} characters.",
                "close its brackets, or split it.",
            )
        return size

    def _more(self) -> bool:
        held, size = [self._text[self._at :]], 0
        self._check_size(len(held[0]))
        for line in self._lines:
            held.append(line.rstrip("\r\n") + "\n")
            if (size := size + len(line)) > max(_CHUNK, min(len(held[0]), MAX_RECORD - len(held[0]))):
                break
        self._text, self._at = "".join(held), 0
        return size > 0

    def take(self, length: int) -> str:
        taken, self._at = self._text[self._at : self._at + length], self._at + length
        self.line += taken.count("\n")
        return taken

    def peek(self) -> str:
        """The next character that is no space; none at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self.take(len(space[0]) if space else 0)
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def value(self) -> str:
        while True:
            try:
                end = _LENIENT.raw_decode(self._text, self._at)[1]
            except json.JSONDecodeError as error:
                if error.pos < len(self._text) or not self._more():
                    self.take(max(0, error.pos - self._at))
                    raise self.error(error.msg) from None
            except (ValueError, RecursionError):
                raise self.error("nested too deeply, or with too long a number") from None
            else:
                return self.take(self._check_size(end - self._at))

    def error(self, problem: str) -> DataError:
        return DataError(f"{self._name}, line {self.line}: not valid JSON ({problem}).", _FIX)


def stream_lists(lines: Iterable[str], name: str) -> Iterator[Located]:
    """The records of a JSON list, or of several in a row, in flat memory."""
    window, number = _Window(lines, name), 0
    while window.peek():
        if window.take(1) != "[":
            raise window.error("Expecting another list, or the end")
        while window.peek() != "]":
            number += 1
            yield f"{name}, line {window.line} (record {number})", jsons.record(window.value(), _FIX)
            if window.peek() != "]" and window.take(1) != ",":
                raise window.error("Expecting ',' or ']'")
        window.take(1)
