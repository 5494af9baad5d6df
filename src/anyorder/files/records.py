"""Records from JSON Lines or a table with a header, told apart by content."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from anyorder.errors import DataError, brief, warn
from anyorder.files import jsons
from anyorder.files.text import MAX_LINE, PathLike, read_lines, source_name

Located = tuple[str, dict[str, Any]]  # where a record stands, for messages, and the record


def _holds_rows(cell: str, delimiter: str) -> bool:
    """In prose a comma has a space after it. Between cells it has none."""
    lines = [line for line in cell.split("\n")[:-1] if line.strip()]
    return bool(lines) and all(re.search(f"{delimiter}[^ ]", line) for line in lines)


def _cells(lines: Iterable[str], delimiter: str, name: str) -> Iterator[tuple[str, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    start = 1
    try:
        for cells in reader:
            if reader.line_num > start and any(_holds_rows(cell, delimiter) for cell in cells):
                warn(
                    f"{name}, lines {start} to {reader.line_num} were read as one quoted row. "
                    "If they are several, quote that cell and double the marks inside it."
                )
            if any(cell.strip() for cell in cells):
                yield f"{name}, line {start}", cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{name}, line {start}: not a valid table row ({error}).",
            'put a cell that holds a quote mark in quotes, and double the mark: "a ""b"" c".',
        ) from None


def _table(lines: Iterable[str], first: str, name: str) -> Iterator[Located]:
    """Cells stay text."""
    # A header with no delimiter is one column, whose cells may then hold any of them.
    delimiter = max(",;\t", key=first.count) if any(mark in first for mark in ",;\t") else "\0"
    rows = _cells(lines, delimiter, name)
    where, header = next(rows, (name, []))
    header = [title.strip() for title in header]
    for title, count in Counter(filter(None, header)).items():
        if count > 1:
            raise DataError(
                f"{where}: the column {brief(title)} stands twice.",
                "give the table a header of distinct names.",
            )
    for where, cells in rows:
        if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
            raise DataError(
                f"{where}: {len(cells)} cell(s) under the {len(header)} columns {brief(header)}.",
                f"start the file with its header, and put quotes round a cell that holds {delimiter!r}.",
            )
        named = enumerate(zip(header, cells, strict=False), start=1)
        yield where, {title or f"column_{number}": cell for number, (title, cell) in named if title or cell}


def read_records(path: PathLike) -> Iterator[Located]:
    name, lines, start = source_name(path), read_lines(path), []
    for line in lines:
        start.append(line)
        if line.strip():
            break
    first, whole = start[-1] if start else "", itertools.chain(start, lines)
    if first.lstrip().startswith(("{", "[")):
        yield from jsons.parse_lines(whole, name)
    else:
        yield from _table(whole, first, name)
