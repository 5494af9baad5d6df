"""Lines of text from a file or standard input. Bytes that do not decode are an error, never a guess."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from anyorder.errors import DataError, brief

PathLike = str | os.PathLike[str]
MAX_LINE = 64_000_000  # characters

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"The path is {brief(path)}.", "give a file's path, as a string or a Path.")


def source_name(path: PathLike) -> str:
    check_path(path)
    return "standard input" if path == "-" else os.fspath(path)


def is_text(text: str) -> bool:
    """False where `text` holds a lone surrogate, which no encoding can write."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _open(path: PathLike) -> BinaryIO:
    if path == "-":
        # Our own buffer: Python aborts at exit if a thread is still blocked on the one in sys.stdin.
        return open(sys.stdin.fileno(), "rb", closefd=False)
    try:
        return Path(path).open("rb")
    except OSError as error:
        fix = "name a file in it." if Path(path).is_dir() else "check the path and its permissions."
        raise DataError(f"Cannot read {source_name(path)}: {error.strerror}.", fix) from error


def read_lines(path: PathLike) -> Iterator[str]:
    """Each line with its own ending. UTF-8, or what a byte order mark says; `-` is standard input."""
    with ExitStack() as stack:
        raw = stack.enter_context(_open(path))
        assert isinstance(raw, io.BufferedReader)
        start = raw.peek(4)
        encoding = next((name for mark, name in _MARKS if start.startswith(mark)), "utf-8-sig")
        text = stack.enter_context(io.TextIOWrapper(raw, encoding, errors="surrogateescape", newline=""))
        number = 0
        try:
            while line := text.readline(MAX_LINE + 1):
                number += 1
                if len(line) > MAX_LINE:
                    raise DataError(
                        f"{source_name(path)}, line {number}: longer than {MAX_LINE:,} characters.",
                        "put one record on each line.",
                    )
                if "\0" in line or not (line.isascii() or is_text(line)):
                    raise _undecodable(path, number)
                yield line
        except UnicodeDecodeError as error:
            raise _undecodable(path, number + 1) from error


def _undecodable(path: PathLike, number: int) -> DataError:
    return DataError(f"{source_name(path)}, line {number}: not UTF-8 text.", "save the file as UTF-8 text.")


def read_text(path: PathLike) -> str:
    """The whole file, with every line ending as a newline."""
    return "".join(read_lines(path)).replace("\r\n", "\n").replace("\r", "\n")
