"""Finding the row at which a table begins, below any title."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from anyorder.errors import DataError, brief, warn
from anyorder.files import tables
from anyorder.files.fields import missing_field
from anyorder.files.records import Header, NoRecords
from anyorder.files.schema import Schema
from anyorder.files.text import Head

MOST_TITLE_ROWS = 30
_ROW_LINES = 40  # that a first row may span
_SEPARATOR_HINT = re.compile(r'\s*"?sep=(.)"?\s*', re.IGNORECASE)  # Excel's own first line
_MARKDOWN_RULE = re.compile(r"[ :|]*---[-: |]*")


@dataclass(frozen=True)
class Candidate:
    """A row near the top of a table, which may be its header."""

    index: int
    where: str
    splits: dict[str, list[str]]  # its cells for each delimiter, the likeliest first

    def cells(self, delimiter: str) -> list[str]:
        """One cell, where this delimiter does not split the row."""
        return self.splits.get(delimiter) or [" ".join(next(iter(self.splits.values())))]


def text_candidates(name: str, head: Head) -> Iterator[Candidate]:
    delimiters = tables.DELIMITERS
    for index, line in head.filled():
        if hint := _SEPARATOR_HINT.fullmatch(line):
            delimiters = hint[1]
        else:
            splits = tables.guess_splits(partial(head.since, index, _ROW_LINES), delimiters)
            yield Candidate(index, f"{name}, line {index + 1}", splits)


def find_header(name: str, candidates: Iterable[Candidate], schema: Schema) -> tuple[Candidate, str, Header]:
    """The first row that is a header, its delimiter, and its names."""
    above: list[Candidate] = []
    rows = itertools.chain(itertools.islice(candidates, MOST_TITLE_ROWS + 1), [Candidate(0, "", {})])
    for row, below in itertools.pairwise(rows):
        in_markdown = any(map(_is_rule, below.splits.values()))
        for delimiter, cells in row.splits.items():
            names = tables.titles(cells)
            if names and not in_markdown and (header := schema.header(names, below.splits.values())):
                tables.check_header(header.names, row.where)
                for title in above:
                    _check_title(title.where, title.cells(delimiter), header, schema)
                return row, delimiter, header
        above.append(row)
    raise _not_found(name, above, schema)


def _check_title(where: str, cells: list[str], header: Header, schema: Schema) -> None:
    """What stands above the header is left out, so it had better not be data."""
    filled = sum(bool(cell.strip()) for cell in cells)
    if header.headless and filled > 2:
        raise schema.unknown(tables.titles(cells))._within(where)
    if (filled > 1 and filled >= len(header.names)) or (filled and header.headless):
        warn(f"{where} stands above the table, and is taken for a title: {brief(cells[0])}.")


def _not_found(name: str, candidates: list[Candidate], schema: Schema) -> DataError:
    used = Counter(mark for row in candidates for mark in row.splits if mark != tables.ONE_COLUMN)
    rows = [tables.titles(row.cells(max(used, key=used.__getitem__, default=""))) for row in candidates]
    widths = [len(cells) for cells in rows]
    repeated = (k for k, width in enumerate(widths) if width > 1 and width in widths[k + 1 : k + 3])
    start = next(repeated, None)
    if start is None or 2 * widths.count(widths[start]) < len(widths) - start:
        return NoRecords(
            f"{name} holds no rows that anyorder reads.",
            "give JSON, a table with a header, or Parquet; see docs/commands.md.",
        )
    names = rows[start]
    mistyped = (missing_field(*each, names) for each in schema.missing(tables.field_names(names)))
    error = next(mistyped, schema.unknown(names))._within(name)
    # Two columns are more often a sheet of notes, and dashes a table in a README.
    is_notes = widths[start] == 2 or any(map(_is_rule, rows))
    return NoRecords(error.cause, error.fix) if is_notes else error


def _is_rule(cells: list[str]) -> bool:
    return len(cells) > 1 and bool(_MARKDOWN_RULE.fullmatch("".join(cells)))
