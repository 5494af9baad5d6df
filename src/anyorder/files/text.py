"""Lines of text from bytes. Where no encoding is stated, chardetng tells it."""

import io
import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TextIO

from chardetng_py import EncodingDetector

from anyorder.errors import DataError, brief, option, warn
from anyorder.files.inputs import Input, PathLike

# In characters. A line may hold a whole list of records.
MAX_LINE = 256_000_000
MAX_RECORD = 50_000_000
MAX_WHOLE = 1_000_000_000  # of a text that cannot be streamed
MAX_SMALL = 10_000_000  # of a menu or a prompt
_PIECE = _LONGEST_WORD = _DETECTED_FROM = 1 << 20
# The detector uses the Web's names, which for these mean Windows' larger code pages.
_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950", "GBK": "gb18030"}
# In English text, the detector takes a lone pound or yen sign for a Polish letter. It does know the euro's.
_CURRENCY = re.compile(rb"(?<![@-\xff])[\xa3\xa5](?![@-\xff])")


class NotText(DataError):
    """The file is binary."""


def _encoding_fix() -> str:
    return f"save it as UTF-8, or name its encoding, such as {option('encoding', 'cp1252')}."


def is_text(text: str) -> bool:
    """False where `text` holds a lone surrogate, which no encoding can write."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, TypeError, UnicodeError):
        raise DataError(f"Unknown encoding {brief(encoding)}.", "use a name such as cp1251.") from None


def _rest_of_word(file: TextIO) -> Iterator[str]:
    """Up to a space or a mark below "0", which no encoding has as the later byte of a character."""
    while character := file.read(1):
        yield character
        if character < "0":
            return


class Text:
    """The lines of an input, each with its own ending, as often as they are asked for."""

    def __init__(self, source: Input, encoding: str | None = None) -> None:
        self.name, self._source = source.name, source
        # JSON's own rule for UTF-8, 16 and 32, with or without a byte order mark, suits any text of ours.
        by_start = json.detect_encoding(source.start())
        is_marked = by_start in ("utf-8-sig", "utf-16", "utf-32")
        self._known = encoding if by_start == "utf-8" or (encoding and not is_marked) else by_start
        self._stated = is_marked or bool(encoding)
        self.encoding = self._known or "utf-8"

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        with (
            self._source.open() as raw,
            io.TextIOWrapper(raw, self._known or "utf-8", errors="surrogateescape", newline="") as file,
        ):
            yield file

    def check_size(self, fix: str, most: int | None = None) -> None:
        """Before a text is held whole. Counting takes no memory."""
        size, most = 0, most or MAX_WHOLE
        with self._opened() as file, suppress(UnicodeError):  # reading its lines will say where
            while size <= most and (piece := file.read(_PIECE)):
                size += len(piece)
        if size > most:
            raise DataError(f"{self.name} has over {most:,} characters, and must be held whole.", fix)

    def _long_line(self, start: str, file: TextIO, number: int) -> str:
        """In pieces: `readline` would join one that is refused, which takes up to five times the memory."""
        pieces, size = [start], len(start)
        while size <= MAX_LINE and len(pieces[-1]) == _PIECE and pieces[-1][-1] not in "\r\n":
            pieces.append(file.readline(_PIECE))
            size += len(pieces[-1])
        if size > MAX_LINE:
            cause = f"{self.name}, line {number}: longer than {MAX_LINE:,} characters."
            raise DataError(cause, "put one record on each line.")
        return "".join(pieces)

    def __iter__(self) -> Iterator[str]:
        return self._read(whole_lines=True)

    def pieces(self) -> Iterator[str]:
        """The lines, with a long one in several pieces, which end between words."""
        return self._read(whole_lines=False)

    def _read(self, *, whole_lines: bool) -> Iterator[str]:
        with self._opened() as file:
            number, ahead = 0, ""
            try:
                while line := ahead or file.readline(_PIECE):
                    number, ahead = number + 1, ""
                    if whole_lines and len(line) >= _PIECE:
                        line = self._long_line(line, file, number)
                        if line[-1] == "\r" and (ahead := file.readline(_PIECE)) == "\n":
                            line, ahead = f"{line}\n", ""
                    elif len(line) >= _PIECE and line[-1] >= "0":
                        line += "".join(itertools.islice(_rest_of_word(file), _LONGEST_WORD))
                    if "\0" in line:
                        raise NotText(f"{self.name}, line {number}: not text (a zero byte).", _encoding_fix())
                    yield line if line.isascii() else self._decoded(line, number)
            except UnicodeError as error:
                kind = DataError if self._stated else NotText
                cause = f"{self.name}, after line {number}: not {self.encoding}."
                raise kind(cause, _encoding_fix()) from error

    @cached_property
    def _detected(self) -> str:
        """From up to a megabyte of the lines that are not ASCII. UTF-8 needs only one, so a pipe flows on."""
        detector, name, size = EncodingDetector(), "UTF-8", 0
        with self._opened() as file:
            while size < _DETECTED_FROM and (piece := file.readline(_PIECE)):
                if not piece.isascii():
                    is_last = len(piece) < _PIECE and piece[-1] not in "\r\n"
                    data = piece.encode(errors="surrogateescape")
                    detector.feed(_CURRENCY.sub(b"\x80", data), last=is_last)
                    name, size = detector.guess(tld=None, allow_utf8=True), size + len(piece)
                    if name == "UTF-8":
                        break
        return _CODECS.get(name, name).lower()

    def _decoded(self, line: str, number: int) -> str:
        """`line` was read in the known encoding or as UTF-8, with the bytes that did not fit kept."""
        encoding = self._known or self._detected
        if self._known or encoding == "utf-8":
            if is_text(line):
                return line
        else:
            data = line.encode(errors="surrogateescape")
            text = data.decode(encoding, "replace")
            is_joined = is_text(line) and len(text) == len(data)  # UTF-8, after lines that were not
            if not ("\ufffd" in text or is_joined):
                self._announce(encoding, text)
                return text
        cause = f"{self.name}, line {number}: not {encoding} text"
        raise DataError(cause + ("." if self._known else ", which the file seemed to be."), _encoding_fix())

    def _announce(self, encoding: str, text: str) -> None:
        if self.encoding != encoding:
            self.encoding = encoding
            word = next(word for word in re.split('[ \t\r\n,;"]', text) if not word.isascii())
            warn(f"{self.name} is read as {encoding}. If {brief(word)} is wrong, {_encoding_fix()}")


class Head:
    """A text's first lines, read no further than needed: a pipe may not have written more yet."""

    def __init__(self, text: Text) -> None:
        self._rest = iter(text)
        self._lines: list[str] = []

    def since(self, index: int, most: int) -> Iterator[str]:
        for at in range(index, index + most):
            self._lines += itertools.islice(self._rest, max(0, at + 1 - len(self._lines)))
            if at >= len(self._lines):
                return
            yield self._lines[at]

    def filled(self, index: int = 0) -> Iterator[tuple[int, str]]:
        return ((at, line) for at, line in enumerate(self.since(index, 10_000), index) if line.strip())


def read_text(path: PathLike, encoding: str | None = None, *, most: int | None = None) -> str:
    """The whole file, with every line ending as a newline."""
    text = Text(Input(path), encoding)
    text.check_size("give a smaller file.", most)
    return "".join(text).replace("\r\n", "\n").replace("\r", "\n")
