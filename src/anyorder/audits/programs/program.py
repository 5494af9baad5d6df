"""Auditing a program in any language, by reordering the rows of the file that it reads."""

import csv
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from anyorder.errors import DataError, brief
from anyorder.files import tables
from anyorder.files.inputs import Input, PathLike
from anyorder.files.text import MAX_RECORD, Text

# Digits glued to letters or further points are names, hashes and versions, and are compared as text.
_FLOAT = re.compile(r"(?<![\w.])([-+]?(?:\d+\.\d+(?:[eE][-+]?\d{1,3})?|\d+[eE][-+]\d{1,3}))(?![\w.])")
_CELL = re.compile(r"[,;\t|]")

OutputLine = tuple[str | float, ...]


def _records(lines: list[str], name: str) -> list[str]:
    """A table's quoted cell may span lines."""
    delimiter = next(iter(tables.guess_splits(lambda: lines[:40])))
    if delimiter == tables.ONE_COLUMN:
        delimiter = ","
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    reader, records, done = csv.reader(lines, delimiter=delimiter), [], 0
    for _ in reader:
        records.append("".join(lines[done : reader.line_num]))
        if reader.line_num > done + 1 and records[-1].count('"') % 2:
            raise DataError(
                f"{name}, line {done + 1}: a quote mark is never closed.", "close it, or double it."
            )
        done = reader.line_num
    return records


class RowFile:
    """A text file's rows. The header, blank lines and line endings stay where they are."""

    def __init__(self, path: PathLike, *, header: bool, encoding: str | None = None) -> None:
        text = Text(Input(path), encoding)
        text.check_size("audit a sample of its rows.")
        lines = list(text)
        self.name = "input" if path == "-" else Path(path).name.removesuffix(".gz")
        self._encoding = text.encoding
        first = next((line.strip() for line in lines if line.strip()), "")
        if first in ("[", "{") or first.startswith("[{"):
            raise DataError(
                f"{text.name} is JSON that is not one record a line.", "give JSON Lines or a table."
            )
        is_json = first.startswith(("{", "["))
        self._records = lines if is_json or not lines else _records(lines, text.name)
        filled = [index for index, record in enumerate(self._records) if record.strip()]
        self._slots = filled[header and not is_json :]
        self.rows = [self._records[slot].rstrip("\r\n") for slot in self._slots]

    def content(self, rows: list[str]) -> bytes:
        """With fewer rows, the last slots go."""
        records = list(self._records)
        for index, slot in enumerate(self._slots):
            ending = records[slot][len(records[slot].rstrip("\r\n")) :]
            records[slot] = rows[index] + ending if index < len(rows) else ""
        return "".join(records).encode(self._encoding)

    def cells(self) -> list[list[str | float]]:
        """Roughly, which is enough to find ties."""
        return [[_number(cell) for cell in _CELL.split(row)] for row in self.rows]


def _number(cell: str) -> str | float:
    try:
        return float(cell)
    except ValueError:
        return cell


def parse(output: str) -> list[OutputLine]:
    """Each line as its text and its decimal numbers, so that rounding can be told from dependence."""
    pieces = (_FLOAT.split(line) for line in output.removesuffix("\n").split("\n") if output)
    return [tuple(float(text) if k % 2 else text for k, text in enumerate(line) if text) for line in pieces]


@dataclass(frozen=True)
class Program:
    """`{}` in the command stands for the file. Without it, the file is standard input. No shell is run."""

    command: str
    file: RowFile
    timeout: float

    def _words(self) -> list[str]:
        try:
            words = shlex.split(self.command)
        except ValueError as error:
            raise DataError(f"Cannot split the command: {error}.", "check its quote marks.") from None
        if not words or shutil.which(words[0]) is None:
            raise DataError(
                f"There is no program {brief(words[0] if words else '')}.", "check its name and path."
            )
        unquoted = set(words) & set(self.command.split())
        if shell := unquoted & {"|", ">", "<", "&&", ">>"}:
            raise DataError(
                f"The command has {min(shell)}, and no shell is run.",
                "put the command in a shell script, and run that.",
            )
        return words

    @contextmanager
    def running(self) -> Iterator[Callable[[list[str]], list[OutputLine]]]:
        words = self._words()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, self.file.name)
            named = "{}" in self.command

            def run(rows: list[str]) -> list[OutputLine]:
                path.write_bytes(content := self.file.content(rows))
                done = subprocess.run(
                    [word.replace("{}", str(path)) for word in words],
                    input=b"" if named else content,
                    capture_output=True,
                    timeout=self.timeout,
                )
                if done.returncode:
                    said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
                    raise RuntimeError(" ".join([f"exit status {done.returncode}.", *said]))
                return parse(done.stdout.decode(errors="backslashreplace"))

            yield run
